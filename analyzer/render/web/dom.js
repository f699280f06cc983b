// Builds elements. A string is always a text node, so users' names never become markup.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value !== null && value !== undefined) node.setAttribute(name, value);
  }
  node.append(...present(children));
  return node;
}

// Lists are flattened, and whatever a failed condition left is dropped.
export function present(children) {
  return children.flat(Infinity).filter((child) => child instanceof Node || (child && typeof child === "string"));
}

// The terminal's sentences put commands and keywords in backquotes.
function withCode(child) {
  return typeof child === "string" ? child.split(/`([a-z][\w ,.=-]*)`/).map((piece, index) => (index % 2 ? html("code", {}, piece) : piece)) : child;
}

export function html(tag, attributes, ...children) {
  return fill(document.createElement(tag), attributes, ["p", "li"].includes(tag) ? children.map(withCode) : children);
}

export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function note(text) {
  return text && html("p", { class: "note" }, text);
}

export function command(text) {
  return text && html("pre", { class: "command" }, text);
}

// Each figure is a label, a value and perhaps a remark.
export function tiles(...figures) {
  const tile = ([label, value, remark]) =>
    html("div", {}, html("dt", {}, label), html("dd", {}, value, remark && html("small", {}, remark)));
  return html("dl", { class: "tiles" }, figures.filter(Boolean).map(tile));
}

export function choice(label, names, choose) {
  const buttons = names.map((name, index) => html("button", { type: "button", click: () => press(index) }, name));
  function press(chosen) {
    buttons.forEach((button, index) => button.setAttribute("aria-pressed", index === chosen));
    choose(chosen);
  }
  press(0);
  return html("div", { class: "choice", role: "group", "aria-label": label }, buttons);
}

export function bar(share, text, tone = "") {
  const style = `--share:${(100 * Math.min(Math.max(share || 0, 0), 1)).toFixed(1)}%`;
  return html("span", { class: `bar ${tone}`, style }, text);
}

export function warnings(texts) {
  const title = `${texts.length} warning${texts.length === 1 ? "" : "s"}`;
  const list = html("ul", {}, texts.map((text) => html("li", {}, text)));
  return texts.length > 0 && html("details", { class: "warnings", open: "" }, html("summary", {}, title), list);
}
