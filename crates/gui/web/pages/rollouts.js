import { call } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { types } from "../lib/follow.js";
import { href } from "../lib/route.js";
import { capital, sentence } from "../lib/words.js";
import {
  badge,
  button,
  card,
  empty,
  facts,
  heading,
  link,
  linkButton,
  muted,
  notice,
  table,
  toneOf,
  when,
} from "../parts/basics.js";
import { confirmChange } from "../parts/dialog.js";
import { icon } from "../parts/icons.js";
import { pagedList } from "../parts/list.js";
import { live } from "../parts/live.js";
import { spread } from "../parts/spread.js";
import { describeItems, touchedLink } from "./changes.js";

/** @import {Visit} from "../lib/route.js" */

/** @param {Rest.Stage} stage */
const zonesOf = ({ zones }) => zones.join(" + ") || "other zones";

/** @param {Visit} visit */
export function rolloutsPage(visit) {
  const [, id] = visit.path;
  if (id) return rolloutPage(visit, id);
  /** @type {import("../parts/list.js").List<Rest.Rollout>} */
  const list = {
    on: types("Rollout"),
    ask: () => ["/_rollouts", {}],
    columns: [
      ["Rollout", ({ id }) => link(href(`/rollouts/${id}`), h("strong", {}, id))],
      ["State", (rollout) => badge(rollout.state)],
      ["Change", (rollout) => describeItems(rollout.items)],
      [
        "Stages",
        ({ stages }) =>
          h(
            "span",
            "chips",
            stages.map((stage) => h("span", `badge ${toneOf(stage.state)}`, zonesOf(stage))),
          ),
      ],
      ["Author", (rollout) => rollout.author],
      ["Started", (rollout) => muted(when(rollout.startTime)), "tight"],
    ],
    none: () =>
      empty(
        "No rollouts yet",
        "Name stages in the editor, or use ursactl apply --stages.",
        linkButton("New policy", href("/new")),
      ),
  };
  const below = "Changes that reach the zones in stages, and are taken back if one refuses.";
  return [heading({ title: "Rollouts", below }), pagedList(visit, list)];
}

/**
 * @param {Visit} visit
 * @param {string} id
 */
function rolloutPage({ signal }, id) {
  const path = `/_rollouts/${encodeURIComponent(id)}`;
  /** @type {(signal: AbortSignal) => Promise<Rest.Rollout>} */
  const load = (signal) => call(path, { signal });
  const [zones, underWay] = [h("div", "stack"), new AbortController()];
  /** @param {Rest.Rollout} rollout */
  const followZones = ({ endTime, stages: [first] }) => {
    if (endTime) {
      underWay.abort();
      zones.remove();
    } else if (!zones.hasChildNodes()) {
      zones.append(spread(AbortSignal.any([signal, underWay.signal]), first?.revision));
    }
  };
  const region = live(signal, { on: types("Rollout"), load }, (rollout) => {
    followZones(rollout);
    const { state, reason, author, startTime, endTime, soak, timeout, stages, items, revertRevision } = rollout;
    const orders = [
      state === "paused" &&
        button("Resume", () => order(path, "resume", "The next stage begins without word from this one."), "primary"),
      (state === "paused" || state === "running") &&
        button("Abort", () => order(path, "abort", "Every zone goes back to the earlier versions."), "danger"),
    ];
    const reverted = revertRevision
      ? link(href(`/changes/${revertRevision}`), `Revision ${revertRevision}`)
      : undefined;
    const touched = table(items, [
      ["Name", (item) => h("strong", {}, touchedLink(item))],
      ["Type", (item) => item.type],
      ["Mesh", (item) => item.mesh],
      ["Change", (item) => badge(item.result)],
    ]);
    return [
      reason && notice(state === "paused" ? "warn" : "bad", capital(state), sentence(reason)),
      card(
        null,
        facts([
          ["State", h("span", { role: "status" }, badge(state))],
          ["Author", author],
          ["Started", when(startTime)],
          ["Ended", when(endTime)],
          ["Soak", soak],
          ["Time-out", timeout],
          ["Taken back in", reverted],
        ]),
      ),
      card("Stages", h("ol", "stages", stages.map(stageStep)), h("div", "actions", orders)),
      card(
        "Resources",
        touched,
        stages[0]?.revision ? link(href(`/changes/${stages[0].revision}`), "See the differences") : undefined,
      ),
    ];
  });
  return [heading({ title: `Rollout ${id}`, above: link(href("/rollouts"), "Rollouts") }), region.node, zones];
}

/**
 * @param {Rest.Stage} stage
 * @param {number} index
 */
function stageStep(stage, index) {
  const [tone, since] = [toneOf(stage.state), stage.liveTime && [" · live ", when(stage.liveTime)]];
  return h(
    "li",
    tone,
    h("div", "track", icon(tone)),
    muted(`Stage ${index + 1}`),
    h("strong", {}, zonesOf(stage)),
    h("span", "text", capital(stage.state), since),
  );
}

/**
 * @param {string} path
 * @param {string} verb
 * @param {string} effect
 */
function order(path, verb, effect) {
  confirmChange({
    title: `${capital(verb)} this rollout?`,
    verb: capital(verb),
    consequences: async () => notice("warn", effect),
    act: () => call(`${path}/_${verb}`, { method: "POST" }).then(() => null),
  });
}
