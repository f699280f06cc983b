// A table that sorts by any column. A column is a title, a value to sort by and a way to show it.
import { html } from "./dom.js";

const SHOWN_ROWS = 12;

function compare(column, first, second) {
  const [a, b] = [column.value(first), column.value(second)];
  return column.style === "number" ? (a ?? -Infinity) - (b ?? -Infinity) || 0 : a.localeCompare(b, "en", { numeric: true });
}

export function table(rows, columns) {
  if (!rows?.length) return false;
  const sorted = [...rows];
  const body = html("tbody", {});
  const more = html("button", { type: "button", click: toggle });
  const heads = columns.map((column, index) =>
    html("th", { class: column.style, scope: "col" }, html("button", { type: "button", click: () => sort(index) }, column.title)));
  let showsAll = rows.length <= SHOWN_ROWS + 3;
  more.hidden = showsAll;

  function draw() {
    const cell = (row, column) => html("td", { class: column.style, "data-title": column.title }, column.show(column.value(row), row));
    const shown = showsAll ? sorted : sorted.slice(0, SHOWN_ROWS);
    body.replaceChildren(...shown.map((row) => html("tr", {}, columns.map((column) => cell(row, column)))));
    more.textContent = showsAll ? "Show fewer" : `Show all ${rows.length}`;
  }

  function toggle() {
    showsAll = !showsAll;
    draw();
  }

  function sort(index) {
    const before = heads[index].getAttribute("aria-sort");
    const descends = before ? before === "ascending" : columns[index].style === "number";
    heads.forEach((head) => head.removeAttribute("aria-sort"));
    heads[index].setAttribute("aria-sort", descends ? "descending" : "ascending");
    sorted.sort((a, b) => (descends ? -1 : 1) * compare(columns[index], a, b));
    draw();
  }

  draw();
  return html("div", { class: "table rows" }, html("table", {}, html("thead", {}, html("tr", {}, heads)), body), more);
}
