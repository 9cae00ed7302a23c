import { call } from "../lib/api.js";
import { h, update } from "../lib/dom.js";
import { configuration, follow, types } from "../lib/follow.js";
import { href, meshPath } from "../lib/route.js";
import { concernsProxies, session } from "../lib/session.js";
import { capital, count, sentence } from "../lib/words.js";
import { drawMap, VERDICTS } from "../map/draw.js";
import {
  badge,
  card,
  empty,
  heading,
  joined,
  link,
  linkButton,
  muted,
  namedLink,
  notice,
  table,
} from "../parts/basics.js";
import { chooseMesh, Filters } from "../parts/fields.js";
import { failure, loading } from "../parts/live.js";

/** @import {View} from "../map/draw.js" */

/** @param {import("../lib/route.js").Visit} visit */
export async function mapPage(visit) {
  await chooseMesh(visit);
  const { query, signal } = visit;
  const region = h("div", "stack", loading("Asking the zones"));
  const suggestions = h("datalist", { id: "services" });
  /** @type {{map?: Rest.ServiceMap, view?: View, gates: Rest.ProxyRow[], zones?: string}} */
  const known = { gates: [] };
  const paint = (/** @type {Partial<typeof known>} */ news) => {
    const { map, view, gates } = Object.assign(known, news);
    if (map && view) update(region, render(map, gates, view));
    const names = new Set(map?.services.map((service) => service.name));
    update(
      suggestions,
      [...names].map((value) => h("option", { value })),
    );
  };
  const fail = (/** @type {unknown} */ error) => {
    known.map = undefined;
    update(
      region,
      failure(error, () => reload()),
    );
  };

  const loadMap = async (/** @type {AbortSignal} */ signal) => {
    const [mesh = "", service = "", denied = ""] = ["mesh", "service", "denied"].map((name) => query.get(name) ?? "");
    // Global tells of a change before the zones, which draw the map, have it.
    if (known.map && !session.zone) await call("/_status", { query: { wait: "500ms" }, signal });
    /** @type {Rest.ServiceMap} */
    const map = await call(`${meshPath(mesh)}/_map`, { query: { service, denied }, signal });
    return { map, view: { mesh, service, denied } };
  };
  const reload = follow(signal, { on: configuration, load: loadMap, pause: 1000 }, paint, fail);

  const loadGates = async (/** @type {AbortSignal} */ signal) => {
    /** @type {(role: string) => Promise<Rest.Page<Rest.ProxyRow>>} */
    const inRole = (role) => call("/_proxies", { query: { role, mesh: query.get("mesh") ?? "", size: 1000 }, signal });
    return { gates: (await Promise.all(["ingress", "egress"].map(inRole))).flatMap((page) => page.items) };
  };
  const reloadGates = follow(signal, { on: concernsProxies, load: loadGates, pause: 2000 }, paint, () => {});

  /** @type {(signal: AbortSignal) => Promise<Rest.Summary>} */
  const loadZones = (signal) => call("/_summary", { signal });
  const redrawIfZonesMoved = (/** @type {Rest.Summary} */ summary) => {
    const zones = summary.zones.map((zone) => zone.link?.online).join();
    if (known.zones !== undefined && known.zones !== zones) reload();
    known.zones = zones;
  };
  follow(signal, { on: types("ZoneInsight"), load: loadZones, pause: 1000 }, redrawIfZonesMoved, () => {});

  const filters = new Filters(visit, () => {
    known.map = undefined;
    reload();
    reloadGates();
  });
  const search = filters.search("Only one service", "service");
  search.querySelector("input")?.setAttribute("list", suggestions.id);
  const actions = [filters.toggle("denied", "Show denied calls"), search, suggestions, filters.meshes([])];
  return [heading({ title: "Map", below: "Who may call whom, and which way the calls go.", actions }), region];
}

/**
 * @param {Rest.ServiceMap} map
 * @param {Rest.ProxyRow[]} gates
 * @param {View} view
 */
function render(map, gates, view) {
  const whole = linkButton("Show every service", href("/map", { ...view, service: "" }));
  const narrow = view.service ? "Explain can answer for any one call." : "Choose a service to see all of its calls.";
  const notices = [
    map.notMapped.map(({ zone, reason }) =>
      notice("warn", zone ? `Zone ${zone} is missing from the map` : "Other zones are missing", sentence(reason)),
    ),
    map.truncated && notice("info", `Only the first ${count(map.calls.length, "call")} are drawn`, narrow),
  ];
  if (view.service && map.calls.length === 0) {
    return [
      notices,
      card(null, empty("No calls", `No ${view.denied ? "" : "allowed "}call is from or to “${view.service}”.`, whole)),
    ];
  }
  if (map.services.length === 0) {
    const advice = `Services appear here when their proxies join the mesh “${view.mesh}”. Start one with ursa-dp run.`;
    return [notices, card(null, empty("No services yet", advice))];
  }
  const legend = VERDICTS.filter(
    (verdict) => verdict === "allowed" || map.calls.some((call) => call.verdict === verdict),
  );
  const key = h(
    "div",
    "legend",
    legend.map((verdict) => h("span", verdict, capital(verdict))),
    view.service && whole,
  );
  const title = view.service ? `Calls from and to ${view.service}` : `Mesh ${view.mesh}`;
  const none = empty(
    "No calls to draw",
    "A call counts when a proxy has an outbound for it. Some may be denied: show those above.",
  );
  return [
    notices,
    card(title, h("div", "scroller", drawMap(map, gates, view)), key),
    card(
      "Calls",
      map.calls.length > 0 ? callTable(map.calls, view.mesh) : none,
      muted(count(map.calls.length, "call")),
    ),
  ];
}

/**
 * @param {Rest.MapCall[]} calls
 * @param {string} mesh
 */
function callTable(calls, mesh) {
  const party = (/** @type {Rest.Party} */ { name, zone }) => [h("strong", {}, name), " ", muted(zone)];
  /** @param {Rest.MapCall} call */
  const way = ({ from, to, egress, ingress }) =>
    [egress && `${from.zone} egress`, ingress && `${to.zone} ingress`].filter(Boolean).join(" → ") || muted("Direct");
  /** @param {Rest.MapCall} call */
  const cause = ({ policies, reason }) =>
    policies
      ? joined(policies.map((policy) => [policy.type === "Mesh" && "Mesh ", namedLink(policy, mesh)]))
      : muted(sentence(reason));
  return table(calls, [
    ["From", (call) => party(call.from)],
    ["To", (call) => party(call.to)],
    ["Verdict", (call) => badge(call.verdict)],
    ["Way", way],
    ["Decided by", cause],
    [
      "Details",
      ({ from, called }) => link(href("/explain", { mesh, from: from.name, zone: from.zone, to: called }), "Explain"),
      "right",
    ],
  ]);
}
