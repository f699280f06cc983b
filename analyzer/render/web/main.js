// Shows the document that the page holds, with the view for its schema.
import { diffView } from "./diff.js";
import { command, html, present, warnings } from "./dom.js";
import { adviseView, diagnoseView } from "./findings.js";
import { predictView, whatifView } from "./forecasts.js";
import { loopsView } from "./loops.js";
import { modelView } from "./model.js";
import { reportView } from "./report.js";
import { table, textColumn } from "./table.js";
import { varianceView } from "./variance.js";

function doctorView({ checks }) {
  return table(checks, ["name", "status", "detail", "remedy"].map((key) => textColumn(key, (row) => row[key], key === "status" ? "word" : "text")));
}

const VIEWS = {
  page: reportView,
  whatif: whatifView,
  advise: adviseView,
  predict: predictView,
  diff: diffView,
  diagnose: diagnoseView,
  variance: varianceView,
  model: modelView,
  loops: loopsView,
  doctor: doctorView,
};

function switchTheme() {
  document.documentElement.classList.toggle("dark");
}

function show({ verb, result, subject = result.command?.join(" ") }) {
  const top = result.report ?? result.predictions?.[0] ?? result;
  const theme = html("button", { type: "button", click: switchTheme }, "Light / dark");
  document.title = `parspan ${verb}${subject ? `: ${subject}` : ""}`;
  document.body.append(
    html("header", {}, html("h1", {}, html("b", {}, "parspan"), ` ${verb}`), html("code", {}, subject), theme),
    html("main", {}, present([
      top.verdict && html("p", { class: "verdict" }, top.verdict),
      command(top.next_command ?? (verb === "diff" && top.command)),
      warnings(result.warnings),
      VIEWS[result.schema.split("-")[1]](result),
    ])));
}

if (matchMedia("(prefers-color-scheme: dark)").matches) switchTheme();
show(JSON.parse(document.getElementById("data").textContent));
