// The charts of `model`. Their curves are samples of the fits, which the page does not evaluate.
import { chart } from "./chart.js";
import { html } from "./dom.js";
import { percent, time } from "./figures.js";

function setting(at) {
  return Object.entries(at).map(([name, value]) => `${name}=${value}`).join(", ");
}

// Runs at other values of the other parameters do not lie on this curve, so they are hollow.
function sweepChart(model, { parameter, at, samples }) {
  const tone = model.metric === "work" ? "cool" : "hot";
  const isOnCurve = (point) => Object.keys(at).every((name) => name === parameter || point.at[name] === at[name]);
  const dots = (points) => points.map((point) => [point.at[parameter], point.measured_ns, `${setting(point.at)}: ${time(point.measured_ns)}, fitted ${time(point.fitted_ns)}`]);
  const [on, off] = [true, false].map((wanted) => dots(model.points.filter((point) => isOnCurve(point) === wanted)));
  const others = setting(Object.fromEntries(Object.entries(at).filter(([name]) => name !== parameter)));
  const heights = [...samples.map((sample) => sample.fitted_ns), ...model.points.map((point) => point.measured_ns)].filter((ns) => ns > 0);
  return chart({
    width: 520,
    height: 280,
    x: { label: parameter + (others && `, with ${others}`), log: samples.every((sample) => sample.value > 0) },
    y: { label: model.metric, log: true, show: time, low: Math.min(...heights, 1e12) / 1.5, high: 1.5 * Math.max(...heights, 1) },
    series: [
      { label: "interval", shape: "band", marksCuts: true, style: tone, points: samples.map((sample) => [sample.value, sample.fitted_lower_ns, sample.fitted_upper_ns ?? Infinity]) },
      { label: "fit", shape: "line", style: tone, points: samples.map((sample) => [sample.value, sample.fitted_ns]) },
      off.length > 0 && { label: "runs at other settings", shape: "dots", style: "faint hollow", points: off },
      on.length > 0 && { label: "measured", shape: "dots", style: tone, points: on },
    ],
  });
}

export function fitCharts({ models, plan }) {
  const varied = new Set(plan.parameters.filter((parameter) => parameter.role !== "dropped").map((parameter) => parameter.name));
  const sites = [...new Set(models.map((model) => model.site))];
  const fit = (model) => [
    html("h3", {}, `${model.metric} = `, html("code", {}, model.formula), html("small", {}, `error ${percent(model.error)}`)),
    html("div", { class: "beside even" }, model.sweeps.filter((sweep) => varied.has(sweep.parameter)).map((sweep) => sweepChart(model, sweep))),
  ];
  const area = html("div", {});
  const show = (index) => area.replaceChildren(...models.filter((model) => model.site === sites[index]).flatMap(fit));
  const menu = html("select", { "aria-label": "Site", autocomplete: "off", change: () => show(menu.selectedIndex) }, sites.map((site) => html("option", {}, site ?? "the program")));
  show(0);
  return [menu, area];
}
