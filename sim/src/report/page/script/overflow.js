// Why a program does not fit: the message's sentences, and its values with links to their steps.
import { add, button, byId } from "./dom.js";
import { data } from "./data.js";
import { Table, numbers, words } from "./table.js";

/** `goTo(tile, moment)` lists what a tile holds at a step. */
export function showOutOfMemory(goTo) {
  if (!data.outOfMemory) return;
  const { sentences: [first, ...rest], tile, values } = data.outOfMemory;
  const section = byId("out-of-memory");
  section.hidden = false;
  add(section, "p", { class: "bad" }, first[0].toUpperCase() + first.slice(1));
  const columns = [
    words("value", (value) => value.name),
    numbers("bytes", (value) => BigInt(value.bytes)),
    words("line", (value) => value.source),
    { heading: "step", style: "short", value: (value) => value.step, draw: (cell, value) => button(cell, `step ${value.position}`, () => goTo(tile, value)) },
  ];
  new Table(section, { noun: "value", columns, sortBy: "bytes" }).show({ rows: values });
  add(section, "p", { class: "note" }, rest.join(" "));
}
