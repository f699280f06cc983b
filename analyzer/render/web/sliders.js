// The what-if sliders. They only choose among the curves that the evaluator has made.
import { speedupChart } from "./chart.js";
import { command, html, note, present, tiles } from "./dom.js";
import { number, time, times } from "./figures.js";

function curves(today, chosen, measured) {
  const { points } = chosen;
  const line = (outcome) => outcome.points.map((point) => [point.cores, point.speedup]);
  return [
    { label: "likely range", shape: "band", style: "cool", points: points.map((point) => [point.cores, point.least_speedup, point.most_speedup]) },
    chosen !== today && { label: "today", shape: "line", style: "faint dashed", points: line(today) },
    { label: chosen === today ? "forecast" : "with the changes", style: "cool", points: line(chosen) },
    measured && { label: "this run", shape: "dots", style: "hot hollow", points: [measured] },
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
  if (grid.is_of_job) return `Each rank has these cores. To try a change to a job, use parspan whatif. ${method}`;
  if (!grid.targets.length) return `No one piece of code holds enough of the critical path to try dividing it. ${method}`;
  const several = grid.every_combination ? `all ${grid.outcomes.length} combinations of these steps` : "each slider's steps alone, so moving one resets the others";
  const held = grid.targets.length > 1 ? several : `${grid.outcomes.length} steps`;
  return `The page holds ${held}. ${method}`;
}

export function speedupExplorer({ whatif: grid, speedup, forecast }) {
  const measured = grid.recorded_cores > 1 && [grid.recorded_cores, speedup];
  const [today] = grid.outcomes;
  const [picture, figures] = [html("div", {}), html("div", { "aria-live": "polite" })];
  const sliders = grid.targets.map((target, index) =>
    html("input", { type: "range", min: 0, max: grid.factors.length - 1, value: 0, autocomplete: "off", "aria-label": `Parts of ${target}`, input: () => move(index) }));
  const readings = sliders.map(() => html("output", {}));

  const machines = [forecast.machine, ...grid.machines.map((machine) => machine.name)];
  const menu = html("select", { autocomplete: "off", change: () => move(-1) }, machines.map((name) => html("option", {}, name)));

  // Another machine has only today's curve.
  function move(moved) {
    const elsewhere = grid.machines[menu.selectedIndex - 1];
    sliders.forEach((slider) => Object.assign(slider, { disabled: Boolean(elsewhere) }, moved < 0 && { value: 0 }));
    if (!grid.every_combination) sliders.forEach((slider, index) => (slider.value = index === moved ? slider.value : 0));
    const factors = sliders.map((slider) => grid.factors[slider.value]);
    const chosen = elsewhere ?? grid.outcomes.find((outcome) => outcome.factors.every((factor, index) => factor === factors[index]));
    factors.forEach((factor, index) => {
      readings[index].textContent = factor === 1 ? "as it is" : `in ${factor} parts`;
      sliders[index].setAttribute("aria-valuetext", readings[index].textContent);
    });
    picture.replaceChildren(speedupChart(chosen.points.map((point) => point.cores), curves(elsewhere ?? today, chosen, measured)));
    const hint = elsewhere && note(`For findings and sliders on this machine, make the page with --machine ${elsewhere.name}.`);
    figures.replaceChildren(...present([summary(elsewhere ?? today, chosen), command(chosen.command), hint]));
  }

  move(0);
  const labels = grid.targets.map((target, index) => html("label", { class: "slider" }, html("span", {}, html("code", {}, target), readings[index]), sliders[index]));
  const controls = html("div", {}, html("label", {}, "Machine ", menu), labels.length > 0 && html("h3", {}, "What if this were parallel?"), labels, figures, note(explain(grid)));
  return html("div", { class: "beside" }, picture, controls);
}
