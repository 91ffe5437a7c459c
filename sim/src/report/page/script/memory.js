// What fills the chosen tile: a chart over the steps, and the values at one moment of it.
import { add, box, byId, clamp, counted, grouped, legend, plus, reset, shorten, sum } from "./dom.js";
import { data, overflows, stepLabel, tileTotals, values } from "./data.js";
import { Holdings } from "./holdings.js";
import { Table, numbers, shares, words } from "./table.js";

const PALETTE = ["#4477aa", "#ee6677", "#44a048", "#ccbb44", "#66ccee", "#aa3377", "#ee9944", "#7766cc"];
const COLUMN_MOVES = { ArrowLeft: -1, ArrowRight: 1, Home: -Infinity, End: Infinity };
const DIGIT = 7.5;
const CHART = { top: 18, height: 170, mostColumns: 240 };

/** The layers of the chart, from the bottom: what always stays, the largest values at the peak, and the rest. */
function bandsOf(atPeak) {
  const largest = atPeak.filter((value) => !value.kind).slice(0, PALETTE.length);
  const bytesOf = (kind) => grouped(sum(atPeak.filter((value) => value.kind === kind), (value) => value.bytes));
  return [
    { label: `constants ${bytesOf("constant")} B`, colour: "var(--constant)", has: (part) => part.value.kind === "constant" },
    { label: `resident ${bytesOf("resident")} B`, colour: "var(--resident)", has: (part) => part.value.kind === "resident" },
    ...largest.map((value, index) => ({
      label: `${shorten(value.name, 60)} ${grouped(value.bytes)} B`,
      colour: PALETTE[index],
      has: (part) => part.key === value.key,
    })),
    { label: "other values", colour: "var(--other)", has: () => true },
  ];
}

/** A column for each moment, or for the fullest of each few. Choosing that of an overflow gives the overflow. */
function columnsOf(moments, overflowTick) {
  const each = Math.ceil(moments.length / CHART.mostColumns);
  const columns = [];
  for (let first = 0; first < moments.length; first += each) {
    const run = moments.slice(first, first + each);
    const fullest = run.reduce((best, moment) => (moment.bytes > best.bytes ? moment : best));
    columns.push({ ...fullest, overflow: run.find((moment) => moment.tick === overflowTick), last: run.at(-1).tick, each });
  }
  return columns;
}

function facts(tile, totals) {
  if (!totals?.peak) return "This tile holds nothing.";
  const sentences = [`It holds ${grouped(totals.peak)} of ${grouped(data.tileBytes)} bytes at its peak, and gaps need ${grouped(totals.gaps)} more.`];
  const overflow = overflows.get(tile);
  if (overflow) sentences.push(`It overflows at ${overflow.step}, where ${overflow.value} finds no room.`);
  if (values.cut) sentences.push(`The page has no room for the chip's ${counted(values.cut, "smallest value")}, so the chart can fall short.`);
  return sentences.join(" ");
}

/** Returns a function that marks the column of a tick. */
function drawChart(tile, columns, bands, showMoment) {
  const { top, height } = CHART;
  const svg = byId("live");
  const right = reset(svg, top + height + 22);
  const totals = tileTotals.get(tile);
  const left = 10 + DIGIT * `${grouped(totals.peak)} B`.length;
  const needed = Number(plus(totals.peak, totals.gaps));
  // A tile that is nearly empty would be a flat line beside its capacity.
  const ceiling = needed > data.tileBytes / 5 ? Math.max(needed, data.tileBytes) : needed * 1.15;
  const y = (bytes) => top + height * (1 - bytes / ceiling);
  const width = (right - left) / columns.length;
  const x = (tick) => left + width * Math.max(columns.findIndex((column) => column.last >= tick), 0);

  columns.forEach((column, index) => {
    const group = add(svg, "g");
    group.addEventListener("click", () => showMoment(column.overflow ?? column));
    let below = 0;
    column.bands.forEach((bytes, band) => {
      if (!bytes) return;
      const geometry = { x: left + index * width, y: y(below + bytes), width: width > 8 ? width - 1 : width + 0.3, height: y(0) - y(bytes) };
      box(group, geometry, bands[band].colour, `${grouped(column.bytes)} bytes at ${stepLabel(column.step)}`);
      below += bytes;
    });
  });
  if (totals.gaps) {
    const geometry = { x: x(totals.peakTick), y: y(needed), width, height: y(0) - y(Number(totals.gaps)) };
    box(svg, geometry, "var(--gaps)", `gaps: ${grouped(totals.gaps)} bytes`);
  }

  const isToScale = ceiling >= data.tileBytes;
  const limit = isToScale ? y(data.tileBytes) : top;
  for (const style of ["halo", "limit capacity"]) add(svg, "line", { class: style, x1: left, x2: right, y1: limit, y2: limit });
  const capacity = `capacity ${grouped(data.tileBytes)} B${isToScale ? "" : ", far above this scale"}`;
  add(svg, "text", { class: "label", x: right - 4, y: limit - 6, "text-anchor": "end" }, capacity);
  if (overflows.has(tile)) {
    const at = x(overflows.get(tile).tick);
    for (const style of ["halo", "limit overflow"]) add(svg, "line", { class: style, x1: at, x2: at, y1: top, y2: y(0) });
    const isOnRight = at > right / 2;
    add(svg, "text", { class: "label", x: at + (isOnRight ? -4 : 4), y: top + 14, "text-anchor": isOnRight ? "end" : "start" }, "overflows here");
  }
  add(svg, "text", { x: left - 6, y: y(Number(totals.peak)) + 4, "text-anchor": "end" }, `${grouped(totals.peak)} B`);
  add(svg, "text", { x: left - 6, y: y(0), "text-anchor": "end" }, "0");
  const fold = columns[0].each > 1 ? `; a column is the fullest of ${columns[0].each} moments` : "";
  add(svg, "text", { x: left, y: y(0) + 18 }, `The steps in order, with a loop's once${fold}. Click a column, or use ← and →.`);

  const marker = add(svg, "rect", { class: "chosen", y: y(0) + 2, width, height: 1 });
  return (tick) => marker.setAttribute("x", x(tick));
}

/** Its `showTile` draws a tile, and its `goTo` then lists the values at a moment, which has a `tick` and a `step`. */
export function memoryView() {
  const bytes = (value) => value.bytes;
  const headings = [
    words("value", (value) => value.name, (value) => value.kind),
    words("made at", (value) => value.source),
    numbers("rows", (value) => value.rows),
    numbers("bytes", bytes),
    shares("share of the tile", bytes, data.tileBytes),
  ];
  const table = new Table(byId("memory"), { noun: "value", columns: headings, sortBy: "bytes", firstRows: 8 });
  let shown;

  function showMoment({ tick, step }) {
    const when = tick === shown.peak.tick ? "At its peak, in" : tick === shown.overflow?.tick ? "Where it overflows, in" : "At";
    byId("moment").textContent = `${when} ${stepLabel(step)}, with each row padded to 8 bytes:`;
    table.show({ rows: shown.holdings.at(tick) });
    shown.mark(tick);
    shown.tick = tick;
  }

  function showTile(tile) {
    const totals = tileTotals.get(tile);
    const holdings = new Holdings(tile);
    const bands = bandsOf(holdings.at(totals?.peakTick ?? 0));
    const moments = holdings.moments((part) => bands.findIndex((band) => band.has(part)), bands.length);
    byId("tile-facts").textContent = facts(tile, totals);
    byId("tile-facts").className = overflows.has(tile) ? "bad" : "";
    byId("moments").hidden = !totals?.peak || moments.length === 0;
    if (byId("moments").hidden) {
      shown = undefined;
      reset(byId("live"), 1);
      for (const id of ["owners", "moment"]) byId(id).replaceChildren();
      return table.show({ rows: [] });
    }

    const momentAt = (tick) => ({ tick, step: (moments.findLast((moment) => moment.tick <= tick) ?? moments[0]).step });
    const overflow = overflows.has(tile) ? momentAt(overflows.get(tile).tick) : undefined;
    const columns = columnsOf(moments, overflow?.tick);
    shown = { holdings, columns, overflow, peak: momentAt(totals.peakTick), mark: drawChart(tile, columns, bands, showMoment) };
    byId("to-overflow").hidden = !overflow;
    legend(byId("owners"), [...bands.map((band) => [band.label, band.colour]), [`gaps ${grouped(totals.gaps)} B`, "var(--gaps)"]]);
    showMoment(shown.peak);
  }

  byId("to-peak").addEventListener("click", () => showMoment(shown.peak));
  byId("to-overflow").addEventListener("click", () => showMoment(shown.overflow));
  byId("live").addEventListener("keydown", (event) => {
    if (!shown || event.altKey || !(event.key in COLUMN_MOVES)) return;
    event.preventDefault();
    const current = shown.columns.findIndex((column) => column.last >= shown.tick);
    const column = shown.columns[clamp(current + COLUMN_MOVES[event.key], 0, shown.columns.length - 1)];
    showMoment(column.overflow ?? column);
  });

  function goTo(moment) {
    byId("memory").scrollIntoView();
    byId("live").focus({ preventScroll: true });
    if (shown) showMoment(moment);
  }
  return { showTile, goTo };
}
