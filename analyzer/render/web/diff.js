// The view of `diff`.
import { bar, html, note, section, tiles } from "./dom.js";
import { count, number, percent, place, time, times, words } from "./figures.js";
import { numberColumn, table, textColumn, timeColumn } from "./table.js";

function changeTable(rows, names, key, addedKey) {
  const most = Math.max(...rows.map((row) => Math.abs(row[addedKey])), 1);
  const added = (ns) => bar(Math.abs(ns) / most, (ns > 0 ? "+" : "") + time(ns), ns > 0 ? "hot" : "");
  const judged = (row) => (row.significant === null ? "unknown" : row.significant ? "yes" : "no");
  return table(rows, [
    ...names,
    numberColumn("added", (row) => row[addedKey], added),
    numberColumn("inflation", (row) => row.inflation, times),
    numberColumn("base", (row) => row.base?.[key], time),
    numberColumn("new", (row) => row.new?.[key], time),
    textColumn("significant", judged, "word"),
    ...(rows.some((row) => row.cause) ? [textColumn("cause", (row) => row.cause, "word"), textColumn("mostly at", (row) => row.hot_line && place(row.hot_line))] : []),
  ]);
}

function scalingTable(rows) {
  const lost = (key) => numberColumn(`lost to ${words(key)}`, (row) => row.lost[key], (value, row) => bar(value / row.ideal_speedup, number(value), "hot"));
  return rows.length > 0 && table(rows, [
    numberColumn("Threads", (row) => row.threads, count),
    timeColumn("elapsed", "elapsed_ns"),
    numberColumn("speed-up", (row) => row.speedup, (value, row) => bar(value / row.ideal_speedup, times(value))),
    ...Object.keys(rows[0].lost).map(lost),
  ]);
}

export function diffView(diff) {
  const pair = (label, key) => [label, time(diff.new[key]), `from ${time(diff.base[key])}`];
  const sites = [textColumn("Line", place), textColumn("kind", (row) => row.kind, "text")];
  const named = (title) => [textColumn(title, (row) => row.name)];
  const gate = (item) => html("p", {}, `${item.metric} may grow by ${percent(item.limit)}: ${item.failed ? "failed" : "passed"}.`);
  return [
    note(`From ${diff.base.profile} (${diff.base.runs} run${diff.base.runs === 1 ? "" : "s"}) to ${diff.new.profile} (${diff.new.runs}).`),
    tiles(["Work inflation", times(diff.work_inflation)], pair("Work", "work_ns"), pair("Span", "span_ns"), pair("Lock waiting", "lock_wait_ns"), pair("Elapsed", "elapsed_ns")),
    section("Gates", diff.gates.map(gate)),
    section("Findings", diff.findings.map((item) => html("p", {}, item.text))),
    section("Inflation by line", changeTable(diff.sites, sites, "work_ns", "added_work_ns")),
    section("Scaling", scalingTable(diff.scaling)),
    section("Lock waiting", changeTable(diff.locks, sites, "wait_ns", "added_wait_ns")),
    section("Regions", changeTable(diff.regions, named("Region"), "work_ns", "added_work_ns")),
    section("Functions", changeTable(diff.functions, named("Function"), "work_ns", "added_work_ns")),
    section("Events", table(diff.events, [...named("Event"), numberColumn("base", (row) => row.base, count), numberColumn("new", (row) => row.new, count), numberColumn("inflation", (row) => row.inflation, times)])),
  ];
}
