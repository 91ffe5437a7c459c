// Puts the page together. The address holds the chosen tile, so Back and links work.
import { byId, clamp, plus } from "./dom.js";
import { data } from "./data.js";
import { showGroups } from "./groups.js";
import { heatMap } from "./heat_map.js";
import { memoryView } from "./memory.js";
import { showOutOfMemory } from "./overflow.js";
import { showCountedLines, showMoves, showSteps, showWarnings } from "./steps.js";
import { Timeline } from "./timeline.js";

function showVerdict() {
  const [verdict, ...summary] = data.summary.split("\n");
  byId("verdict").textContent = verdict;
  byId("verdict").classList.add({ fits: "good", does_not_fit: "bad" }[data.verdict] ?? "doubtful");
  byId("summary").textContent = summary.join("\n");
}

const asTile = (number) => clamp(Math.round(number) || 0, 0, data.chipTiles - 1);

function chooseTile(tile) {
  location.hash = `tile=${tile}`;
  showAddressedTile();
}

let shownTile;
function showAddressedTile() {
  const tile = asTile(Number(/^#tile=(\d+)$/.exec(location.hash)?.[1] ?? data.firstTile));
  byId("tile").value = tile;
  if (tile === shownTile) return;
  shownTile = tile;
  for (const show of tileViews) show(tile);
}

showVerdict();
showWarnings();
showMoves();
showCountedLines();
const timeline = new Timeline();
showGroups(showSteps((step) => timeline.find(step)));
const isOver = (totals) => plus(totals.peak, totals.gaps) > data.tileBytes;
const memory = memoryView();
showOutOfMemory((tile, moment) => {
  chooseTile(tile);
  memory.goTo(moment);
});
const tileViews = [
  heatMap(byId("memory-map"), { figure: (totals) => totals.peak, unit: "bytes", superlative: "the fullest", isOver }, chooseTile),
  heatMap(byId("cycle-map"), { figure: (totals) => totals.compute, unit: "cycles", superlative: "the busiest" }, chooseTile),
  memory.showTile,
  (tile) => timeline.showTile(tile),
];
byId("tile").max = data.chipTiles - 1;
byId("tile").addEventListener("change", (event) => chooseTile(asTile(event.target.valueAsNumber)));
addEventListener("hashchange", showAddressedTile);
addEventListener("resize", () => tileViews.forEach((show) => show(shownTile)));
showAddressedTile();
