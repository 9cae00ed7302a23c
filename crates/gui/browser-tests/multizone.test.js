// The UI against global and two zones. The tests share them, so all but the last put back what they change.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { launch, press, review, row, shows, visit } from "./browser.js";
import { eventually } from "./processes.js";
import { openShop, permission, timeout } from "./shop.js";

/** @type {Awaited<ReturnType<typeof openShop>>} */
let shop;
/** @type {import("playwright-core").Browser} */
let browser;
before(async () => {
  [shop, browser] = await Promise.all([openShop(), launch()]);
});
after(() => browser.close());

/** @param {Parameters<typeof visit>[3]} use */
const asAdmin = (use) => () => visit(browser, shop.global.url, shop.admin, use);

/** @param {string} name */
const requestTimeout = async (name) =>
  (await shop.global.get(`/meshes/shop/meshtimeouts/${name}`)).spec.to[0].default.http.requestTimeout;

/** Envoy refuses it, and keeps what it has. */
const BAD_PATCH = `
type: MeshProxyPatch
mesh: shop
name: bad-patch
spec:
  targetRef: {kind: Dataplane, labels: {app: orders}}
  default:
    appendModifications:
      - cluster: {operation: Add, value: "{name: extra, type: EDS, connectTimeout: 1s}"}
`;

test(
  "the map draws the allowed calls and the gates that they cross, and follows a change",
  asAdmin(async (page, go) => {
    await go("/map");
    await row(
      page,
      /^storefront east\s*checkout west/,
      "Allowed",
      "east egress → west ingress",
      "to-checkout",
    ).waitFor();
    await row(page, /^catalog east\s*search/, "Allowed", "east egress").waitFor();
    await shows(page.locator("svg.map"), "Zone east", "Zone west", "Outside the mesh", "Ingress", "1/1 online");
    assert.equal(await row(page, /^cart east\s*payments/).count(), 0);
    await page.getByLabel("Show denied calls").check();
    await row(page, /^cart east\s*payments/, "Denied").waitFor();
    await review(page, "map");

    await shop.global.apply(permission("payments", ["checkout", "cart"]));
    await row(page, /^cart east\s*payments/, "Allowed").waitFor();
    assert.equal(await page.locator(".call.denied").count(), 0);
    await shop.global.apply(permission("payments", ["checkout"]));

    await page.getByRole("link", { name: "cart in zone east" }).click();
    await shows(page, "Calls from and to cart", "3 calls");
    await row(page, /^cart east\s*payments/, "Denied")
      .getByRole("link", { name: "Explain" })
      .click();
    await shows(page.locator(".verdict"), "Denied", "no permission matches");
    await page.getByLabel("From").fill("storefront-1");
    await page.getByLabel("To", { exact: true }).fill("checkout");
    await press(page, "Explain");
    await row(page, "west", "checkout-1", "Allowed", "to-checkout").waitFor();
    await row(page, "requestTimeout", "15s", "patience").waitFor();
    await review(page, "explain");
  }),
);

test(
  "service resources are on the map too, and a multi-zone one leads to each of its zones",
  asAdmin(async (page, go) => {
    const mesh = "depot";
    const mtls = { enabledBackend: "ca", backends: [{ name: "ca", type: "builtin" }] };
    const parts = {
      selector: { meshService: { matchLabels: { "kuma.io/display-name": "stock" } } },
      ports: [{ port: 80 }],
    };
    await shop.global.apply([
      { type: "Mesh", name: mesh, mtls, meshServices: { mode: "Exclusive" } },
      { type: "MeshMultiZoneService", mesh, name: "any-stock", spec: parts },
      { ...permission("stock", ["till"]), mesh },
    ]);
    /** @type {(app: string, host: number, outbound?: object[]) => object} */
    const dataplane = (app, host, outbound) => {
      const networking = {
        address: `127.8.0.${host}`,
        inbound: [{ port: 80, tags: { "kuma.io/service": app } }],
        outbound,
      };
      return { type: "Dataplane", mesh, name: `${app}-1`, labels: { app }, networking };
    };
    const backendRef = { kind: "MeshMultiZoneService", labels: { "kuma.io/display-name": "any-stock" }, port: 80 };
    await eventually(() => shop.east.apply([dataplane("till", 1, [{ port: 81, backendRef }]), dataplane("stock", 2)]));
    await eventually(() => shop.west.apply(dataplane("stock", 3)));

    await go("/services?tab=resources&mesh=depot");
    await row(page, "any-stock", "MeshMultiZoneService").waitFor();
    await row(page, "till", "Zone east").waitFor();
    await go("/map?mesh=depot");
    await row(page, /^till east\s*stock east/, "Allowed", "Direct").waitFor();
    await row(page, /^till east\s*stock west/, "Allowed", "west ingress")
      .getByRole("link", { name: "Explain" })
      .click();
    await shows(page.locator(".verdict"), "Allowed");

    for (const [zone, name] of /** @type {const} */ ([
      ["east", "till"],
      ["east", "stock"],
      ["west", "stock"],
    ])) {
      await shop[zone].send(`DELETE /meshes/depot/dataplanes/${name}-1`);
    }
    await eventually(() => shop.global.send("DELETE /meshes/depot"));
  }),
);

test(
  "a proxy is found by keyboard, and shows its ports, its policies and its Envoy",
  asAdmin(async (page, go) => {
    await go("/proxies");
    await shows(page, "1–8 of 8");
    await review(page, "proxies");
    await page.getByLabel("Zone").selectOption("west");
    await shows(page, "1–4 of 4");
    await page.getByRole("searchbox").fill("nothing-like-it");
    await shows(page, "Nothing matches");

    await page.keyboard.press("Shift+Tab");
    await page.keyboard.press("/");
    await page.keyboard.type("storefront-1");
    await shows(page.getByRole("dialog"), "Dataplane · shop · east");
    await review(page, "search");
    await page.keyboard.press("Enter");
    await row(page, "storefront", "http", "Ready").waitFor();
    await row(page, "127.0.0.1:", "checkout").waitFor();
    await review(page, "proxy");

    // The last tab stays on show, with its search box, until the next has loaded.
    const tab = async (/** @type {string} */ name) => {
      await page.getByLabel("Sections").getByRole("link", { name }).press("Enter");
      await shows(page.getByLabel("Sections").locator("[aria-current]"), name);
    };
    await tab("Envoy config");
    await page.getByRole("searchbox").fill("cluster checkout");
    await shows(page, /^1–1 of 1$/);
    await page.locator("summary").press("Enter");
    await shows(page, "connect_timeout: 3s");
    await review(page, "proxy-config");
    await tab("Stats");
    await page.getByRole("searchbox").fill("cluster_manager");
    await row(page, "cluster_manager.active_clusters").waitFor();
    await review(page, "proxy-stats");
    await tab("Clusters");
    await row(page, "checkout", "Healthy", "west").waitFor();
    await review(page, "proxy-clusters");
    await tab("Policies");
    const inForce = row(page, "any service", "requestTimeout: 15s");
    await inForce.waitFor();
    assert.equal(await page.locator(":focus").innerText(), "Policies");
    await review(page, "proxy-policies");

    await inForce.getByRole("link", { name: "patience" }).click();
    await shows(page, "Definition", "Whole mesh");
    await review(page, "policy");
    await go("/meshes/shop/meshtrafficpermissions/to-orders?tab=proxies");
    await shows(page, "orders-1", "1–1 of 1");
    await review(page, "policy-proxies");
    await go("/proxies?role=ingress");
    await page.getByRole("link", { name: "ingress", exact: true }).click();
    await row(page, "payments", "shop").waitFor();
    await review(page, "ingress");
    await tab("YAML");
    await shows(page, "type: ZoneIngress");
  }),
);

test(
  "an edit is checked, previewed, applied, followed to each zone, and rolled back",
  asAdmin(async (page, go) => {
    await go("/meshes/shop/meshtimeouts/patience?tab=edit");
    await shows(page, "It is the same as what is stored");
    const editor = page.getByLabel("Resources, in YAML");
    const stored = await editor.inputValue();
    await editor.fill(stored.replace("15s", "soon"));
    await shows(page, "1 fault", "spec.to[0].default.http.requestTimeout");
    assert.match(await page.locator(".faulty").innerText(), /requestTimeout: soon/);
    await review(page, "editor-fault");

    await editor.fill(stored.replace("15s", "7s"));
    await shows(page, "MeshTimeout patience would be changed");
    await press(page, "Preview");
    await shows(page.locator("del"), "15s");
    await shows(page.locator("summary"), "storefront-1 (east)");
    await review(page, "editor-preview");
    assert.equal(await requestTimeout("patience"), "15s");

    shop.proxy("west-checkout-1").freeze(true);
    await press(page, "Apply");
    await row(page, "east", "Live").waitFor();
    await row(page, "west", "checkout-1", "Pending").waitFor();
    await review(page, "editor-spread");
    shop.proxy("west-checkout-1").freeze(false);
    await shows(page, "Live in 2 of 2 zones");

    await page.getByRole("link", { name: "History" }).click();
    await shows(page.locator("ins"), "requestTimeout: 7s");
    await review(page, "history");
    await press(page, "Roll back to this");
    await shows(page.getByRole("dialog").locator("ins"), "15s");
    await review(page, "rollback");
    await press(page.getByRole("dialog"), "Roll back");
    await shows(page, "Live in 2 of 2 zones");
    await review(page, "change");
    assert.equal(await requestTimeout("patience"), "15s");
  }),
);

test(
  "an edit does not overwrite one that was made meanwhile, and a deletion can be undone",
  asAdmin(async (page, go) => {
    await shop.global.apply(timeout("contested", "1s"));
    await go("/meshes/shop/meshtimeouts/contested?tab=edit");
    const editor = page.getByLabel("Resources, in YAML");
    await editor.fill((await editor.inputValue()).replace("1s", "2s"));
    await press(page, "Preview");
    await shows(page.locator("ins"), "2s");
    await shop.global.apply(timeout("contested", "9s"));
    await press(page, "Apply");
    await shows(page, "Someone else got there first");
    assert.equal(await requestTimeout("contested"), "9s");
    await press(page, "Preview against the latest");
    await shows(page.locator("del"), "9s");
    await press(page, "Apply");
    await shows(page, "Applied");

    await press(page, "Delete");
    await press(page.getByRole("dialog"), "Delete");
    await shows(page, /^Revision \d+$/, "Deleted");
    await press(page, "Roll back");
    await press(page.getByRole("dialog"), "Roll back");
    await eventually(async () => assert.equal(await requestTimeout("contested"), "2s"));
    await shop.global.send("DELETE /meshes/shop/meshtimeouts/contested");
  }),
);

test(
  "a rollout is started in the editor, followed and aborted",
  asAdmin(async (page, go) => {
    await go("/rollouts");
    await shows(page, "No rollouts yet");
    await page.getByRole("link", { name: "New policy" }).click();
    await shows(page, "MeshTimeout my-timeout would be created");
    await press(page, "Preview");
    await page.getByLabel("Stages").fill("east, west");
    await page.getByLabel("Soak").fill("1h");
    await press(page, "Apply");
    await row(page, "Stage 1", "east", "Soaking").waitFor();
    await row(page, "Stage 2", "west", "Waiting").waitFor();
    await shows(page, "Live in 1 of 2 zones");
    await review(page, "rollout");
    await go("/");
    await shows(page, "Nothing is wrong");
    await page.getByRole("link", { name: "rollout 1", exact: true }).click();
    await press(page, "Abort");
    await press(page.getByRole("dialog"), "Abort");
    await shows(page, "Taken back in");
    await assert.rejects(requestTimeout("my-timeout"), /does not exist/);
    await go("/rollouts");
    await row(page, "Reverted", "my-timeout").waitFor();
    await review(page, "rollouts");
  }),
);

test(
  "the other lists show what the mesh holds",
  asAdmin(async (page, go) => {
    for (const [name = "", ...texts] of [
      ["policies", "to-cart", "MeshTrafficPermission", "app=cart"],
      ["services", "checkout", "Online", "west"],
      ["resources", "east", "Zone"],
      ["changes", "MeshTimeout patience created", "ada"],
    ]) {
      await go(`/${name}`);
      await row(page, ...texts).waitFor();
      await review(page, name);
    }
    await go("/meshes/shop/meshtimeouts/never-was");
    await shows(page, "This MeshTimeout does not exist");
    await go("/constructor/%");
    await shows(page, "No such page");
  }),
);

test("a zone shows its own proxies, its part of the map, and copies that it cannot edit", () =>
  visit(browser, shop.west.url, "", async (page, go) => {
    await go("/");
    await shows(page, "Zone west", "Not signed in", "Nothing is wrong");
    await row(page, "west", "Live", "4 / 4").waitFor();
    await review(page, "zone-overview");
    await go("/map");
    await row(page, /^storefront east\s*checkout west/, "Allowed", "west ingress").waitFor();
    assert.equal(await row(page, /^storefront east\s*cart/).count(), 0);
    await row(page, /^storefront east\s*checkout west/)
      .getByRole("link", { name: "to-checkout" })
      .click();
    await shows(page, "This is a synced copy");
    assert.equal(await page.getByRole("link", { name: "Edit" }).count(), 0);
    await go("/new");
    await shows(page, "You need to sign in");
  }));

test("a token is asked for, its role is obeyed, and its revocation ends the visit", () =>
  visit(browser, shop.global.url, "", async (page) => {
    const token = await shop.global.token("user", { name: "vera", groups: ["viewers"] });
    await shop.global.apply({ ...timeout("not-for-vera", "1s"), mesh: "default" });
    await page.goto(`${shop.global.url}/gui#/policies`);
    await page.getByLabel("User token").fill("guess");
    await press(page, "Sign in");
    await shows(page, "That token is no good");
    await review(page, "sign-in");
    await page.getByLabel("User token").fill(token);
    await page.keyboard.press("Enter");
    await shows(page, "vera", "patience");
    assert.equal(await page.getByText("not-for-vera").count(), 0);
    await page.getByRole("link", { name: "New policy" }).click();
    await shows(page, "You may not do this", 'No role lets "vera"');
    await page.getByRole("link", { name: "Overview" }).click();
    await shows(page, "Nothing is wrong", "6 / 6");

    const { jti } = JSON.parse(Buffer.from(token.split(".")[1] ?? "", "base64url").toString());
    await shop.global.apply({ type: "GlobalSecret", name: "user-token-revocations", data: btoa(jti) });
    await shows(page, "Your token was turned away");
    assert.equal(await page.getByText("east").count(), 0);
    await shop.global.send("DELETE /meshes/default/meshtimeouts/not-for-vera");
  }));

test(
  "the overview tells, live, of a rejection, a lost proxy, a lost zone and a lost global",
  asAdmin(async (page, go) => {
    await go("/");
    await shows(page, "Nothing is wrong");
    await row(page, "east", "Online", "Live", "4 / 4").waitFor();
    await review(page, "overview");

    await shop.global.apply(BAD_PATCH);
    await row(page, "MeshProxyPatch bad-patch is refused by Envoy in zone west", "orders-1").waitFor();
    shop.proxy("west-payments-1").kill();
    await shows(page, "1 proxy in zone west is offline");
    shop.east.kill();
    await shows(page, "Zone east is offline");
    await shop.global.apply(timeout("patience", "16s"));
    await row(page, "east", "Offline", "1 change").waitFor();
    await review(page, "overview-troubled");

    await page.getByRole("link", { name: "bad-patch", exact: true }).first().click();
    await shows(page, "Definition", "is refused by Envoy");
    await go("/map?mesh=shop");
    await shows(page, "Zone east is missing from the map");
    await go("/proxies?state=rejecting");
    await shows(page, "orders-1", "1–1 of 1");

    shop.global.kill();
    await shows(page, "The control plane does not answer", "orders-1");
    await shop.global.start();
    await shop.global.send("DELETE /meshes/shop/meshproxypatches/bad-patch");
    await shows(page, "Nothing matches");
    assert.equal(await page.getByText("The control plane does not answer").count(), 0);
  }),
);
