// Operators' commits: the list, and one with its spread and its differences.

import { call } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { configuration } from "../lib/follow.js";
import { href, pathOf } from "../lib/route.js";
import { typeNamed } from "../lib/session.js";
import { count, displayName } from "../lib/words.js";
import { badge, button, card, empty, heading, link, muted, table, when } from "../parts/basics.js";
import { documentDiff } from "../parts/code.js";
import { Filters } from "../parts/fields.js";
import { PAGE_SIZE, step } from "../parts/list.js";
import { live } from "../parts/live.js";
import { capped } from "../parts/preview.js";
import { spread } from "../parts/spread.js";
import { confirmRollback } from "./history.js";

/** @import {Visit} from "../lib/route.js" */

/** @param {Visit} visit */
export function changesPage(visit) {
  const [, revision] = visit.path;
  if (revision) return commitPage(visit, `/_history/${encodeURIComponent(revision)}`);
  const filters = new Filters(visit, () => region.reload());
  /** @type {(signal: AbortSignal) => Promise<Rest.Commits>} */
  const load = (signal) =>
    call("/_history", { query: { size: PAGE_SIZE, before: visit.query.get("before") ?? "" }, signal });
  const region = live(visit.signal, { on: configuration, load }, ({ items, before }) => {
    const rows = table(items, [
      ["Revision", ({ revision }) => link(href(`/changes/${revision}`), h("strong", {}, revision))],
      ["Change", (commit) => describeItems(commit.items)],
      ["Author", (commit) => commit.author],
      ["When", (commit) => muted(when(commit.time)), "tight"],
    ]);
    const steps = [
      step("Newest", visit.query.has("before") && (() => filters.set({ before: "" }))),
      step("Older", before !== undefined && (() => filters.set({ before: String(before) }))),
    ];
    const none = empty("No changes to show", "What operators apply here is listed, with who did it and a way back.");
    return card(null, [
      items.length > 0 ? rows : none,
      (before !== undefined || visit.query.has("before")) && h("div", "pager", h("span"), steps),
    ]);
  });
  return [
    heading({ title: "Changes", below: "Every apply, deletion and rollback made on this control plane." }),
    region.node,
  ];
}

/**
 * @param {Rest.Touched[]} items
 * @param {string} tense Such as "would be ".
 */
export function describeItems(items, tense = "") {
  const first = items.find((item) => item.type === "Mesh") ?? items[0];
  if (!first) return "Nothing";
  const others = items.length > 1 ? `, and ${count(items.length - 1, "other")}` : "";
  return `${first.type} ${first.name} ${tense}${first.result}${others}`;
}

/** A link to what a commit touched, if its type has pages. @param {Rest.Key} key @param {string} name */
export function touchedLink(key, name = key.name) {
  return typeNamed(key.type) ? link(href(pathOf(key)), name) : name;
}

/**
 * @param {Visit} visit
 * @param {string} path
 */
async function commitPage({ signal }, path) {
  /** @type {Rest.Commit<Rest.Edit>} */
  const { revision, author, time, items } = await call(path, { signal });
  const force = () =>
    confirmRollback(`Undo revision ${revision}, and later edits of its resources?`, `${path}/_rollback`, {
      force: true,
    });
  const undo = () => confirmRollback(`Undo revision ${revision}?`, `${path}/_rollback`, {}, force);
  /** @param {Rest.Edit} edit */
  const difference = ({ type, mesh, name, result, before, after }) => {
    const title = [
      badge(result),
      touchedLink({ type, mesh, name }, displayName(after ?? before ?? { type, name })),
      muted(type, mesh && ` in ${mesh}`),
    ];
    return card(
      title,
      type.endsWith("Secret") ? h("p", "padded muted", "Secrets are not shown here.") : documentDiff(before, after),
    );
  };
  return [
    heading({
      title: `Revision ${revision}`,
      above: link(href("/changes"), "Changes"),
      below: [`${author}, `, when(time)],
      actions: button("Roll back", undo),
    }),
    spread(signal, revision),
    capped(items, difference),
  ];
}
