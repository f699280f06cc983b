// Lines, bands and dots against two axes. Series differ in their dashes and marks, not only in colour.
import { html, svg } from "./dom.js";
import { number } from "./figures.js";

const MARGIN = { left: 76, right: 22, top: 12, bottom: 42 };
const [PAGE_MARGINS, LEAST_WIDTH, TICK_PX, CHARACTER_WIDTH] = [40, 280, 30, 7.5];

function linearTicks(high) {
  const unit = 10 ** Math.floor(Math.log10(high / 5));
  const step = unit * [1, 2, 5, 10].find((factor) => high / (unit * factor) <= 6);
  return Array.from({ length: Math.floor(high / step + 1e-9) + 1 }, (_, i) => i * step);
}

function logTicks(low, high) {
  const base = high / low > 600 ? 10 : 2;
  const [first, last] = [low, high].map((value) => Math.log(value) / Math.log(base));
  const ticks = [];
  for (let power = Math.ceil(first - 1e-9); power <= last + 1e-9; power += Math.ceil((last - first) / 9) || 1) ticks.push(base ** power);
  return ticks.length > 1 ? ticks : [low, high];
}

// An axis has a label, and may have `log`, `low`, `high`, `ticks` and a way to `show` a value.
function scaleOf(axis, values, from, to) {
  const usable = values.filter((value) => Number.isFinite(value) && (!axis.log || value > 0));
  const low = axis.low ?? (axis.log && usable.length ? Math.min(...usable) : Number(Boolean(axis.log)));
  const most = axis.high ?? Math.max(...usable);
  const high = most > low ? most : 2 * low || 1;
  const along = axis.log ? Math.log : Number;
  const at = (value) => from + ((to - from) * (along(Math.min(Math.max(value, low), high)) - along(low))) / (along(high) - along(low));
  const show = axis.show ?? ((value) => (Number.isInteger(value) ? value.toLocaleString("en-US") : number(value)));
  return { at, show, low, high, ticks: axis.ticks ?? (axis.log ? logTicks(low, high) : linearTicks(high)) };
}

function drawAxes(x, y, options, width, height) {
  const base = height - MARGIN.bottom;
  const every = Math.ceil((x.ticks.length * Math.max(TICK_PX, ...x.ticks.map((tick) => CHARACTER_WIDTH * x.show(tick).length))) / (width - MARGIN.left));
  return [
    y.ticks.map((tick) => [
      svg("line", { class: "grid", x1: MARGIN.left, x2: width - MARGIN.right, y1: y.at(tick), y2: y.at(tick) }),
      svg("text", { x: MARGIN.left - 8, y: y.at(tick) + 4, "text-anchor": "end" }, y.show(tick)),
    ]),
    x.ticks.filter((tick, index) => index % every === 0).map((tick) => svg("text", { x: x.at(tick), y: base + 18, "text-anchor": "middle" }, x.show(tick))),
    svg("line", { class: "axis", x1: MARGIN.left, x2: width - MARGIN.right, y1: base, y2: base }),
    svg("text", { x: (MARGIN.left + width - MARGIN.right) / 2, y: height - 4, "text-anchor": "middle" }, options.x.label),
    svg("text", { transform: `translate(12 ${base / 2}) rotate(-90)`, "text-anchor": "middle" }, options.y.label),
  ];
}

// A point is x, y and perhaps a remark; a band's or a whisker's is x, its low and its high.
function drawSeries(series, x, y) {
  const trace = (points, index) => points.map((point) => `${x.at(point[0]).toFixed(1)},${y.at(point[index]).toFixed(1)}`).join(" ");
  const { points, style } = series;
  if (series.shape === "band") return svg("polygon", { class: `band ${style}`, points: `${trace(points, 1)} ${trace([...points].reverse(), 2)}` });
  if (series.shape === "whisker") return points.map((point) => svg("polyline", { class: `line ${style}`, points: `${trace([point], 1)} ${trace([point], 2)}` }));
  const dot = ([across, up, remark]) =>
    svg("circle", { class: `dot ${style}`, cx: x.at(across), cy: y.at(up), r: 4 }, svg("title", {}, remark ?? `${x.show(across)}: ${y.show(up)}`));
  return [
    series.shape !== "dots" && svg("polyline", { class: `line ${style}`, points: trace(points, 1) }),
    series.shape !== "line" && points.map(dot),
  ];
}

// Says where a band goes on beyond the chart.
function markCuts({ points, label }, x, y) {
  const mark = (point, edge, text, shift) => point && svg("text", { class: "cut", x: x.at(x.high), y: y.at(edge) + shift, "text-anchor": "end" }, text);
  return [
    mark(points.find((point) => point[2] > y.high), y.high, `▲ the ${label} goes higher`, 12),
    mark(points.find((point) => point[1] < y.low), y.low, `▼ the ${label} goes lower`, -5),
  ];
}

function legend(list) {
  const same = { at: Number, show: String };
  const sample = ({ shape, style }) => ({ shape, style, points: shape === "band" ? [[0, 1, 11], [26, 1, 11]] : shape === "dots" ? [[13, 6]] : [[4, 6], [22, 6]] });
  const key = (series) => html("span", {}, svg("svg", { width: 26, height: 12, "aria-hidden": true }, drawSeries(sample(series), same, same)), series.label);
  return html("figcaption", {}, list.filter((series) => series.label).map(key));
}

export function chart(options) {
  // A chart that had to shrink to fit the window would take its labels with it.
  const { height = 320 } = options;
  const width = Math.min(options.width ?? 640, Math.max(document.body.clientWidth - PAGE_MARGINS, LEAST_WIDTH));
  const list = options.series.filter(Boolean);
  const points = list.flatMap((series) => series.points);
  const x = scaleOf(options.x, points.map((point) => point[0]), MARGIN.left, width - MARGIN.right);
  const y = scaleOf(options.y, points.flatMap((point) => point.slice(1)), height - MARGIN.bottom, MARGIN.top);
  const picture = svg(
    "svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": `${options.y.label} against ${options.x.label}` },
    options.behind?.(x, MARGIN.top, height - MARGIN.bottom),
    drawAxes(x, y, options, width, height),
    list.map((series) => drawSeries(series, x, y)),
    list.filter((series) => series.marksCuts).map((series) => markCuts(series, x, y)));
  return html("figure", { class: "chart" }, picture, legend(list));
}

// Speed-up against cores, under the line of a perfect one.
export function speedupChart(cores, series, high) {
  const top = high ?? Math.max(...cores, 2);
  const perfect = { label: "perfect", shape: "line", style: "faint dotted", points: cores.filter((n) => n <= top).map((n) => [n, n]) };
  const low = Math.min(1, ...series.filter((one) => one && one.shape !== "band").flatMap((one) => one.points.map((point) => point[1] || 1)));
  return chart({
    x: { label: "cores", log: true, ticks: cores.length <= 12 ? cores : undefined },
    y: { label: "speed-up", log: true, low, high: top },
    series: [perfect, ...series],
  });
}
