// A figure for every tile of the chip, with its colour scale.
import { add, box, clamp, grouped, legend } from "./dom.js";
import { data, tileTotals } from "./data.js";

const COLUMNS = 64;
const CELL = 10;
const KEY_MOVES = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -COLUMNS, ArrowDown: COLUMNS, Home: -Infinity, End: Infinity };

const cellOf = (tile) => ({ x: (tile % COLUMNS) * CELL, y: Math.floor(tile / COLUMNS) * CELL, width: CELL - 1, height: CELL - 1 });

function moveTo(rect, tile) {
  for (const [name, value] of Object.entries(cellOf(tile))) rect.setAttribute(name, value);
}

function drawScale(section, least, most, unit, anyOver) {
  const scale = add(section, "p", { class: "scale" });
  add(scale, "span", {}, grouped(least));
  add(scale, "span", { class: "ramp" });
  add(scale, "span", {}, `${grouped(most)} ${unit}`);
  const others = [["none", "var(--idle)"], ...(anyOver ? [["does not fit", "var(--bad)"]] : [])];
  legend(add(scale, "span", { class: "legend", style: "margin-left: 10px" }), others);
}

/** Returns a function that marks the chosen tile. */
export function heatMap(section, { figure, unit, isOver = () => false }, choose) {
  const viewBox = `-2 -2 ${COLUMNS * CELL + 3} ${Math.ceil(data.chipTiles / COLUMNS) * CELL + 3}`;
  const label = `${section.firstElementChild.textContent}. The arrows move, and Enter chooses.`;
  const svg = add(section, "svg", { viewBox, tabindex: 0, role: "application", "aria-label": label });
  const valueOf = (tile) => (tileTotals.has(tile) ? figure(tileTotals.get(tile)) : 0);
  const describe = (tile) => `tile ${tile}: ${grouped(valueOf(tile))} ${unit}`;
  const used = [...tileTotals.values()].filter((totals) => figure(totals) > 0);
  const most = used.map(figure).reduce((a, b) => (a > b ? a : b), 0);
  // A scale from the least shows small differences between tiles that are nearly alike.
  const least = used.map(figure).reduce((a, b) => (a < b ? a : b), most);
  const shareOf = (value) => (most > least ? (Number(value) - Number(least)) / (Number(most) - Number(least)) : 1);

  for (let tile = 0; tile < data.chipTiles; tile++) {
    const heat = `color-mix(in oklab, var(--hot) ${(100 * shareOf(valueOf(tile))).toFixed(1)}%, var(--cold))`;
    const colour = valueOf(tile) > 0 ? (isOver(tileTotals.get(tile)) ? "var(--bad)" : heat) : "var(--idle)";
    box(svg, { ...cellOf(tile), "data-tile": tile }, colour, describe(tile)).addEventListener("click", () => choose(tile));
  }
  const chosen = add(svg, "rect", { class: "chosen" });
  const cursor = add(svg, "rect", { class: "cursor" });
  drawScale(section, most > least ? least : 0, most, unit, used.some(isOver));
  const readout = add(section, "p", { class: "note", "aria-live": "polite" });

  let pointed = 0;
  function pointAt(tile) {
    pointed = clamp(tile, 0, data.chipTiles - 1);
    moveTo(cursor, pointed);
    readout.textContent = `${describe(pointed)}. A row is ${COLUMNS} tiles, by number.`;
  }
  svg.addEventListener("keydown", (event) => {
    if (event.altKey) return;
    if (event.key in KEY_MOVES) pointAt(pointed + KEY_MOVES[event.key]);
    else if (event.key === "Enter" || event.key === " ") choose(pointed);
    else return;
    event.preventDefault();
  });
  return (tile) => {
    moveTo(chosen, tile);
    pointAt(tile);
  };
}
