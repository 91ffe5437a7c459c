// The page's data, with names for the columns that the Rust files beside this folder write.
import { byId } from "./dom.js";

export const data = JSON.parse(byId("data").textContent);

const asIs = (cell) => cell;
const asText = (index) => data.strings[index];
const asCount = (cell) => (typeof cell === "string" ? BigInt(cell) : cell);

/** A list of objects, and `cut`, the number that the page had no room for. */
function unpack({ rows, cut }, columns) {
  const readers = Object.entries(columns);
  const unpackRow = (cells) => {
    const row = {};
    readers.forEach(([name, read], index) => (row[name] = read(cells[index])));
    return row;
  };
  return { rows: rows.map(unpackRow), cut };
}

export const totalCycles = asCount(data.totalCycles);
export const warnings = unpack(data.warnings, { text: asText });
export const groupsBy = (key) => unpack(data.groups[key], { name: asText, runs: asCount, cycles: asCount, sent: asCount, flops: asCount });

export const moves = unpack(data.moves, {
  position: asIs, count: asIs, scope: asText, source: asText, value: asText, cause: asText, remedy: asText,
  exchanged: asIs, bytes: asCount, cycles: asCount,
});

export const countedLines = unpack(data.counted, { vertex: asText, line: asText, slots: asCount, whole: asCount });

export const STEP_FIGURES = ["runs", "cycles", "critical", "tileCycles", "sent", "copied"];
const asFigures = (cells) => Object.fromEntries(STEP_FIGURES.map((name, index) => [name, asCount(cells[index])]));
const asParts = (parts) => parts.map((part) => ({ operation: asText(part[0]), scope: asText(part[1]), source: asText(part[2]) }));

export const steps = unpack(data.steps.table, {
  id: asIs, kind: asIs, position: asIs, operation: asText, result: asText, vertex: asText, scope: asText,
  source: asText, origin: asText, figures: asFigures, entry: asIs, isOnHost: Boolean, parts: asParts,
});
for (const step of steps.rows) Object.assign(step, step.figures, { title: step.operation ? `${step.operation} -> ${step.result}` : step.result });

/** The totals of the steps that are like the last in the list, but that the page has no room for. */
export const unlistedSteps = data.steps.rest && { ...data.steps.rest, ...asFigures(data.steps.rest.figures) };

export const values = unpack(data.memory, {
  name: asText, step: asIs, position: asIs, source: asText, kind: (kind) => ["", "constant", "resident"][kind], rowBytes: asIs,
  birth: asIs, life: asIs, load: asIs, runs: asIs,
});

/** A row for each loop in each fold. Loops that run side by side share folds, and a loop may have several. */
export const loops = unpack(data.timeline.loops, {
  id: asIs, label: asText, passes: asCount, fold: asIs, folded: asText, start: asIs, end: asIs, busiestEntry: asIs,
});

const byKey = (table, key) => new Map(table.rows.map((row) => [row[key], row]));
const tileColumns = { tile: asIs, peak: asCount, gaps: asCount, compute: asCount, peakTick: asIs };
export const tileTotals = byKey(unpack({ rows: data.tiles.totals }, tileColumns), "tile");
export const overflows = byKey(unpack(data.tiles.overflows, { tile: asIs, tick: asIs, value: asText, step: asText }), "tile");

const stepsById = byKey(steps, "id");
const loopsById = byKey(loops, "id");
const valuesByStep = byKey(values, "step");

export const stepTitle = (id) => stepsById.get(id)?.title ?? "";

export function stepLabel(id) {
  const step = stepsById.get(id);
  if (step) return `step ${step.position} (${step.title}${step.scope && ` in ${step.scope}`}${step.source && ` at ${step.source}`})`;
  const value = valuesByStep.get(id);
  const byValue = value && `step ${value.position} (${value.kind && `${value.kind} `}${value.name}${value.source && ` at ${value.source}`})`;
  return loopsById.get(id)?.label ?? byValue ?? "a step that the page has no room for";
}

/** A load is a list of `[first tile, last tile, amount]`, in order. Undefined for a tile that is not in it. */
export function amountOn(tile, load) {
  let [low, high] = [0, load.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (load[middle][1] < tile) low = middle + 1;
    else high = middle;
  }
  return load[low]?.[0] <= tile ? load[low][2] : undefined;
}

/** Without namespaces, or the whole expression of a fused vertex, unless the reader has asked for those. */
export const vertexName = (name) => (byId("full-names").checked ? name : name.replace(/^(quartile::Map)<.*/, "$1").replaceAll(/\w+::/g, ""));
