// A proxy's policies after merging, each with those that it came from.

import { call } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { configuration } from "../lib/follow.js";
import { href } from "../lib/route.js";
import { displayName, sentence } from "../lib/words.js";
import { toYaml } from "../lib/yaml.js";
import { card, empty, linkButton, muted, notice, padded, resourceLink, table } from "../parts/basics.js";
import { yamlBlock } from "../parts/code.js";
import { live } from "../parts/live.js";

/** @import {Child} from "../lib/dom.js" */
/** @typedef {{side: string, scope: Child, conf: Rest.Json, origin: Rest.Meta[]}} Row */

/**
 * @param {import("../lib/route.js").Visit} visit
 * @param {string} proxy
 */
export function policiesTab({ signal }, proxy) {
  /** @type {(signal: AbortSignal) => Promise<Rest.Rules>} */
  const load = (signal) => call(`${proxy}/_rules`, { signal });
  return live(signal, { on: configuration, load, pause: 1000 }, effectivePolicies).node;
}

/** @param {Rest.Rules} answer */
function effectivePolicies({ rules, httpMatches }) {
  if (rules.length === 0) {
    return card(
      null,
      empty("No policy selects it", "It runs with the defaults.", linkButton("New policy", href("/new"))),
    );
  }
  return rules
    .toSorted((a, b) => a.type.localeCompare(b.type))
    .map((kind) => {
      const rows = table(rowsOf(kind, httpMatches), [
        ["Applies to", (row) => [h("strong", {}, row.side), h("div", "muted", row.scope)], "quarter"],
        ["In force", (row) => yamlBlock(toYaml(row.conf), "bare")],
        ["Sources (the last wins)", (row) => sources(row.origin), "quarter"],
      ]);
      const warnings = kind.warnings.map((warning) => padded(notice("warn", sentence(warning))));
      return card(kind.type, [warnings, h("div", "top", rows)]);
    });
}

/**
 * @param {Rest.KindRules} kind
 * @param {Rest.Rules["httpMatches"]} routes
 * @returns {Row[]}
 */
function rowsOf({ proxyRule, toRules, toResourceRules, fromRules, inboundRules }, routes) {
  /** @type {(rule: Rest.Merged, otherwise: string) => Child} */
  const matching = ({ matchers = [] }, otherwise) => {
    const each = matchers.map(({ key, value, not }) => {
      const route = routes.find(({ hash }) => hash === value);
      if (route)
        return h(
          "div",
          {},
          not ? "unless the request has" : "if the request has",
          yamlBlock(toYaml(route.match), "bare"),
        );
      return h("div", {}, not && "not ", key === "kuma.io/service" ? value : `${key}=${value}`);
    });
    return each.length > 0 ? each : otherwise;
  };
  /** @param {Rest.Entry} entry */
  const merged = ({ conf, origin }) => ({ conf: conf[0] ?? null, origin: origin.map((each) => each.resourceMeta) });
  // A rule for the whole mesh is given once for tags, and again for service resources.
  const isNews = (/** @type {Rest.KindRules["toResourceRules"][0]} */ { resourceMeta, conf }) =>
    resourceMeta.type !== "Mesh" ||
    !toRules.some((rule) => !rule.matchers?.length && toYaml(rule.conf) === toYaml(conf[0]));
  return [
    ...(proxyRule ? [{ side: "The proxy", scope: "as a whole", ...proxyRule }] : []),
    ...toRules.map((rule) => ({ side: "Calls to", scope: matching(rule, "any service"), ...rule })),
    ...toResourceRules.filter(isNews).map((rule) => {
      const { resourceMeta, resourceSectionName: port } = rule;
      const scope =
        resourceMeta.type === "Mesh"
          ? "any service"
          : `${resourceMeta.type} ${displayName(resourceMeta)}${port && `, port ${port}`}`;
      return { side: "Calls to", scope, ...merged(rule) };
    }),
    ...fromRules.flatMap(({ inbound, rules }) =>
      rules.map((rule) => ({ side: `Port ${inbound.port}, from`, scope: matching(rule, "any caller"), ...rule })),
    ),
    ...inboundRules.flatMap(({ inbound, rules }) =>
      rules.map((rule) => {
        const scope = rule.match ? yamlBlock(toYaml(rule.match), "bare") : "every call";
        return { side: `Port ${inbound.port}`, scope, ...merged(rule) };
      }),
    ),
  ];
}

/** @param {Rest.Meta[]} origin */
function sources(origin) {
  return [...new Map(origin.map((policy) => [policy.name, policy])).values()].map((policy) => {
    const zone = policy.labels?.["kuma.io/zone"];
    return h("div", {}, resourceLink(policy), zone && muted(` of zone ${zone}`));
  });
}
