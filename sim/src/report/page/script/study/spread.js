// The magnitudes of an operand, once scaled, against the range of its format.

import { add, box, clamp, legend, reset, sum } from "../dom.js";

const SPREAD = { height: 96, top: 16, bottom: 18 };
/** The powers of two that are shown below the format's range, and above it. */
const [BELOW, ABOVE] = [8, 4];
const FATES = { flushed: "var(--bad)", subnormal: "var(--exchange)", normal: "var(--compute)", clipped: "var(--folded)" };

export const percent = (share) => (share > 0 && share < 0.0001 ? "<0.01%" : `${Number((100 * share).toPrecision(2))}%`);
export const decibels = (ratio) => (ratio === null ? "exact" : `${ratio.toFixed(1)} dB`);

function fate(binade, format) {
  if (2 ** binade > format.largest) return "clipped";
  if (2 ** binade >= format.smallest_normal) return "normal";
  return 2 ** (binade + 1) >= format.smallest ? "subnormal" : "flushed";
}

function drawSpread(svg, operand, format) {
  const width = reset(svg, SPREAD.height);
  const [first, last] = [Math.log2(format.smallest) - BELOW, Math.floor(Math.log2(format.largest)) + ABOVE];
  const counts = new Map();
  for (const [binade, count] of Object.entries(operand.binades)) {
    const shown = clamp(Number(binade), first, last);
    counts.set(shown, (counts.get(shown) ?? 0) + count);
  }
  const [total, tallest] = [sum([...counts.values()], (count) => count), Math.max(...counts.values())];
  const floor = SPREAD.height - SPREAD.bottom;
  const x = (log) => ((log - first) / (last + 1 - first)) * width;
  for (const [binade, count] of counts) {
    // A lone outlier decides the scale, so it must show.
    const height = Math.max(2, (count / tallest) * (floor - SPREAD.top));
    const geometry = { x: x(binade), y: floor - height, width: x(binade + 1) - x(binade) - 1, height };
    box(svg, geometry, FATES[fate(binade, format)], `${percent(count / total)} from 2^${binade}`);
  }
  add(svg, "line", { class: "grid", x1: 0, x2: width, y1: floor, y2: floor });
  for (const [label, limit] of [["smallest", format.smallest], ["largest", format.largest]]) {
    const at = x(Math.log2(limit));
    add(svg, "line", { class: "limit", x1: at, x2: at, y1: SPREAD.top, y2: floor });
    add(svg, "text", { x: at, y: 11, "text-anchor": "middle" }, label);
    add(svg, "text", { x: at, y: floor + 14, "text-anchor": "middle" }, String(Number(limit.toPrecision(5))));
  }
}

export function drawSpreads(parent, operands, formats) {
  parent.replaceChildren();
  for (const operand of operands) {
    const role = `${operand.is_weight ? "Weights" : "Activations"} on the ${operand.side}, in ${operand.type}`;
    const facts = `${decibels(operand.snr_db)}, ${percent(operand.clipped)} clipped, ${percent(operand.flushed)} flushed`;
    add(parent, "p", {}, `${role}: ${facts}`);
    drawSpread(add(parent, "svg", { role: "img", "aria-label": `${role}: the spread of their magnitudes` }), operand, formats[operand.type]);
  }
  if (operands.length) legend(add(parent, "p", { class: "legend" }), Object.entries(FATES));
  else add(parent, "p", {}, "No operand is rounded: they are fp8 already, or the products did not run.");
}
