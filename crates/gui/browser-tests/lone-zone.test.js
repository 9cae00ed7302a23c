// What needs no Envoy: odd text, large lists, and the documents that the editor writes.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { launch, review, row, shows, visit } from "./browser.js";
import { ControlPlane, eventually } from "./processes.js";

/** @type {ControlPlane} */
let zone;
/** @type {import("playwright-core").Browser} */
let browser;
before(async () => {
  [zone, browser] = await Promise.all([
    ControlPlane.launch("alone", { STORE_TYPE: "memory", API_SERVER_AUTHN_ANONYMOUS: "write" }),
    launch(),
  ]);
  await eventually(() => zone.get("/meshes/default"));
});
after(() => browser.close());

/** @param {Parameters<typeof visit>[3]} use */
const onZone = (use) => () => visit(browser, zone.url, "", use);

const MARKUP = '<img src="x" id="injected"><b>bold</b>';

test(
  "an empty zone says what to do, and remembers the theme",
  onZone(async (page, go) => {
    await go("/map");
    await shows(page, "No services yet", "ursa-dp run");
    await review(page, "empty");
    await go("/proxies");
    await shows(page, "No proxies yet");
    const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    const light = await background();
    for (const theme of ["system", "light"]) await page.getByTitle(`Theme: ${theme}`).press("Enter");
    await page.reload();
    await page.getByTitle("Theme: dark").waitFor();
    assert.notEqual(await background(), light);
  }),
);

test(
  "each of the editor's examples is valid",
  onZone(async (page, go) => {
    await go("/new");
    await shows(page, "Valid");
    const types = await page.getByLabel("Example").locator("option").allInnerTexts();
    assert.ok(types.length > 1);
    for (const type of types) {
      await page.getByLabel("Example").selectOption(type);
      await shows(page, new RegExp(`^${type} my-\\S+ would be created`));
    }
  }),
);

test(
  "odd text stays text, and comes back from the editor as it went in",
  onZone(async (page, go) => {
    const texts = [
      MARKUP,
      "",
      " a",
      "a ",
      "a: b",
      "a #b",
      "null",
      "No",
      "1e3",
      "0x1F",
      "007",
      "1.5",
      "5s",
      "~",
      "*a",
      "- a",
      "2026-01-01",
      "1:30",
      "{{ a }}",
      "é🐻\u2028\u0085",
      "a\nb",
      "a\n  b\n",
      "a\n\n",
      "a\n \nb",
      "a\n---\n#b",
    ];
    const value = { texts, [MARKUP]: [[], {}, [[null]], 1.5, true], "<<": "a", big: "BIG" };
    const spec = {
      default: {
        appendModifications: [
          { cluster: { operation: "Patch", jsonPatches: [{ op: "add", path: "/metadata", value }] } },
        ],
      },
    };
    const document = JSON.stringify({ type: "MeshProxyPatch", mesh: "default", name: "odd", spec }).replace(
      '"BIG"',
      "9007199254740993",
    );
    await zone.apply(document, "", await zone.token("user", { name: MARKUP, groups: ["writers"] }));

    for (const [address = "", text = ""] of [
      ["/meshes/default/meshproxypatches/odd", "<b>bold</b>"],
      ["/meshes/default/meshproxypatches/odd?tab=history", MARKUP],
      ["/changes", MARKUP],
      [`/map?service=${encodeURIComponent(MARKUP)}`, MARKUP],
      [`/explain?to=a&from=${encodeURIComponent(MARKUP)}`, MARKUP],
      ["/meshes/default/meshproxypatches/odd?tab=edit", "It is the same as what is stored"],
    ]) {
      await go(address);
      // The page before may show the same text.
      await page.reload();
      await shows(page, text);
      assert.equal(await page.locator("#injected, b").count(), 0, address);
    }
    assert.match(await page.getByLabel("Resources, in YAML").inputValue(), /big: 9007199254740993/);
    await go("/");
    await shows(page, "It selects no proxy");
    await review(page, "worth-a-look");
    await zone.send("DELETE /meshes/default/meshproxypatches/odd");
  }),
);

test(
  "the overview tells of certificates near their end, and of version skew",
  onZone(async (page, go) => {
    await go("/");
    await shows(page, "Nothing is wrong");
    const backends = [{ name: "ca", type: "builtin", conf: { caCert: { expiration: "10d" } } }];
    await zone.apply({ type: "Mesh", name: "brief", mtls: { enabledBackend: "ca", backends } });
    await shows(page, "A certificate of Mesh brief is near its end");

    // No other release is at hand, and this one renews in time, so the totals are made up.
    const totals = {
      name: "alone",
      proxies: 2,
      online: 2,
      rejecting: 0,
      expiring: 1,
      launcherVersions: { "0.0.9": 2 },
      envoyVersions: {},
    };
    await page.route("**/_summary", (route) => route.fulfill({ json: { zones: [totals] } }));
    await zone.send("DELETE /meshes/brief");
    await shows(page, "1 certificate in zone alone should have been renewed", "Some proxies in zone alone run 0.0.9");
    await page.setViewportSize({ width: 390, height: 800 });
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 390);
    await review(page, "narrow");
  }),
);

/** @type {(mesh: string, number: number, service: string) => object} */
const dataplane = (mesh, number, service) => ({
  type: "Dataplane",
  mesh,
  name: `pod-${String(number).padStart(5, "0")}`,
  networking: {
    address: `127.9.${number >> 8}.${number & 255}`,
    inbound: [{ port: 8080, tags: { "kuma.io/service": service } }],
    transparentProxying: { redirectPortInbound: 15006, redirectPortOutbound: 15001 },
  },
});

test(
  "where all may call all, the map is cut short and one service can be chosen",
  onZone(async (page, go) => {
    const proxies = Array.from({ length: 20 }, (_, number) => dataplane("open", number + 1, `service-${number}`));
    await zone.apply([{ type: "Mesh", name: "open" }, ...proxies]);
    await go("/map?mesh=open");
    await shows(page, "Only the first 300 calls are drawn");
    await page.getByLabel("Only one service").fill("service-7");
    await shows(page, "Calls from and to service-7", "38 calls");
    await review(page, "map-dense");
  }),
);

test(
  "20,000 proxies are searched and paged without being sent to the browser",
  onZone(async (page, go) => {
    await zone.apply(
      Array.from({ length: 20_000 }, (_, number) => dataplane("default", number + 1, `service-${number % 50}`)),
    );
    let largest = 0;
    page.on("response", (response) => {
      if (!response.url().includes("/gui/"))
        largest = Math.max(largest, Number(response.headers()["content-length"] ?? 0));
    });
    await go("/proxies?mesh=default");
    await shows(page, "1–50 of 20,000");
    await page.getByRole("button", { name: "Next" }).press("Enter");
    await shows(page, "51–100 of 20,000", "pod-00051");
    await zone.send("DELETE /meshes/default/dataplanes/pod-00001");
    await shows(page, "51–100 of 19,999");
    assert.equal(await page.locator(":focus").innerText(), "Next");
    await page.getByRole("searchbox").fill("POD-1999 service-48");
    await shows(page, "1–1 of 1");
    await row(page, "pod-19999", "Offline", "never connected").waitFor();
    assert.ok(largest > 0 && largest < 50_000, `an answer had ${largest} bytes`);
  }),
);
