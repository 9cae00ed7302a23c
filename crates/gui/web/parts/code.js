// YAML and its differences.

import { diffLines } from "../lib/diff.js";
import { h } from "../lib/dom.js";
import { count } from "../lib/words.js";
import { toDocument, toYaml } from "../lib/yaml.js";

/** @import {Child} from "../lib/dom.js" */
/** @import {Line} from "../lib/diff.js" */

const CONTEXT_LINES = 4;
const TOKENS =
  /("(?:[^"\\]|\\.)*"|[\w./-]+)(?=:(?: |$))|("(?:[^"\\]|\\.)*")|((?:^| )#.*)|((?<=[:-] )(?:-?\d[\w.]*|true|false|null)$)/g;
const TOKEN_CLASSES = ["key", "string", "comment", "number"];

/** @param {string} line */
export function highlight(line) {
  /** @type {Child[]} */
  const parts = [];
  let done = 0;
  for (const match of line.length < 1000 ? line.matchAll(TOKENS) : []) {
    parts.push(line.slice(done, match.index), h("span", TOKEN_CLASSES[match.slice(1).findIndex(Boolean)], match[0]));
    done = match.index + match[0].length;
  }
  return [parts, line.slice(done)];
}

/** @param {string} text */
export function yamlBlock(text, kind = "") {
  return h(
    "pre",
    `code ${kind}`,
    text.split("\n").map((line) => h("div", "line", highlight(line))),
  );
}

/**
 * @param {Rest.Resource} [before]
 * @param {Rest.Resource} [after]
 */
export function documentDiff(before, after) {
  const [old = [], now = []] = [before, after].map((side) => side && toDocument(side).split("\n"));
  const lines = diffLines(old, now);
  const isShown = (/** @type {number} */ index) =>
    lines.slice(Math.max(index - CONTEXT_LINES, 0), index + CONTEXT_LINES + 1).some(({ sign }) => sign !== " ");
  /** @type {Child[]} */
  const shown = [];
  let skipped = 0;
  const gap = () => skipped > 0 && h("div", "line gap", count(skipped, "unchanged line"));
  for (const [index, line] of lines.entries()) {
    if (isShown(index)) shown.push(gap(), diffLine(line));
    skipped = isShown(index) ? 0 : skipped + 1;
  }
  return h("pre", "code diff", shown, gap());
}

/** @param {Rest.Difference[]} differences */
export function fieldDiff(differences) {
  const lines = differences.map(({ path, before, after }) => {
    const [old = [], now = []] = [before, after].map((side) => (side === undefined ? [] : toYaml(side).split("\n")));
    return [path && h("div", "line gap", path), diffLines(old, now).map(diffLine)];
  });
  return differences.length > 0 && h("pre", "code diff", lines);
}

/** @param {Line} line */
function diffLine({ sign, text }) {
  return h(/** @type {const} */ ({ " ": "div", "-": "del", "+": "ins" })[sign], "line", highlight(text));
}
