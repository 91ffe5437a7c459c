import assert from "node:assert/strict";
import { test } from "node:test";

import { check, grouped, open, rows, text, texts } from "./browser.js";
import { busyTile, layers, manyRows } from "./programs.js";

const busy = check("busy", busyTile());

/** The tile that the address, the field, each heat map and the timeline say is chosen. */
const chosen = (page) =>
  page.evaluate(() => [
    location.hash.slice("#tile=".length),
    document.getElementById("tile").value,
    ...[...document.querySelectorAll(".pair .chosen")].map((mark) => String(mark.x.baseVal.value / 10 + (64 * mark.y.baseVal.value) / 10)),
    document.querySelector("#lanes .marked").textContent.match(/\d+/)[0],
  ]);

test("a clicked tile has a marked track, beside the busiest tile's", async () => {
  const page = await open(busy.path);
  for (const tile of [1, 1471]) {
    await page.click(`#cycle-map [data-tile="${tile}"]`);
    assert.deepEqual(await chosen(page), Array(5).fill(`${tile}`));
    assert.match(await text(page, "#lanes .name"), /^tile 100 \(busiest\)/);
  }
  assert.equal(await text(page, "#tile-facts"), "This tile holds nothing.");
});

test("Back returns to the first tile everywhere", async () => {
  const page = await open(busy.path);
  await page.click('#memory-map [data-tile="3"]');
  await page.click("#tile", { count: 3 });
  await page.keyboard.type("7\n");
  assert.deepEqual(await chosen(page), Array(5).fill("7"));
  await page.goBack();
  await page.waitForFunction(() => document.getElementById("tile").value !== "7");
  assert.deepEqual(await chosen(page), Array(5).fill("3"));
  assert.deepEqual((await rows(page, "#memory")).map((line) => line.value).sort(), ["x3", "y3"]);
  await page.reload();
  assert.deepEqual(await chosen(page), Array(5).fill("3"));
});

test("the arrows and Enter choose a tile", async () => {
  const page = await open(busy.path);
  await page.$eval("#memory-map svg", (map) => map.focus());
  for (const key of ["Tab", "Home", "ArrowDown", "ArrowRight", "ArrowRight"]) await page.keyboard.press(key);
  assert.equal(await page.$eval("#cycle-map .cursor", (cursor) => getComputedStyle(cursor).visibility), "visible");
  await page.keyboard.press("Enter");
  assert.deepEqual(await chosen(page), Array(5).fill("66"));
});

test("a heat map has a scale with numbers", async () => {
  const page = await open(busy.path);
  const cycles = busy.report.tiles.map((tile) => tile.compute_cycles);
  const ends = [grouped(Math.min(...cycles)), "", `${grouped(Math.max(...cycles))} cycles`];
  assert.deepEqual((await texts(page, "#cycle-map .scale > span")).slice(0, 3), ends);
});

test("a full tile ranks values, and shows its capacity and where it overflows", async () => {
  const page = await open(check("full", manyRows()).path);
  const [first] = await rows(page, "#memory");
  assert.deepEqual([first.value, first["made at"], first.rows, first.bytes], ["weights", "load.py:3", "600", "600,000"]);
  assert.deepEqual((await texts(page, "#owners span")).slice(0, 3), ["constants 0 B", "resident 0 B", "weights 600,000 B"]);
  assert.match(await text(page, "#tile-facts"), /640,000 of 638,976 .* overflows at step 8 .* weights finds no room/);
  assert.deepEqual(await texts(page, "#live text.label"), ["capacity 638,976 B", "overflows here"]);
  await page.click("#live g:nth-of-type(2) rect");
  assert.deepEqual((await rows(page, "#memory")).map((line) => line.value).sort(), ["bias0", "bias1"]);
});

test("the values at the peak are the JSON's", async () => {
  const { path, report } = check("model", layers());
  const shown = (await rows(await open(path), "#memory")).map((line) => [line.value, line.bytes]);
  assert.deepEqual(shown.sort(), report.memory.values_at_peak.map((value) => [value.name, grouped(value.bytes)]).sort());
});
