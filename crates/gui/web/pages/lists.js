// The lists of policies, services and other resources.

import { h } from "../lib/dom.js";
import { configuration, types } from "../lib/follow.js";
import { href } from "../lib/route.js";
import { homeOfCopy, session } from "../lib/session.js";
import { capital, describeTarget, number, some } from "../lib/words.js";
import {
  badge,
  currentTab,
  empty,
  heading,
  link,
  linkButton,
  muted,
  resourceLink,
  tabs,
  when,
} from "../parts/basics.js";
import { icon } from "../parts/icons.js";
import { pagedList } from "../parts/list.js";
import { sectionOf } from "./resource.js";

/** @import {Child} from "../lib/dom.js" */
/** @import {Visit} from "../lib/route.js" */
/** @import {Column} from "../parts/basics.js" */

/** @param {Visit} visit */
export function policiesPage(visit) {
  const create = () => linkButton([icon("plus"), "New policy"], href("/new"), "primary");
  /** @param {Rest.Resource} policy */
  const destinations = ({ spec }) => some([...new Set(spec?.to?.map((entry) => describeTarget(entry.targetRef)))], 1);
  const none = () =>
    empty("No policies yet", "A policy sets time-outs, retries, routes or who may call whom.", create());
  return [
    heading({ title: "Policies", below: "What proxies do with the calls that they carry.", actions: create() }),
    resourceList(visit, "policies", none, [
      ["Selects", (policy) => describeTarget(policy.spec?.targetRef)],
      ["For calls to", destinations],
    ]),
  ];
}

/** @param {Visit} visit */
export function resourcesPage(visit) {
  const actions = linkButton(
    [icon("plus"), "New resource"],
    href("/new", { type: session.federated ? "MeshExternalService" : "Mesh" }),
  );
  const below = "Meshes, zones, identities and the rest. Secrets are not listed.";
  const none = () => empty("Nothing to show", "There is nothing here that you may read.");
  return [heading({ title: "Resources", below, actions }), resourceList(visit, "resources", none, [])];
}

/** @param {Visit} visit */
export function servicesPage(visit) {
  const titles = { tags: "By tag", resources: "Service resources" };
  const tab = currentTab(visit.query, titles);
  const none = () =>
    empty(
      "No service resources",
      "Apply a MeshExternalService, or set meshServices.mode in a Mesh to have MeshServices made.",
    );
  return [
    heading({ title: "Services", below: "What proxies offer, and can call." }),
    tabs("/services", titles, tab),
    tab === "tags" ? tagServices(visit) : resourceList(visit, "services", none, []),
  ];
}

/** @param {Visit} visit */
function tagServices(visit) {
  /** @param {Rest.TagService} service */
  const proxies = ({ mesh, name, dataplanes: { online = 0, total = 0 } = {} }) =>
    link(href("/proxies", { mesh, search: name }), `${number(online)} / ${number(total)}`);
  /** @type {import("../parts/list.js").List<Rest.TagService>} */
  const list = {
    on: types("ServiceInsight"),
    ask: ({ search, mesh }) => [
      `${mesh ? `/meshes/${encodeURIComponent(mesh)}` : ""}/service-insights`,
      { name: search },
    ],
    filters: (filters) => [filters.search("Search by name"), filters.meshes()],
    columns: [
      ["Name", (service) => h("strong", {}, service.name)],
      ["State", ({ status = "unknown" }) => badge(status.replace("partially_", "").replace("_", " "))],
      ["Mesh", (service) => service.mesh],
      ["Zones", (service) => some(service.zones ?? [])],
      ["Proxies online", proxies],
      ["Calls", ({ mesh, name }) => link(href("/map", { mesh, service: name }), "On the map"), "right"],
    ],
    none: () =>
      empty(
        "No services by tag",
        "These come from proxies' kuma.io/service tags. A mesh may use service resources instead.",
      ),
  };
  return pagedList(visit, list);
}

/**
 * @param {Visit} visit
 * @param {string} section
 * @param {() => Child} none
 * @param {Column<Rest.Resource>[]} extra
 */
function resourceList(visit, section, none, extra) {
  const isListed = (/** @type {string} */ name) => configuration(name) && !name.endsWith("Secret");
  const names = session.types.map((type) => type.name).filter((name) => sectionOf(name) === section && isListed(name));
  const order = [...new Set([...["Mesh", "Zone"].filter((name) => names.includes(name)), ...names])];
  /** @param {Rest.Resource} resource */
  const title = (resource) => [
    h("strong", {}, resourceLink(resource)),
    resource.rejections && [" ", badge("rejected")],
    resource.labels?.["kuma.io/effect"] === "shadow" && [" ", badge("shadow")],
  ];
  const here = session.zone ? "this zone" : "global";
  /** @type {import("../parts/list.js").List<Rest.Resource>} */
  const list = {
    // Rejections are kept in insights.
    on: (type) => names.includes(type) || !configuration(type),
    ask: ({ search, mesh, type }) => ["/_search", { search, mesh, types: type ?? order.join() }],
    filters: (filters) => [
      filters.search("Search by name, type or label"),
      filters.meshes(),
      filters.select("type", "Type", [
        ["", "Any type"],
        ...names.map((name) => /** @type {[string, string]} */ ([name, name])),
      ]),
    ],
    columns: [
      ["Name", title],
      ["Type", (resource) => resource.type],
      ["Mesh", (resource) => resource.mesh],
      ...extra,
      ["Written in", (resource) => capital(homeOfCopy(resource) ?? here), "tight"],
      ["Changed", (resource) => muted(when(resource.modificationTime)), "tight"],
    ],
    none,
  };
  return pagedList(visit, list);
}
