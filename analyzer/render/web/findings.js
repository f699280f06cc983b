// The views of `diagnose` and `advise`, which the report's page has too.
import { bar, command, html, note, section, tiles } from "./dom.js";
import { number, percent, time, times, words } from "./figures.js";
import { numberColumn, table, textColumn, timeColumn } from "./table.js";

function finding(item, cores) {
  const more = item.many_cores_gain ? `, and one on ${cores} cores ${times(item.many_cores_gain)}` : "";
  const text = html(
    "div", {},
    html("h3", {}, item.property, html("small", {}, `confidence ${item.confidence.toFixed(1)}`)),
    html("p", {}, item.problem, item.worst_process && ` It is worst in ${item.worst_process}.`, ` ${item.advice}`),
    note(item.gain && `Fixed, this run would be up to ${times(item.gain)} as fast${more}.`),
    command(item.command));
  return html("li", {}, bar(item.severity, percent(item.severity), "hot"), text);
}

export function findingList(diagnosis, most) {
  const items = diagnosis.findings.slice(0, most).map((item) => finding(item, diagnosis.cores));
  return items.length > 0 && [note("Each with the share of all threads' time that it lost in this run."), html("ol", { class: "findings" }, items)];
}

export function timeParts(diagnosis) {
  const parts = Object.entries(diagnosis.time).map(([key, ns]) => ({ name: words(key), ns }));
  const share = (value) => bar(value, percent(value));
  return html(
    "div", { class: "beside even" },
    table(parts, [textColumn("All threads' time", (row) => row.name, "text"), numberColumn("share", (row) => row.ns / diagnosis.total_ns, share), timeColumn("time", "ns")]),
    table(Object.entries(diagnosis.pop), [textColumn("POP efficiency", (row) => words(row[0]), "text"), numberColumn("value", (row) => row[1], share)]));
}

export function diagnoseView(diagnosis) {
  return [section("Findings", findingList(diagnosis)), section("Where the time went", timeParts(diagnosis))];
}

export function adviceSteps(advice) {
  return [
    table(advice.steps, [
      textColumn("Fix", (row) => row.text, "text"),
      timeColumn("span", "span_ns"),
      numberColumn("parallelism", (row) => row.parallelism, number),
      numberColumn(`on ${advice.cores} cores`, (row) => row.speedup, (value) => bar(value / advice.cores, times(value))),
    ]),
    command(advice.command),
    advice.limits.filter((limit) => !advice.verdict.includes(limit.text)).map((limit) => html("p", {}, limit.text)),
  ];
}

export function adviseView(advice) {
  const figures = tiles(["Parallelism today", number(advice.parallelism), advice.basis], [`On ${advice.cores} cores`, times(advice.speedup), `at most, in ${time(advice.time_ns)}`]);
  return [figures, section("Fixes, in order", adviceSteps(advice))];
}
