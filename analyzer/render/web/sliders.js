// The what-if sliders. They only choose among the curves that the evaluator has made.
import { speedupChart } from "./chart.js";
import { command, html, note, present, tiles } from "./dom.js";
import { number, time, times } from "./figures.js";

function curves(today, chosen, measured) {
  const { points } = chosen;
  const line = (outcome) => outcome.points.map((point) => [point.cores, point.speedup]);
  return [
    { label: "bounds", shape: "band", style: "cool", points: points.map((point) => [point.cores, point.least_speedup, point.most_speedup]) },
    chosen !== today && { label: "today", shape: "line", style: "faint dashed", points: line(today) },
    { label: chosen === today ? "predicted, at most" : "with the changes, at most", style: "cool", points: line(chosen) },
    measured && { label: "this run: work / elapsed", shape: "dots", style: "hot hollow", points: [measured] },
  ];
}

function summary(today, chosen) {
  const [before, after] = [today, chosen].map((outcome) => outcome.points[outcome.points.length - 1]);
  const was = (text) => chosen !== today && `today ${text}`;
  return tiles(
    [`On ${after.cores} cores`, times(after.speedup), was(times(before.speedup))],
    ["Span", time(chosen.span_ns), was(time(today.span_ns))],
    ["Parallelism", number(chosen.parallelism), was(number(today.parallelism))]);
}

function explain(grid) {
  const method = grid.simulated ? "Each curve is simulated." : "This graph is folded, so curves come from the work and the span, not a simulation.";
  if (!grid.targets.length) return `No one piece of code holds enough of the critical path to try dividing it. ${method}`;
  const several = grid.every_combination ? `all ${grid.outcomes.length} combinations of these steps` : "each slider's steps alone, so moving one resets the others";
  const held = grid.targets.length > 1 ? several : `${grid.outcomes.length} steps`;
  return `The page holds ${held}. ${method} None knows of memory bandwidth.`;
}

export function speedupExplorer({ whatif: grid, speedup }) {
  const measured = grid.recorded_cores > 1 && [grid.recorded_cores, speedup];
  const [today] = grid.outcomes;
  const cores = today.points.map((point) => point.cores);
  const [picture, figures] = [html("div", {}), html("div", { "aria-live": "polite" })];
  const sliders = grid.targets.map((target, index) =>
    html("input", { type: "range", min: 0, max: grid.factors.length - 1, value: 0, input: () => move(index) }));
  const readings = sliders.map(() => html("output", {}));

  function move(moved) {
    if (!grid.every_combination) sliders.forEach((slider, index) => (slider.value = index === moved ? slider.value : 0));
    const factors = sliders.map((slider) => grid.factors[slider.value]);
    const chosen = grid.outcomes.find((outcome) => outcome.factors.every((factor, index) => factor === factors[index]));
    factors.forEach((factor, index) => {
      readings[index].textContent = factor === 1 ? "as it is" : `in ${factor} parts`;
      sliders[index].setAttribute("aria-valuetext", readings[index].textContent);
    });
    picture.replaceChildren(speedupChart(cores, curves(today, chosen, measured)));
    figures.replaceChildren(...present([summary(today, chosen), command(chosen.command)]));
  }

  move(0);
  const labels = grid.targets.map((target, index) => html("label", { class: "slider" }, html("span", {}, html("code", {}, target), readings[index]), sliders[index]));
  const controls = html("div", {}, labels.length > 0 && html("h3", {}, "What if this were parallel?"), labels, figures, note(explain(grid)));
  return html("div", { class: "beside" }, picture, controls);
}
