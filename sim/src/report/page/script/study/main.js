// The page of a study.

import { button, byId, clamp, counted, legend } from "../dom.js";
import { numbers, Table } from "../table.js";
import { drawScatter, errorText, MARKS } from "./scatter.js";
import { decibels, drawSpreads, percent } from "./spread.js";

const study = JSON.parse(byId("data").textContent);
const scopes = study.by_scope;
let chosenScope = scopes[0];

function choose(scope) {
  chosenScope = scope;
  drawScatter(byId("scatter"), scopes, scope, choose);
  byId("chosen-name").textContent = scope.name;
  const change = (saved, noun) => `${saved < 0 ? "costs" : "saves"} ${counted(Math.abs(saved), noun)}`;
  const saving = `${change(scope.cycles_saved, "cycle")}, and ${change(scope.bytes_saved, "byte")}`;
  byId("chosen-facts").textContent = `Rounding its ${counted(scope.products, "product")} gives an error of ${errorText(scope.error)}. It ${saving}.`;
  drawSpreads(byId("spreads"), scope.operands, study.formats);
}

function onArrow(event) {
  const steps = { ArrowDown: 1, ArrowRight: 1, ArrowUp: -1, ArrowLeft: -1, Home: -Infinity, End: Infinity };
  if (!(event.key in steps)) return;
  event.preventDefault();
  choose(scopes[clamp(scopes.indexOf(chosenScope) + steps[event.key], 0, scopes.length - 1)]);
}

function showRecommendation() {
  const mapping = byId("mapping");
  byId("advice").textContent = study.advice;
  mapping.value = study.mapping ?? "";
  mapping.rows = Math.min(mapping.value.split("\n").length, 8);
  mapping.hidden = byId("copy").hidden = study.mapping === null;
  byId("copy").addEventListener("click", () => {
    mapping.select();
    // The clipboard's own interface is closed to a notebook's frame.
    byId("copied").textContent = document.execCommand("copy") ? "Copied." : "It is selected, and ready to copy.";
  });
}

function showTable() {
  const shown = (heading, value, text) => ({ ...numbers(heading, value), draw: (cell, scope) => cell.append(text(scope)) });
  const open = (scope) => {
    choose(scope);
    byId("scatter").focus();
  };
  const columns = [
    { heading: "Scope", value: (scope) => scope.name, text: (scope) => scope.name, draw: (cell, scope) => button(cell, scope.name, () => open(scope)) },
    shown("Error", (scope) => scope.error ?? Infinity, (scope) => errorText(scope.error)),
    numbers("Cycles saved", (scope) => scope.cycles_saved),
    numbers("Bytes saved", (scope) => scope.bytes_saved),
    shown("Signal to noise", (scope) => scope.snr_db ?? Infinity, (scope) => decibels(scope.snr_db)),
    shown("Clipped", (scope) => scope.clipped, (scope) => percent(scope.clipped)),
    shown("Flushed", (scope) => scope.flushed, (scope) => percent(scope.flushed)),
    shown("Recommended", (scope) => scope.is_recommended, (scope) => (scope.is_recommended ? "yes" : "no")),
  ];
  new Table(byId("scopes"), { noun: "scope", columns, sortBy: "Error", firstRows: 20 }).show({ rows: scopes });
}

byId("summary").textContent = study.summary;
legend(byId("marks"), [["rounded in the recommended mapping", MARKS.rounded], ["not rounded", MARKS.kept]]);
showRecommendation();
showTable();
choose(chosenScope);
byId("scatter").addEventListener("keydown", onArrow);
addEventListener("resize", () => choose(chosenScope));
