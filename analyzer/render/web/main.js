// Shows the document that the page holds.
import { documentView } from "./document.js";
import { html, present } from "./dom.js";
import { flameGraph } from "./flame.js";
import { changedCurve, predictedCurve } from "./forecasts.js";
import { fitCharts } from "./model.js";
import { breadthChart, jobPathChart, linkSources, sourceListings } from "./report.js";
import { speedupExplorer } from "./sliders.js";
import { heatMap } from "./variance.js";

// Each draws from the document's JSON.
const PICTURES = { breadthChart, changedCurve, fitCharts, flameGraph, heatMap, jobPathChart, predictedCurve, sourceListings, speedupExplorer };

function switchTheme() {
  document.documentElement.classList.toggle("dark");
}

function show({ verb, subject, result, view }) {
  const theme = html("button", { type: "button", click: switchTheme }, "Light / dark");
  document.title = `parspan ${verb}${subject ? `: ${subject}` : ""}`;
  document.body.append(
    html("header", {}, html("h1", {}, html("b", {}, "parspan"), ` ${verb}`), html("code", {}, subject), theme),
    html("main", {}, present(documentView(view, (name) => PICTURES[name](result)))));
  linkSources(document.querySelector("main"), result.sources ?? []);
}

if (matchMedia("(prefers-color-scheme: dark)").matches) switchTheme();
show(JSON.parse(document.getElementById("data").textContent));
