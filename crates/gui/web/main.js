// Starts the UI, and shows the page that the address names.

import { ApiError, call } from "./lib/api.js";
import { replace } from "./lib/dom.js";
import { listen } from "./lib/events.js";
import { here, href, pathOf } from "./lib/route.js";
import { openSession, PROXY_TYPES, session } from "./lib/session.js";
import { changesPage } from "./pages/changes.js";
import { newResourcePage } from "./pages/editor.js";
import { explainPage } from "./pages/explain.js";
import { policiesPage, resourcesPage, servicesPage } from "./pages/lists.js";
import { mapPage } from "./pages/map.js";
import { overviewPage } from "./pages/overview.js";
import { proxiesPage } from "./pages/proxies.js";
import { proxyPage } from "./pages/proxy.js";
import { resourcePage, sectionOf } from "./pages/resource.js";
import { rolloutsPage } from "./pages/rollouts.js";
import { gate, signInPage } from "./pages/sign-in.js";
import { empty, heading, linkButton, refreshTimes } from "./parts/basics.js";
import { failure, loading } from "./parts/live.js";
import { applyTheme, createShell } from "./parts/shell.js";

/** @import {Child} from "./lib/dom.js" */
/** @typedef {(visit: import("./lib/route.js").Visit) => Child | Promise<Child>} Page */

/** @type {Map<string, Page>} */
const PAGES = new Map(
  Object.entries({
    overview: overviewPage,
    map: mapPage,
    proxies: proxiesPage,
    services: servicesPage,
    explain: explainPage,
    policies: policiesPage,
    resources: resourcesPage,
    changes: changesPage,
    rollouts: rolloutsPage,
    new: newResourcePage,
    kri: redirectByKri,
    "sign-in": signInPage,
  }),
);

/**
 * @param {string[]} path
 * @returns {[section: string, page: Page]}
 */
function route(path) {
  const [first = "overview"] = path;
  const page = PAGES.get(first);
  if (page) return [first === "new" ? "policies" : first, page];
  const [mesh, plural, name, surplus] = first === "meshes" && path.length > 2 ? path.slice(1) : [undefined, ...path];
  const type = session.types.find((type) => type.path === plural)?.name;
  if (!type || !name || surplus) return ["", missingPage];
  const key = { type, mesh, name };
  if (PROXY_TYPES.includes(type)) return ["proxies", (visit) => proxyPage(visit, key)];
  return [sectionOf(type), (visit) => resourcePage(visit, key)];
}

/** @type {Page} */
async function redirectByKri({ path: [, kri = ""], signal }) {
  location.replace(href(pathOf(await call(`/_kri/${encodeURIComponent(kri)}`, { signal }))));
  return loading();
}

function missingPage() {
  const advice = "Check the address, or press / to search.";
  return [heading({ title: "No such page" }), empty("Nothing is here", advice, linkButton("Go to the overview", "#/"))];
}

let visiting = new AbortController();

/** @param {ReturnType<typeof createShell>} shell */
async function show({ main, markSection }, takesFocus = true) {
  visiting.abort();
  visiting = new AbortController();
  const visit = { ...here(), signal: visiting.signal };
  const [section, page] = route(visit.path);
  const wasOnTab = document.activeElement?.closest(".tabs");
  markSection(section);
  /** @type {Child} */
  let content;
  try {
    content = await page(visit);
  } catch (error) {
    if (!visit.signal.aborted) content = [heading({ title: "This page cannot be shown" }), failure(error)];
  }
  if (visit.signal.aborted) return;
  replace(main, content);
  const tab = wasOnTab && main.querySelector(".tabs [aria-current]");
  if (takesFocus) (tab instanceof HTMLElement ? tab : main).focus({ preventScroll: true });
  if (!tab) scrollTo(0, 0);
}

async function run() {
  await openSession();
  const shell = createShell();
  setInterval(refreshTimes, 20_000);
  // Pages load once the stream is open, so that no change falls between the two.
  let hasStarted = false;
  await listen((connected) => {
    shell.markConnection(connected);
    if (hasStarted) return;
    hasStarted = true;
    window.onhashchange = () => show(shell);
    show(shell, false);
  });
}

applyTheme();
run().catch((error) => {
  visiting.abort();
  window.onhashchange = null;
  replace(document.body, gate(error));
  if (!(error instanceof ApiError)) throw error;
});
