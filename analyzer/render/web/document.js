// Draws a document's sentences, figures and tables, whatever its verb.
import { bar, command, html, note, tiles, warnings } from "./dom.js";
import { table } from "./table.js";

const CELL_STYLES = { number: "number", place: "name", text: "text" };
const OPENING_ORDER = { command: 0, line: 1, warnings: 2.5 };

function valueOf(cell) {
  const text = cell.kind === "number" ? (cell.text ?? "–").replace(/ us$/, " µs") : cell.text;
  return "bar" in cell ? bar(cell.bar, text, cell.hot ? "hot" : "") : text;
}

function cellTable(rows) {
  const column = ({ heading, kind }, index) => ({
    title: heading,
    style: CELL_STYLES[kind],
    value: (row) => (kind === "number" ? row[index].number : (row[index].text ?? "")),
    show: (_, row) => [valueOf(row[index]), row[index].remark && html("small", {}, row[index].remark)],
  });
  return table(rows, rows[0].map(column).filter((_, index) => rows.some((row) => row[index].text !== null)));
}

function drawList({ members, count, remark }, drawSection) {
  const rows = members.map((row) => row.members ?? [row]);
  const more = count > members.length && `The page has the first ${members.length} of ${count}. --format json has all.`;
  const body = members[0].members && members[0].heading ? members.map(drawSection)
    : rows[0][0].kind === "sentence" ? html("ul", {}, rows.map(([cell]) => html("li", {}, cell.text)))
      : cellTable(rows);
  return [body, note(remark), note(more)];
}

function arrange(members, drawn) {
  return members.map((member) => member.kind).join() === "picture,list" ? html("div", { class: "beside" }, drawn) : drawn;
}

// `picture` draws one by its name. The page opens with the first verdict, the commands beside it, the
// title, the section that the verdict is about, and the warnings.
export function documentView(view, picture) {
  const verdictIn = (item) => (item.kind === "verdict" ? item : item.members?.map(verdictIn).find(Boolean));
  const verdict = verdictIn(view);
  const rank = (item) => OPENING_ORDER[item.kind] ?? (verdict && verdictIn(item) === verdict ? 2 : 3);

  function titled({ heading }, depth, children) {
    return heading ? html("section", {}, html(depth ? "h3" : "h2", {}, heading), children) : children;
  }

  function drawItem(item, depth) {
    const inner = depth + Boolean(item.heading);
    switch (item.kind) {
      case "object": return titled(item, depth, arrange(item.members, drawMembers(item.members, inner)));
      case "list": return titled(item, depth, drawList(item, (row) => drawItem(row, inner)));
      case "picture": return titled(item, depth, picture(item.text));
      case "warnings": return warnings(item.members.map((warning) => warning.text));
      case "command": return command(item.text);
      case "line": return note(`${item.heading} ${item.text}`);
      case "sentence": case "verdict": return item !== verdict && html("p", {}, item.text);
      default: return item.text && html("div", { class: item.heading && "labelled" }, html("b", {}, item.heading), html("p", {}, item.text, item.remark && html("small", {}, item.remark)));
    }
  }

  // A section's figures stand together, where the first of them is.
  function drawMembers(members, depth) {
    const figures = members.filter((item) => item.kind === "number" && item.text !== null);
    const tile = (cell) => [cell.heading, valueOf(cell), cell.remark];
    return members.map((item) => (item.kind === "number" ? item === figures[0] && tiles(...figures.map(tile)) : drawItem(item, depth)));
  }

  return [
    verdict && html("p", { class: "verdict" }, verdict.text),
    drawMembers([...view.members].sort((a, b) => rank(a) - rank(b)), 0),
  ];
}
