// One proxy: its state and ports, and tabs for the rest.

import { call } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { progress, types } from "../lib/follow.js";
import { href, pathOf } from "../lib/route.js";
import { session } from "../lib/session.js";
import { describeTarget, displayName, fullName, number, some } from "../lib/words.js";
import { toDocument } from "../lib/yaml.js";
import {
  badge,
  card,
  chips,
  currentTab,
  empty,
  facts,
  heading,
  joined,
  link,
  linkButton,
  mono,
  muted,
  notice,
  padded,
  stateSince,
  table,
  tabs,
  when,
} from "../parts/basics.js";
import { yamlBlock } from "../parts/code.js";
import { live } from "../parts/live.js";
import { rejectionNotice } from "../parts/spread.js";
import { clustersTab, configTab, statsTab } from "./envoy.js";
import { policiesTab } from "./rules.js";

const SERVICE = "kuma.io/service";

/**
 * @param {import("../lib/route.js").Visit} visit
 * @param {Rest.Key} key
 */
export async function proxyPage(visit, key) {
  const { signal, query } = visit;
  const [path, isDataplane] = [pathOf(key), key.type === "Dataplane"];
  /** @type {(signal: AbortSignal) => Promise<Rest.Proxy>} */
  const load = (signal) => call(path, { signal });
  const proxy = await load(signal);
  const zone = proxy.labels?.["kuma.io/zone"] ?? session.zone;

  const titles = {
    overview: "Overview",
    ...(isDataplane && { policies: "Policies" }),
    config: "Envoy config",
    stats: "Stats",
    clusters: "Clusters",
    yaml: "YAML",
  };
  const tab = currentTab(query, titles);
  /** @type {Record<string, () => import("../lib/dom.js").Child>} */
  const bodies = {
    overview: () => overview(signal, proxy),
    policies: () => policiesTab(visit, path),
    config: () => configTab(visit, path),
    stats: () => statsTab(visit, path),
    clusters: () => clustersTab(visit, path),
    yaml: () => live(signal, { on: types(key.type), load }, (now) => card(null, yamlBlock(toDocument(now)))).node,
  };
  const below = joined([key.type, key.mesh && `mesh ${key.mesh}`, zone && `zone ${zone}`], " · ");
  const actions =
    isDataplane && linkButton("Explain a call", href("/explain", { mesh: key.mesh, from: displayName(proxy), zone }));
  return [
    heading({ title: displayName(proxy), above: link(href("/proxies"), "Proxies"), below, actions }),
    tabs(path, titles, tab),
    bodies[tab]?.(),
  ];
}

/**
 * @param {AbortSignal} signal
 * @param {Rest.Proxy} first
 */
function overview(signal, first) {
  const path = pathOf(first);
  /** @type {(signal: AbortSignal) => Promise<[Rest.Proxy, Rest.Overview]>} */
  const load = (signal) => Promise.all([call(path, { signal }), call(`${path}/_overview`, { signal })]);
  const lag = live(signal, progress(), (status) => lagNotice(status, first)).node;
  const main = live(signal, { on: types(first.type, `${first.type}Insight`), load, pause: 1000 }, ([proxy, parts]) => {
    const insight = parts.dataplaneInsight ?? parts.zoneIngressInsight ?? parts.zoneEgressInsight ?? {};
    return [proxy.rejections?.map(rejectionNotice), state(proxy, insight), ports(proxy), connections(insight)];
  });
  lag.classList.add("quiet");
  return [lag, main.node];
}

/**
 * @param {Rest.Status} status
 * @param {Rest.Proxy} proxy
 */
function lagNotice(status, proxy) {
  const zone = status.zones.find((each) => each.zone === (proxy.labels?.["kuma.io/zone"] ?? session.zone));
  const isIt = (/** @type {Rest.Named} */ named) =>
    named.type === proxy.type && named.mesh === proxy.mesh && fullName(named) === displayName(proxy);
  const lag = zone?.behind?.find((laggard) => isIt(laggard.proxy))?.lag;
  const cause = lag === "unanswered" ? "has not answered" : "left before it got";
  return lag && lag !== "stuck" && notice("warn", "This proxy is behind", `It ${cause} the latest change.`);
}

/**
 * @param {Rest.Proxy} proxy
 * @param {Rest.Insight} insight
 */
function state({ networking = {}, labels }, { subscriptions = [], mTLS }) {
  const latest = subscriptions.findLast((each) => !each.disconnectTime) ?? subscriptions.at(-1);
  const isOnline = latest && !latest.disconnectTime;
  const expiry = mTLS?.certificateExpirationTime;
  const all = facts([
    ["State", stateSince(isOnline ? "online" : "offline", latest?.disconnectTime ?? latest?.connectTime)],
    ["Address", networking.address && mono(networking.address)],
    ["Last update", when(latest?.status.lastUpdateTime)],
    ["Certificate", expiry && ["Expires ", when(expiry)]],
    ["Launcher", latest?.version.kumaDp.version],
    ["Envoy", latest?.version.envoy.version],
  ]);
  return card(null, [all, labels && h("div", "footnote", chips(labels))]);
}

/** @param {Rest.Proxy} proxy */
function ports(proxy) {
  const { networking = {}, availableServices = [] } = proxy;
  const { inbound = [], listeners = [], gateway } = networking;
  if (proxy.type !== "Dataplane") {
    const { address, port, advertisedAddress, advertisedPort } = networking;
    const advertised = advertisedAddress && mono(`${advertisedAddress}:${advertisedPort}`);
    const offered = table(availableServices, [
      ["Service", (row) => h("strong", {}, row.tags?.[SERVICE])],
      ["Mesh", (row) => row.mesh],
      ["Instances", (row) => number(row.instances ?? 0)],
      ["Tags", (row) => otherTags(row.tags)],
    ]);
    const listening = facts([
      ["Listens on", mono(`${address}:${port}`)],
      ["Other zones dial", advertised],
    ]);
    return [card("Port", listening), availableServices.length > 0 && card("Services behind it", offered)];
  }
  /** @param {Rest.Inbound} port */
  const readiness = ({ state = "Ready", health }) =>
    badge(state === "Ignored" ? "ignored" : state === "Ready" && (!health || health.ready) ? "ready" : "not ready");
  const inbounds = table(inbound, [
    ["Port", (row) => [mono(row.port), row.name && muted(` ${row.name}`)]],
    ["Application's port", (row) => mono(row.servicePort ?? row.port)],
    ["Service", (row) => row.tags?.[SERVICE]],
    ["Protocol", (row) => row.protocol ?? row.tags?.["kuma.io/protocol"] ?? "tcp"],
    ["State", readiness],
    ["Tags", (row) => otherTags(row.tags)],
  ]);
  const zoneListeners = table(listeners, [
    ["Port", (row) => [mono(row.port), row.name && muted(` ${row.name}`)]],
    ["Type", (row) => row.type],
    ["State", readiness],
  ]);
  return [
    inbound.length > 0 && card("Inbound ports", inbounds),
    gateway && card("Gateway", padded(chips(gateway.tags))),
    listeners.length > 0 && card("Zone listeners", zoneListeners),
    card("Outbound ports", outbounds(proxy)),
  ];
}

/** @param {Rest.Proxy} proxy */
function outbounds(proxy) {
  const { outbound = [], transparentProxying } = proxy.networking ?? {};
  if (outbound.length === 0) {
    const reach = transparentProxying?.reachableServices;
    const transparent = `Its calls are redirected to it, so it needs no ports.${reach ? ` It reaches ${some(reach)}.` : ""}`;
    return empty(
      "None are listed",
      transparentProxying ? transparent : "To call a service, give it an outbound or use transparent proxying.",
    );
  }
  const from = { mesh: proxy.mesh, from: displayName(proxy), zone: proxy.labels?.["kuma.io/zone"] };
  /** @param {(typeof outbound)[0]} port */
  const explain = ({ tags, backendRef }) => {
    const to = backendRef ? backendRef.name : tags?.[SERVICE];
    return to && link(href("/explain", { ...from, to, port: backendRef?.port }), "Explain");
  };
  return table(outbound, [
    ["Address", (row) => mono(`${row.address ?? "127.0.0.1"}:${row.port}`)],
    ["Leads to", (row) => (row.backendRef ? describeTarget(row.backendRef) : row.tags?.[SERVICE])],
    ["Tags", (row) => otherTags(row.tags)],
    ["Details", explain, "right"],
  ]);
}

/** @param {Rest.Labels} tags */
function otherTags(tags = {}) {
  const shownElsewhere = [SERVICE, "kuma.io/protocol", "kuma.io/zone"];
  return chips(Object.fromEntries(Object.entries(tags).filter(([key]) => !shownElsewhere.includes(key))));
}

/** @param {Rest.Insight} insight */
function connections({ subscriptions = [] }) {
  const rows = table(subscriptions.toReversed(), [
    ["Connected", (row) => when(row.connectTime)],
    ["Disconnected", (row) => when(row.disconnectTime)],
    ["Control plane instance", (row) => mono(row.controlPlaneInstanceId)],
  ]);
  return subscriptions.length > 0 && card("Connections", rows);
}
