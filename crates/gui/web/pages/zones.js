// The overview's table of zones.

import { h } from "../lib/dom.js";
import { href } from "../lib/route.js";
import { session } from "../lib/session.js";
import { count, number, sentence } from "../lib/words.js";
import { badge, joined, link, muted, stateSince, table } from "../parts/basics.js";
import { zonesIn } from "./troubles.js";

/** @import {Child} from "../lib/dom.js" */

/** @param {import("./troubles.js").Known} known */
export function zoneTable(known) {
  const { status, commits = [] } = known;
  const statusOf = (/** @type {Rest.ZoneSummary} */ zone) => status?.zones.find((each) => each.zone === zone.name);
  /** @param {Rest.ZoneSummary} zone */
  const lag = (zone) => {
    const { state, reason, behindCount } = statusOf(zone) ?? {};
    const left = zone.link?.online === false && zone.link.since;
    if (state === "live") return muted("Up to date");
    if (!left) return behindCount ? count(behindCount, "proxy") : reason && sentence(reason);
    const missed = commits.filter((commit) => Date.parse(commit.time ?? "") > Date.parse(left)).length;
    return `${missed > 0 && missed === commits.length ? "At least " : ""}${count(missed, "change")}`;
  };
  /** @param {Rest.ZoneSummary} zone */
  const connection = ({ link }) =>
    link && stateSince(!link.online ? "offline" : link.enabled ? "online" : "disabled", link.since);
  /** @param {Rest.ZoneSummary} zone */
  const proxies = ({ name, link, online, proxies }) =>
    link?.online === false
      ? muted(`Not known, of ${number(proxies)}`)
      : [
          h("progress", { value: online, max: proxies || 1, "aria-label": `Proxies online in ${name}` }),
          `${number(online)} / ${number(proxies)}`,
        ];
  /** @type {(zone: Rest.ZoneSummary, counts: Record<string, number>) => Child} */
  const versions = ({ name: zone }, counts) => {
    const all = Object.entries(counts);
    const each = all.map(([version, proxies]) => [
      link(href("/proxies", { zone, version }), version),
      all.length > 1 && muted(` ×${number(proxies)}`),
    ]);
    return all.length > 0 && joined(each);
  };
  return table(zonesIn(known), [
    ["Zone", ({ name }) => link(href("/proxies", { zone: name }), h("strong", {}, name || "No zone"))],
    !session.zone && ["Connection", connection],
    ["Configuration", (zone) => statusOf(zone) && badge(statusOf(zone)?.state ?? "")],
    ["Behind by", lag],
    ["Proxies online", proxies, "tight"],
    ["Control plane", (zone) => (session.zone ? session.version : zone.link?.version)],
    ["Launchers", (zone) => versions(zone, zone.launcherVersions)],
    ["Envoys", (zone) => versions(zone, zone.envoyVersions)],
  ]);
}
