// Keeps an answer up to date: asks once, and again after each change that bears on it.

import { call } from "./api.js";
import { onChange, sleep } from "./events.js";

/**
 * @template Data
 * @typedef {object} Source
 * @property {(type: string) => boolean} on Whether a change of this type bears on it.
 * @property {(signal: AbortSignal) => Promise<Data>} load
 * @property {number} [pause] The least time between two loads, in milliseconds.
 * @property {number} [rest] That time as a multiple of the last load's, if that is more. It spares a busy mesh.
 * @property {(data: Data, signal: AbortSignal) => AsyncIterable<Data>} [sequel] Later answers, until the next load.
 */

/**
 * Returns a function that loads again at once, for when the question has changed.
 * @template Data
 * @param {AbortSignal} signal
 * @param {Source<Data>} source
 * @param {(data: Data) => void} show
 * @param {(error: unknown) => void} fail
 */
export function follow(signal, { on, load, pause = 250, rest = 3, sequel }, show, fail) {
  let round = new AbortController();
  let stir = () => {};

  async function reload() {
    round.abort();
    round = new AbortController();
    const current = AbortSignal.any([signal, round.signal]);
    const stirred = new Promise((wake) => {
      stir = () => wake(undefined);
    });
    const failed = (/** @type {unknown} */ error) => current.aborted || fail(error);
    const start = performance.now();
    try {
      const data = await load(current);
      if (current.aborted) return;
      show(data);
      showLater(data, current).catch(failed);
    } catch (error) {
      failed(error);
    }
    await Promise.all([stirred, sleep(Math.max(pause, rest * (performance.now() - start)), current)]);
    if (!current.aborted) reload();
  }

  /** @type {(data: Data, current: AbortSignal) => Promise<void>} */
  async function showLater(data, current) {
    for await (const later of sequel?.(data, current) ?? []) if (!current.aborted) show(later);
  }

  onChange(signal, (types) => (!types || types.some(on)) && stir());
  reload();
  return reload;
}

/** @param {string[]} names */
export function types(...names) {
  return (/** @type {string} */ type) => names.includes(type);
}

export const anything = () => true;

/** Insights change with every connection and push, and say nothing of what is configured. */
export const configuration = (/** @type {string} */ type) => !type.endsWith("Insight");

/**
 * How far a revision has got, or everything. A proxy's answer to a push is not in the store, so no event tells of it:
 * while a zone is pending, the control plane is asked to answer when that ends.
 * @param {number} [revision]
 * @returns {Source<Rest.Status>}
 */
export function progress(revision) {
  const path = revision === undefined ? "/_status" : `/_revisions/${revision}`;
  const isPending = (/** @type {Rest.Status} */ status) => status.zones.some((zone) => zone.state === "pending");
  return {
    on: anything,
    pause: 1000,
    // In a busy mesh something is always on its way, and a second of that is no news.
    load: (signal) => call(path, { query: { wait: revision === undefined && "1s" }, signal }),
    async *sequel(status, signal) {
      for (let wait = 250; isPending(status) && !document.hidden; wait = Math.min(wait * 2, 16_000)) {
        // It answers at once if another zone has rejected the change.
        const waited = sleep(wait, signal);
        status = await call(path, { query: { wait: `${wait}ms` }, signal });
        yield status;
        await waited;
      }
    },
  };
}
