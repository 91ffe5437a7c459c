// A table that can be sorted and filtered, and that says when it shows only some of its rows.
import { add, button, counted, grouped, wrapping } from "./dom.js";

const MOST_AT_ONCE = 2000;

/** A column of counts. */
export const numbers = (heading, value) => ({ heading, value, isNumber: true });

/** A column of text, with a fainter second line. */
export const words = (heading, value, detail = () => "") => ({
  heading,
  value,
  text: (row) => `${value(row)} ${detail(row)}`,
  draw: (cell, row) => {
    wrapping(cell, value(row));
    wrapping(add(cell, "small"), detail(row));
  },
});

/** A column of percentages, with bars. A row may have a `whole` of its own. */
export const shares = (heading, value, whole) => ({
  ...numbers(heading, value),
  draw: (cell, row) => {
    const share = `${((100 * Number(value(row))) / Math.max(Number(row.whole ?? whole), 1)).toFixed(1)}%`;
    cell.append(share);
    add(cell, "span", { class: "bar", style: `--share: ${share}` });
  },
});

export class Table {
  /**
   * `sortBy` is the heading of a column of numbers. `arrange(sort, matches)` gives the rows to show, for tables that
   * are not plain lists.
   */
  constructor(parent, { noun, columns, sortBy, firstRows = 10, arrange }) {
    Object.assign(this, { noun, columns, firstRows, rows: [], cut: 0, direction: -1 });
    this.arrange = arrange ?? ((sort, matches) => sort(this.rows.filter(matches)));
    this.sorted = columns.find((column) => column.heading === sortBy);

    this.controls = add(parent, "div", { class: "controls" });
    this.filter = add(this.controls, "input", { type: "search", placeholder: "Filter", "aria-label": `Filter the ${noun}s` });
    this.filter.addEventListener("input", () => this.narrow(this.filter.value));
    this.table = add(add(parent, "div", { class: "scroll" }), "table");
    const head = add(add(this.table, "thead"), "tr");
    this.headings = columns.map((column) => {
      const heading = add(head, "th", { class: column.isNumber ? "number" : "" });
      button(heading, column.heading, () => this.sortBy(column));
      return heading;
    });
    this.body = add(this.table, "tbody");
    const foot = add(parent, "div", { class: "controls" });
    this.status = add(foot, "output");
    this.more = button(foot, "Show more", () => this.showMore(), { class: "more" });
  }

  /** `cut` is the number of rows that the page had no room for. */
  show({ rows, cut = 0 }) {
    Object.assign(this, { rows, cut, limit: this.firstRows });
    this.draw();
  }

  /** Keeps the rows that have all the words or, if there is a `test`, that pass it. `total` is a sentence on all that would. */
  narrow(text, test, total) {
    this.filter.value = text;
    Object.assign(this, { test, total, limit: this.firstRows });
    this.draw();
  }

  sortBy(column) {
    const first = column.isNumber ? -1 : 1;
    this.direction = column === this.sorted ? -this.direction : first;
    this.sorted = column;
    this.draw();
  }

  showMore() {
    this.limit += Math.min(9 * this.limit, MOST_AT_ONCE);
    this.draw();
  }

  matcher() {
    const wanted = this.filter.value.toLowerCase().match(/step \d\S*|\S+/g) ?? [];
    // "step 61" is that step and those inside it, and not 261 or 610.
    const spellings = (word) => (word.startsWith("step ") ? [`${word} `, `${word}.`] : [word]);
    const hasWords = (row) => {
      const text = this.columns.map((column) => column.text?.(row) ?? "").join(" ").toLowerCase();
      return wanted.every((word) => spellings(word).some((spelling) => text.includes(spelling)));
    };
    return this.test ?? ((row) => wanted.length === 0 || hasWords(row));
  }

  draw() {
    const value = this.sorted?.value ?? (() => 0);
    const order = (a, b) => this.direction * (Number(value(a) > value(b)) - Number(value(a) < value(b)));
    const rows = this.arrange((list) => list.toSorted(order), this.matcher());
    const sense = this.direction > 0 ? "ascending" : "descending";
    this.headings.forEach((heading, index) => heading.setAttribute("aria-sort", this.columns[index] === this.sorted ? sense : "none"));
    this.body.replaceChildren();
    for (const row of rows.slice(0, this.limit)) this.drawRow(row);

    this.table.hidden = this.rows.length === 0;
    this.controls.hidden = this.rows.length <= this.firstRows && !this.filter.value;
    this.more.hidden = rows.length <= this.limit;
    this.status.textContent = this.describe(rows.length);
  }

  drawRow(row) {
    const line = add(this.body, "tr");
    for (const column of this.columns) {
      const cell = add(line, "td", { class: column.isNumber ? "number" : (column.style ?? "") });
      if (column.draw) column.draw(cell, row);
      else cell.append(grouped(column.value(row)));
    }
  }

  describe(matching) {
    const sentences = [];
    if (this.total && (this.cut || matching === 0)) sentences.push(this.total);
    else if (matching === 0) sentences.push(this.rows.length ? "Nothing matches the filter." : "None.");
    if (matching > this.limit) sentences.push(`Showing ${grouped(this.limit)} of ${counted(matching, "line")}.`);
    if (this.cut) sentences.push(`The page has no room for ${counted(this.cut, `more ${this.noun}`)}; the JSON report has them all.`);
    return sentences.join(" ");
  }
}
