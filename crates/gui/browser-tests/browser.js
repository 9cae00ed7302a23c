// Chromium, with pages that fail their test if they break the security policy, throw, or reach for another host.

import assert from "node:assert/strict";
import { join } from "node:path";
import axe from "axe-core";
import { chromium } from "playwright-core";
import { PATIENCE, required } from "./processes.js";

/** @import {Browser, Locator, Page} from "playwright-core" */

export function launch() {
  const args = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"];
  return chromium.launch({ executablePath: required("CHROMIUM"), args });
}

/**
 * Opens the UI as someone behind a reverse proxy, whom loopback gives no rights.
 * @param {Browser} browser
 * @param {string} origin
 * @param {string} token
 * @param {(page: Page, go: (address: string) => Promise<unknown>) => Promise<void>} use
 */
export async function visit(browser, origin, token, use) {
  const context = await browser.newContext({
    viewport: { width: 1440, height: 900 },
    extraHTTPHeaders: { "x-forwarded-for": "127.0.0.2" },
  });
  context.setDefaultTimeout(PATIENCE);
  const page = await context.newPage();
  if (token) await page.addInitScript((token) => sessionStorage.setItem("ursa-token", token), token);
  /** @type {string[]} */
  const complaints = [];
  page.on("pageerror", (error) => complaints.push(error.stack ?? error.message));
  page.on(
    "console",
    (message) => /Content Security Policy|Trusted/.test(message.text()) && complaints.push(message.text()),
  );
  page.on("request", (request) => new URL(request.url()).origin !== origin && complaints.push(request.url()));
  try {
    await use(page, (address) => page.goto(`${origin}/gui/#${address}`));
  } catch (error) {
    console.error(`At ${page.url()}:\n${await page.locator("body").innerText()}\n${complaints.join("\n")}`);
    throw error;
  } finally {
    await context.close();
  }
  assert.deepEqual(complaints, []);
}

/**
 * Waits until each text is on show.
 * @param {Page | Locator} within
 * @param {(string | RegExp)[]} texts
 */
export async function shows(within, ...texts) {
  for (const text of texts) await within.getByText(text).filter({ visible: true }).first().waitFor();
}

/**
 * The table row or list item that has all these texts.
 * @param {Page} page
 * @param {(string | RegExp)[]} texts
 */
export function row(page, ...texts) {
  return texts.reduce((rows, hasText) => rows.filter({ hasText }), page.locator("main :is(tr, li)")).first();
}

/**
 * @param {Page | Locator} within
 * @param {string} name
 */
export function press(within, name) {
  return within.getByRole("button", { name, exact: true }).first().click();
}

/**
 * Holds what is on show to axe's rules for accessibility, in light and in dark.
 * @param {Page} page
 * @param {string} name Of its screenshots.
 */
export async function review(page, name) {
  if (!(await page.evaluate("'axe' in window"))) await page.evaluate(axe.source);
  for (const colorScheme of /** @type {const} */ (["dark", "light"])) {
    await page.emulateMedia({ colorScheme, reducedMotion: "reduce" });
    const folder = process.env.SCREENSHOTS;
    if (folder) await page.screenshot({ path: join(folder, `${name}-${colorScheme}.png`), fullPage: true });
    const runOnly = colorScheme === "dark" ? ["color-contrast"] : ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa"];
    /** @type {axe.AxeResults} */
    const { violations } = await page.evaluate(
      `axe.run(${JSON.stringify({ runOnly, resultTypes: ["violations"], preload: false })})`,
    );
    const faults = violations.flatMap(({ id, nodes }) =>
      nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`),
    );
    assert.deepEqual(faults, [], `${name}, in ${colorScheme}`);
  }
}
