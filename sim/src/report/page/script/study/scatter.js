// Each scope's error against the cycles that it saves.

import { add, clamp, grouped, reset } from "../dom.js";

const PLOT = { height: 340, left: 62, right: 30, top: 24, bottom: 40 };
const MOST_DECADES = 8;
const LEAST_TICK_GAP = 0.12;

export const MARKS = { rounded: "var(--compute)", kept: "var(--exchange)" };

/** An error that is not finite is null. */
export const errorText = (error) => (error === null ? "not finite" : String(Number(error.toPrecision(3))));

/** Cycles on a scale that is even within `knee` of 0, and logarithmic beyond, so that one large scope does not crowd the rest. */
function cycleScale(scopes) {
  const saved = scopes.map((scope) => scope.cycles_saved);
  const median = saved.map(Math.abs).toSorted((a, b) => a - b)[saved.length >> 1];
  const knee = 10 ** Math.floor(Math.log10(Math.max(median, 1)));
  const [least, most] = [Math.min(0, ...saved), Math.max(knee, ...saved)];
  const bent = (cycles) => Math.asinh(cycles / knee);
  const share = (cycles) => (bent(cycles) - bent(least)) / (bent(most) - bent(least));
  const sizes = Array.from({ length: 12 }, (_, power) => knee * 10 ** power).flatMap((size) => [size, 3 * size]);
  const inRange = [0, ...sizes, ...sizes.map((size) => -size)].filter((cycles) => least <= cycles && cycles <= most);
  const ticks = [];
  for (const cycles of inRange) if (ticks.every((tick) => Math.abs(share(tick) - share(cycles)) > LEAST_TICK_GAP)) ticks.push(cycles);
  return { share, ticks };
}

/** The powers of ten that take in the errors. Those beyond are drawn at the edge. */
function decades(scopes) {
  const logs = scopes.filter((scope) => scope.error > 0).map((scope) => Math.log10(scope.error));
  const high = logs.length ? Math.floor(Math.max(...logs)) + 1 : 0;
  return [clamp(Math.floor(Math.min(...logs, high)), high - MOST_DECADES, high - 1), high];
}

/** `scopes` are from the worst, and `choose` takes one. */
export function drawScatter(svg, scopes, chosen, choose) {
  const width = reset(svg, PLOT.height);
  const { share, ticks } = cycleScale(scopes);
  const [low, high] = decades(scopes);
  const [floor, right] = [PLOT.height - PLOT.bottom, width - PLOT.right];
  const x = (cycles) => PLOT.left + 8 + share(cycles) * (right - PLOT.left - 16);
  const y = (log) => floor - ((clamp(log, low, high) - low) / (high - low)) * (floor - PLOT.top);

  for (let log = low; log <= high; log++) {
    add(svg, "line", { class: "grid", x1: PLOT.left, x2: right, y1: y(log), y2: y(log) });
    add(svg, "text", { x: PLOT.left - 6, y: y(log) + 4, "text-anchor": "end" }, errorText(10 ** log));
  }
  for (const cycles of ticks) {
    add(svg, "line", { class: "grid", x1: x(cycles), x2: x(cycles), y1: PLOT.top, y2: floor });
    add(svg, "text", { x: x(cycles), y: floor + 16, "text-anchor": "middle" }, grouped(cycles));
  }
  add(svg, "text", { x: 0, y: 12 }, "Error");
  add(svg, "text", { x: right, y: PLOT.height - 4, "text-anchor": "end" }, "Cycles saved");

  const centre = (scope) => ({ cx: x(scope.cycles_saved), cy: y(scope.error === null ? high : Math.log10(Math.max(scope.error, 0))) });
  for (const scope of scopes.toReversed()) {
    const colour = scope.is_recommended ? MARKS.rounded : MARKS.kept;
    const dot = add(svg, "circle", { class: "scope", ...centre(scope), r: 4.5, style: `fill: ${colour}` });
    add(dot, "title", {}, scope.name);
    dot.addEventListener("click", () => choose(scope));
  }
  if (chosen) add(svg, "circle", { class: "chosen", ...centre(chosen), r: 8 });
}
