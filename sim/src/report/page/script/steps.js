// The tables of warnings, implicit moves and steps.
import { add, button, byId, grouped, plus } from "./dom.js";
import { STEP_FIGURES, countedLines, moves, steps, unlistedSteps, vertexName, warnings } from "./data.js";
import { Table, numbers, shares, words } from "./table.js";

const likeIt = (row) => (row.count > 1 ? `and ${grouped(row.count - 1)} like it` : "");

export function showWarnings() {
  byId("warnings").hidden = warnings.rows.length === 0;
  new Table(byId("warnings"), { noun: "warning", columns: [words("text", (row) => row.text)], firstRows: 5 }).show(warnings);
}

export function showMoves() {
  const columns = [
    { ...words("step", (move) => move.position, likeIt), style: "short" },
    words("where", (move) => move.source, (move) => move.scope),
    words("why, and what would avoid it", (move) => `${move.value} ${move.cause}`, (move) => move.remedy),
    { ...words("by", (move) => (move.exchanged ? "exchange" : "copy")), style: "short" },
    numbers("bytes", (move) => move.bytes),
    numbers("cycles", (move) => move.cycles),
  ];
  new Table(byId("moves"), { noun: "move", columns, sortBy: "cycles", firstRows: 5 }).show(moves);
}

export function showCountedLines() {
  byId("counted").hidden = countedLines.rows.length === 0;
  const slots = (line) => line.slots;
  const columns = [words("line", (line) => line.line, (line) => line.vertex), numbers("slots of all workers", slots), shares("share of the vertex", slots)];
  new Table(byId("counted"), { noun: "line", columns, sortBy: "slots of all workers", firstRows: 5 }).show(countedLines);
}

function addTo(line, more, count) {
  line.count += count;
  for (const key of STEP_FIGURES) line[key] = plus(line[key], more[key]);
}

function identicalTogether(list) {
  const lines = new Map();
  for (const step of list) {
    const line = lines.get(step.kind);
    if (!line) {
      lines.set(step.kind, { ...step, count: 1 });
      continue;
    }
    if (line.scope !== step.scope) line.scope = "";
    addTo(line, step, 1);
  }
  const partlyListed = lines.get(unlistedSteps?.kind);
  const isWhole = partlyListed?.count === steps.rows.filter((step) => step.kind === unlistedSteps?.kind).length;
  if (isWhole) addTo(partlyListed, unlistedSteps, unlistedSteps.count);
  return [...lines.values()];
}

/** Returns a function that narrows the table to some steps, and brings it into view. */
export function showSteps(findInTimeline) {
  const position = {
    heading: "step",
    style: "short",
    value: (step) => step.id,
    text: (step) => `step ${step.position} `,
    draw: (cell, step) => {
      button(cell, step.position, () => findInTimeline(step));
      add(cell, "small", {}, likeIt(step));
    },
  };
  const columns = [
    position,
    words("what", (step) => step.title, (step) => vertexName(step.vertex)),
    words("where", (step) => step.source, (step) => step.scope),
    numbers("runs", (step) => step.runs),
    { ...numbers("cycles", (step) => step.cycles), draw: (cell, step) => cell.append(step.isOnHost ? "not counted" : grouped(step.cycles)) },
    numbers("on the critical path", (step) => step.critical),
    numbers("tiles busy", (step) => Number(step.tileCycles) / Math.max(Number(step.cycles), 1)),
    numbers("bytes sent", (step) => step.sent),
    numbers("bytes copied", (step) => step.copied),
    words("evidence", (step) => step.origin),
  ];
  const fold = byId("fold-steps");
  const arrange = (sort, matches) => {
    const matching = steps.rows.filter(matches);
    return sort(fold.checked ? identicalTogether(matching) : matching);
  };
  const table = new Table(byId("steps"), { noun: "step", columns, sortBy: "cycles", firstRows: 15, arrange });
  table.show(steps);
  for (const option of [fold, byId("full-names")]) option.addEventListener("change", () => table.draw());
  return (name, test, total) => {
    table.narrow(name, test, total);
    table.filter.focus({ preventScroll: true });
    byId("steps").scrollIntoView();
  };
}
