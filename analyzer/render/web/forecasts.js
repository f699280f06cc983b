// The views of `whatif` and `predict`.
import { speedupChart } from "./chart.js";
import { html, note, section, tiles } from "./dom.js";
import { count, number, percent, place, time, times } from "./figures.js";
import { siteTable } from "./report.js";
import { numberColumn, table, textColumn, timeColumn } from "./table.js";

const coresColumn = numberColumn("Cores", (row) => row.cores, count);

function byCores(points) {
  return [...points].sort((a, b) => a.cores - b.cores);
}

export function whatifView({ before, after, changes, simulated, points: asked }) {
  const points = byCores(asked);
  const pair = (label, key, show) => [label, show(after[key]), `today ${show(before[key])}`];
  const line = (key) => points.map((point) => [point.cores, point[key]]);
  const picture = speedupChart(points.map((point) => point.cores), [
    { label: "today", shape: "line", style: "faint dashed", points: line("before_speedup") },
    { label: "with the changes, at most", style: "cool", points: line("after_speedup") },
  ]);
  const gains = table(points, [coresColumn, timeColumn("before", "before_ns"), timeColumn("after", "after_ns"), numberColumn("gain", (row) => row.before_ns / row.after_ns, times)]);
  return [
    changes.map((change) => html("p", {}, `What if: ${change.change} `, html("code", {}, change.target), change.change !== "schedule" && ` by ${number(change.factor)}`)),
    tiles(pair("Work", "work_ns", time), pair("Span", "span_ns", time), pair("Parallelism", "parallelism", number), ["Basis", after.basis]),
    section("Predicted speed-up", note(!simulated && "From the work and the span, not a simulation."), html("div", { class: "beside" }, picture, gains)),
    section("Sites after", siteTable(after)),
    section("Sites before", siteTable(before)),
  ];
}

export function predictView({ points: asked, checks, sites }) {
  const points = byCores(asked);
  const speedupAt = (point, key) => (point.speedup * point.time_ns) / point[key];
  const picture = speedupChart(points.map((point) => point.cores), [
    { label: "bounds", shape: "band", style: "cool", points: points.map((point) => [point.cores, speedupAt(point, "upper_ns"), speedupAt(point, "lower_ns")]) },
    { label: points.some((point) => point.ceiling) ? "predicted, at most" : "predicted", style: "cool", points: points.map((point) => [point.cores, point.speedup]) },
    { label: "measured", shape: "dots", style: "hot hollow", points: checks.map((check) => [check.cores, (points[0].speedup * points[0].time_ns) / check.measured_ns]) },
  ]);
  const figures = table(points, [coresColumn, timeColumn("time", "time_ns"), numberColumn("speed-up", (row) => row.speedup, times), textColumn("basis", (row) => (row.ceiling ? "ceiling" : "measured inflation"), "word")]);
  return [
    section("Predicted speed-up", html("div", { class: "beside" }, picture, figures)),
    section("Inflation", table(sites, [textColumn("Site", place), numberColumn("inflation", (row) => row.inflation, times), textColumn("trend", (row) => (row.saturating ? "saturating" : ""), "word")])),
    section("Against what was recorded", table(checks, [textColumn("Profile", (row) => row.profile), coresColumn, timeColumn("simulated", "predicted_ns"), timeColumn("measured", "measured_ns"), numberColumn("error", (row) => row.error, percent)])),
  ];
}
