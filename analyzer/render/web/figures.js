// Numbers and places in words, to three significant digits as in the terminal.

export function number(value) {
  if (value === null || value === undefined) return "–";
  if (Math.abs(value) >= 1e9) return value.toExponential(2);
  return Math.abs(value) >= 100 ? Math.round(value).toLocaleString("en-US") : value.toFixed(Math.abs(value) >= 10 ? 1 : 2);
}

export function time(ns) {
  if (!ns) return ns === 0 ? "0" : "–";
  const [scale, unit] = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"]].find(([size]) => Math.abs(ns) >= size) ?? [];
  return scale ? `${number(ns / scale)} ${unit}` : `${Math.round(ns)} ns`;
}

export function percent(share) {
  return `${(100 * (share || 0)).toFixed(share > 0 && share < 0.0995 ? 1 : 0)}%`;
}

export function times(ratio) {
  return ratio === null || ratio === undefined ? "–" : `${number(ratio)}×`;
}

export function fileName(path) {
  return path.slice(path.lastIndexOf("/") + 1);
}

export function place(row) {
  return fileName(row.file) + (row.line ? `:${row.line}` : "");
}
