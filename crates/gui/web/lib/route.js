// Addresses. They are in the URL's fragment, and a resource's is its path in the REST API.

import { queryString } from "./api.js";
import { typeNamed } from "./session.js";

/** @typedef {{path: string[], query: URLSearchParams, signal: AbortSignal}} Visit */

/** The path's segments, and the query. */
export function here() {
  const [, path = "", query] = /^#?([^?]*)\??(.*)$/s.exec(location.hash) ?? [];
  return { path: path.split("/").filter(Boolean).map(decode), query: new URLSearchParams(query) };
}

/**
 * @param {string} path
 * @param {import("./api.js").Query} query
 */
export function href(path, query = {}) {
  return `#${path}${queryString(query)}`;
}

/**
 * Keeps a page's filters in its address, without leaving the page.
 * @param {Visit} visit
 * @param {Record<string, string>} changes An empty value removes its name.
 */
export function remember({ path, query, signal }, changes) {
  for (const [name, value] of Object.entries(changes)) value ? query.set(name, value) : query.delete(name);
  // The address changes a moment before the visit is ended.
  if (signal.aborted || here().path.join("/") !== path.join("/")) return;
  history.replaceState(null, "", `${location.hash.split("?")[0] || "#/"}${query.size > 0 ? `?${query}` : ""}`);
}

/** @param {string} mesh */
export function meshPath(mesh) {
  return `/meshes/${encodeURIComponent(mesh)}`;
}

/** @param {Rest.Key} key */
export function pathOf({ type, mesh, name }) {
  return `${mesh ? meshPath(mesh) : ""}/${typeNamed(type)?.path}/${encodeURIComponent(name)}`;
}

/**
 * A synced copy is stored under another name than its author gave it, so this goes by way of its KRI.
 * @param {Rest.Named} named
 */
export function hrefOfNamed({ type, mesh = "", zone = "", namespace = "", name }) {
  const { shortName, scope } = typeNamed(type) ?? {};
  const within = scope === "Mesh" ? mesh : "";
  if (!shortName) return href(pathOf({ type, mesh: within, name }));
  return href(`/kri/${encodeURIComponent(`kri_${shortName}_${within}_${zone}_${namespace}_${name}_`)}`);
}

/** @param {string} segment */
function decode(segment) {
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment;
  }
}
