// Runs after the report's own script, and leaves its verdict in the page's title.
{
  const all = (selector) => [...document.querySelectorAll(selector)];
  const column = (index) => all("#steps tr").slice(1).map((row) => row.cells[index]?.textContent).filter(Boolean);
  const cycles = () => column(3).map((text) => Number(text.replaceAll(",", "")));
  const sorted = (numbers, sign) => numbers.every((number, i) => i === 0 || sign * (number - numbers[i - 1]) >= 0);
  const failures = [];
  const check = (name, holds) => holds || failures.push(name);

  check("verdict", all("#verdict")[0].textContent.startsWith("Fits on gc200"));
  check("heat maps", all("#memory-map title").length === 1472 && all("#cycle-map title").length === 1472);
  check("live memory", all("#live rect").length > 0 && all("#live text")[0].textContent === `${report.memory.peak_bytes.toLocaleString("en-US")} B`);
  check("timeline", ["compute", "exchange", "waiting"].every((word) => all("#timeline title").some((title) => title.textContent.startsWith(word))));
  check("finite geometry", all("svg rect").every((rect) => ["x", "y", "width", "height"].every((name) => Number(rect.getAttribute(name)) > -1e-6)));
  check("names stay text", all("img").length === 0 && column(1).every((title) => report.steps.some((step) => step.title === title)));
  check("costliest first", cycles().length > 1 && sorted(cycles(), -1));
  all("#steps th button")[3].click();
  check("sorting", sorted(cycles(), 1));
  all("#memory-map rect")[1471].dispatchEvent(new MouseEvent("click"));
  check("choosing a tile", all("#tile")[0].value === "1471" && all("#live rect").length === 0);
  document.title = `checks: ${failures.length ? `failed ${failures.join(", ")}` : "passed"}`;
}
