// Writes YAML that reads back as the same value. The control plane does all the reading.

/** What the control plane adds to a resource. */
const NOT_WRITTEN = ["creationTime", "modificationTime", "kri", "snis", "status", "rejections"];

/** Starts like a word or a path, or is a duration. So it is no number, date or indicator. */
const PLAIN = /^(?:[A-Za-z_/](?:[\w./=+@-]|[: ](?=[\w/]))*|(?:\d+(?:\.\d+)?(?:ms|s|m|h|d))+|\d+(?:\.\d+){3})$/;
const KEYWORD = /^(?:true|false|null|yes|no|on|off|y|n|nan|inf|infinity|_[\d_]*)$/i;
/** Lines of printable ASCII, of which the first is not indented, with at most one line break at the end. */
const BLOCK = /^[!-~][ -~]*(?:\n+ *[!-~][ -~]*)+\n?$/;

/**
 * @param {unknown} value
 * @returns {string}
 */
export function toYaml(value) {
  return lines(value).join("\n");
}

/**
 * Only what an author writes.
 * @param {Rest.Resource} resource
 */
export function toDocument(resource) {
  return toYaml(Object.fromEntries(Object.entries(resource).filter(([name]) => !NOT_WRITTEN.includes(name))));
}

/**
 * @param {unknown} value
 * @returns {string[]}
 */
function lines(value) {
  if (!isNested(value)) {
    if (typeof value !== "string" || !BLOCK.test(value)) return [scalar(value)];
    return [value.endsWith("\n") ? "|" : "|-", ...value.replace(/\n$/, "").split("\n")];
  }
  return Object.entries(value).flatMap(([name, inner]) => {
    const [lead, own] = [Array.isArray(value) ? "-" : `${scalar(name)}:`, lines(inner)];
    const first = isNested(inner) && !Array.isArray(value) ? lead : `${lead} ${own.shift()}`;
    return [first, ...own.map((line) => line && `  ${line}`)];
  });
}

/**
 * @param {unknown} value
 * @returns {value is object}
 */
function isNested(value) {
  return typeof value === "object" && value !== null && Object.keys(value).length > 0;
}

/** @param {unknown} value */
function scalar(value) {
  if (typeof value === "bigint") return String(value);
  if (typeof value === "string" && PLAIN.test(value) && !KEYWORD.test(value)) return value;
  const escaped = (/** @type {string} */ character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return JSON.stringify(value ?? null).replace(/[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g, escaped);
}
