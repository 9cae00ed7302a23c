/** @typedef {{sign: " " | "-" | "+", text: string}} Line */

/** Beyond this many pairs of lines, the part that differs is shown as replaced whole. */
const MOST_PAIRS = 4_000_000;

/**
 * @param {string[]} before
 * @param {string[]} after
 * @returns {Line[]}
 */
export function diffLines(before, after) {
  const shorter = Math.min(before.length, after.length);
  let [start, end] = [0, 0];
  while (start < shorter && before[start] === after[start]) start++;
  while (start + end < shorter && before.at(-1 - end) === after.at(-1 - end)) end++;
  const middle = align(before.slice(start, before.length - end), after.slice(start, after.length - end));
  return [...mark(" ", before.slice(0, start)), ...middle, ...mark(" ", before.slice(before.length - end))];
}

/** @type {(sign: Line["sign"], texts: string[]) => Line[]} */
const mark = (sign, texts) => texts.map((text) => ({ sign, text }));

/**
 * Keeps the longest common subsequence.
 * @param {string[]} old
 * @param {string[]} now
 */
function align(old, now) {
  if (old.length * now.length > MOST_PAIRS) return [...mark("-", old), ...mark("+", now)];
  const width = now.length + 1;
  const table = new Uint16Array((old.length + 1) * width);
  /** @type {(i: number, j: number) => number} */
  const common = (i, j) => table[i * width + j] ?? 0;
  for (let i = old.length - 1; i >= 0; i--) {
    for (let j = now.length - 1; j >= 0; j--) {
      table[i * width + j] =
        old[i] === now[j] ? common(i + 1, j + 1) + 1 : Math.max(common(i + 1, j), common(i, j + 1));
    }
  }
  /** @type {Line[]} */
  const lines = [];
  let [i, j] = [0, 0];
  while (i < old.length && j < now.length) {
    const sign = old[i] === now[j] ? " " : common(i + 1, j) >= common(i, j + 1) ? "-" : "+";
    lines.push({ sign, text: (sign === "+" ? now[j] : old[i]) ?? "" });
    if (sign !== "+") i++;
    if (sign !== "-") j++;
  }
  return [...lines, ...mark("-", old.slice(i)), ...mark("+", now.slice(j))];
}
