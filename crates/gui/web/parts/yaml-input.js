// A text area with line numbers and colours. It is a real one, laid over a coloured copy of its text.

import { h, update } from "../lib/dom.js";
import { highlight } from "./code.js";

/**
 * @param {string} text
 * @param {() => void} changed
 */
export function yamlInput(text, changed) {
  const copy = h("pre", { class: "code", "aria-hidden": "true" });
  const paint = (/** @type {(number | undefined)[]} */ faulty = []) => {
    const lines = area.value.split("\n");
    update(
      copy,
      lines.map((line, index) => h("div", faulty.includes(index + 1) ? "line faulty" : "line", highlight(line))),
    );
    area.setAttribute("aria-invalid", String(faulty.length > 0));
  };
  // Tab is left alone, so that the keyboard can leave.
  const onkeydown = (/** @type {Event} */ event) => {
    if (!(event instanceof KeyboardEvent) || event.key !== "Enter" || event.isComposing) return;
    const line = area.value.slice(0, area.selectionStart).split("\n").at(-1) ?? "";
    const indent = (/^ *(?:- )*/.exec(line)?.[0].length ?? 0) + (line.endsWith(":") ? 2 : 0);
    // Nothing else can insert text and keep it undoable.
    if (document.execCommand("insertText", false, `\n${" ".repeat(indent)}`)) event.preventDefault();
  };
  const oninput = () => {
    paint();
    changed();
  };
  const plain = { spellcheck: "false", autocapitalize: "off", autocomplete: "off", wrap: "off" };
  const area = h("textarea", { "aria-label": "Resources, in YAML", ...plain, oninput, onkeydown });
  area.value = text;
  paint();

  return {
    node: h("div", "scroller", h("div", "editor", copy, area)),
    text: () => area.value,
    markLines: paint,
    /** @param {string} replacement */
    set(replacement) {
      area.value = replacement;
      oninput();
    },
    /** @param {number} line */
    goTo(line) {
      const start = area.value.split("\n", line - 1).reduce((length, each) => length + each.length + 1, 0);
      area.focus();
      area.setSelectionRange(start, start + (area.value.slice(start).split("\n", 1)[0]?.length ?? 0));
    },
  };
}
