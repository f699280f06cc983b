// The report's page.
import { chart } from "./chart.js";
import { bar, command, html, note, section, svg, tiles, warnings } from "./dom.js";
import { count, fileName, number, percent, place, time, times } from "./figures.js";
import { adviceSteps, findingList, timeParts } from "./findings.js";
import { flameGraph } from "./flame.js";
import { speedupExplorer } from "./sliders.js";
import { numberColumn, table, textColumn, timeColumn } from "./table.js";

const BASES = { exact: "work / span", estimated: "estimated", "as-scheduled": "as this run divided it", "lower-bound": "may be far too high" };
const CHARACTER_PX = 6.6;

function headline(report) {
  return tiles(
    ["Work", time(report.work_ns), "over all threads"],
    ["Span", time(report.span_ns), "the longest chain"],
    ["Parallelism", number(report.parallelism), BASES[report.basis]],
    report.speedup_ceiling < 0.9 * report.parallelism && ["Ceiling", times(report.speedup_ceiling), "with locks and blocking"],
    ["This run", time(report.elapsed_ns), `${count(report.threads)} thread${report.threads === 1 ? "" : "s"}, ${count(report.tasks)} tasks`]);
}

// Behind the curve: which site holds the path there.
function pathBands(stretches) {
  return (x, top, bottom) => stretches.map((stretch, index) => {
    const [left, right] = [x.at(stretch.start_ns), x.at(stretch.end_ns)];
    const name = `${stretch.kind} ${place(stretch)}`;
    return [
      svg("rect", { class: index % 2 ? "stripe" : "stripe odd", x: left, width: right - left, y: top, height: bottom - top }, svg("title", {}, name)),
      name.length * CHARACTER_PX < right - left && svg("text", { x: left + 4, y: top - 2 }, name),
    ];
  });
}

function breadthChart(breadth, report) {
  if (!breadth) return note("A folded profile no longer knows when its short strands could run. Record with a larger --max-size.");
  const step = report.span_ns / breadth.parallelism.length;
  const points = breadth.parallelism.flatMap((value, index) => [[index * step, value], [(index + 1) * step, value]]);
  return [
    note("How many cores could be busy at each moment, if there were no end of them. The time to win is where this is low for long."),
    chart({
      width: 1060,
      height: 280,
      x: { label: "along the critical path", show: time },
      y: { label: "parallelism", log: true, low: 0.7, high: 1.5 * Math.max(...breadth.parallelism, 2) },
      series: [{ shape: "band", style: "cool", points: points.map(([at, value]) => [at, 0, value]) }, { shape: "line", style: "cool thin", points }],
      behind: pathBands(breadth.stretches),
    }),
  ];
}

function costColumns(report) {
  return [timeColumn("critical", "critical_ns", report.span_ns, "hot"), timeColumn("work", "work_ns", report.work_ns)];
}

export function siteTable(report) {
  return table(report.sites, [
    textColumn("Site", place),
    textColumn("kind", (row) => row.kind, "text"),
    textColumn("function", (row) => row.function),
    ...costColumns(report),
    numberColumn("parallelism", (row) => row.parallelism, number),
    numberColumn("count", (row) => row.count, count),
    textColumn("basis", (row) => row.basis, "word"),
  ]);
}

function functionTable(report) {
  const [critical, work] = costColumns(report);
  return table(report.functions.filter((row) => row.work_ns > 0), [textColumn("Function", (row) => row.name), textColumn("in", place), critical, timeColumn("±", "critical_error_ns"), work, timeColumn("±", "work_error_ns")]);
}

function lockTable(report) {
  return table(report.locks, [
    textColumn("Lock", place),
    textColumn("kind", (row) => row.kind, "text"),
    timeColumn("held", "held_ns", report.work_ns),
    timeColumn("waited for", "wait_ns", report.work_ns, "hot"),
    numberColumn("count", (row) => row.count, count),
  ]);
}

function processTable(report) {
  const name = (row) => (Number.isInteger(row.rank) ? `rank ${row.rank} on ${row.host}` : `${row.pid} ${row.command.join(" ")}`);
  return report.processes.length > 1 && table(report.processes, [
    textColumn("Process", name),
    timeColumn("work", "work_ns", report.work_ns),
    timeColumn("span", "span_ns"),
    timeColumn("in MPI", "mpi_wait_ns"),
    timeColumn("elapsed", "elapsed_ns"),
    textColumn("complete", (row) => (row.complete ? "yes" : "no"), "word"),
  ]);
}

function sourceFile(source, report) {
  const share = (ns, whole, tone) => html("td", { class: "number" }, ns > 0 && bar(ns / whole, percent(ns / whole), tone));
  const row = (line, index) => html(
    "tr", { class: index && line.line > source.lines[index - 1].line + 1 ? "jump" : null },
    share(line.critical_ns, report.span_ns, "hot"), share(line.work_ns, report.work_ns),
    html("td", { class: "line" }, String(line.line)), html("td", { class: "code" }, line.text));
  const heads = ["critical", "work", "", ""].map((title) => html("th", { class: "number" }, title));
  const listing = html("table", {}, html("thead", {}, html("tr", {}, heads)), html("tbody", {}, source.lines.map(row)));
  return [html("h3", { title: source.file }, fileName(source.file)), note(source.problem), source.lines.length > 0 && html("div", { class: "table source", tabindex: 0 }, listing)];
}

function adviceOf({ advice, report }) {
  return advice ? [html("p", {}, advice.verdict), adviceSteps(advice)] : [html("p", {}, report.advice), command(report.advice_command)];
}

export function reportView(page) {
  const { report, diagnosis } = page;
  return [
    headline(report),
    section("Predicted speed-up", speedupExplorer(page.whatif, page.recorded_cores > 1 && [page.recorded_cores, report.speedup])),
    section("Parallelism along the critical path", breadthChart(page.breadth, report)),
    section("Flame graph", flameGraph(page.flame)),
    section("Sites", siteTable(report)),
    section("Regions", table(report.regions, [textColumn("Region", (row) => row.name), ...costColumns(report), numberColumn("count", (row) => row.count, count)])),
    section("Functions", functionTable(report)),
    section("Locks", lockTable(report)),
    section("Processes", processTable(report)),
    section("Source", page.sources.map((source) => sourceFile(source, report))),
    section("Findings", html("p", {}, diagnosis.verdict), warnings(diagnosis.warnings.filter((text) => !page.warnings.includes(text))), findingList(diagnosis, 6), timeParts(diagnosis)),
    section("Advice", adviceOf(page)),
  ];
}
