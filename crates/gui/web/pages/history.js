// One resource's versions, and going back to one.

import { ApiError, call } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { types } from "../lib/follow.js";
import { href, pathOf } from "../lib/route.js";
import { badge, button, card, empty, link, muted, when } from "../parts/basics.js";
import { documentDiff } from "../parts/code.js";
import { confirmChange } from "../parts/dialog.js";
import { Filters } from "../parts/fields.js";
import { pager } from "../parts/list.js";
import { live } from "../parts/live.js";
import { previewOf } from "../parts/preview.js";

const PAGE_SIZE = 10;

/**
 * @param {import("../lib/route.js").Visit} visit
 * @param {Rest.Key} key
 */
export function historyTab(visit, key) {
  const offset = () => Number(visit.query.get("offset")) || 0;
  // One more than is shown, to compare the last with.
  /** @type {(signal: AbortSignal) => Promise<Rest.Page<Rest.Version>>} */
  const load = (signal) =>
    call(`${pathOf(key)}/_history`, { query: { size: PAGE_SIZE + 1, offset: offset() }, signal });
  const filters = new Filters(visit, () => region.reload());
  const region = live(visit.signal, { on: types(key.type), load }, ({ total, items }) => {
    if (total === 0)
      return card(null, empty("No edits", "No operator has changed it, as far back as the history goes."));
    const versions = items
      .slice(0, PAGE_SIZE)
      .map((each, index) => version(key, each, items[index + 1], offset() + index === 0));
    return [
      versions,
      total > PAGE_SIZE &&
        card(
          null,
          pager(offset(), total, (to) => filters.set({ offset: String(to || "") }), PAGE_SIZE),
        ),
    ];
  });
  return region.node;
}

/**
 * @param {Rest.Key} key
 * @param {Rest.Version} version
 * @param {Rest.Version | undefined} earlier
 * @param {boolean} isLatest
 */
function version(key, { revision, author, time, result, resource }, earlier, isLatest) {
  const name = result ? link(href(`/changes/${revision}`), `Revision ${revision}`) : `Revision ${revision}`;
  const title = [name, badge(result ?? "earliest known"), muted(author && `${author}, `, when(time))];
  const back = () =>
    confirmRollback(`Roll ${key.name} back to revision ${revision}?`, `${pathOf(key)}/_rollback`, { to: revision });
  const action = isLatest ? badge("current", "plain") : button("Roll back to this", back, "small");
  return card(title, documentDiff(earlier?.resource, resource), h("div", "actions", action));
}

/**
 * Previews a rollback, makes it, and goes to the page of the commit that it is.
 * @param {string} title
 * @param {string} path
 * @param {import("../lib/api.js").Query} query
 * @param {() => void} [force] Offered if later edits are in the way.
 */
export function confirmRollback(title, path, query, force) {
  /** @type {(dryRun: boolean, signal?: AbortSignal) => Promise<Rest.Applied>} */
  const send = (dryRun, signal) => call(path, { method: "POST", query: { ...query, dryRun }, signal });
  confirmChange({
    title,
    verb: "Roll back",
    consequences: async (signal) => previewOf((await send(true, signal)).preview),
    act: async () => {
      const { revision, items } = await send(false);
      if (items.some((item) => item.result !== "unchanged")) location.assign(href(`/changes/${revision}`));
      return null;
    },
    remedy: (error) =>
      force &&
      error instanceof ApiError &&
      error.status === 409 &&
      h("div", {}, button("Preview it, overriding later edits", force)),
  });
}
