// How far a change has got, zone by zone, and what has refused it.

import { h } from "../lib/dom.js";
import { progress } from "../lib/follow.js";
import { count, number, sentence, some } from "../lib/words.js";
import { badge, card, empty, iconRow, joined, muted, namedLink, notice, toneOf } from "./basics.js";
import { live } from "./live.js";

const MOST_LAGGARDS = 5;
const REFUSALS = { envoy: "is refused by Envoy", translation: "cannot be translated", sync: "did not sync" };

/**
 * @param {AbortSignal} signal
 * @param {number} [revision] Without one, it is about all that has been written.
 */
export function spread(signal, revision) {
  const { node } = live(signal, progress(revision), (status) => {
    const done = status.zones.filter((zone) => zone.state === "live").length;
    const tally = muted(`Live in ${number(done)} of ${count(status.zones.length, "zone")}`);
    const none = empty("No zone has joined", "The change is stored, and each zone gets it when it joins.");
    const zones = status.zones.length > 0 ? h("ul", "rows", status.zones.map(zoneProgress)) : none;
    return card("Zone by zone", zones, h("span", { role: "status" }, tally));
  });
  return node;
}

/** @param {Rest.ZoneStatus} zone */
function zoneProgress(zone) {
  const { state, reason, offlineCount } = zone;
  const lines = [
    state === "live" && "Every connected proxy that it concerns has accepted it.",
    reason && sentence(reason),
    laggards(zone),
    offlineCount ? `Not waiting for ${count(offlineCount, "offline proxy")}.` : "",
  ];
  const detail = [joined(lines, " "), zone.rejections?.map(rejectionNotice)];
  return iconRow(toneOf(state), h("strong", {}, zone.zone), detail, badge(state));
}

/** @param {Rest.ZoneStatus} zone */
export function laggards({ behind = [], behindCount = 0 }) {
  if (behindCount === 0) return undefined;
  const named = behind.slice(0, MOST_LAGGARDS).map(({ proxy, lag }) => [namedLink(proxy), ` (${lag})`]);
  const more = behindCount > named.length && `${number(behindCount - named.length)} more`;
  return [
    `${count(behindCount, "proxy is", "proxies are")} behind`,
    named.length > 0 && [": ", joined([...named, more])],
    ".",
  ];
}

/** @param {Rest.Rejection} rejection */
export function rejectionTitle({ by, resource, zone }) {
  return [resource.type, " ", namedLink(resource), ` ${REFUSALS[by]} ${zone ? `in zone ${zone}` : "on global"}`];
}

/** @param {Rest.Rejection} rejection */
export function rejectionText({ message, proxies = [] }) {
  const stuck = proxies.length > 0 ? `On old configuration: ${some(proxies)}. ` : "";
  return [h("code", "quoted", message), `${stuck}Mend it, or roll it back from its history.`];
}

/** @param {Rest.Rejection} rejection */
export function rejectionNotice(rejection) {
  return notice("bad", rejectionTitle(rejection), rejectionText(rejection));
}
