// Draws some tracks over a stretch of cycles.
import { add, box, counted, grouped, reset, shorten } from "./dom.js";
import { stepTitle } from "./data.js";
import { describeEntry, eventsOf, foldedPasses } from "./tracks.js";

export const LANES_LEFT = 190;
export const COLOURS = { compute: "var(--compute)", exchange: "var(--exchange)", folded: "var(--folded)", waiting: "var(--idle)" };
const LANE = 24;
const NARROWEST = 2;
const LETTER = 6.5;

const kindOf = ({ activity }) => (activity === "rest" ? "folded" : activity);

/** The events in view. Neighbours too narrow to see become one block, in the colour that most of it has. */
function blocksOf(events, view, pixel) {
  const blocks = [];
  for (const event of events) {
    if (event.end <= view.start) continue;
    if (event.start >= view.end) break;
    const isNarrow = event.end - event.start < NARROWEST * pixel;
    let block = blocks.at(-1);
    if (!(isNarrow && block?.isNarrow && event.start - block.start < NARROWEST * pixel)) {
      block = { ...event, isNarrow, count: 0, cycles: {} };
      blocks.push(block);
    }
    const kind = kindOf(event.entry);
    block.cycles[kind] = (block.cycles[kind] ?? 0) + event.end - event.start;
    block.end = event.end;
    block.count++;
  }
  return blocks;
}

function caption({ entry }) {
  if (entry.activity === "rest") return "the rest, folded";
  return entry.activity === "folded" ? `${foldedPasses(entry)}, folded` : stepTitle(entry.step);
}

function drawBlock(lane, block, x, y, isFound) {
  const kind = Object.keys(block.cycles).reduce((a, b) => (block.cycles[a] >= block.cycles[b] ? a : b));
  const width = x(block.end) - x(block.start);
  const geometry = { x: x(block.start), y, width: width > 6 ? width - 1 : Math.max(width, 0.8), height: LANE - 4 };
  const what = block.count > 1 ? `${counted(block.count, "short step")}; click to open` : describeEntry(block.entry);
  const rect = box(lane, { ...geometry, class: kind }, COLOURS[kind], `${what}: cycles ${grouped(block.start)} to ${grouped(block.end)}`);
  if (width > 6 * LETTER) add(lane, "text", { class: "inside", x: geometry.x + 4, y: y + 14 }, shorten(caption(block), Math.floor(width / LETTER) - 1));
  if (isFound) add(lane, "rect", { ...geometry, class: "chosen" });
  return rect;
}

/** Round numbers of cycles, far enough apart for their digits. */
function drawAxis(svg, view, x, pixel, y, right) {
  const room = (grouped(view.end).length + 4) * LETTER * 1.2;
  const power = 10 ** Math.max(Math.floor(Math.log10(room * pixel)), 0);
  const interval = power * [1, 2, 5, 10].find((factor) => power * factor >= room * pixel);
  const first = Math.ceil(view.start / interval);
  for (let index = 0; index < right / room; index++) {
    const cycle = (first + index) * interval;
    if (x(cycle) > right - room / 2) break;
    add(svg, "line", { class: "grid", x1: x(cycle), x2: x(cycle), y1: y, y2: y + 5 });
    add(svg, "text", { x: x(cycle), y: y + 16, "text-anchor": "middle" }, grouped(cycle));
  }
}

/** Each lane has a `track`, a `name`, and whether it `isMarked`. Returns the block of each rectangle. */
export function drawLanes(svg, lanes, view, found) {
  const right = reset(svg, lanes.length * LANE + 20);
  const pixel = (view.end - view.start) / (right - LANES_LEFT);
  const x = (cycle) => LANES_LEFT + (Math.min(Math.max(cycle, view.start), view.end) - view.start) / pixel;
  const blocks = new Map();
  lanes.forEach(({ track, name, isMarked }, index) => {
    const lane = add(svg, "g", { class: "lane" });
    const y = index * LANE;
    const label = add(lane, "text", { class: isMarked ? "name marked" : "name", x: LANES_LEFT - 8, y: y + 14, "text-anchor": "end" }, shorten(name, 28));
    add(label, "title", {}, `${track.name}: ${counted(track.tiles.length, "tile")}`);
    box(lane, { x: LANES_LEFT, y, width: right - LANES_LEFT, height: LANE - 4 }, COLOURS.waiting, "waiting");
    for (const block of blocksOf(eventsOf(track), view, pixel)) blocks.set(drawBlock(lane, block, x, y, block.entry === found), block);
  });
  drawAxis(svg, view, x, pixel, lanes.length * LANE - 2, right);
  return blocks;
}
