// What a proxy's Envoy holds now. No event tells when that changes, so these tabs have a button to ask again.

import { parse, request } from "../lib/api.js";
import { h, replace, update } from "../lib/dom.js";
import { follow } from "../lib/follow.js";
import { number } from "../lib/words.js";
import { toYaml } from "../lib/yaml.js";
import { badge, button, card, empty, mono, muted, padded, table } from "../parts/basics.js";
import { yamlBlock } from "../parts/code.js";
import { Filters } from "../parts/fields.js";
import { pager } from "../parts/list.js";
import { failure, loading } from "../parts/live.js";

/** @import {Child} from "../lib/dom.js" */
/** @import {Visit} from "../lib/route.js" */
/** @typedef {{[name: string]: Rest.Json}} Fields */

const PAGE_SIZE = 100;

/**
 * @template {{name: string}} Item
 * @param {Visit} visit
 * @param {object} tab
 * @param {string} tab.path
 * @param {string} tab.noun
 * @param {(text: string) => Item[]} tab.read
 * @param {(items: Item[]) => Child} tab.render
 * @param {(filters: Filters) => Child} [tab.controls]
 * @param {(item: Item) => boolean} [tab.keeps]
 */
function adminTab(visit, { path, noun, read, render, controls, keeps = () => true }) {
  const [region, footer] = [h("div", {}, loading("Asking its Envoy")), h("div")];
  /** @type {{text: string, items: Item[]} | undefined} */
  let answer;
  const filters = new Filters(visit, paint);

  function paint() {
    if (!answer) return;
    const words = (visit.query.get("search") ?? "").toLowerCase().split(/\s+/);
    const found = answer.items.filter(
      (item) => keeps(item) && words.every((word) => item.name.toLowerCase().includes(word)),
    );
    const offset = Number(visit.query.get("offset")) || 0;
    const pages = pager(offset, found.length, (to) => filters.set({ offset: String(to || "") }), PAGE_SIZE);
    const none = empty(`No ${noun} match`, "Try fewer words, or clear a filter.");
    replace(region, found.length > 0 ? render(found.slice(offset, offset + PAGE_SIZE)) : none);
    update(footer, found.length > 0 && pages);
  }
  const load = async (/** @type {AbortSignal} */ signal) => (await request(path, { signal })).text();
  const show = (/** @type {string} */ text) => {
    answer = { text, items: read(text) };
    paint();
  };
  const fail = (/** @type {unknown} */ error) => {
    answer = undefined;
    update(footer, null);
    replace(
      region,
      padded(failure(error), h("p", "muted", "Only a proxy that is online, in a zone that is, can answer.")),
    );
  };
  const reload = follow(visit.signal, { on: () => false, load }, show, fail);

  const download = () => {
    if (!answer) return;
    const address = URL.createObjectURL(new Blob([answer.text]));
    h("a", { href: address, download: `envoy-${noun}.${answer.text.startsWith("{") ? "json" : "txt"}` }).click();
    URL.revokeObjectURL(address);
  };
  const buttons = [button("Refresh", reload), button("Download", download)];
  return card(null, [
    h("div", "toolbar", filters.search(`Search ${noun}`), controls?.(filters), buttons),
    region,
    footer,
  ]);
}

/**
 * @param {Visit} visit
 * @param {string} proxy
 */
export function statsTab(visit, proxy) {
  const read = (/** @type {string} */ text) =>
    [...text.matchAll(/^(.+?): (.*)$/gm)].map(([, name = "", value = ""]) => ({ name, value }));
  /** @param {string} value */
  const shown = (value) => {
    // Each percentile is of the latest interval, and then of all time.
    const percentiles = [...value.matchAll(/(P50|P99|P100)\([^,]*,([^)]*)\)/g)].map(
      ([, name, ever]) => `${name} ${Number(Number(ever).toPrecision(3))}`,
    );
    return /^\d{1,12}$/.test(value) ? number(Number(value)) : muted(percentiles.join(" · ") || value);
  };
  return adminTab(visit, {
    path: `${proxy}/stats`,
    noun: "stats",
    read,
    controls: (filters) => filters.toggle("zeros", "Show zeros"),
    keeps: ({ value }) => visit.query.has("zeros") || !["0", "No recorded values"].includes(value),
    render: (stats) =>
      h(
        "div",
        "dense",
        table(stats, [
          ["Name", (stat) => mono(stat.name)],
          ["Value", (stat) => shown(stat.value), "right"],
        ]),
      ),
  });
}

/**
 * @typedef {object} Host
 * @property {{socket_address?: {address: string, port_value?: number}, pipe?: {path: string}}} address
 * @property {{name: string, value?: string}[]} [stats]
 * @property {Record<string, string | boolean>} [health_status]
 * @property {{zone?: string}} [locality]
 * @property {number} [weight]
 * @property {number} [priority]
 */

/**
 * @param {Visit} visit
 * @param {string} proxy
 */
export function clustersTab(visit, proxy) {
  /** @param {string} text */
  const read = (text) => {
    /** @type {{name: string, host_statuses?: (Host | undefined)[]}[]} */
    const clusters = parse(text).cluster_statuses ?? [];
    const sorted = clusters.sort((a, b) => a.name.localeCompare(b.name));
    return sorted.flatMap(({ name, host_statuses = [undefined] }) => host_statuses.map((host) => ({ name, host })));
  };
  /** @param {Host} host */
  const address = ({ address: { socket_address: socket, pipe } }) =>
    mono(socket ? `${socket.address}:${socket.port_value ?? 0}` : pipe?.path);
  /** @param {Host} host */
  const health = ({ health_status: { eds_health_status: told = "HEALTHY", ...flags } = {} }) => {
    const fault = Object.keys(flags)
      .find((flag) => flags[flag] === true)
      ?.replaceAll("_", " ");
    return fault || !["HEALTHY", "UNKNOWN"].includes(String(told))
      ? badge(fault ?? String(told).toLowerCase(), "bad")
      : badge("healthy", "good");
  };
  /** @type {(name: string) => (row: {host?: Host}) => Child} */
  const stat =
    (name) =>
    ({ host }) =>
      host && number(Number(host.stats?.find((each) => each.name === name)?.value ?? 0));
  return adminTab(visit, {
    path: `${proxy}/clusters?format=json`,
    noun: "clusters",
    read,
    render: (rows) =>
      table(rows, [
        ["Cluster", (row) => mono(row.name)],
        ["Endpoint", ({ host }) => (host ? address(host) : muted("None"))],
        ["Health", ({ host }) => host && health(host)],
        ["Zone", ({ host }) => host?.locality?.zone],
        ["Priority", ({ host }) => host && number(host.priority ?? 0), "right"],
        ["Connections", stat("cx_active"), "right"],
        ["Requests", stat("rq_total"), "right"],
        ["Errors", stat("rq_error"), "right"],
      ]),
  });
}

/**
 * @param {Visit} visit
 * @param {string} proxy
 */
export function configTab(visit, proxy) {
  /** @param {ReturnType<typeof readDump>[0]} item */
  const section = ({ kind, title, body }) => {
    // A dump may be many megabytes, so a resource is written out only while it is open.
    const ontoggle = () => replace(content, details.open && yamlBlock(toYaml(body)));
    const content = h("div");
    const details = h(
      "details",
      { class: "section", ontoggle },
      h("summary", {}, h("span", "kind", kind), mono(title)),
      content,
    );
    return details;
  };
  return adminTab(visit, {
    path: `${proxy}/xds?include_eds=true`,
    noun: "resources",
    read: readDump,
    render: (items) => items.map(section),
  });
}

/** The field that holds a resource of each kind, somewhere in Envoy's dump. */
const HOLDERS = {
  listener: "Listener",
  route_config: "Route",
  cluster: "Cluster",
  endpoint_config: "Endpoints",
  secret: "Secret",
  bootstrap: "Bootstrap",
};

/** @param {string} text */
function readDump(text) {
  /** @type {(value: Rest.Json) => {kind: string, title: string, body: Fields}[]} */
  const search = (value) =>
    Object.entries(value && typeof value === "object" ? value : {}).flatMap(([field, inner]) => {
      const kind = Object.entries(HOLDERS).find(([holder]) => holder === field)?.[1];
      if (!kind || !inner || typeof inner !== "object" || Array.isArray(inner)) return search(inner);
      return [{ kind, title: String(inner.name ?? inner.cluster_name ?? ""), body: inner }];
    });
  const order = Object.values(HOLDERS);
  const items = search(parse(text)).map((item) => ({ ...item, name: `${item.kind} ${item.title}` }));
  return items.sort((a, b) => order.indexOf(a.kind) - order.indexOf(b.kind) || a.title.localeCompare(b.title));
}
