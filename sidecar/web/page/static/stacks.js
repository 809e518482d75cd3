// Stack dumps, with the user's own frames standing out, and a profile's hottest functions.
import { empty, h } from "./dom.js";
import { clock, counted } from "./words.js";

const CONTEXT = 4; // library frames shown beyond the user's outermost
const TONES = { idle: "unknown", moving: "ok", computing: "info", stuck: "warning", deadlocked: "critical" };

export function dumps(shown) {
  if (!shown.length) return empty("None yet. One is taken by itself when a worker hangs, spins or nears its memory limit.");
  return shown.map(({ dump, states, notable }, index) => {
    const place = dump.hot[0]?.frame ?? dump.threads.find((each) => !each.idle)?.place;
    const why = dump.reason === "requested" ? "on request" : `${notable ? "for" : "to check for"} ${dump.reason}`;
    const title = [h("time.soft", clock(dump.time)), " ", h("b", dump.worker), " ", h("code", place?.function ?? "idle"), " "];
    return h(
      "details.row.dump",
      { id: `dump-${dump.id}`, open: notable && index === 0 },
      h("summary", title, h("span.soft", why)),
      dump.hot.length > 0 && profile(dump),
      dump.threads.map((each, position) => thread(each, states[position], position, dump.id)),
    );
  });
}

function line(frame, ...before) {
  return h(`li.frame.${frame.own ? "own" : ""}`, before, h("span", frame.function), h("span.file", `${frame.file}:${frame.line}`));
}

function thread({ names, frames, idle, holds_gil: holdsGil }, state, position, dumpId) {
  const id = `thread-${dumpId}-${position}`;
  const lastOwn = frames.findLastIndex((frame) => frame.own);
  const [inner, outer] = [frames.slice(0, lastOwn + 1 + CONTEXT), frames.slice(lastOwn + 1 + CONTEXT)];
  const fold = h("details", { id: `${id}-outer` }, h("summary", counted(outer.length, "outer frame")), h("ul", outer.map((frame) => line(frame))));
  const others = names.length > 1 && ` and ${counted(names.length - 1, "like thread")}`;
  return h(
    "details.thread",
    { id, open: !idle && (position === 0 || lastOwn >= 0) },
    h("summary", names[0], others, h(`span.tag.${TONES[state] ?? "info"}`, state), holdsGil && h("span.tag.info", "holds the GIL")),
    h("div.frames", h("ul", inner.map((frame) => line(frame))), outer.length > 0 && fold),
  );
}

function gauge(share) {
  const bar = h("span");
  bar.style.width = `${share * 100}%`;
  return h("span.gauge", bar);
}

function profile({ id, hot }) {
  const href = `dumps/${encodeURIComponent(id)}?format=speedscope`;
  const spot = ({ frame, share }) => line(frame, h("span.share", `${Math.round(share * 100)}%`), gauge(share));
  return [
    h("h4", "Hottest functions"),
    h("ul.frames.hottest", hot.map(spot)),
    h("a", { href, download: `${id}.speedscope.json` }, "Save the profile for speedscope"),
  ];
}
