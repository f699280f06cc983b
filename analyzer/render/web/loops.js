// The view of `loops`.
import { bar, html, note, section, tiles } from "./dom.js";
import { count, number, percent, place, time, times, words } from "./figures.js";
import { numberColumn, table, textColumn, timeColumn } from "./table.js";

const VARIANTS = {
  memory: "accesses alone",
  arithmetic: "arithmetic alone",
  cached: "data in the first-level cache",
  no_division: "no division",
  no_reduction: "no reduction chain",
  control: "loop control alone",
};

function loopVerdict(loop) {
  return loop.verdict + (loop.doubt ? "?" : "");
}

function saturationTable(loop) {
  const tried = Object.keys(VARIANTS).filter((key) => loop.variants?.[key] && loop.variants[key] !== "not-run");
  const show = (value, key) => (value === null ? loop.variants[key] : bar(value, percent(value)));
  return table(tried, [textColumn("Variant", (key) => VARIANTS[key], "text"), numberColumn("time, of the loop's", (key) => loop.saturation[key], show)]);
}

function staticView({ static: code, trips }) {
  const counted = (source, keys) => keys.filter((key) => source[key]).map((key) => `${words(key)} ${source[key]}`).join(", ");
  return [
    code && note(`Code: ${counted(code, ["instructions", "loads", "stores", "arithmetic", "integer", "divisions", "roots", "branches", "calls"])}; ${code.vector_bits ? `${code.vector_bits}-bit vectors` : "scalar"}.`),
    code && code.loads + code.stores > 0 && note(`Strides: ${counted(code.strides, Object.keys(code.strides))}${code.pointer_chasing ? "; it chases pointers" : ""}.`),
    trips?.entries > 0 && note(`${number(trips.mean)} iterations an entry, from ${count(trips.least)} to ${count(trips.most)}.`),
  ];
}

function loopCard(loop) {
  const text = html(
    "div", {},
    html("h3", {}, html("code", {}, `${place(loop)} ${loop.function ?? ""}`), html("small", {}, [loopVerdict(loop), loop.limit].filter(Boolean).join(" "))),
    [loop.reason && `Not varied: ${loop.reason}.`, loop.evidence, loop.doubt, loop.advice].map((sentence) => sentence && html("p", {}, sentence)),
    staticView(loop));
  return html("div", { class: "beside card" }, text, saturationTable(loop));
}

export function loopsView(result) {
  const ofWork = (label, key) => [label, percent(result[key] / result.work_ns), "of the work"];
  return [
    tiles(["Work", time(result.work_ns), "over all threads"], ofWork("In innermost loops", "innermost_ns"), ofWork("Analysed", "analysed_ns"), ofWork("Refused", "refused_ns")),
    section("Hot loops", note(result.scope), table(result.loops, [
      textColumn("Loop", place),
      textColumn("function", (loop) => loop.function),
      timeColumn("critical", "critical_ns", result.span_ns, "hot"),
      timeColumn("work", "work_ns", result.work_ns),
      textColumn("verdict", loopVerdict, "word"),
      numberColumn("gain, at most", (loop) => loop.gain, times),
      numberColumn("for the program", (loop) => loop.program_gain, times),
    ])),
    section("Saturations", result.loops.map(loopCard)),
  ];
}
