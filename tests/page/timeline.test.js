import assert from "node:assert/strict";
import { test } from "node:test";

import { blocks, check, open, press, text, view } from "./browser.js";
import { busyTile, chain, sharedExchange } from "./programs.js";

const busy = check("busy", busyTile());
const total = busy.report.cycles.total;
const near = (got, expected) => got.forEach((cycle, index) => assert.ok(Math.abs(cycle - expected[index]) <= total / 500, `${got} for ${expected}`));

test("a loop opens into its pass", async () => {
  const page = await open(busy.path);
  assert.match((await blocks(page)).at(-1).tip, /^folded: passes 2 to 100,000 of step/);
  await page.click("#lanes .folded");
  const steps = (await blocks(page)).filter((block) => block.kind === "compute");
  assert.deepEqual(steps.map((block) => block.tip.match(/-> (\w+)/)[1]), ["first", "second"]);
  assert.ok(steps.every((block) => block.width > 400));

  const opened = await view(page);
  await press(page, "#timeline", "Whole run");
  await page.focus("#loops");
  await page.keyboard.press("ArrowDown");
  assert.deepEqual(await view(page), opened);
});

test("a short step is found from the table", async () => {
  const page = await open(busy.path);
  await page.type("#steps input[type=search]", "loop.py:7");
  await page.click("#steps tbody button");
  assert.ok((await blocks(page)).find((block) => block.tip.includes("second")).width > 300);
  assert.ok(await page.$("#lanes .chosen"));
});

test("the keys, the buttons, the wheel and a drag zoom and pan", async () => {
  const page = await open(busy.path);
  await page.$eval("#lanes", (lanes) => lanes.focus());
  await page.keyboard.press("ArrowUp");
  near(await view(page), [total / 4, (3 * total) / 4]);
  await page.keyboard.press("ArrowRight");
  near(await view(page), [(3 * total) / 8, (7 * total) / 8]);
  await press(page, "#timeline", "Zoom out");
  assert.deepEqual(await view(page), [0, total]);

  const lane = await (await page.$("#lanes rect")).boundingBox();
  const y = lane.y + 5;
  await page.mouse.move(lane.x + lane.width / 4, y);
  await page.keyboard.down("Control");
  await page.mouse.wheel({ deltaY: -100 });
  await page.keyboard.up("Control");
  await page.waitForFunction(() => !document.getElementById("view").textContent.startsWith("Cycles 0 "));
  near(await view(page), [total / 8, (5 * total) / 8]);
  await page.mouse.down();
  await page.mouse.move(lane.x, y, { steps: 4 });
  await page.mouse.up();
  near(await view(page), [total / 4, (3 * total) / 4]);
});

test("a shared exchange is under its largest step", async () => {
  const [exchange] = await blocks(await open(check("shared", sharedExchange()).path));
  assert.match(exchange.tip, /^exchange for step 3 \(tile_put_sharded -> large\) and 1 other: cycles 0 to 100,210/);
});

for (const [steps, isCut] of [[10_000, false], [120_000, true]]) {
  test(`${steps} steps in a row are never drawn as waiting`, async () => {
    const page = await open(check("long", chain(steps, 1)).path);
    const drawn = await blocks(page);
    const lane = await page.$eval("#lanes rect", (rect) => [rect.x.baseVal.value, rect.width.baseVal.value]);
    let covered = lane[0];
    for (const block of drawn) {
      assert.ok(block.x <= covered + 0.01);
      covered = block.x + block.width;
    }
    assert.ok(covered >= lane[0] + lane[1] - 1.01);
    assert.equal(drawn.at(-1).kind, isCut ? "folded" : "compute");
    assert.equal((await text(page, "#folds")).includes("its end is folded"), isCut);
    assert.equal((await text(page, "#steps output")).includes("no room"), isCut);
  });
}
