// Checks as you type, previews, applies, and follows the change to the zones.

import { ApiError, call, parse, request } from "../lib/api.js";
import { h, replace, update } from "../lib/dom.js";
import { latestRevision } from "../lib/events.js";
import { href, pathOf } from "../lib/route.js";
import { session } from "../lib/session.js";
import { count, sentence } from "../lib/words.js";
import { toDocument } from "../lib/yaml.js";
import { button, card, heading, link, linkButton, mono, notice } from "../parts/basics.js";
import { chooseMesh, debounced, field, textInput } from "../parts/fields.js";
import { failure, loading } from "../parts/live.js";
import { previewOf } from "../parts/preview.js";
import { spread } from "../parts/spread.js";
import { yamlInput } from "../parts/yaml-input.js";
import { describeItems } from "./changes.js";
import { STARTERS, starter } from "./starters.js";

/** @import {Visit} from "../lib/route.js" */
/** `base` is the revision that it was written against. @typedef {{text: string, base: number}} Draft */

/** What has been typed and not applied outlasts a visit to another page. @type {Map<string, Draft>} */
const drafts = new Map();
addEventListener("beforeunload", (event) => drafts.size > 0 && event.preventDefault());

/** @param {Visit} visit */
export async function newResourcePage(visit) {
  await chooseMesh(visit);
  const [type, mesh] = [visit.query.get("type") ?? "MeshTimeout", visit.query.get("mesh") ?? ""];
  const onchange = () => location.replace(href("/new", { type: select.value, mesh }));
  const select = h(
    "select",
    { onchange },
    Object.keys(STARTERS).map((name) => h("option", { selected: name === type }, name)),
  );
  const [above, below] = [
    link(href("/policies"), "Policies"),
    "Start from an example, or paste any resources. Part several with ---.",
  ];
  return [
    heading({ title: "New resource", above, below, actions: field("Example", select, "inline") }),
    editor(visit.signal, `new ${type}`, { text: starter(type, mesh), base: latestRevision() }),
  ];
}

/**
 * @param {Visit} visit
 * @param {Rest.Key} key
 */
export async function editResource({ signal }, key) {
  const heard = latestRevision();
  const response = await request(pathOf(key), { signal });
  const version = Number(/\d+/.exec(response.headers.get("etag") ?? "")?.[0] ?? 0);
  const text = `${toDocument(parse(await response.text()))}\n`;
  return editor(signal, pathOf(key), { text, base: Math.max(heard, version) });
}

/**
 * @param {AbortSignal} signal
 * @param {string} name What its draft is kept under.
 * @param {Draft} saved
 */
function editor(signal, name, saved) {
  let { base } = drafts.get(name) ?? saved;
  /** Ends with each keystroke and each preview, and takes the earlier answers with it. */
  let current = new AbortController();
  const [verdict, outcome] = [
    h("div", { class: "stack", role: "status" }),
    h("div", { class: "stack outcome", tabindex: -1 }),
  ];
  const checkSoon = debounced(signal, check, 250);
  const input = yamlInput(drafts.get(name)?.text ?? saved.text, () => {
    input.text() === saved.text ? drafts.delete(name) : drafts.set(name, { text: input.text(), base });
    moveOn();
    checkSoon();
  });

  function moveOn() {
    current.abort();
    current = new AbortController();
    replace(outcome, null);
  }

  /** @type {(query: import("../lib/api.js").Query) => Promise<Rest.Applied>} */
  const dryRun = (query) =>
    call("/_apply", {
      method: "POST",
      query: { dryRun: true, ...query },
      body: input.text(),
      signal: AbortSignal.any([signal, current.signal]),
    });
  /** @type {(region: Element) => (error: unknown) => void} */
  const failIn = (region) => (error) => error instanceof ApiError && update(region, explainRefusal(error));

  /** @param {ApiError} error */
  function explainRefusal(error) {
    const again = button("Preview against the latest", () => preview(true));
    if (error.status === 412) return [failure(error), h("div", {}, again)];
    if (error.faults.length === 0) return failure(error);
    input.markLines(error.faults.map((fault) => fault.line));
    return faultList("bad", count(error.faults.length, "fault"), error.faults, input.goTo);
  }

  function check() {
    dryRun({ preview: "false" }).then(({ items }) => {
      const changed = items.filter((item) => item.result !== "unchanged");
      const warnings = items.flatMap((item) => item.warnings ?? []);
      const effect =
        changed.length > 0 ? `${describeItems(changed, "would be ")}.` : "It is the same as what is stored.";
      update(verdict, [
        notice("good", "Valid", effect),
        warnings.length > 0 && faultList("warn", count(warnings.length, "warning"), warnings, input.goTo),
      ]);
    }, failIn(verdict));
  }

  function preview(rebases = false) {
    moveOn();
    check();
    replace(outcome, loading("Asking the zones what would change"));
    outcome.focus();
    dryRun({}).then((answer) => {
      if (rebases) base = answer.revision;
      replace(outcome, [
        h("h2", {}, "Preview"),
        previewOf(answer.preview),
        Boolean(answer.preview?.resources.length) && applyForm(apply),
      ]);
      outcome.scrollIntoView({ block: "nearest" });
    }, failIn(outcome));
  }

  /** @param {Record<string, string>} staging */
  async function apply(staging, refusal = h("div", "stack")) {
    const text = input.text();
    try {
      /** @type {Rest.Applied} */
      const done = await call("/_apply", {
        method: "POST",
        query: staging,
        body: text,
        revision: session.hasHistory ? base : undefined,
      });
      [saved, base] = [{ text, base: done.revision }, done.revision];
      if (input.text() === text) drafts.delete(name);
      if (signal.aborted) return;
      if (done.rollout) return location.assign(href(`/rollouts/${done.rollout}`));
      const details = session.hasHistory && linkButton("See the change", href(`/changes/${done.revision}`), "small");
      const following = AbortSignal.any([signal, current.signal]);
      replace(outcome, [
        notice("good", "Applied", `${describeItems(done.items)}.`, details),
        spread(following, session.hasHistory ? done.revision : undefined),
      ]);
      outcome.focus();
      check();
    } catch (error) {
      failIn(refusal)(error);
    }
  }

  check();
  const actions = h(
    "div",
    "actions",
    button("Preview", () => preview(), "primary"),
    button("Reset", () => input.set(saved.text)),
  );
  const restored =
    drafts.has(name) &&
    notice("info", "This is your draft from earlier", "It has not been applied. Reset discards it.");
  return [restored, h("div", "workbench", card(null, input.node), h("div", "stack", actions, verdict)), outcome];
}

/** @param {(staging: Record<string, string>, refusal: HTMLDivElement) => Promise<void>} apply */
function applyForm(apply) {
  const [stages, soak] = [
    textInput({ placeholder: "All zones at once, or: east, west+north" }),
    textInput({ placeholder: "0s" }),
  ];
  const [submit, refusal] = [h("button", "button primary", "Apply"), h("div", "stack")];
  const onsubmit = async (/** @type {Event} */ event) => {
    event.preventDefault();
    submit.disabled = true;
    await apply({ stages: stages.value.trim(), soak: soak.value.trim() }, refusal);
    submit.disabled = false;
  };
  const staging = !session.zone && session.hasHistory && [field("Stages", stages, "wide"), field("Soak", soak)];
  return [card(null, h("form", { class: "form", onsubmit }, h("div", {}, staging, submit))), refusal];
}

/**
 * @param {"bad" | "warn"} tone
 * @param {string} title
 * @param {Rest.Fault[]} faults
 * @param {(line: number) => void} goTo
 */
function faultList(tone, title, faults, goTo) {
  const rows = faults
    .slice(0, 20)
    .map(({ line, field, reason }) =>
      h(
        "li",
        {},
        line ? button(`Line ${line}`, () => goTo(line), "text") : "",
        " ",
        field && mono(field),
        h("div", {}, sentence(reason)),
      ),
    );
  return notice(tone, title, h("ul", "faults", rows));
}
