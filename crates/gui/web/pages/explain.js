// What becomes of one call, and why.

import { ApiError, call } from "../lib/api.js";
import { h, update } from "../lib/dom.js";
import { configuration, follow } from "../lib/follow.js";
import { pathOf } from "../lib/route.js";
import { session } from "../lib/session.js";
import { capital, count, fullName, sentence, some, sum } from "../lib/words.js";
import {
  badge,
  card,
  chips,
  empty,
  facts,
  heading,
  mono,
  muted,
  namedLink,
  notice,
  table,
  toneOf,
} from "../parts/basics.js";
import { chooseMesh, debounced, Filters, field, textInput } from "../parts/fields.js";
import { icon } from "../parts/icons.js";
import { live } from "../parts/live.js";

/** @import {Visit} from "../lib/route.js" */

/** @param {Visit} visit */
export async function explainPage(visit) {
  await chooseMesh(visit);
  const load = (/** @type {AbortSignal} */ signal) => explain(Object.fromEntries(visit.query), signal);
  const region = live(visit.signal, { on: configuration, load, pause: 1000 }, (explanation) => {
    const advice = "Name a proxy and a service above, or follow “Explain” from the map. No request is sent.";
    return explanation
      ? render(explanation, visit.query.get("mesh") ?? "")
      : card(null, empty("Describe a call", advice));
  });
  const below = "Whether a call is allowed, which way it goes, and which policies have a say.";
  return [
    heading({ title: "Explain", below }),
    card(null, form(visit, new Filters(visit, region.reload))),
    region.node,
  ];
}

/**
 * @param {Visit} visit
 * @param {Filters} filters
 */
function form({ query, signal }, filters) {
  /** @type {(name: string, placeholder: string, more?: import("../lib/dom.js").Attributes) => HTMLInputElement} */
  const input = (name, placeholder, more) => textInput({ name, placeholder, value: query.get(name) ?? "", ...more });
  const [callers, callees] = [h("datalist", { id: "callers" }), h("datalist", { id: "callees" })];
  /** @type {(list: Element, box: HTMLInputElement, names: (row: Rest.ProxyRow) => string[]) => void} */
  const suggest = (list, box, names) => {
    const load = (/** @type {AbortSignal} */ signal) => proxiesLike(box.value, query.get("mesh") ?? "", "", signal);
    const show = (/** @type {Rest.ProxyRow[]} */ rows) =>
      update(
        list,
        [...new Set(rows.flatMap(names))].map((value) => h("option", { value })),
      );
    box.addEventListener(
      "input",
      debounced(
        signal,
        follow(signal, { on: () => false, load }, show, () => {}),
      ),
    );
  };
  const from = input("from", "A proxy, or its service", { required: true, list: callers.id });
  const to = input("to", "A service", { required: true, list: callees.id });
  suggest(callers, from, (row) => [nameOf(row)]);
  suggest(callees, to, (row) => row.services ?? []);
  const rest = {
    port: input("port", "Any"),
    method: input("method", "GET"),
    path: input("path", "/"),
    headers: input("headers", "x-user: ada; x-beta: yes"),
  };
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    filters.set(Object.fromEntries([from, to, ...Object.values(rest)].map((each) => [each.name, each.value.trim()])));
  };
  const zones = filters.zones();
  return h(
    "form",
    { class: "form", onsubmit },
    h(
      "div",
      {},
      field("Mesh", filters.meshes([])),
      zones && field("Caller's zone", zones),
      field("From", from, "wide"),
      field("To", to, "wide"),
      field("Port", rest.port),
    ),
    h(
      "div",
      {},
      field("Method", rest.method),
      field("Path", rest.path, "wide"),
      field("Headers", rest.headers, "wide"),
      h("button", "button primary", "Explain"),
    ),
    callers,
    callees,
  );
}

/** @param {Rest.ProxyRow} row */
const nameOf = (row) => fullName({ ...row, name: row.displayName });

/**
 * @param {string} search
 * @param {string} mesh
 * @param {string | undefined} zone
 * @param {AbortSignal} signal
 */
async function proxiesLike(search, mesh, zone, signal, size = 20) {
  /** @type {Rest.Page<Rest.ProxyRow>} */
  const { items } = await call("/_proxies", { query: { search, mesh, zone: !session.zone && zone, size }, signal });
  return items.filter((row) => row.type === "Dataplane");
}

/**
 * @param {Record<string, string>} asked
 * @param {AbortSignal} signal
 * @returns {Promise<Rest.Explanation | undefined>}
 */
async function explain({ mesh = "", zone, from, to, port, method, path, headers = "" }, signal) {
  if (!from || !to) return undefined;
  // A service may go by `name.namespace`, which no one label holds.
  const rows = await proxiesLike(from.replaceAll(".", " "), mesh, zone, signal, 1000);
  const serves = (/** @type {Rest.ProxyRow} */ row) =>
    row.services?.some((name) =>
      [name, fullName({ ...row, name }), name.split("_").slice(0, 2).join(".")].includes(from),
    );
  const caller = rows.find((row) => nameOf(row) === from || row.name === from) ?? rows.find(serves);
  if (!caller) throw new ApiError(404, { detail: `no proxy in mesh ${mesh} is called “${from}” or serves it` });
  const header = headers.split(/;\s*(?=[\w-]+:)/).map((each) => each.trim());
  return call(`${pathOf(caller)}/_explain`, { query: { to, port, method, path, header }, signal });
}

/**
 * @param {Rest.Explanation} explanation
 * @param {string} mesh
 */
function render(explanation, mesh) {
  const { verdict, reason, from, to, identities, listener, protocol, route, status, backends, settings, notes } =
    explanation;
  const total = sum(backends.map((backend) => backend.weight));
  const title = [from.name, " ", muted(from.zone), icon("arrow"), to];
  const start = facts([
    ["Caller's identity", identities[0] && mono(identities[0])],
    ["Caller's listener", listener && mono(listener)],
    ["Protocol", protocol],
    ["Route", route && [namedLink(route.policy, mesh), h("div", "muted", route.matches.join(", "))]],
    ["Answered with", status],
  ]);
  const all = [
    settings,
    ...backends.flatMap((each) => [each.settings, ...each.receptions.map((reception) => reception.settings)]),
  ];
  return [
    h("div", { class: "verdict", role: "status" }, notice(toneOf(verdict), capital(verdict), sentence(reason))),
    notes.map((note) => notice("info", sentence(note))),
    card(title, start),
    backends.map((backend) => destination(backend, total, mesh)),
    settingTable(
      all.flatMap((each) => each ?? []),
      mesh,
    ),
  ];
}

/**
 * @param {Rest.Backend} backend
 * @param {number} total Of all backends' weights.
 * @param {string} mesh
 */
function destination({ service, tags, weight, mtls, endpoints, receptions }, total, mesh) {
  /** @param {Rest.Reception} reception */
  const way = ({ zone }) => {
    const own = endpoints.filter((endpoint) => endpoint.zone === zone);
    const addresses = [...new Set(own.map(({ address, port }) => `${address}:${port}`))];
    return [
      muted(own.some((endpoint) => endpoint.remote) ? "Through a zone proxy " : "Direct "),
      mono(some(addresses, 2)),
    ];
  };
  const rows = table(receptions, [
    ["Zone", ({ zone, standby }) => [h("strong", {}, zone), standby && muted(" on standby")]],
    ["Way", way],
    ["Proxies", (reception) => some(reception.proxies)],
    ["Verdict", (reception) => badge(reception.verdict)],
    ["Decided by", ({ policy, reason }) => (policy ? namedLink(policy, mesh) : muted(sentence(reason)))],
  ]);
  const share = total > 0 && `${Math.round((100 * weight) / total)}% of calls · `;
  const aside = muted(share, `${count(endpoints.length, "endpoint")} · ${mtls ? "mutual TLS" : "plain text"}`);
  const none = empty("No endpoint is ready", "Check that its proxies are online, and that their zone has an ingress.");
  return card([`To ${service}`, chips(tags)], receptions.length > 0 ? rows : none, aside);
}

/**
 * @param {Rest.Setting[]} settings
 * @param {string} mesh
 */
function settingTable(settings, mesh) {
  const distinct = [...new Map(settings.map((each) => [JSON.stringify(each), each])).values()];
  const rows = table(distinct, [
    ["Where", (setting) => capital(setting.side)],
    ["Setting", (setting) => mono(setting.field)],
    ["Value", ({ value }) => mono(typeof value === "object" ? JSON.stringify(value) : String(value))],
    ["Type", ({ policy }) => muted(policy.type)],
    ["Set by", ({ policy }) => namedLink(policy, mesh)],
  ]);
  return distinct.length > 0 && card("Settings in force", h("div", "dense", rows));
}
