// The process tree, abandoned requests, past incidents and blind spots.
import { copyable, empty, h, link, prose, table } from "./dom.js";
import { toneOf } from "./verdict.js";
import { capital, clock, duration, size } from "./words.js";

const TONES = { stopped: "critical", gone: "critical", "disk-sleep": "info" };

export function processes({ rows, more }) {
  if (!rows.length) return empty("No process is being watched.");
  const name = ({ process: { worker, state }, depth }) => [
    depth > 0 && h("span.branch", `${"  ".repeat(depth - 1)}└ `),
    h("a", { href: link({ worker }) }, worker),
    state in TONES && [" ", h(`span.tag.${TONES[state]}`, state)],
  ];
  const columns = [
    ["Worker", "", name],
    ["Pid", "number.optional", (row) => String(row.process.pid)],
    ["Memory", "number", (row) => size(row.process.rss_bytes)],
    ["Cores", "number", (row) => row.process.cpu_cores.toFixed(2)],
    ["Threads", "number.optional", (row) => String(row.process.threads)],
    ["Restarts", "number.optional", (row) => String(row.process.restarts)],
    ["Command", "clipped.optional", (row) => h("code", { title: row.process.command }, row.process.command.replace(/^\/\S*\//, ""))],
  ];
  return [table(columns, rows), more > 0 && empty(`And ${more} more: /processes lists them all.`)];
}

export function abandoned(rows) {
  if (!rows.length) return empty("None has been seen.");
  const columns = [
    ["Time", "", (row) => h("time", clock(row.time))],
    ["Request", "prose", (row) => h("code", [row.method, row.route ?? row.protocol].filter(Boolean).join(" "))],
    ["Ended by", "", (row) => row.reason],
    ["After", "number", (row) => duration(row.time - row.started)],
    ["Deadline", "number.optional", (row) => (row.deadline ? duration(row.deadline) : "")],
    ["Caller", "optional", (row) => row.peer],
    ["Trace", "optional", (row) => h("code", row.traceparent?.split("-")[1])],
  ];
  return table(columns, rows);
}

export function incidents({ rows, next }, showOlder) {
  if (!rows.length) return empty("None is stored.");
  const row = (each) =>
    h(
      "div.row",
      h(
        "div.labels",
        h(`span.tag.${toneOf(each)}`, each.kind),
        each.last_seen && h("time", clock(each.last_seen)),
        h("span", each.active ? "active" : "resolved"),
      ),
      h("a", { href: link({ incident: each.id }) }, prose(each.summary)),
    );
  return [rows.map(row), next && h("button.more", { type: "button", click: showOlder }, "Show older")];
}

export function blindSpots(spots) {
  if (!spots.length) return empty("None: every source can see.");
  return spots.map(({ source, reason, enable }) =>
    h("div.row", h("span.tag.unknown", source), " ", prose(capital(reason)), enable && copyable(enable)),
  );
}
