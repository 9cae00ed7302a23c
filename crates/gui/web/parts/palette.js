// Goes to any page, proxy or resource by name.

import { call } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { href, pathOf } from "../lib/route.js";
import { capital, displayName } from "../lib/words.js";
import { empty, joined, muted } from "./basics.js";
import { openDialog } from "./dialog.js";
import { debounced, textInput } from "./fields.js";
import { icon } from "./icons.js";
import { live } from "./live.js";

/** @param {import("./icons.js").IconName[]} sections */
export function openPalette(sections) {
  /** @type {(signal: AbortSignal, close: () => void) => Node} */
  const content = (signal, close) => {
    const oninput = debounced(signal, () => results.reload(), 100);
    const input = textInput({ placeholder: "Search proxies, policies and pages", "aria-label": "Search", oninput });
    const load = async (/** @type {AbortSignal} */ signal) => {
      const search = input.value.trim();
      /** @type {Rest.Page<Rest.Resource>} */
      const { items } = search
        ? await call("/_search", { query: { search, size: 12 }, signal })
        : { items: [], total: 0 };
      return { search, items };
    };
    // Enter may come before the answer to what was typed.
    let [answered, isWaiting] = ["", false];
    const goToFirst = () => {
      isWaiting = answered !== input.value.trim();
      if (!isWaiting) results.node.querySelector("a")?.click();
    };
    const results = live(signal, { on: () => false, load }, ({ search, items }) => {
      answered = search;
      if (isWaiting) queueMicrotask(goToFirst);
      const pages = sections.filter((name) => name.includes(search.toLowerCase()));
      const links = [
        ...pages.map((name) => h("a", { href: href(`/${name}`), onclick: close }, capital(name), muted("Page"))),
        ...items.map((item) => {
          const place = muted(joined([item.type, item.mesh, item.labels?.["kuma.io/zone"]], " · "));
          return h("a", { href: href(pathOf(item)), onclick: close }, displayName(item), place);
        }),
      ];
      const none = empty("Nothing matches", "Try part of a name, a type or a label's value.");
      return links.length > 0 ? h("div", "results", links) : none;
    });
    const onkeydown = (/** @type {Event} */ event) => {
      if (!(event instanceof KeyboardEvent)) return;
      const stops = [input, ...results.node.querySelectorAll("a")];
      const at = stops.findIndex((stop) => stop.matches(":focus"));
      if (event.key === "Enter" && at === 0) goToFirst();
      else if (event.key === "ArrowDown") stops[(at + 1) % stops.length]?.focus();
      else if (event.key === "ArrowUp") stops.at(at - 1)?.focus();
      else return;
      event.preventDefault();
    };
    return h("div", { onkeydown }, h("div", "search", icon("search"), input), results.node);
  };
  openDialog("Search", content, "palette");
}
