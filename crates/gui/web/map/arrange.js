// Gives each spot of a lane its height, so that lines are short and few of them cross.

import { sum } from "../lib/words.js";

/** @import {Spot} from "./lanes.js" */

export const BOX_HEIGHT = 46;
const GAP = 14;
const SWEEPS = 5;

/** @param {Spot} spot */
export const isBox = ({ kind }) => kind === "service" || kind === "ingress" || kind === "egress";

/** @param {Spot} spot */
const room = (spot) => (isBox(spot) ? BOX_HEIGHT : 4) + GAP;

/**
 * Sets each `y`, the middle of a spot, from `top` down. Returns the height of the whole.
 * @param {Spot[]} spots
 * @param {number} top
 */
export function arrange(spots, top) {
  const numbers = [...new Set(spots.map((spot) => spot.column))].sort((a, b) => a - b);
  const columns = numbers.map((column) => spots.filter((spot) => spot.column === column));
  const height = Math.max(0, ...columns.map((column) => sum(column.map(room))));
  for (const column of columns) stack(column, () => top + height / 2, top, height);
  for (let sweep = 0; sweep < SWEEPS; sweep++) {
    const isForward = sweep % 2 === 0;
    for (const column of isForward ? columns : columns.toReversed()) {
      const wishes = new Map(column.map((spot) => [spot, middle(isForward ? spot.before : spot.after) ?? spot.y]));
      const wish = (/** @type {Spot} */ spot) => wishes.get(spot) ?? 0;
      stack(
        column.sort((a, b) => wish(a) - wish(b)),
        wish,
        top,
        height,
      );
    }
  }
  return height;
}

/** @param {Spot[]} spots */
function middle(spots) {
  return spots.length > 0 ? sum(spots.map((spot) => spot.y)) / spots.length : undefined;
}

/**
 * Puts spots as near to their wishes as their order allows. Neighbours that would overlap move as one run.
 * @param {Spot[]} column
 * @param {(spot: Spot) => number} wish
 * @param {number} top
 * @param {number} height
 */
function stack(column, wish, top, height) {
  /** @type {{spots: Spot[], start: number, size: number}[]} */
  const runs = [];
  const run = (/** @type {Spot[]} */ spots) => {
    const size = sum(spots.map(room));
    const start = sum(spots.map(wish)) / spots.length - size / 2;
    return { spots, size, start: Math.max(top, Math.min(start, top + height - size)) };
  };
  for (const spot of column) {
    let latest = run([spot]);
    for (let above = runs.at(-1); above && above.start + above.size > latest.start; above = runs.at(-1)) {
      runs.pop();
      latest = run([...above.spots, ...latest.spots]);
    }
    runs.push(latest);
  }
  for (let { spots, start } of runs) {
    for (const spot of spots) {
      spot.y = start + room(spot) / 2;
      start += room(spot);
    }
  }
}
