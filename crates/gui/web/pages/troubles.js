// What the overview counts as wrong, worst first.

import { href } from "../lib/route.js";
import { session } from "../lib/session.js";
import { count, relative, sentence, some } from "../lib/words.js";
import { linkButton, namedLink } from "../parts/basics.js";
import { laggards, rejectionText, rejectionTitle } from "../parts/spread.js";

/** @import {Child} from "../lib/dom.js" */
/** @typedef {{tone: "bad" | "warn", title: Child, text: Child, action?: Child}} Trouble */
/**
 * @typedef {object} Known
 * @property {Rest.Summary} [summary]
 * @property {Rest.Status} [status]
 * @property {Rest.Commit[]} [commits] The latest, newest first.
 * @property {Rest.Rollout[]} [rollouts]
 * @property {Rest.Finding[]} [findings]
 */

/**
 * Everyone is told a zone's state, even those who may read neither it nor any of its proxies.
 * @param {Known} known
 * @returns {Rest.ZoneSummary[]}
 */
export function zonesIn({ summary, status }) {
  const counted = summary?.zones ?? [];
  const others = status?.zones.filter(({ zone }) => counted.every(({ name }) => name !== zone)) ?? [];
  const none = { proxies: 0, online: 0, rejecting: 0, expiring: 0, launcherVersions: {}, envoyVersions: {} };
  return [...counted, ...others.map(({ zone }) => ({ name: zone, ...none }))];
}

/** @param {Known} known */
export function troublesIn(known) {
  const { rollouts = [], findings = [] } = known;
  /** @type {Trouble[]} */
  const all = [
    ...zonesIn(known).flatMap((zone) => [...ofZone(zone, known)]),
    ...findings.filter(isAboutAuthority).map(ofAuthority),
    ...rollouts.filter((rollout) => rollout.state === "paused").map(ofPause),
  ];
  return all.sort((a, b) => a.tone.localeCompare(b.tone));
}

/** Proxies' own certificates are counted by zone. @param {Rest.Finding} finding */
const isAboutAuthority = ({ code, resource }) => code === "certificate-expiry" && resource.type !== "Dataplane";

/**
 * @param {Rest.ZoneSummary} zone
 * @param {Known} known
 * @returns {Generator<Trouble>}
 */
function* ofZone(zone, known) {
  const { name, link, proxies, online, expiring } = zone;
  const status = known.status?.zones.find((each) => each.zone === name);
  const show = (/** @type {Record<string, string>} */ query) =>
    linkButton("Show proxies", href("/proxies", { zone: !session.zone && name, ...query }), "small");
  if (link && !link.online) {
    const since = link.since ? `It left ${relative(link.since)}.` : "It has never connected.";
    const advice = "Its proxies keep their configuration, but get no changes. Check its control plane and the network.";
    yield { tone: "bad", title: `Zone ${name} is offline`, text: `${since} ${advice}` };
    return;
  }
  for (const rejection of status?.rejections ?? []) {
    yield { tone: "bad", title: rejectionTitle(rejection), text: rejectionText(rejection) };
  }
  if (status?.state === "rejected" && !status.rejections?.length) {
    const text = sentence(status.reason ?? "what it refuses is not yours to read");
    yield { tone: "bad", title: `Zone ${name} has refused a change`, text };
  }
  if (status?.state === "pending" && !known.rollouts?.some((rollout) => holdsBack(rollout, name))) {
    yield {
      tone: "warn",
      title: `Zone ${name} is behind`,
      text: [status.reason && `${sentence(status.reason)} `, laggards(status)],
    };
  }
  if (expiring > 0) {
    const title = `${count(expiring, "certificate")} in zone ${name} should have been renewed`;
    const text = "Calls fail once one expires. The zone's log says why it issues no new ones.";
    yield { tone: "bad", title, text, action: show({ state: "expiring" }) };
  }
  if (online < proxies) {
    const title = `${count(proxies - online, "proxy", "proxies")} in zone ${name} ${proxies - online === 1 ? "is" : "are"} offline`;
    const text = "An offline proxy gets no changes or certificates. Start it, or delete it if it has gone for good.";
    yield { tone: "warn", title, text, action: show({ state: "offline" }) };
  }
  if (link?.version && link.version !== session.version) {
    const title = `Zone ${name} runs ${link.version}, and global ${session.version}`;
    yield { tone: "warn", title, text: "That is fine during an upgrade. Finish it, with global first." };
  }
  const own = link?.version ?? session.version;
  const skewed = Object.keys(zone.launcherVersions).filter((version) => version !== own);
  if (skewed[0]) {
    const title = `Some proxies in zone ${name} run ${some(skewed)}, and its control plane ${own}`;
    yield { tone: "warn", title, text: "Restart them on the zone's release.", action: show({ version: skewed[0] }) };
  }
}

/**
 * A zone whose stage has not begun is meant to be behind.
 * @param {Rest.Rollout} rollout
 * @param {string} zone
 */
function holdsBack({ endTime, stages }, zone) {
  return !endTime && stages.find(({ zones }) => zones.length === 0 || zones.includes(zone))?.state === "waiting";
}

/**
 * @param {Rest.Finding} finding
 * @returns {Trouble}
 */
function ofAuthority({ mesh, resource, message }) {
  const title = [`A certificate of ${resource.type} `, namedLink(resource, mesh), " is near its end"];
  return {
    tone: "warn",
    title,
    text: `${sentence(message)} Nothing renews it, so replace it before then.`,
  };
}

/**
 * @param {Rest.Rollout} rollout
 * @returns {Trouble}
 */
function ofPause({ id, reason = "it waits for you" }) {
  const action = linkButton("Decide", href(`/rollouts/${id}`), "small");
  return { tone: "warn", title: `Rollout ${id} is paused`, text: sentence(reason), action };
}
