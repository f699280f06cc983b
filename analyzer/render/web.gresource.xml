<?xml version="1.0" encoding="UTF-8"?>
<gresources>
  <gresource prefix="/parspan">
    <file>web/chart.js</file>
    <file>web/document.js</file>
    <file>web/dom.js</file>
    <file>web/figures.js</file>
    <file>web/flame.js</file>
    <file>web/forecasts.js</file>
    <file>web/main.js</file>
    <file>web/model.js</file>
    <file>web/page.css</file>
    <file>web/report.js</file>
    <file>web/sliders.js</file>
    <file>web/table.js</file>
    <file>web/variance.js</file>
  </gresource>
</gresources>
