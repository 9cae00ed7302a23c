// What is learnt once, at the start: the control plane, its types, and the user.

import { call } from "./api.js";

export const session = {
  version: "",
  /** Empty on global. */
  zone: "",
  federated: false,
  hasHistory: false,
  /** @type {Rest.User} */
  user: { name: "", groups: [] },
  /** @type {Rest.Type[]} */
  types: [],
};

export async function openSession() {
  /** @type {[{version: string}, Rest.User, {resources: Rest.Type[]}, Rest.Summary]} */
  const [{ version }, user, { resources }, summary] = await Promise.all([
    call("/"),
    call("/who-am-i"),
    call("/_resources"),
    call("/_summary"),
  ]);
  const { zone = "", federated = false, hasHistory = false } = summary;
  Object.assign(session, { version, user, types: resources, zone, federated, hasHistory });
}

/** @param {string} name */
export function typeNamed(name) {
  return session.types.find((type) => type.name === name);
}

export const PROXY_TYPES = ["Dataplane", "ZoneIngress", "ZoneEgress"];

/** @param {string} type */
export function concernsProxies(type) {
  return PROXY_TYPES.includes(type.replace(/Insight$/, ""));
}

/**
 * The control plane that a synced copy comes from.
 * @param {Rest.Meta} resource
 */
export function homeOfCopy({ labels = {} }) {
  const [origin, zone] = [labels["kuma.io/origin"], labels["kuma.io/zone"]];
  const isCopy = session.zone ? session.federated && origin === "global" : origin === "zone";
  if (!isCopy) return undefined;
  return zone ? `zone ${zone}` : "global";
}
