// The one stream that tells every part of the page when to ask again.

import { ApiError, request } from "./api.js";

/** The types that changed. `undefined` after a gap, in which anything may have. */
/** @typedef {(types: string[] | undefined) => void} Listener */

/** The control plane sends something every 15 seconds. */
const LONGEST_SILENCE = 40_000;

/** @type {Set<Listener>} */
const listeners = new Set();
let revision = 0;

/** The store's, as last heard. */
export const latestRevision = () => revision;

/**
 * @param {AbortSignal} signal
 * @param {Listener} listener
 */
export function onChange(signal, listener) {
  listeners.add(listener);
  signal.addEventListener("abort", () => listeners.delete(listener));
}

/**
 * Ends early, without an error, when `signal` does.
 * @param {number} milliseconds
 * @param {AbortSignal} signal
 */
export function sleep(milliseconds, signal) {
  return new Promise((wake) => {
    const end = () => {
      clearTimeout(timer);
      signal.removeEventListener("abort", end);
      wake(undefined);
    };
    const timer = setTimeout(end, signal.aborted ? 0 : milliseconds);
    signal.addEventListener("abort", end);
  });
}

/**
 * Listens, and reconnects, until the token no longer holds. Then it fails.
 * @param {(connected: boolean) => void} report
 * @returns {Promise<never>}
 */
export async function listen(report) {
  for (let pause = 250, isFirst = true; ; pause = Math.min(pause * 2, 5000)) {
    // A browser allows six connections to a host, so hidden tabs must give theirs up.
    const hiding = new AbortController();
    document.addEventListener("visibilitychange", () => hiding.abort(), { once: true, signal: hiding.signal });
    if (document.hidden && !isFirst) {
      await new Promise((wake) => hiding.signal.addEventListener("abort", wake));
      continue;
    }
    try {
      for await (const { name, data } of read(hiding.signal)) {
        if (name === "end") throw new ApiError(data.status, data);
        revision = data.revision;
        report(true);
        for (const listener of [...listeners]) if (!isFirst) listener(name === "synced" ? undefined : data.types);
        [pause, isFirst] = [250, false];
        if (document.hidden) hiding.abort();
      }
    } catch (error) {
      if (error instanceof ApiError && [401, 403].includes(error.status)) throw error;
    }
    if (!hiding.signal.aborted) report(false);
    isFirst = false;
    await sleep(pause, hiding.signal);
    hiding.abort();
  }
}

/**
 * EventSource cannot send a token.
 * @param {AbortSignal} signal
 */
async function* read(signal) {
  const silent = new AbortController();
  const response = await request("/_events", {
    query: { watch: true },
    signal: AbortSignal.any([signal, silent.signal]),
  });
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  for (let unread = ""; reader; ) {
    const watchdog = setTimeout(() => silent.abort(), LONGEST_SILENCE);
    const { done, value } = await reader.read().finally(() => clearTimeout(watchdog));
    if (done) return;
    const events = (unread + value).split("\n\n");
    unread = events.pop() ?? "";
    for (const event of events) {
      const [name, data] = [/^event: (.*)$/m, /^data: (.*)$/m].map((field) => field.exec(event)?.[1]);
      if (name && data) yield { name, data: JSON.parse(data) };
    }
  }
}
