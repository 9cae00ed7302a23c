// Answers "is anything wrong?".

import { ApiError, call, optional } from "../lib/api.js";
import { h, update } from "../lib/dom.js";
import { sleep } from "../lib/events.js";
import { anything, configuration, follow, progress } from "../lib/follow.js";
import { href, meshPath } from "../lib/route.js";
import { session } from "../lib/session.js";
import { count, number, sentence, sum } from "../lib/words.js";
import { card, empty, heading, iconRow, link, muted, namedLink, notice, padded, when } from "../parts/basics.js";
import { meshNames } from "../parts/fields.js";
import { failure, loading } from "../parts/live.js";
import { describeItems } from "./changes.js";
import { troublesIn, zonesIn } from "./troubles.js";
import { zoneTable } from "./zones.js";

/** @import {Child} from "../lib/dom.js" */
/** @import {Known, Trouble} from "./troubles.js" */

const [MOST_TROUBLES, MOST_ROWS, COMMITS] = [20, 5, 50];

/** @param {import("../lib/route.js").Visit} visit */
export function overviewPage({ signal }) {
  const region = h("div", "stack", loading());
  /** @type {Known} */
  const known = {};
  /** @type {Map<string, () => Child>} */
  const failures = new Map();
  const paint = () =>
    update(region, [[...failures.values()].map((explain) => explain()), render(known, failures.size === 0)]);

  /**
   * Each answer is shown as it comes, as a zone that hangs holds up only some.
   * @template Data
   * @param {string} name
   * @param {import("../lib/follow.js").Source<Data>} source
   * @param {(data: Data) => Known} learn
   */
  function keep(name, source, learn) {
    const show = (/** @type {Data} */ data) => {
      failures.delete(name);
      Object.assign(known, learn(data));
      paint();
    };
    const fail = (/** @type {unknown} */ error) => {
      if (error instanceof ApiError && error.status === 0 && known.summary) return;
      failures.set(name, () => failure(error, () => reload()));
      paint();
    };
    const reload = follow(signal, source, show, fail);
  }
  const totals = { on: anything, load: loadSummary, pause: 500, sequel: asCertificatesAge };
  keep("summary", totals, (summary) => ({ summary }));
  keep("status", progress(), (status) => ({ status }));
  keep("findings", { on: configuration, load: loadFindings, pause: 5000, rest: 20 }, (findings) => ({ findings }));
  if (session.hasHistory) keep("past", { on: configuration, load: loadPast, pause: 500 }, (past) => past);

  const below = session.zone ? `Zone ${session.zone} and its proxies.` : "Every zone, and their proxies.";
  return [heading({ title: "Overview", below }), region];
}

/** @type {(signal: AbortSignal) => Promise<Rest.Summary>} */
const loadSummary = (signal) => call("/_summary", { signal });

/**
 * A certificate that is not renewed changes nothing in the store, so time alone must bring it up.
 * @param {Rest.Summary} summary
 * @param {AbortSignal} signal
 */
async function* asCertificatesAge(summary, signal) {
  for (let expiry = firstExpiry(summary); expiry && Date.parse(expiry) > Date.now(); expiry = firstExpiry(summary)) {
    await sleep(Math.min(Math.max((Date.parse(expiry) - Date.now()) / 10, 5000), 3_600_000), signal);
    summary = await loadSummary(signal);
    yield summary;
  }
}

/** @param {Rest.Summary} summary */
const firstExpiry = ({ zones }) => zones.flatMap((zone) => zone.firstExpiry ?? []).sort()[0];

/** @param {AbortSignal} signal */
async function loadPast(signal) {
  /** @type {[Rest.Commits, Rest.Page<Rest.Rollout> | undefined]} */
  const [commits, rollouts] = await Promise.all([
    call("/_history", { query: { size: COMMITS }, signal }),
    session.zone ? undefined : call("/_rollouts", { signal }),
  ]);
  return { commits: commits.items, rollouts: rollouts?.items };
}

/** One mesh at a time, as each takes a translation. @param {AbortSignal} signal */
async function loadFindings(signal) {
  const all = [];
  for (const mesh of await meshNames(signal)) {
    /** @type {{findings: Rest.Finding[]} | undefined} */
    const analysis = await optional(call(`${meshPath(mesh)}/_analyze`, { signal }));
    all.push(analysis?.findings ?? []);
  }
  return all.flat();
}

/**
 * @param {Known} known
 * @param {boolean} isSound No question has failed.
 */
function render(known, isSound) {
  const { summary, status, findings, commits } = known;
  if (!summary) return isSound && loading();
  const troubles = troublesIn(known);
  const joining = "Start ursa-cp with URSA_MULTIZONE_ZONE_GLOBAL_ADDRESS and a zone token, and it appears here.";
  if (zonesIn(known).length === 0)
    return status ? card(null, empty("No zone has joined yet", joining)) : isSound && loading();
  return [
    h(
      "div",
      { class: "verdict", role: "status" },
      troubles.length > 0 ? troubleList(troubles) : isSound && calm(known),
    ),
    tiles(summary, status),
    card(session.zone ? "This zone" : "Zones", zoneTable(known)),
    h("div", "columns", commits && recentChanges(commits), advice(findings)),
  ];
}

/** @param {Known} known */
function calm({ status, findings, rollouts }) {
  if (!status || !findings) return notice("busy", "Checking", "Asking each zone how far it has got.");
  if (session.zone)
    return notice("good", "Nothing is wrong", "Every proxy is connected, and has all that this zone has.");
  const running = rollouts?.find((rollout) => !rollout.endTime);
  const unsaid = status.state === "unknown" ? ", as far as is known: a Kuma zone does not say" : "";
  const rest = running
    ? [link(href(`/rollouts/${running.id}`), `rollout ${running.id}`), " is under way."]
    : `has the latest configuration${unsaid}.`;
  return notice("good", "Nothing is wrong", ["Every zone and proxy is connected, and ", rest]);
}

/** @param {Trouble[]} troubles */
function troubleList(troubles) {
  const worst = troubles.slice(0, MOST_TROUBLES);
  const rows = worst.map(({ tone, title, text, action }) => iconRow(tone, h("strong", {}, title), text, action));
  const title = `${count(troubles.length, "thing needs", "things need")} attention`;
  const rest = troubles.length > rows.length && muted(`The ${rows.length} worst`);
  return h("div", `troubles ${troubles[0]?.tone}`, card(title, h("ul", "rows", rows), rest));
}

/**
 * @param {Rest.Summary} summary
 * @param {Rest.Status} [status]
 */
function tiles({ zones }, status) {
  const total = (/** @type {"proxies" | "expiring"} */ name) => sum(zones.map((zone) => zone[name]));
  const online = sum(zones.map((zone) => (zone.link?.online === false ? 0 : zone.online)));
  const links = zones.flatMap((zone) => zone.link ?? []);
  const connected = links.filter((each) => each.online).length;
  const behind = sum(status?.zones.map((zone) => zone.behindCount ?? 0) ?? []);
  const rejections = sum(status?.zones.map((zone) => zone.rejections?.length ?? 0) ?? []);
  const expiry = firstExpiry({ zones });
  const outOf = (/** @type {number} */ part, /** @type {number} */ whole) => [
    number(part),
    muted(` / ${number(whole)}`),
  ];
  /** @type {(label: string, value: Child, note: Child, isAmiss: boolean) => Child} */
  const tile = (label, value, note, isAmiss) =>
    h("div", `tile ${isAmiss ? "amiss" : ""}`, h("dt", {}, label), h("dd", "value", value), h("dd", "note", note));
  return h(
    "dl",
    "tiles",
    links.length > 0 && tile("Zones", outOf(connected, links.length), "connected to global", connected < links.length),
    tile("Proxies", outOf(online, total("proxies")), "known to be online", online < total("proxies")),
    tile("Behind", status ? number(behind) : "…", "proxies that lack a change", behind > 0),
    tile("Rejections", status ? number(rejections) : "…", "refusals that stand", rejections > 0),
    tile(
      "Certificates overdue",
      number(total("expiring")),
      expiry ? ["next expiry ", when(expiry)] : "none issued",
      total("expiring") > 0,
    ),
  );
}

/** @param {Rest.Commit[]} commits */
function recentChanges(commits) {
  const rows = commits.slice(0, MOST_ROWS).map(({ revision, author, time, items }) => {
    const words = h(
      "div",
      {},
      link(href(`/changes/${revision}`), describeItems(items)),
      h("div", "text", `Revision ${revision} by ${author}`),
    );
    return h("li", {}, words, muted(when(time)));
  });
  const none = empty("No changes yet", "What operators apply is listed here, and can be rolled back.");
  return card("Recent changes", rows.length > 0 ? h("ul", "rows", rows) : none, link(href("/changes"), "All changes"));
}

/** @param {Rest.Finding[]} [findings] */
function advice(findings) {
  const all = findings?.filter((finding) => finding.code !== "certificate-expiry");
  if (!all) return card("Worth a look", padded(muted("Looking…")));
  const rows = all.slice(0, MOST_ROWS).map(({ mesh, resource, message }) => {
    const about = [h("strong", {}, namedLink(resource, mesh)), muted(` ${resource.type} in ${mesh}`)];
    return iconRow("info", about, sentence(message));
  });
  const none = empty(
    "Nothing to point out",
    "Policies that select nothing, and routes that lead nowhere, would be listed here.",
  );
  const rest = all.length > rows.length && muted(`ursactl analyze -A lists all ${number(all.length)}`);
  return card("Worth a look", rows.length > 0 ? h("ul", "rows", rows) : none, rest);
}
