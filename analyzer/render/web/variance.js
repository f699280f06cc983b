// The heat map of `variance`.
import { html, svg } from "./dom.js";
import { time, times } from "./figures.js";

// By the glyph that the terminal shows.
const LEVELS = new Map([
  [".", ["usual", "usual"]],
  [":", ["slow1", "1.25×"]],
  ["+", ["slow2", "1.5×"]],
  ["#", ["slow3", "2×"]],
  ["@", ["slow4", "4× or more"]],
  ["?", ["doubted", "longer, but not confirmed"]],
  ["_", ["unsensed", "no sensor"]],
]);
const [LEFT, WIDTH, MOST_HEIGHT] = [110, 920, 1000];

function drawRow(row, index, height) {
  const width = WIDTH / row.glyphs.length;
  const cell = (run) => {
    const slowdown = Math.max(...row.slowdown.slice(run.index, run.index + run[0].length));
    const box = { x: LEFT + run.index * width, width: run[0].length * width, y: index * height, height: height > 6 ? height - 2 : height };
    const [style, meaning] = LEVELS.get(run[1]);
    return svg("rect", { class: style, ...box }, svg("title", {}, `${row.name}: ${style.startsWith("slow") ? times(slowdown) : meaning}`));
  };
  const isNamed = index % Math.ceil(14 / height) === 0;
  return [
    [...row.glyphs.matchAll(/(\S)\1*/g)].map(cell),
    isNamed && svg("text", { x: LEFT - 8, y: index * height + Math.max(height / 2 + 3, 10), "text-anchor": "end" }, row.name),
  ];
}

export function heatMap(variance) {
  const height = Math.min(MOST_HEIGHT / Math.max(variance.map.length, 1), 30);
  const bottom = height * variance.map.length;
  const tick = (share) => svg("text", { x: LEFT + share * WIDTH, y: bottom + 16, "text-anchor": "middle" }, time(variance.start_ns + share * (variance.end_ns - variance.start_ns)));
  const hatch = svg("pattern", { id: "hatch", width: 6, height: 6, patternUnits: "userSpaceOnUse", patternTransform: "rotate(45)" }, svg("rect", { width: 2, height: 6 }));
  const key = ([style, meaning]) => html("span", {}, svg("svg", { width: 18, height: 12, "aria-hidden": true }, svg("rect", { class: style, width: 18, height: 12 })), meaning);
  const picture = svg(
    "svg", { viewBox: `0 0 1060 ${bottom + 24}`, role: "img", "aria-label": "Slowdown by thread or rank, and time" },
    svg("defs", {}, hatch), variance.map.map((row, index) => drawRow(row, index, height)), [0, 0.2, 0.4, 0.6, 0.8, 1].map(tick));
  return html("figure", { class: "chart heat", tabindex: 0 }, picture, html("figcaption", {}, [...LEVELS.values()].map(key)));
}
