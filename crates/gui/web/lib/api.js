// The REST API, with the user's token.

/** @typedef {Record<string, string | number | boolean | undefined | string[]>} Query */
/** @typedef {{method?: string, query?: Query, body?: string, revision?: number, signal?: AbortSignal}} Options */

const TOKEN = "ursa-token";

export class ApiError extends Error {
  /**
   * @param {number} status 0 if there was no answer.
   * @param {Rest.Problem} problem
   */
  constructor(status, problem) {
    super(problem.detail ?? `the answer had status ${status}`);
    this.status = status;
    this.faults = problem.invalid_parameters ?? [];
  }
}

/** It lasts as long as the tab, and is never put in a URL or a cookie. */
export const token = {
  get: () => sessionStorage.getItem(TOKEN),
  /** @param {string | null} value */
  set: (value) => (value ? sessionStorage.setItem(TOKEN, value) : sessionStorage.removeItem(TOKEN)),
};

/** @param {Query} query Empty values are left out. */
export function queryString(query) {
  const pairs = Object.entries(query).flatMap(([name, value]) =>
    [value].flat().flatMap((each) => (each ? [[name, String(each)]] : [])),
  );
  return pairs.length > 0 ? `?${new URLSearchParams(pairs)}` : "";
}

/**
 * @param {string} path
 * @param {Options} options With `revision`, a write fails if its resources have changed since.
 */
export async function request(path, { method = "GET", query = {}, body, revision, signal } = {}) {
  const headers = new Headers();
  if (token.get()) headers.set("authorization", `Bearer ${token.get()}`);
  if (revision !== undefined) headers.set("if-match", `"${revision}"`);
  const options = { method, headers, body, signal };
  const response = await fetch(`..${path}${queryString(query)}`, { ...options, cache: "no-store" }).catch((error) => {
    throw signal?.aborted ? error : new ApiError(0, { detail: "the control plane cannot be reached" });
  });
  if (!response.ok) throw new ApiError(response.status, await response.json().catch(() => ({})));
  return response;
}

/**
 * @template Answer
 * @param {string} path
 * @param {Options} [options]
 * @returns {Promise<Answer>}
 */
export async function call(path, options) {
  return parse(await (await request(path, options)).text());
}

/**
 * Keeps every digit of a large integer, which an edit would otherwise round.
 * @param {string} text
 */
export function parse(text) {
  /** @type {(name: string, value: unknown, context?: {source?: string}) => unknown} */
  const exactly = (_, value, { source = "" } = {}) =>
    /^-?\d+$/.test(source) && !Number.isSafeInteger(value) ? BigInt(source) : value;
  return JSON.parse(text, /\d{16}/.test(text) ? exactly : undefined);
}

/**
 * For an extra that a role or a store may not offer.
 * @template Answer
 * @param {Promise<Answer>} asking
 */
export function optional(asking) {
  return asking.catch((error) => {
    if (error instanceof ApiError && [403, 404, 501].includes(error.status)) return undefined;
    throw error;
  });
}
