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

export function jobPathChart({ job, job_path: stretches }) {
  const last = job.size - 1;
  const ticks = job.size <= 12 ? Array.from({ length: job.size }, (_, rank) => rank) : undefined;
  const middle = ({ rank, place, start_ns: start, end_ns: end }) => [(start + end) / 2, rank, `rank ${rank}${place ? `: ${place}` : ""}`];
  return [
    note("The rank that everything else waits for, at each moment of the job's span. A step up or down is a message or a collective."),
    chart({
      width: 1060,
      height: 260,
      x: { label: "along the job's critical path", show: time },
      y: { label: "rank", low: -0.5, high: last + 0.5, ticks },
      series: [
        { shape: "line", style: "hot thin", points: stretches.flatMap((stretch) => [[stretch.start_ns, stretch.rank], [stretch.end_ns, stretch.rank]]) },
        { shape: "dots", style: "hot", points: stretches.map(middle) },
      ],
    }),
  ];
}

function listing(lines, report, anchorOf) {
  const share = (ns, whole, tone) => html("td", { class: "number" }, ns > 0 && bar(ns / whole, percent(ns / whole), tone));
  const styleOf = (line, index) => [index && line.line > lines[index - 1].line + 1 && "jump", line.is_to_change && "marked"].filter(Boolean).join(" ");
  const row = (line, index) => html(
    "tr", { id: anchorOf(line), class: styleOf(line, index) },
    share(line.critical_ns, report.span_ns, "hot"), share(line.work_ns, report.work_ns),
    html("td", { class: "line" }, String(line.line ?? "")), html("td", { class: "code" }, line.text));
  const heads = ["critical", "work", "", ""].map((title) => html("th", { class: "number" }, title));
  const table = html("table", {}, html("thead", {}, html("tr", {}, heads)), html("tbody", {}, lines.map(row)));
  return lines.length > 0 && html("div", { class: "table source", tabindex: 0 }, table);
}

export function sourceListings(report) {
  const file = (source, index) => [
    html("h3", { title: source.file }, fileName(source.file)), note(source.problem),
    listing(source.lines, report, (line) => `source-${index}-${line.line}`),
  ];
  return [
    note("Each line's own time, with the library code that it calls. A mark shows where a finding says to make a change."),
    report.sources.map(file),
    report.lineless.length > 0 && [
      html("h3", {}, "Without a line"), note("The compiler gave this code no line, or it has no debug information."),
      listing(report.lineless, report, () => null),
    ],
  ];
}

// Makes a link of each file:line that the listings have. A name that two files share is left alone.
export function linkSources(main, sources) {
  const names = sources.map((source) => fileName(source.file));
  const walker = document.createTreeWalker(main, NodeFilter.SHOW_TEXT);
  const texts = [];
  while (walker.nextNode()) if (!walker.currentNode.parentElement.closest("pre, svg, button, label, .source")) texts.push(walker.currentNode);
  for (const node of texts) {
    for (const match of [...node.data.matchAll(/:(\d+)/g)].reverse()) {
      const before = node.data.slice(0, match.index);
      const index = names.findIndex((name) => before.endsWith(name) && !/[\w.-]$/.test(before.slice(0, -name.length)));
      const id = `source-${index}-${match[1]}`;
      if (!document.getElementById(id) || names.lastIndexOf(names[index]) !== index) continue;
      const place = node.splitText(match.index - names[index].length);
      place.splitText(names[index].length + match[0].length);
      place.replaceWith(html("a", { href: `#${id}` }, place.data));
    }
  }
}
