// A figure for every tile of the chip, with its colour scale.
import { add, box, clamp, grouped, legend } from "./dom.js";
import { data, tileTotals } from "./data.js";

const COLUMNS = 64;
const CELL = 10;
const KEY_MOVES = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -COLUMNS, ArrowDown: COLUMNS, Home: -Infinity, End: Infinity };

const cellOf = (tile) => ({ x: (tile % COLUMNS) * CELL, y: Math.floor(tile / COLUMNS) * CELL, width: CELL - 1, height: CELL - 1 });

/** An arrow that would leave the map stays where it is. */
function neighbour(tile, move) {
  const isOutside = tile + move < 0 || tile + move >= data.chipTiles;
  return isOutside && Number.isFinite(move) ? tile : tile + move;
}

function moveTo(rect, tile) {
  for (const [name, value] of Object.entries(cellOf(tile))) rect.setAttribute(name, value);
}

/** Colours for a figure of some tiles. It starts from the least, to show small differences between tiles that are nearly alike. */
function ramp(figures, [from, to], suffix) {
  const most = figures.reduce((a, b) => (a > b ? a : b), 0);
  const least = figures.reduce((a, b) => (a < b ? a : b), most);
  const shareOf = (value) => (most > least ? (Number(value) - Number(least)) / (Number(most) - Number(least)) : 1);
  return {
    colourOf: (value) => `color-mix(in oklab, var(${to}) ${(100 * shareOf(value)).toFixed(1)}%, var(${from}))`,
    drawScale(section) {
      if (figures.length === 0) return;
      const scale = add(section, "p", { class: "scale" });
      add(scale, "span", {}, grouped(least));
      add(scale, "span", { class: "ramp", style: `background: linear-gradient(to right in oklab, var(${most > least ? from : to}), var(${to}))` });
      add(scale, "span", {}, `${grouped(most)} ${suffix}`);
    },
  };
}

/** Returns a function that marks the chosen tile. */
export function heatMap(section, { figure, unit, superlative, isOver = () => false }, choose) {
  const viewBox = `-4 -4 ${COLUMNS * CELL + 7} ${Math.ceil(data.chipTiles / COLUMNS) * CELL + 7}`;
  const label = `${section.firstElementChild.textContent}. The arrows move, and Enter chooses.`;
  const svg = add(section, "svg", { viewBox, tabindex: 0, role: "application", "aria-label": label });
  const valueOf = (tile) => (tileTotals.has(tile) ? figure(tileTotals.get(tile)) : 0);
  const describe = (tile) => `tile ${tile}: ${grouped(valueOf(tile))} ${unit}`;
  const used = [...tileTotals.values()].filter((totals) => figure(totals) > 0);
  const within = ramp(used.filter((totals) => !isOver(totals)).map(figure), ["--cold", "--hot"], unit);
  const over = ramp(used.filter(isOver).map(figure), ["--just-over", "--far-over"], `${unit}, which do not fit`);

  for (let tile = 0; tile < data.chipTiles; tile++) {
    const colour = valueOf(tile) > 0 ? (isOver(tileTotals.get(tile)) ? over : within).colourOf(valueOf(tile)) : "var(--idle)";
    box(svg, { ...cellOf(tile), "data-tile": tile }, colour, describe(tile)).addEventListener("click", () => choose(tile));
  }
  const [halo, chosen, cursor] = ["halo", "chosen", "cursor"].map((name) => add(svg, "rect", { class: name }));
  for (const scale of [within, over]) scale.drawScale(section);
  const key = add(section, "p", { class: "legend" });
  legend(key, [["none", "var(--idle)"]]);
  add(key, "span", {}, "□ chosen");
  if (used.length) {
    const { tile } = used.reduce((a, b) => (figure(b) > figure(a) ? b : a));
    const { x, y, width } = cellOf(tile);
    add(svg, "circle", { class: "fullest", cx: x + width / 2, cy: y + width / 2, r: 3.2 });
    add(key, "span", {}, `● ${superlative}, tile ${tile}`);
  }
  const readout = add(section, "p", { class: "note", "aria-live": "polite" });

  let pointed = 0;
  function pointAt(tile) {
    pointed = clamp(tile, 0, data.chipTiles - 1);
    moveTo(cursor, pointed);
    readout.textContent = `${describe(pointed)}. A row is ${COLUMNS} tiles, by number.`;
  }
  svg.addEventListener("keydown", (event) => {
    if (event.altKey) return;
    if (event.key in KEY_MOVES) pointAt(neighbour(pointed, KEY_MOVES[event.key]));
    else if (event.key === "Enter" || event.key === " ") choose(pointed);
    else return;
    event.preventDefault();
  });
  return (tile) => {
    moveTo(halo, tile);
    moveTo(chosen, tile);
    pointAt(tile);
  };
}
