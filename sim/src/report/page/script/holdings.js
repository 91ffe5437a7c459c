// What one tile holds, and when. Time here is in the planner's ticks, of which a step takes a few.
import { descending } from "./dom.js";
import { amountOn, values } from "./data.js";

const valueLoads = new Map(values.rows.filter((value) => value.runs).map((value) => [value.load, value.runs]));

export class Holdings {
  constructor(tile) {
    this.parts = [];
    for (const value of values.rows) {
      const rows = amountOn(tile, valueLoads.get(value.load));
      if (!rows) continue;
      // A constant is there from the start, whichever step makes it.
      const from = value.kind === "constant" ? 0 : value.birth;
      this.parts.push({ value, key: `${value.step} ${value.name}`, rows, bytes: rows * value.rowBytes, from, until: value.birth + value.life });
    }
  }

  /** The values that are live, with their rows together, largest first. */
  at(tick) {
    const live = new Map();
    for (const { value, key, rows, bytes, from, until } of this.parts) {
      if (tick < from || tick >= until) continue;
      if (!live.has(key)) live.set(key, { ...value, key, rows: 0, bytes: 0 });
      live.get(key).rows += rows;
      live.get(key).bytes += bytes;
    }
    return [...live.values()].sort(descending((value) => value.bytes));
  }

  /** Each tick at which something is made, with its step and the bytes that are then in each band. */
  moments(bandOf, bands) {
    const changes = this.parts.flatMap((part) => [
      { tick: part.from, band: bandOf(part), bytes: part.bytes },
      { tick: part.until, band: bandOf(part), bytes: -part.bytes },
    ]);
    changes.sort((a, b) => a.tick - b.tick);
    const births = new Map(this.parts.map(({ value }) => [value.birth, value.step]));
    const live = Array(bands).fill(0);
    let next = 0;
    return [...births].sort((a, b) => a[0] - b[0]).map(([tick, step]) => {
      for (; changes[next]?.tick <= tick; next++) live[changes[next].band] += changes[next].bytes;
      return { tick, step, bands: [...live], bytes: live.reduce((a, b) => a + b) };
    });
  }
}
