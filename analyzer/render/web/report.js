// The report's pictures of its critical path and its source.
import { chart } from "./chart.js";
import { bar, html, note, svg } from "./dom.js";
import { fileName, percent, time } from "./figures.js";

const CHARACTER_PX = 6.6;

// Behind the curve: which site holds the path there.
function pathBands(stretches) {
  return (x, top, bottom) => stretches.map((stretch, index) => {
    const [left, right] = [x.at(stretch.start_ns), x.at(stretch.end_ns)];
    const { name } = stretch;
    return [
      svg("rect", { class: index % 2 ? "stripe" : "stripe odd", x: left, width: right - left, y: top, height: bottom - top }, svg("title", {}, name)),
      name.length * CHARACTER_PX < right - left && svg("text", { x: left + 4, y: top - 2 }, name),
    ];
  });
}

export function breadthChart({ breadth, span_ns: span }) {
  if (!breadth) return note("A folded profile no longer knows when its short strands could run. Record with a larger --max-size.");
  const step = span / breadth.parallelism.length;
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

export function sourceListings(report) {
  return report.sources.map((source) => sourceFile(source, report));
}
