// The small pieces that every page is made of.

import { h, update } from "../lib/dom.js";
import { href, hrefOfNamed, pathOf } from "../lib/route.js";
import { capital, displayName, fullName, lasting, relative } from "../lib/words.js";
import { icon } from "./icons.js";

/** @import {Child} from "../lib/dom.js" */
/** @typedef {"good" | "warn" | "bad" | "info" | "busy" | "plain"} Tone */

/** @type {[Tone, string[]][]} */
const TONES = [
  ["good", ["online", "live", "allowed", "applied", "done", "created", "ready", "available"]],
  ["warn", ["paused", "mixed", "degraded", "behind", "not ready", "disabled"]],
  ["bad", ["offline", "rejected", "rejecting", "denied", "reverted", "stopped", "deleted", "unreachable", "stuck"]],
  ["busy", ["pending", "running", "applying", "soaking"]],
  ["info", ["changed", "answered"]],
];

/** @param {string} state */
export function toneOf(state) {
  return TONES.find(([, states]) => states.includes(state.toLowerCase()))?.[0] ?? "plain";
}

/** @param {string} state */
export function badge(state, tone = toneOf(state)) {
  return h("span", `badge ${tone}`, capital(state));
}

/**
 * @param {{title: string, above?: Child, below?: Child, actions?: Child}} parts
 */
export function heading({ title, above, below, actions }) {
  document.title = `${title} · Ursa`;
  return h(
    "header",
    "heading",
    h("div", {}, above && h("p", "crumbs", above), h("h1", {}, title), below && h("div", "below", below)),
    actions && h("div", "actions", actions),
  );
}

/**
 * @param {Child} title
 * @param {Child} body
 * @param {Child} [aside]
 */
export function card(title, body, aside) {
  return h("section", "card", title && h("header", {}, h("h2", {}, title), aside), body);
}

/** @param {Child[]} children */
export const padded = (...children) => h("div", "padded", children);

/** @param {Child[]} children */
export const muted = (...children) => h("span", "muted", children);

/** @param {Child[]} children */
export const mono = (...children) => h("code", {}, children);

/**
 * @param {string} address
 * @param {Child[]} children
 */
export const link = (address, ...children) => h("a", { href: address }, children);

/** @param {Rest.Meta} resource */
export const resourceLink = (resource) => link(href(pathOf(resource)), displayName(resource));

/**
 * @param {Rest.Named} named
 * @param {string} [mesh]
 */
export const namedLink = (named, mesh) => link(hrefOfNamed({ mesh, ...named }), fullName(named));

/**
 * @param {Child} label
 * @param {() => void} press
 */
export const button = (label, press, kind = "") =>
  h("button", { type: "button", class: `button ${kind}`, onclick: press }, label);

/**
 * @param {Child} label
 * @param {string} address
 */
export const linkButton = (label, address, kind = "") => h("a", { href: address, class: `button ${kind}` }, label);

/**
 * @template Row
 * @typedef {[title: string, cell: (row: Row) => Child, kind?: string]} Column
 */

/**
 * @template Row
 * @param {Row[]} rows
 * @param {(Column<Row> | false)[]} given
 */
export function table(rows, given) {
  const columns = given.filter((column) => column !== false);
  const head = columns.map(([title, , kind]) => h("th", { scope: "col", class: kind }, title));
  const cells = (/** @type {Row} */ row) =>
    columns.map(([, cell, kind]) => h("td", { class: kind }, cell(row) || h("span", "faint", "–")));
  const body = rows.map((row) => h("tr", {}, cells(row)));
  return h("div", "scroller", h("table", {}, h("thead", {}, h("tr", {}, head)), h("tbody", {}, body)));
}

/** @param {[string, Child][]} pairs Those with no value are left out. */
export function facts(pairs) {
  const shown = pairs.filter(([, value]) => value);
  return h(
    "dl",
    "facts",
    shown.map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value))),
  );
}

/** @param {Rest.Labels} labels */
export function chips(labels = {}) {
  const pairs = Object.entries(labels);
  return (
    pairs.length > 0 &&
    h(
      "span",
      "chips",
      pairs.map(([key, value]) => h("span", "chip", muted(key), " ", value)),
    )
  );
}

/**
 * @param {Child[]} items
 * @returns {Child}
 */
export function joined(items, separator = ", ") {
  return items.filter(Boolean).map((item, index) => [index > 0 && separator, item]);
}

/** @param {string} [time] */
export function when(time) {
  return time && h("time", { datetime: time, title: new Date(time).toLocaleString() }, relative(time));
}

/**
 * A state, and how long it has lasted.
 * @param {string} state
 * @param {string} [since]
 */
export function stateSince(state, since) {
  const time =
    since && h("time", { class: "lasting", datetime: since, title: new Date(since).toLocaleString() }, lasting(since));
  return h("span", "state", badge(state), muted(time ?? "never connected"));
}

/** Keeps "3 minutes ago" true. */
export function refreshTimes() {
  for (const time of document.querySelectorAll("time")) {
    update(time, (time.matches(".lasting") ? lasting : relative)(time.dateTime));
  }
}

/**
 * @param {Tone} tone
 * @param {Child} title
 * @param {Child} [text]
 * @param {Child} [action]
 */
export function notice(tone, title, text, action) {
  const words = h("div", {}, h("strong", {}, title), text && h("div", "text", text));
  return h("div", `notice ${tone}`, icon(tone), words, action);
}

/**
 * An item of a `rows` list.
 * @param {Tone} tone
 * @param {Child} title
 * @param {Child} text
 * @param {Child} [aside]
 */
export function iconRow(tone, title, text, aside) {
  return h("li", tone, icon(tone), h("div", {}, title, h("div", "text", text)), aside);
}

/**
 * @param {string} title
 * @param {Child} advice What to do about it.
 * @param {Child} [action]
 */
export function empty(title, advice, action) {
  return h("div", "empty", h("strong", {}, title), h("p", {}, advice), action);
}

/**
 * @param {string} path
 * @param {Record<string, string>} titles By the value of `tab`.
 * @param {string} current
 */
export function tabs(path, titles, current) {
  const each = Object.entries(titles).map(([tab, title], index) =>
    h("a", { href: href(path, { tab: index > 0 && tab }), "aria-current": tab === current && "page" }, title),
  );
  return h("nav", { class: "tabs", "aria-label": "Sections" }, each);
}

/**
 * The tab that the address names, or else the first.
 * @param {URLSearchParams} query
 * @param {Record<string, string>} titles
 */
export function currentTab(query, titles) {
  const names = Object.keys(titles);
  return names.find((name) => name === query.get("tab")) ?? names[0] ?? "";
}
