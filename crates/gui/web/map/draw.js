// Draws the lanes one above the other. Calls between zones go round them, from the right edge to the left.

import { svg } from "../lib/dom.js";
import { href } from "../lib/route.js";
import { capital, count, sum } from "../lib/words.js";
import { arrange, BOX_HEIGHT, isBox } from "./arrange.js";
import { idOf, lanesOf, MOST_COLUMNS, OUTSIDE } from "./lanes.js";

/** @import {Lane, Spot, Trunk} from "./lanes.js" */
/** @typedef {{x: number, y: number, width: number}} Place */
/** @typedef {{mesh: string, service: string, denied: string}} View */

const [WIDTH, MARGIN, PADDING, TITLE, CHANNEL] = [1120, 44, 18, 38, 40];
const [GATE_WIDTH, BOX_WIDTH, CORNER] = [88, 150, 10];
const [IDLE_IN_A_ROW, MOST_IDLE] = [6, 17];
export const VERDICTS = ["allowed", "mixed", "unknown", "denied"];

/**
 * @param {Rest.ServiceMap} map
 * @param {Rest.ProxyRow[]} gates
 * @param {View} view
 */
export function drawMap(map, gates, view) {
  const { lanes, trunks, columns } = lanesOf(map, gates, view.service);
  const span = spans(lanes, columns);

  /** @type {Map<Lane, number>} */
  const tops = new Map();
  let bottom = trunks.some((trunk) => trunk.target === lanes[0]) ? 0 : 16 - CHANNEL;
  const backgrounds = lanes.map((lane) => {
    const top = bottom + CHANNEL;
    const idleTop = top + TITLE + arrange([...lane.spots.values()], top + TITLE);
    const rows = Math.ceil(Math.min(lane.idle.length, MOST_IDLE + 1) / IDLE_IN_A_ROW);
    bottom = idleTop + (rows > 0 ? 30 + rows * (BOX_HEIGHT + 12) : 0) + 10;
    tops.set(lane, top);
    const isUnasked = map.notMapped.some(({ zone }) => zone === lane.zone);
    const title = lane.zone === OUTSIDE ? "Outside the mesh" : `Zone ${lane.zone}${isUnasked ? " (no answer)" : ""}`;
    const frame = { x: MARGIN, y: top, width: WIDTH - 2 * MARGIN, height: bottom - top, rx: 14 };
    return [
      svg("rect", { class: `lane ${lane.zone === OUTSIDE || isUnasked ? "hollow" : ""}`, ...frame }),
      svg("text", { class: "lane-title", x: MARGIN + PADDING, y: top + 26 }, title),
      rows > 0 && idleBoxes(lane.idle, idleTop, view),
    ];
  });

  const legs = lanes
    .flatMap((lane) => [...lane.legs.values()])
    // Where lines share their way, an allowed one is on top.
    .sort((a, b) => VERDICTS.indexOf(verdictOf(b.calls)) - VERDICTS.indexOf(verdictOf(a.calls)))
    .map(({ from, to, calls }) => {
      const [start, { left, right }] = [span(from).right, span(to)];
      const bend = (start + left) / 2;
      const curve = `M${start} ${from.y}C${bend} ${from.y} ${bend} ${to.y} ${left - 6} ${to.y}`;
      return line(`${curve}H${isBox(to) ? left - 5 : right}`, calls, isBox(to) && [left, to.y]);
    });
  /** @param {Trunk} trunk */
  const drawTrunk = ({ from, to, calls, source, target }) => {
    const [rail, channel] = [
      WIDTH - MARGIN + 14 + 8 * (lanes.indexOf(source) % 4),
      (tops.get(target) ?? 0) - CHANNEL / 2,
    ];
    const [{ left, right }, turn, back] = [span(to), Math.sign(channel - from.y) * CORNER, MARGIN - 20];
    const path = [
      `M${span(from).right} ${from.y}H${rail - CORNER}q${CORNER} 0 ${CORNER} ${turn}`,
      `V${channel - turn}q0 ${turn} ${-CORNER} ${turn}H${back + CORNER}q${-CORNER} 0 ${-CORNER} ${CORNER}`,
      `V${to.y - CORNER}q0 ${CORNER} ${CORNER} ${CORNER}H${isBox(to) ? left - 5 : right}`,
    ];
    return line(path.join(""), calls, isBox(to) && [left, to.y]);
  };
  const boxes = lanes.flatMap(({ zone, spots }) =>
    [...spots.values()].filter(isBox).map((spot) => {
      const { left, right } = span(spot);
      const at = { x: left, y: spot.y - BOX_HEIGHT / 2, width: right - left };
      const own = gates.filter((gate) => gate.zone === zone && gate.role === spot.kind);
      return spot.service ? serviceBox(spot.service, at, view) : gateBox(spot.kind, zone, own, at);
    }),
  );

  const events = { onpointerover: emphasize, onpointerleave: emphasize, onfocusin: emphasize, onfocusout: emphasize };
  const attributes = {
    class: "map",
    viewBox: `0 0 ${WIDTH} ${bottom + 16}`,
    role: "group",
    "aria-label": "Service map",
  };
  return svg("svg", { ...attributes, ...events }, backgrounds, trunks.map(drawTrunk), legs, boxes);
}

/**
 * Gives each spot's left and right edge. The outer columns take room only if some lane uses them.
 * @param {Lane[]} lanes
 * @param {number} columns
 */
function spans(lanes, columns) {
  const isUsed = (/** @type {number} */ column) =>
    lanes.some(({ spots }) => [...spots.values()].some((spot) => spot.column === column));
  const widths = [
    isUsed(0) ? GATE_WIDTH : 0,
    ...Array(columns).fill(BOX_WIDTH + 40 * (MOST_COLUMNS - columns)),
    isUsed(columns + 1) ? GATE_WIDTH : 0,
  ];
  const gap = (WIDTH - 2 * (MARGIN + PADDING) - sum(widths)) / (widths.filter(Boolean).length - 1);
  return (/** @type {Spot} */ { column }) => {
    const left = MARGIN + PADDING + sum(widths.slice(0, column).map((width) => width && width + gap));
    return { left, right: left + widths[column] };
  };
}

/** The best among calls that share a line. @param {Rest.MapCall[]} calls */
function verdictOf(calls) {
  return VERDICTS.find((verdict) => calls.some((call) => call.verdict === verdict)) ?? "unknown";
}

/**
 * @param {string} d
 * @param {Rest.MapCall[]} calls
 * @param {[number, number] | false} tip Where its arrow points.
 */
function line(d, calls, tip) {
  const ends = JSON.stringify([...new Set(calls.flatMap((call) => [idOf(call.from), idOf(call.to)]))]);
  const arrow = tip && svg("path", { class: "tip", d: `M${tip[0] - 1} ${tip[1]}l-7 -4v8z` });
  return svg("g", { class: `call ${verdictOf(calls)}`, "data-ends": ends }, svg("path", { d }), arrow);
}

/**
 * @param {Rest.MapService} service
 * @param {Place} at
 * @param {View} view
 */
function serviceBox(service, at, view) {
  const { name, zone, proxies, external } = service;
  const detail = external ? "External" : proxies > 0 ? count(proxies, "proxy") : "Not known";
  const attributes = {
    href: href("/map", { ...view, service: name }),
    class: `box service ${name === view.service ? "chosen" : ""}`,
    "data-id": idOf(service),
  };
  return svg("a", attributes, svg("title", {}, external ? name : `${name} in zone ${zone}`), box(at, name, detail));
}

/**
 * @param {string} role
 * @param {string} zone
 * @param {Rest.ProxyRow[]} proxies Empty where they are not this control plane's, or not the user's to read.
 * @param {Place} at
 */
function gateBox(role, zone, proxies, at) {
  const online = proxies.filter((proxy) => proxy.online).length;
  const tone = online === proxies.length ? "" : online > 0 ? "warn" : "bad";
  const detail = proxies.length > 0 ? `${online}/${proxies.length} online` : zone;
  const attributes = { href: href("/proxies", { zone, role }), class: `box gate ${tone}` };
  return svg("a", attributes, svg("title", {}, `${capital(role)} of zone ${zone}`), box(at, capital(role), detail));
}

/**
 * @param {Place} at
 * @param {string} name
 * @param {string} detail
 */
function box({ x, y, width }, name, detail) {
  /** @type {(text: string, letterWidth: number) => string} */
  const cut = (text, letterWidth) => {
    const most = Math.floor((width - 16) / letterWidth);
    return text.length > most ? `${text.slice(0, most - 1)}…` : text;
  };
  return [
    svg("rect", { x, y, width, height: BOX_HEIGHT, rx: 9 }),
    svg("text", { class: "name", x: x + 12, y: y + 20 }, cut(name, 8)),
    svg("text", { class: "detail", x: x + 12, y: y + 36 }, cut(detail, 5.5)),
  ];
}

/**
 * @param {Rest.MapService[]} services
 * @param {number} top
 * @param {View} view
 */
function idleBoxes(services, top, view) {
  const step = (WIDTH - 2 * (MARGIN + PADDING) - BOX_WIDTH) / (IDLE_IN_A_ROW - 1);
  const at = (/** @type {number} */ index) => ({
    x: MARGIN + PADDING + (index % IDLE_IN_A_ROW) * step,
    width: BOX_WIDTH,
    y: top + 32 + Math.floor(index / IDLE_IN_A_ROW) * (BOX_HEIGHT + 12),
  });
  const { x, y } = at(MOST_IDLE);
  return [
    svg("text", { class: "detail", x: MARGIN + PADDING, y: top + 20 }, "With no call on this map"),
    services.slice(0, MOST_IDLE).map((service, index) => serviceBox(service, at(index), view)),
    services.length > MOST_IDLE &&
      svg("text", { class: "detail", x, y: y + 28 }, `and ${count(services.length - MOST_IDLE, "other")}`),
  ];
}

/**
 * Fades all but the calls of the service that is under the pointer or has the focus.
 * @param {Event} event
 */
function emphasize({ type, target, currentTarget }) {
  if (!(target instanceof Element && currentTarget instanceof Element)) return;
  const id = type !== "focusout" && target.closest("[data-id]")?.getAttribute("data-id");
  for (const call of currentTarget.querySelectorAll(".call")) {
    const isOwn = JSON.parse(call.getAttribute("data-ends") ?? "[]").includes(id);
    call.classList.toggle("faded", Boolean(id) && !isOwn);
    call.classList.toggle("lit", isOwn);
  }
}
