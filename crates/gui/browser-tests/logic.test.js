// The parts that need no browser.

import assert from "node:assert/strict";
import { test } from "node:test";
import { diffLines } from "../web/lib/diff.js";
import { arrange, BOX_HEIGHT, isBox } from "../web/map/arrange.js";
import { lanesOf } from "../web/map/lanes.js";

/** @param {number} seed */
function dice(seed) {
  return (/** @type {number} */ sides) => {
    seed = (seed * 48_271) % 2_147_483_647;
    return seed % sides;
  };
}

test("a diff holds both sides, and no more changes than it needs", () => {
  const roll = dice(1);
  for (let round = 0; round < 200; round++) {
    const [before = [], after = []] = [roll(8), roll(8)].map((length) => Array.from({ length }, () => String(roll(3))));
    const without = (/** @type {string} */ sign) =>
      diffLines(before, after).flatMap((line) => (line.sign === sign ? [] : line.text));
    assert.deepEqual([without("+"), without("-")], [before, after]);
  }
  assert.equal(
    diffLines([..."abcde"], [..."xbcdy"])
      .map((line) => line.sign)
      .join(""),
    "-+   -+",
  );
});

test("in any map, every call is drawn left to right and no boxes overlap", () => {
  const roll = dice(2);
  const party = () => ({ zone: `zone-${roll(3)}`, name: `service-${roll(7)}` });
  for (let round = 0; round < 100; round++) {
    const pairs = Array.from({ length: roll(40) }, () => ({ from: party(), to: party() }));
    const calls = pairs
      .filter(({ from, to }) => from.zone !== to.zone || from.name !== to.name)
      .map(({ from, to }) => ({
        from,
        to,
        called: to.name,
        verdict: "allowed",
        reason: "",
        ingress: from.zone !== to.zone,
        egress: roll(2) === 0,
      }));
    const { lanes, trunks } = lanesOf({ services: [], calls, notMapped: [] }, []);
    const legs = lanes.flatMap((lane) => [...lane.legs.values()]);
    assert.ok(legs.every(({ from, to }) => to.column === from.column + 1));
    for (const call of calls) {
      const own = [...legs, ...trunks].filter((leg) => leg.calls.includes(call));
      const ends = [
        own.filter((leg) => !own.some(({ to }) => to === leg.from)).map((leg) => leg.from),
        own.filter((leg) => !own.some(({ from }) => from === leg.to)).map((leg) => leg.to),
      ];
      assert.deepEqual(
        ends.flat().map((spot) => spot.service),
        [call.from, call.to].map((end) => ({ ...end, proxies: 0 })),
      );
    }
    for (const lane of lanes) {
      const height = arrange([...lane.spots.values()], 0);
      const boxes = [...lane.spots.values()].filter(isBox);
      for (const one of boxes) {
        assert.ok(one.y >= BOX_HEIGHT / 2 && one.y <= height - BOX_HEIGHT / 2);
        assert.ok(
          boxes.every(
            (other) => other === one || other.column !== one.column || Math.abs(other.y - one.y) >= BOX_HEIGHT,
          ),
        );
      }
    }
  }
});
