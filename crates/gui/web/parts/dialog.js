import { h, replace } from "../lib/dom.js";
import { button } from "./basics.js";
import { failure, loading } from "./live.js";

/** @import {Child} from "../lib/dom.js" */

/**
 * Shows a modal dialog until it is closed or the page is left. The signal ends with it.
 * @param {string} label
 * @param {(signal: AbortSignal, close: () => void) => Child} content
 */
export function openDialog(label, content, kind = "") {
  const open = new AbortController();
  const onclose = () => {
    open.abort();
    dialog.remove();
  };
  const dialog = h("dialog", { class: kind, "aria-label": label, closedby: "any", onclose });
  replace(
    dialog,
    content(open.signal, () => dialog.close()),
  );
  addEventListener("hashchange", () => dialog.close(), { signal: open.signal });
  document.body.append(dialog);
  dialog.showModal();
}

/**
 * Asks before a change. It can be made only once its consequences are on show.
 * @param {object} question
 * @param {string} question.title
 * @param {string} question.verb
 * @param {(signal: AbortSignal) => Promise<Child>} question.consequences
 * @param {(signal: AbortSignal) => Promise<Child>} question.act Gives what to show afterwards, if anything.
 * @param {(error: unknown) => Child} [question.remedy]
 */
export function confirmChange({ title, verb, consequences, act, remedy }) {
  openDialog(title, (signal, close) => {
    const body = h("div", { class: "stack body", tabindex: 0 }, loading("Working out what would change"));
    const fail = (/** @type {unknown} */ error) => signal.aborted || replace(body, [failure(error), remedy?.(error)]);
    const cancel = button("Cancel", close);
    const proceed = button(verb, () => run().catch(fail), "primary");
    proceed.disabled = true;
    cancel.autofocus = true;

    async function run() {
      cancel.focus();
      proceed.remove();
      cancel.textContent = "Close";
      const outcome = await act(signal);
      outcome ? replace(body, outcome) : close();
    }
    consequences(signal).then((shown) => {
      replace(body, shown);
      proceed.disabled = false;
    }, fail);
    return [h("header", {}, h("h2", {}, title)), body, h("footer", "actions", cancel, proceed)];
  });
}
