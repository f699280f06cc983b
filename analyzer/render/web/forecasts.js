// The curves of `whatif` and `predict`.
import { speedupChart } from "./chart.js";

function byCores(points) {
  return [...points].sort((a, b) => a.cores - b.cores);
}

export function changedCurve({ points: asked }) {
  const points = byCores(asked);
  const line = (key) => points.map((point) => [point.cores, point[key]]);
  return speedupChart(points.map((point) => point.cores), [
    { label: "today", shape: "line", style: "faint dashed", points: line("before_speedup") },
    { label: "with the changes", style: "cool", points: line("after_speedup") },
  ]);
}

export function predictedCurve({ points: asked, checks }) {
  const points = byCores(asked);
  const speedupAt = (point, key) => (point.speedup * point.time_ns) / point[key];
  return speedupChart(points.map((point) => point.cores), [
    { label: "likely range", shape: "band", style: "cool", points: points.map((point) => [point.cores, speedupAt(point, "upper_ns"), speedupAt(point, "lower_ns")]) },
    { label: "forecast", style: "cool", points: points.map((point) => [point.cores, point.speedup]) },
    { label: "measured", shape: "dots", style: "hot hollow", points: checks.filter((check) => check.error !== null).map((check) => [check.cores, (points[0].speedup * points[0].time_ns) / check.measured_ns]) },
  ]);
}
