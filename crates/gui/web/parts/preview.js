// What a change would do to resources, calls and proxies.

import { h } from "../lib/dom.js";
import { count, fullName, sentence, some, sum } from "../lib/words.js";
import { badge, card, mono, muted, notice, padded, table } from "./basics.js";
import { fieldDiff } from "./code.js";

const MOST_SHOWN = 50;

/** @param {Rest.Preview} [preview] */
export function previewOf(preview) {
  if (!preview?.resources.length) return notice("info", "Nothing would change", "What is stored is the same already.");
  const { resources, groups, calls, setbacks, notPreviewed } = preview;
  const affected = sum(groups.map((group) => group.proxies.length));
  const untouched = padded(muted("No proxy's configuration would change."));
  return [
    setbacks.map(({ zone, resource, message }) =>
      notice("bad", `Zone ${zone} would not take ${resource.type} ${fullName(resource)}`, sentence(message)),
    ),
    notPreviewed.map(({ reason }) => notice("warn", "Not previewed everywhere", sentence(reason))),
    calls.length > 0 && card("Calls that would change", callTable(calls)),
    card("Resources", capped(resources, resourceChange), muted(count(resources.length, "resource"))),
    card("Proxies", affected > 0 ? capped(groups, proxyGroup) : untouched, muted(count(affected, "proxy"))),
  ];
}

/**
 * @template Item
 * @param {Item[]} items
 * @param {(item: Item) => Node} render
 */
export function capped(items, render) {
  const rest = items.length - MOST_SHOWN;
  return [items.slice(0, MOST_SHOWN).map(render), rest > 0 && padded(muted(`And ${count(rest, "other")}.`))];
}

/** @param {Rest.Party[]} all */
const parties = (all) => some(all.map(({ zone, name }) => `${name} (${zone})`));

/** @param {Rest.Preview["calls"]} calls */
function callTable(calls) {
  return table(calls, [
    ["Would be", (call) => badge(call.allowed ? "allowed" : "denied")],
    ["From", (call) => parties(call.from)],
    ["To", (call) => parties(call.to)],
    ["Why", (call) => muted(sentence(call.reason))],
  ]);
}

/** @param {Rest.Preview["resources"][0]} change */
function resourceChange({ type, mesh, name, result, differences, hidden }) {
  const title = h("summary", {}, badge(result), h("strong", {}, name), muted(type, mesh && ` in ${mesh}`));
  const secret = hidden && padded(muted("Some of it is secret, or not yours to read, and is left out."));
  return h("details", { class: "section", open: true }, title, fieldDiff(differences), secret);
}

/** @param {Rest.ProxyGroup} group */
function proxyGroup({ type, result, proxies, changes, omitted }) {
  const kind = count(proxies.length, type, type.endsWith("s") ? `${type}es` : `${type}s`);
  const title = h("summary", {}, badge(result), h("strong", {}, kind), muted(parties(proxies)));
  const each = changes.map((change) => [
    h("p", "caption", `${change.type} ${change.result}: `, mono(some(change.names))),
    fieldDiff(change.differences),
  ]);
  return h("details", "section", title, each, omitted ? padded(muted(`And ${count(omitted, "other change")}.`)) : "");
}
