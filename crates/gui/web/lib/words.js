// Numbers, times and names, as people read them.

/** @param {number} value */
export function number(value) {
  return value.toLocaleString("en");
}

/**
 * @param {number} value
 * @param {string} one
 */
export function count(value, one, many = `${one.replace(/y$/, "ie")}s`) {
  return `${number(value)} ${value === 1 ? one : many}`;
}

/** @param {string} text */
export function capital(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** It leaves alone a first word that looks like a name, such as web-1 or mTLS. @param {string} text */
export function sentence(text) {
  return (/^[a-z]+\b(?![-.]| has no)/.test(text) ? capital(text) : text) + (/[.?!]$/.test(text) ? "" : ".");
}

/** @param {string[]} names */
export function some(names, most = 4) {
  const more = names.length > most ? ` and ${number(names.length - most)} more` : "";
  return names.slice(0, most).join(", ") + more;
}

/** @type {[Intl.RelativeTimeFormatUnit, number][]} */
const UNITS = [
  ["year", 365 * 86_400],
  ["day", 86_400],
  ["hour", 3600],
  ["minute", 60],
];

/** @param {string} time */
export function relative(time) {
  const seconds = (Date.parse(time) - Date.now()) / 1000;
  const [unit, size] = UNITS.find(([, size]) => Math.abs(seconds) >= size) ?? [];
  if (!unit || !size) return seconds > 5 ? "in under a minute" : "just now";
  return new Intl.RelativeTimeFormat("en").format(Math.trunc(seconds / size), unit);
}

/** For how long something has been so. @param {string} time */
export function lasting(time) {
  const ago = relative(time);
  return ago.endsWith(" ago") ? `for ${ago.slice(0, -" ago".length)}` : "for under a minute";
}

/** @param {Rest.Meta} resource */
export function displayName({ name, labels = {} }) {
  return fullName({ name: labels["kuma.io/display-name"] ?? name, namespace: labels["k8s.kuma.io/namespace"] });
}

/** @param {{name: string, namespace?: string}} named */
export function fullName({ name, namespace }) {
  return namespace ? `${name}.${namespace}` : name;
}

/** @param {Rest.TargetRef} target */
export function describeTarget({ kind = "Mesh", name, labels, tags, sectionName, proxyTypes } = {}) {
  const pairs = Object.entries({ ...labels, ...tags }).map(([key, value]) => `${key}=${value}`);
  const narrowing = [name, ...pairs, sectionName && `port ${sectionName}`].filter(Boolean).join(", ");
  return kind === "Mesh"
    ? proxyTypes
      ? `Each ${proxyTypes.join(" and ").toLowerCase()}`
      : "Whole mesh"
    : `${kind} ${narrowing}`.trim();
}

/** @param {number[]} values */
export function sum(values) {
  return values.reduce((total, value) => total + value, 0);
}
