// A list with filters and pages. The control plane does the searching, so only one page is ever in the browser.

import { call } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { number } from "../lib/words.js";
import { card, empty, muted, table } from "./basics.js";
import { Filters } from "./fields.js";
import { live } from "./live.js";

/** @import {Child} from "../lib/dom.js" */

export const PAGE_SIZE = 50;

/**
 * @template Row
 * @typedef {object} List
 * @property {(type: string) => boolean} on
 * @property {(chosen: Record<string, string>) => [path: string, query: import("../lib/api.js").Query]} ask
 * @property {(filters: Filters) => Child} [filters]
 * @property {(import("./basics.js").Column<Row> | false)[]} columns
 * @property {() => Child} none For when there is nothing, even without filters.
 */

/**
 * @template Row
 * @param {import("../lib/route.js").Visit} visit
 * @param {List<Row>} list
 */
export function pagedList(visit, { on, ask, filters: controls, columns, none }) {
  const filters = new Filters(visit, () => region.reload());
  const offset = () => Math.max(Number.parseInt(visit.query.get("offset") ?? "", 10) || 0, 0);

  /** @type {(signal: AbortSignal) => Promise<Rest.Page<Row>>} */
  const load = (signal) => {
    const [path, query] = ask(Object.fromEntries(visit.query));
    return call(path, { query: { ...query, size: PAGE_SIZE, offset: offset() }, signal });
  };
  const region = live(visit.signal, { on, load }, ({ total, items }) => {
    const isFiltered = [...visit.query.keys()].some((name) => name !== "tab");
    if (total === 0) return isFiltered ? empty("Nothing matches", "Try fewer words, or clear a filter.") : none();
    const go = (/** @type {number} */ to) => filters.set({ offset: to > 0 ? String(to) : "" });
    return [table(items, columns), pager(offset(), total, go)];
  });
  region.node.className = "";
  return card(null, [controls && h("div", "toolbar", controls(filters)), region.node]);
}

/**
 * @param {number} offset
 * @param {number} total
 * @param {(offset: number) => void} go
 */
export function pager(offset, total, go, size = PAGE_SIZE) {
  const end = Math.min(offset + size, total);
  const range = offset < total ? `${number(offset + 1)}–${number(end)}` : "None";
  const last = Math.floor((total - 1) / size) * size;
  const steps = (offset > 0 || end < total) && [
    step("Previous", offset > 0 && (() => go(Math.min(offset - size, last)))),
    step("Next", end < total && (() => go(end))),
  ];
  return h("div", "pager", h("span", { role: "status" }, muted(`${range} of ${number(total)}`)), steps);
}

/**
 * It is never `disabled`, which would drop the keyboard's focus on the last page.
 * @param {string} label
 * @param {(() => void) | false} onclick
 */
export function step(label, onclick) {
  return h("button", { type: "button", class: "button small", "aria-disabled": !onclick && "true", onclick }, label);
}
