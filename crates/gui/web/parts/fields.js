// Form fields, most of them kept in the page's address.

import { call, optional } from "../lib/api.js";
import { h, update } from "../lib/dom.js";
import { follow, types } from "../lib/follow.js";
import { remember } from "../lib/route.js";
import { session } from "../lib/session.js";
import { icon } from "./icons.js";

/** @import {Child} from "../lib/dom.js" */
/** @import {Visit} from "../lib/route.js" */
/** @typedef {[value: string, label: string][]} Choices */

/**
 * @param {string} label
 * @param {Child} control
 */
export function field(label, control, kind = "") {
  return h("label", `field ${kind}`, h("span", {}, label), control);
}

/** @param {import("../lib/dom.js").Attributes} attributes */
export function textInput(attributes) {
  return h("input", { type: "text", autocomplete: "off", spellcheck: "false", ...attributes });
}

/**
 * Calls `act` once the calls have paused.
 * @param {AbortSignal} signal
 * @param {() => void} act
 */
export function debounced(signal, act, milliseconds = 150) {
  let timer = 0;
  return () => {
    clearTimeout(timer);
    timer = window.setTimeout(() => signal.aborted || act(), milliseconds);
  };
}

/** The filters of one page. A change goes back to the first page of results. */
export class Filters {
  /**
   * @param {Visit} visit
   * @param {() => void} changed
   */
  constructor(visit, changed) {
    this.visit = visit;
    this.changed = changed;
  }

  /** @param {Record<string, string>} changes */
  set(changes) {
    remember(this.visit, { offset: "", ...changes });
    this.changed();
  }

  /** @param {string} label */
  search(label, name = "search") {
    const oninput = debounced(this.visit.signal, () => this.set({ [name]: input.value.trim() }));
    const value = this.visit.query.get(name) ?? "";
    const input = textInput({ type: "search", value, placeholder: label, "aria-label": label, oninput });
    return h("div", "search", icon("search"), input);
  }

  /**
   * @param {string} name
   * @param {string} label
   * @param {Choices} choices
   */
  select(name, label, choices) {
    const select = h("select", { "aria-label": label, onchange: () => this.set({ [name]: select.value }) });
    this.#offer(select, name, choices);
    return select;
  }

  /**
   * @param {string} name
   * @param {string} label
   */
  toggle(name, label) {
    const onchange = () => this.set({ [name]: box.checked ? "true" : "" });
    const box = h("input", { type: "checkbox", checked: this.visit.query.has(name), onchange });
    return h("label", "toggle", box, label);
  }

  /** @param {Choices} first */
  meshes(first = [["", "All meshes"]]) {
    return this.#names("mesh", "Mesh", first, "Mesh", meshNames);
  }

  zones() {
    /** @type {(signal: AbortSignal) => Promise<string[]>} */
    const load = (signal) => call("/_summary", { signal }).then(zoneNames);
    return !session.zone && this.#names("zone", "Zone", [["", "All zones"]], "Zone", load);
  }

  /**
   * @param {string} name
   * @param {string} label
   * @param {Choices} first
   * @param {string} type
   * @param {(signal: AbortSignal) => Promise<string[]>} load
   */
  #names(name, label, first, type, load) {
    const select = this.select(name, label, first);
    const offer = (/** @type {string[]} */ names) =>
      this.#offer(select, name, [...first, ...names.map((each) => /** @type {Choices[0]} */ ([each, each]))]);
    // The region that the filter belongs to reports failures.
    follow(this.visit.signal, { on: types(type), load }, offer, () => {});
    return select;
  }

  /**
   * @param {HTMLSelectElement} select
   * @param {string} name
   * @param {Choices} choices
   */
  #offer(select, name, choices) {
    const current = this.visit.query.get(name) ?? "";
    const all = choices.some(([value]) => value === current) ? choices : [...choices, [current, current]];
    update(
      select,
      all.map(([value, label]) => h("option", { value }, label)),
    );
    select.value = current;
  }
}

/** @param {Rest.Summary} summary */
const zoneNames = (summary) => summary.zones.map((zone) => zone.name).filter(Boolean);

/**
 * A role may let someone read what is in a mesh, and not the Mesh itself.
 * @param {AbortSignal} signal
 */
export async function meshNames(signal) {
  /** @type {Rest.Page<Rest.Key> | undefined} */
  const meshes = await optional(call("/meshes", { query: { size: 1000 }, signal }));
  return meshes?.items.map((mesh) => mesh.name) ?? [];
}

/**
 * For a page that is about one mesh: the one in its address, or else the one that has most to show.
 * @param {Visit} visit
 */
export async function chooseMesh(visit) {
  const { query, signal } = visit;
  if (query.has("mesh")) return;
  /** @type {[Rest.Page<Rest.Key & {dataplanes?: {total?: number}}> | undefined, string[]]} */
  const [insights, names] = await Promise.all([
    optional(call("/mesh-insights", { query: { size: 1000 }, signal })),
    meshNames(signal),
  ]);
  const largest = insights?.items.toSorted((a, b) => (b.dataplanes?.total ?? 0) - (a.dataplanes?.total ?? 0))[0];
  remember(visit, { mesh: largest?.name ?? names[0] ?? "default" });
}
