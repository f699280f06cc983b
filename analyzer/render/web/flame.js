// A flame graph that hangs from the program. Its nodes come parents first, with their own times.
import { choice, html, note } from "./dom.js";
import { percent, place, time } from "./figures.js";

const LEAST_SHARE = 0.003;
const ROW_PX = 24;

function sumUp(nodes, key) {
  const tree = nodes.map((node) => ({ ...node, total: node[key], children: [] }));
  for (let i = tree.length - 1; i > 0; i--) {
    tree[i].above = tree[tree[i].parent];
    tree[i].above.total += tree[i].total;
    tree[i].above.children.push(tree[i]);
  }
  tree.forEach((node) => node.children.sort((a, b) => b.total - a.total));
  return tree[0];
}

// Each box is a node, its depth, and its left edge and width as shares.
function layOut(focus) {
  const boxes = [];
  for (let node = focus; node; node = node.above) boxes.unshift({ node, left: 0, width: 1 });
  boxes.forEach((box, depth) => (box.depth = depth));
  for (let i = boxes.length - 1; i < boxes.length; i++) {
    let { left } = boxes[i];
    for (const node of boxes[i].node.children) {
      const width = node.total / focus.total;
      if (width >= LEAST_SHARE) boxes.push({ node, left, width, depth: boxes[i].depth + 1 });
      left += width;
    }
  }
  return boxes;
}

export function flameGraph({ flame: nodes }) {
  const area = html("div", { class: "flame" });
  const caption = html("p", { class: "note", "aria-live": "polite" });
  let root;

  function describe(node) {
    const where = node.file && !node.name.includes(place(node)) ? ` (${place(node)})` : "";
    return `${node.name}${where}: ${time(node.total)}, ${percent(node.total / root.total)}, with all that is below it`;
  }

  function drawBox({ node, left, width, depth }) {
    const tell = () => (caption.textContent = describe(node));
    const style = `left:${100 * left}%;width:${100 * width}%;top:${depth * ROW_PX}px`;
    const handlers = { click: () => zoom(node).focus(), focus: tell, mouseenter: tell };
    return html("button", { type: "button", class: node.is_function ? "sampled" : "", style, "aria-label": describe(node), ...handlers }, width > 0.025 && node.name);
  }

  function zoom(focus) {
    const boxes = layOut(focus);
    area.replaceChildren(...boxes.map(drawBox));
    area.style.height = `${(boxes[boxes.length - 1].depth + 1) * ROW_PX}px`;
    return area.children[boxes.findIndex((box) => box.node === focus)];
  }

  const measures = choice("Width", ["Critical path", "Work"], (index) => {
    root = sumUp(nodes, ["critical_ns", "work_ns"][index]);
    area.className = `flame ${["hot", ""][index]}`;
    caption.textContent = describe(root);
    zoom(root);
  });
  const legend = note("Constructs have the stronger colour, and the functions sampled in them the fainter. Choose a box to zoom in, and one above it to zoom out.");
  return [legend, measures, area, caption];
}
