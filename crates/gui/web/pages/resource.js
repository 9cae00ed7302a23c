// One policy, service or other resource.

import { ApiError, call, request } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { anything, types } from "../lib/follow.js";
import { href, pathOf } from "../lib/route.js";
import { homeOfCopy, PROXY_TYPES, session, typeNamed } from "../lib/session.js";
import { capital, describeTarget, displayName } from "../lib/words.js";
import { toDocument, toYaml } from "../lib/yaml.js";
import {
  button,
  card,
  chips,
  currentTab,
  empty,
  facts,
  heading,
  joined,
  link,
  linkButton,
  notice,
  resourceLink,
  tabs,
  when,
} from "../parts/basics.js";
import { yamlBlock } from "../parts/code.js";
import { confirmChange } from "../parts/dialog.js";
import { pagedList } from "../parts/list.js";
import { live } from "../parts/live.js";
import { rejectionNotice } from "../parts/spread.js";
import { editResource } from "./editor.js";
import { historyTab } from "./history.js";

/** @import {Visit} from "../lib/route.js" */

/** The part of the navigation that a type is listed under. @param {string} type */
export function sectionOf(type) {
  if (PROXY_TYPES.includes(type)) return "proxies";
  return typeNamed(type)?.policy ? "policies" : type.endsWith("Service") ? "services" : "resources";
}

/**
 * @param {Visit} visit
 * @param {Rest.Key} key
 */
export async function resourcePage(visit, key) {
  const [path, section] = [pathOf(key), sectionOf(key.type)];
  /** @type {(signal: AbortSignal) => Promise<Rest.Resource | undefined>} */
  const load = (signal) =>
    call(path, { signal }).catch((error) =>
      error instanceof ApiError && error.status === 404 ? undefined : Promise.reject(error),
    );
  const first = await load(visit.signal);
  const home = first && homeOfCopy(first);
  const isWritable = first && !home && !typeNamed(key.type)?.readOnly;
  const titles = {
    overview: "Overview",
    ...(first && (section === "policies" || key.type === "MeshService") && { proxies: "Proxies" }),
    ...(session.hasHistory && !home && { history: "History" }),
    ...(isWritable && { edit: "Edit" }),
  };
  const tab = currentTab(visit.query, titles);
  /** @type {Record<string, () => import("../lib/dom.js").Child | Promise<import("../lib/dom.js").Child>>} */
  const bodies = {
    overview: () =>
      live(visit.signal, { on: anything, load, pause: 500 }, (now) => (now ? overview(now) : gone(key))).node,
    proxies: () => selected(visit, key),
    history: () => historyTab(visit, key),
    edit: () => editResource(visit, key),
  };
  const body = await bodies[tab]?.();
  const actions = isWritable && button("Delete", () => confirmDeletion(first), "danger");
  const below = joined([key.type, key.mesh && `mesh ${key.mesh}`], " · ");
  const above = link(href(`/${section}`), capital(section));
  return [heading({ title: displayName(first ?? key), above, below, actions }), tabs(path, titles, tab), body];
}

/** @param {Rest.Resource} resource */
function overview(resource) {
  const home = homeOfCopy(resource);
  const all = facts([
    ["Selects", typeNamed(resource.type)?.policy && describeTarget(resource.spec?.targetRef)],
    ["Written in", capital(home ?? (session.zone ? "this zone" : "global"))],
    ["Changed", when(resource.modificationTime)],
  ]);
  const status = toYaml(resource.status ?? {});
  return [
    resource.rejections?.map(rejectionNotice),
    home && notice("info", "This is a synced copy", `Change it, or see its history, on ${home}.`),
    card(null, [all, resource.labels && h("div", "footnote", chips(resource.labels))]),
    card("Definition", yamlBlock(toDocument(resource))),
    status !== "{}" && card("Status", yamlBlock(status)),
  ];
}

/** @param {Rest.Key} key */
function gone(key) {
  const history = session.hasHistory && linkButton("See its history", href(pathOf(key), { tab: "history" }));
  const advice = `Check the name${session.hasHistory ? ". If it was deleted, its history can bring it back." : "."}`;
  return card(null, empty(`This ${key.type} does not exist`, advice, history));
}

/**
 * @param {Visit} visit
 * @param {Rest.Key} key
 */
function selected(visit, key) {
  /** @param {Rest.Meta} proxy */
  const ownLabels = ({ labels = {} }) =>
    chips(Object.fromEntries(Object.entries(labels).filter(([name]) => !name.includes("kuma.io/"))));
  /** @type {import("../parts/list.js").List<Rest.Meta>} */
  const list = {
    on: types(key.type, "Dataplane", "MeshHTTPRoute"),
    ask: ({ search }) => [`${pathOf(key)}/_resources/dataplanes`, { name: search }],
    filters: (filters) => filters.search("Search by name"),
    columns: [
      ["Proxy", (proxy) => h("strong", {}, resourceLink(proxy))],
      ["Zone", (proxy) => proxy.labels?.["kuma.io/zone"] ?? session.zone],
      ["Labels", ownLabels],
    ],
    none: () => empty("It selects no proxy", "Compare its selector with the proxies' labels and tags."),
  };
  return pagedList(visit, list);
}

/** @param {Rest.Resource} resource */
function confirmDeletion(resource) {
  const effect = resource.type === "Mesh" ? "Its policies and keys go with it." : "Proxies stop following it at once.";
  confirmChange({
    title: `Delete ${resource.type} ${displayName(resource)}?`,
    verb: "Delete",
    consequences: async () =>
      notice("warn", effect, session.hasHistory ? "Rolling the change back undoes this." : "This cannot be undone."),
    act: async () => {
      const revision = (await request(pathOf(resource), { method: "DELETE" })).headers.get("ursa-revision");
      location.assign(href(session.hasHistory ? `/changes/${revision}` : `/${sectionOf(resource.type)}`));
      return null;
    },
  });
}
