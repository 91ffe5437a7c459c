import assert from "node:assert/strict";
import { test } from "node:test";

import { check, grouped, number, open, press, rows, text, texts } from "./browser.js";
import { busyTile, layers, manyRows } from "./programs.js";

const model = check("model", layers());
const total = (lines) => lines.reduce((sum, line) => sum + number(line.cycles), 0);

test("the page, the summary and the JSON agree", async () => {
  const page = await open(model.path);
  assert.ok(model.summary.startsWith(`${await text(page, "#verdict")}\n${await text(page, "#summary")}`));
  await page.click("#full-names");
  for (const [label, groups] of [["By source line", model.report.groups.by_source], ["By vertex", model.report.groups.by_vertex]]) {
    await press(page, "#groups", label);
    const lines = await rows(page, "#groups");
    assert.deepEqual(lines.map((line) => [line.name, number(line.cycles)]), groups.map((group) => [group.name, group.cycles]));
    assert.equal(total(lines), model.report.cycles.total);
    assert.match(model.summary, new RegExp(`${lines[0].cycles} .* ${lines[0].name}`));
  }
});

test("a scope opens into parts that add up to it, and leads to its steps", async () => {
  const page = await open(model.path);
  await page.click('[aria-label="Parts of model"]');
  await page.click('[aria-label="Parts of model/layer0"]');
  const [whole, ...rest] = await rows(page, "#groups");
  assert.equal(number(whole.cycles), model.report.cycles.total);
  const layer = rest.findIndex((line) => line.name.endsWith("layer0"));
  const parts = rest.slice(layer + 1, layer + 3);
  assert.deepEqual(parts.map((line) => line.name), ["attention", "mlp"]);
  assert.equal(total(parts), number(rest[layer].cycles));

  await press(page, "#groups", "mlp");
  assert.deepEqual((await rows(page, "#steps")).map((line) => line.where), ["model.py:20\nmodel/layer0/mlp"]);
});

test("identical steps are one line, and a cut list says so and opens", async () => {
  const page = await open(model.path);
  const [first] = await rows(page, "#steps");
  assert.deepEqual([first.step, first.runs, first["tiles busy"]], ["2\nand 39 like it", "40", "8"]);
  await page.click("#fold-steps");
  assert.equal(await text(page, "#steps output"), "Showing 15 of 83 lines.");
  await press(page, "#steps", "Show more");
  assert.equal((await rows(page, "#steps")).length, 83);
  await page.type("#steps input[type=search]", "LAYER17 mlp");
  assert.match((await rows(page, "#steps")).map((line) => line.what).join(), /^neg -> fed17\n[^\n]*$/);
  await page.keyboard.type("x");
  assert.equal(await text(page, "#steps output"), "Nothing matches the filter.");
});

test("Tab and Enter sort a table, with a visible focus", async () => {
  const page = await open(model.path);
  await page.focus("#steps input[type=search]");
  for (let tab = 0; tab < 5; tab++) await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  const cycles = (await rows(page, "#steps")).map((line) => number(line.cycles));
  assert.deepEqual(cycles, cycles.toSorted((a, b) => a - b));
  assert.ok(cycles[0] < cycles.at(-1));
  const focus = await page.evaluate(() => [document.activeElement.textContent, getComputedStyle(document.activeElement).outlineStyle]);
  assert.deepEqual(focus, ["cycles", "solid"]);
});

test("an implicit move is above the rest, with its cause and remedy", async () => {
  const page = await open(model.path);
  const [move] = await rows(page, "#moves");
  assert.match(move["why, and what would avoid it"], /^attended39 is updated in place but still needed\nread the old value/);
  assert.deepEqual([move.where, move.bytes], ["model.py:30\nmodel", grouped(8 * 8000 * 4)]);
  assert.equal(await text(page, "section:not([hidden]) h2"), "Moves that the program did not ask for");
});

test("numbers are whole at 1024 pixels, however long", async () => {
  const passes = 2 ** 52;
  const page = await open(check("endless", busyTile(passes)).path, { width: 1024 });
  const clipped = await page.evaluate(() => {
    const isBroken = (cell) => cell.scrollWidth > cell.clientWidth || getComputedStyle(cell).whiteSpace !== "nowrap";
    const isOutside = (label) => label.getBBox().x < 0 || label.getBBox().x + label.getBBox().width > label.ownerSVGElement.viewBox.baseVal.width;
    const faulty = [...document.querySelectorAll("td.number")].filter(isBroken).concat([...document.querySelectorAll("svg text")].filter(isOutside));
    return [document.documentElement.scrollWidth > 1024, ...faulty.map((element) => element.textContent)];
  });
  assert.deepEqual(clipped, [false]);
  const [{ runs, cycles }] = await rows(page, "#steps");
  assert.equal(runs, grouped(passes));
  assert.equal(BigInt(cycles.replaceAll(",", "")) % BigInt(passes), 0n);
});

test("names stay text, direction marks included", async () => {
  const name = "</script><img src=x onerror=document.body.remove()>row\u202es\u200f";
  const page = await open(check("<b>&amp;", manyRows(name)).path);
  assert.equal(await page.title(), "<b>&amp; on gc200 · quartile");
  assert.deepEqual(await texts(page, "img, b"), []);
  assert.ok((await rows(page, "#memory"))[0].value.endsWith("row\\u{202e}s\\u{200f}"));
  assert.doesNotMatch(await page.$eval("html", (html) => html.textContent), /[\u202e\u200f]/);
});

test("the page follows the desktop's theme", async () => {
  const brightness = async (theme) => {
    const style = await (await open(model.path, { theme })).$eval("body", (body) => [getComputedStyle(body).backgroundColor, getComputedStyle(body).color]);
    return style.map((colour) => Number(colour.match(/\d+/)[0]) > 128);
  };
  assert.deepEqual([await brightness("light"), await brightness("dark")], [[true, false], [false, true]]);
});
