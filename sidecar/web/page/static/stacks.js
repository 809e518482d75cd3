// Stack dumps, with the user's own frames standing out, and a profile's hottest functions.
import { empty, h } from "./dom.js";
import { clock, counted } from "./words.js";

const TONES = { idle: "unknown", moving: "ok", computing: "info", stuck: "warning", deadlocked: "critical" };

export function dumps(shown) {
  if (!shown.length) return empty("None yet. One is taken by itself when a worker hangs, spins or nears its memory limit.");
  return shown.map(({ dump, states }, index) => {
    const place = dump.hot[0]?.frame ?? dump.threads.find((each) => !each.idle)?.place;
    const title = [h("b", dump.worker), h("time.soft", clock(dump.time)), h("span.tag.unknown", dump.reason)];
    return h(
      "details.row.dump",
      { id: `dump-${dump.id}`, open: index === 0 },
      h("summary", title, place && h("code", `in ${place.function}`)),
      dump.hot.length > 0 && profile(dump),
      dump.threads.map((each, position) => thread(each, states[position], `thread-${dump.id}-${position}`)),
    );
  });
}

function line(frame, ...before) {
  return h(`li.${frame.own ? "own" : ""}`, before, h("span", frame.function), h("span", `${frame.file}:${frame.line}`));
}

function thread({ names, frames, idle, holds_gil: holdsGil }, state, id) {
  const others = names.length > 1 && ` and ${counted(names.length - 1, "like thread")}`;
  return h(
    "details.thread",
    { id, open: !idle },
    h("summary", names[0], others, h(`span.tag.${TONES[state] ?? "info"}`, state), holdsGil && h("span.tag.info", "holds the GIL")),
    h("ul.frames", frames.map((frame) => line(frame))),
  );
}

function profile({ id, hot }) {
  const href = `dumps/${encodeURIComponent(id)}?format=speedscope`;
  const spot = ({ frame, share }) => line(frame, h("span.share", `${Math.round(share * 100)}%`), h("meter", { value: share }));
  return [
    h("h4", "Hottest functions"),
    h("ul.frames.hottest", hot.map(spot)),
    h("a", { href, download: `${id}.speedscope.json` }, "Save the profile for speedscope"),
  ];
}
