// Pages of real size. Their times are printed, as a test never asserts on one.
import assert from "node:assert/strict";
import { statSync } from "node:fs";
import { basename, join } from "node:path";
import { test } from "node:test";

import { blocks, check, folder, number, open, press, quartile, rows } from "./browser.js";
import { chain, manyRows } from "./programs.js";

const { PAGES = "", QUARTILE_CORPUS, SCREENSHOTS } = process.env;

async function openLarge(context, path) {
  const page = await open(path);
  const ready = await page.evaluate(() => new Promise((resolve) => requestAnimationFrame(() => setTimeout(() => resolve(performance.now())))));
  context.diagnostic(`${basename(path)}: ${statSync(path).size} bytes, drawn in ${Math.round(ready)} ms`);
  assert.ok(statSync(path).size < 5e6);
  assert.ok((await rows(page, "#memory")).length > 0);
  for (const theme of SCREENSHOTS ? ["light", "dark"] : []) {
    await page.emulateMediaFeatures([{ name: "prefers-color-scheme", value: theme }]);
    await page.screenshot({ path: join(SCREENSHOTS, `${basename(path, ".html")}-${theme}.png`), fullPage: true });
  }
  return page;
}

test("30,000 steps on 1472 tiles, each with a scope and a line of its own", async (context) => {
  const site = (index) => ({ scope: `encoder/layer${Math.floor(index / 100)}/part${index % 100}`, source: `models/encoder.py:${index}` });
  const { path, report } = check("steps", chain(30_000, 1472, site));
  const page = await openLarge(context, path);
  await press(page, "#groups", "Show more");
  await press(page, "#groups", "Show more");
  const [encoder, ...layers] = await rows(page, "#groups");
  assert.deepEqual([number(encoder.cycles), layers.reduce((sum, line) => sum + number(line.cycles), 0)], Array(2).fill(report.cycles.total));
});

test("names far longer than a page could hold", async (context) => {
  await openLarge(context, check("names", chain(3000, 4, (index) => ({ scope: `${index}${"<".repeat(3000)}` }))).path);
});

test("a program that does not fit, and the demos", async (context) => {
  await openLarge(context, check("full", manyRows()).path);
  for (const name of ["linear", "eigen"]) {
    quartile("demo", name, "--html", `${name}.html`);
    await openLarge(context, join(folder, `${name}.html`));
  }
});

test("every step of a pass of jacobi_eigh_512 can be seen", { skip: !QUARTILE_CORPUS }, async (context) => {
  const { path } = check("jacobi", join(QUARTILE_CORPUS, "conformance/large/jacobi_eigh_512/program.json"));
  const page = await openLarge(context, path);
  const sweep = await page.$$eval("#loops option", (options) => options.find((option) => option.textContent.endsWith("511 passes")).value);
  await page.select("#loops", sweep);
  const pass = (await blocks(page)).filter((block) => block.kind !== "folded");
  assert.ok(pass.length >= 4 && pass.every((block) => !block.tip.includes("short steps")));
  await press(page, "#timeline", "Whole run");
  assert.ok((await blocks(page)).some((block) => block.kind === "folded"));
});

for (const path of PAGES.split("\n").filter(Boolean)) test(basename(path), (context) => openLarge(context, path));
