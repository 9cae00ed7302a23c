// Regions of a page that load, fail and stay up to date.

import { ApiError } from "../lib/api.js";
import { h, update } from "../lib/dom.js";
import { follow } from "../lib/follow.js";
import { href } from "../lib/route.js";
import { sentence } from "../lib/words.js";
import { button, linkButton, notice } from "./basics.js";

/** @import {Child} from "../lib/dom.js" */

/**
 * @template Data
 * @param {AbortSignal} signal
 * @param {import("../lib/follow.js").Source<Data>} source
 * @param {(data: Data) => Child} render It must not hold another region.
 */
export function live(signal, source, render) {
  const node = h("div", "stack", loading());
  let hasData = false;
  const show = (/** @type {Data} */ data) => {
    hasData = true;
    update(node, render(data));
  };
  // While the control plane is away the shell says so, and the last answer is better than none.
  const fail = (/** @type {unknown} */ error) =>
    (hasData && error instanceof ApiError && error.status === 0) ||
    update(
      node,
      failure(error, () => reload()),
    );
  const reload = follow(signal, source, show, fail);
  return { node, reload };
}

export function loading(what = "Loading") {
  return h("div", { class: "loading", role: "status" }, `${what}…`);
}

/** @type {Record<number, [title: string, advice: string]>} */
const FAILURES = {
  0: ["No answer", "Check that it is running, and that the network lets you reach it."],
  400: ["That was refused", ""],
  401: ["You need to sign in", ""],
  403: ["You may not do this", ""],
  404: ["Not found", "Check the name, or press / to search."],
  409: ["Something else is in the way", ""],
  412: ["Someone else got there first", ""],
  501: ["This control plane cannot do that", ""],
  503: ["No answer for now", ""],
};

/**
 * @param {unknown} error
 * @param {() => void} [retry]
 */
export function failure(error, retry) {
  if (!(error instanceof ApiError)) reportError(error);
  const status = error instanceof ApiError ? error.status : 500;
  const [title, advice] = FAILURES[status] ?? ["Something went wrong", "The control plane's log may say more."];
  const text =
    status === 401 ? "This needs a user token." : sentence(error instanceof Error ? error.message : String(error));
  const action =
    status === 401 || status === 403
      ? linkButton(status === 401 ? "Sign in" : "Use another token", href("/sign-in", { back: location.hash }))
      : retry && status !== 400 && button("Try again", retry);
  return h("div", { class: "failure", role: "alert" }, notice("bad", title, `${text} ${advice}`, action));
}
