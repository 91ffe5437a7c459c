import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { folder, number, open, press, rows, text, texts } from "./browser.js";

const [path, figures] = ["study.html", "study.json"].map((name) => join(folder, name));
execFileSync(process.env.PYTHON, [new URL("study.py", import.meta.url).pathname, path, figures]);
const scopes = JSON.parse(readFileSync(figures, "utf8")).by_scope;

const dots = (page) =>
  page.$$eval("#scatter .scope", (all) => all.map((dot) => ({ name: dot.textContent, x: dot.cx.baseVal.value, y: dot.cy.baseVal.value })));

test("the worst scope is chosen and highest, and its name stays text", async () => {
  const page = await open(path);
  assert.equal(await text(page, "#chosen-name"), "layer7/<img src=x onerror=alert(1)>");
  assert.equal(await page.$("img"), null);
  const drawn = new Map((await dots(page)).map((dot) => [dot.name, dot]));
  assert.equal(drawn.size, 200);
  const isInOrder = (list, place) => list.every((scope, index) => index === 0 || place(drawn.get(list[index - 1].name)) <= place(drawn.get(scope.name)));
  assert.ok(isInOrder(scopes, (dot) => dot.y));
  assert.ok(isInOrder(scopes.toSorted((a, b) => a.cycles_saved - b.cycles_saved), (dot) => dot.x));
});

test("the spread of a flushed weight lies below its format's range", async () => {
  const page = await open(path);
  assert.match((await texts(page, "#spreads p"))[1], /^Weights on the right, in float8_143: .*, 100% flushed$/);
  const [tallest, smallest] = await page.$eval("#spreads svg:nth-of-type(2)", (svg) => {
    const bars = [...svg.querySelectorAll("rect")].toSorted((a, b) => b.height.baseVal.value - a.height.baseVal.value);
    return [bars[0].x.baseVal.value, svg.querySelector(".limit").x1.baseVal.value];
  });
  assert.ok(tallest < smallest);
});

test("the keyboard reaches each scope, and the mapping", async () => {
  const page = await open(path);
  await page.keyboard.press("Tab");
  for (const [key, index] of [["ArrowUp", 0], ["ArrowDown", 1], ["ArrowRight", 2], ["End", 199], ["ArrowLeft", 198], ["Home", 0]]) {
    await page.keyboard.press(key);
    assert.equal(await text(page, "#chosen-name"), scopes[index].name);
  }
  for (const key of ["Tab", "Tab", "Enter"]) await page.keyboard.press(key);
  const selected = await page.$eval("#mapping", (area) => area.value.slice(area.selectionStart, area.selectionEnd));
  assert.match(selected, /^products = \{\n {4}"\*": [^]*\n\}$/);
  assert.notEqual(await text(page, "#copied"), "");
});

test("the table sorts, filters and opens a scope", async () => {
  const page = await open(path);
  await press(page, "#scopes", "Cycles saved");
  assert.equal(number((await rows(page, "#scopes"))[0]["Cycles saved"]), Math.max(...scopes.map((scope) => scope.cycles_saved)));
  await page.type("#scopes input", "layer31/");
  assert.equal((await rows(page, "#scopes")).length, 4);
  await press(page, "#scopes", "layer31/part3");
  assert.equal(await text(page, "#chosen-name"), "layer31/part3");
});

test("it follows the theme, and fits a narrow window", async () => {
  const backgrounds = [];
  for (const theme of ["light", "dark"]) {
    const page = await open(path, { theme, width: 700 });
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
    backgrounds.push(await page.$eval("#mapping", (area) => getComputedStyle(area).backgroundColor));
    if (process.env.SCREENSHOTS) await page.screenshot({ path: join(process.env.SCREENSHOTS, `study-${theme}.png`), fullPage: true });
  }
  assert.notEqual(...backgrounds);
});
