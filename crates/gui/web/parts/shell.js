// What stays on every page: the navigation, the user, the theme, and whether the page is live.

import { token } from "../lib/api.js";
import { h, update } from "../lib/dom.js";
import { href } from "../lib/route.js";
import { session } from "../lib/session.js";
import { capital } from "../lib/words.js";
import { button, muted, notice } from "./basics.js";
import { icon } from "./icons.js";
import { openPalette } from "./palette.js";

/** @import {IconName} from "./icons.js" */

const THEME = "ursa-theme";
const THEMES = ["system", "light", "dark"];

export function applyTheme() {
  const theme = THEMES.find((theme) => theme === localStorage.getItem(THEME)) ?? "system";
  document.documentElement.dataset.theme = theme;
  return theme;
}

export function brand() {
  return [h("img", { src: "icon.svg", alt: "", width: 30, height: 30 }), h("strong", {}, "Ursa")];
}

/** @returns {[title: string, sections: IconName[]][]} */
function menu() {
  /** @type {IconName[]} */
  const past = session.zone ? ["changes"] : ["changes", "rollouts"];
  return [
    ["Observe", ["overview", "map", "proxies", "services", "explain"]],
    ["Configure", ["policies", "resources", ...(session.hasHistory ? past : [])]],
  ];
}

export function createShell() {
  const main = h("main", { class: "stack", tabindex: -1 });
  const [nav, pulse, banner] = [h("nav", { "aria-label": "Main" }), h("span", { role: "status" }), h("div", "banner")];
  const search = () => openPalette(menu().flatMap(([, sections]) => sections));
  const sidebar = h(
    "aside",
    "sidebar",
    h("div", "brand", brand(), h("span", "place", session.zone ? `Zone ${session.zone}` : "Global")),
    button([icon("search"), "Search", h("kbd", {}, "/")], search, "finder"),
    nav,
    h("div", "foot", account(), h("div", "status", pulse, muted(`v${session.version}`), themeButton())),
  );
  document.addEventListener("keydown", (event) => {
    const isTyping = event.target instanceof Element && event.target.closest("input, textarea, select, dialog");
    if (event.key !== "/" || isTyping || event.ctrlKey || event.metaKey || !main.isConnected) return;
    event.preventDefault();
    search();
  });
  const skip = button("Skip to the content", () => main.focus(), "skip");
  document.body.replaceChildren(h("div", "shell", skip, sidebar, h("div", "content", banner, main)));

  return {
    main,
    /** @param {string} current */
    markSection(current) {
      const item = (/** @type {IconName} */ name) =>
        h("a", { href: href(`/${name}`), "aria-current": name === current && "page" }, icon(name), capital(name));
      update(
        nav,
        menu().map(([title, sections]) => [h("p", {}, title), sections.map(item)]),
      );
    },
    /** @param {boolean} connected */
    markConnection(connected) {
      update(pulse, h("span", `pulse ${connected ? "good" : "bad"}`, connected ? "Live" : "Offline"));
      const advice = "What you see may be out of date. This page catches up by itself when it is back.";
      update(
        banner,
        !connected && h("div", { role: "alert" }, notice("warn", "The control plane does not answer", advice)),
      );
    },
  };
}

function account() {
  const { name } = session.user;
  const isAnonymous = name === "mesh-system:anonymous";
  const shown = token.get() ? name : isAnonymous ? "Not signed in" : "Admin, over loopback";
  const signOut = () => {
    token.set(null);
    location.reload();
  };
  const signIn = () => location.assign(href("/sign-in", { back: location.hash }));
  const action = token.get() ? button("Sign out", signOut, "small") : button("Sign in", signIn, "small");
  return h("div", "account", h("span", { title: shown }, shown), action);
}

function themeButton() {
  const label = () => `Theme: ${applyTheme()}`;
  const onclick = () => {
    localStorage.setItem(THEME, THEMES[THEMES.indexOf(applyTheme()) + 1] ?? "system");
    element.title = label();
  };
  const element = h("button", { type: "button", class: "button small square", title: label(), onclick }, icon("theme"));
  return element;
}
