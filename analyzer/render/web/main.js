// Shows the document that the page holds.
import { documentView } from "./document.js";
import { html, present, warnings } from "./dom.js";
import { adviseView, diagnoseView } from "./findings.js";
import { flameGraph } from "./flame.js";
import { changedCurve, predictedCurve } from "./forecasts.js";
import { fitCharts } from "./model.js";
import { breadthChart, sourceListings } from "./report.js";
import { speedupExplorer } from "./sliders.js";
import { heatMap } from "./variance.js";

// Each draws from the document's JSON.
const PICTURES = { breadthChart, changedCurve, fitCharts, flameGraph, heatMap, predictedCurve, sourceListings, speedupExplorer };
// For the pages that hold JSON alone, by its schema.
const VIEWS = { advise: adviseView, diagnose: diagnoseView };

function schemaView(result) {
  return [html("p", { class: "verdict" }, result.verdict), warnings(result.warnings), VIEWS[result.schema.split("-")[1]](result)];
}

function switchTheme() {
  document.documentElement.classList.toggle("dark");
}

function show({ verb, subject, result, view }) {
  const theme = html("button", { type: "button", click: switchTheme }, "Light / dark");
  document.title = `parspan ${verb}${subject ? `: ${subject}` : ""}`;
  document.body.append(
    html("header", {}, html("h1", {}, html("b", {}, "parspan"), ` ${verb}`), html("code", {}, subject), theme),
    html("main", {}, present(view ? documentView(view, (name) => PICTURES[name](result)) : schemaView(result))));
}

if (matchMedia("(prefers-color-scheme: dark)").matches) switchTheme();
show(JSON.parse(document.getElementById("data").textContent));
