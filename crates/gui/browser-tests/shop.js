// The mesh that the tests look at: a shop in two zones, with an Envoy for each proxy.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { ControlPlane, eventually, folder, freePort } from "./processes.js";

const ROLES = [{ name: "viewer", groups: ["viewers"], rules: [{ verbs: ["read"], types: ["*"], meshes: ["shop"] }] }];

/** The services of each zone, and those that they call. */
const CALLS = {
  east: { storefront: ["cart", "catalog", "checkout"], cart: ["catalog", "payments"], catalog: ["search"] },
  west: { checkout: ["payments", "orders"], orders: [], payments: [] },
};

/** @type {(service: string, callers: string[]) => object} */
export const permission = (service, callers) => ({
  type: "MeshTrafficPermission",
  mesh: "shop",
  name: `to-${service}`,
  spec: {
    targetRef: { kind: "Dataplane", labels: { app: service } },
    from: callers.map((caller) => ({
      targetRef: { kind: "MeshSubset", tags: { "kuma.io/service": caller } },
      default: { action: "Allow" },
    })),
  },
});

/** @type {(name: string, requestTimeout: string) => object} */
export const timeout = (name, requestTimeout) => ({
  type: "MeshTimeout",
  mesh: "shop",
  name,
  spec: { to: [{ targetRef: { kind: "Mesh" }, default: { connectionTimeout: "3s", http: { requestTimeout } } }] },
});

export async function openShop() {
  const roles = join(folder, "roles.yaml");
  writeFileSync(roles, JSON.stringify({ roles: ROLES }));
  const global = await ControlPlane.launch("global", {
    API_SERVER_AUTHZ_ROLES_FILE: roles,
    API_SERVER_AUTHN_ANONYMOUS: "none",
  });
  const admin = await eventually(() => global.token("user", { name: "ada", groups: ["mesh-system:admin"] }));
  const mtls = { enabledBackend: "ca", backends: [{ name: "ca", type: "builtin" }] };
  const search = {
    match: { type: "HostnameGenerator", port: 9200, protocol: "http" },
    endpoints: [{ address: "127.0.0.1", port: await freePort() }],
  };
  for (const documents of [
    { type: "Mesh", name: "shop", mtls, routing: { zoneEgress: true }, skipCreatingInitialPolicies: ["MeshTimeout"] },
    { type: "MeshExternalService", mesh: "shop", name: "search", spec: search },
    [
      permission("storefront", ["storefront"]),
      permission("cart", ["storefront"]),
      permission("catalog", ["storefront", "cart"]),
      permission("checkout", ["storefront"]),
      permission("orders", ["checkout"]),
      permission("payments", ["checkout"]),
    ],
    timeout("patience", "15s"),
  ]) {
    await global.apply(documents, "", admin);
  }

  const [east, west] = await Promise.all([global.launchZone("east"), global.launchZone("west")]);
  await Promise.all([east, west].map((zone) => eventually(() => zone.get("/meshes/shop/meshtimeouts"))));
  const [ingress, egress] = [await freePort(), await freePort()];
  const advertised = { port: ingress, advertisedAddress: "127.0.0.1", advertisedPort: ingress };
  /** @type {(zone: ControlPlane, calls: Record<string, string[]>) => ReturnType<ControlPlane["launchProxy"]>[]} */
  const sidecars = (zone, calls) =>
    Object.entries(calls).map(async (each) => zone.launchProxy(await dataplane(...each), global));
  const started = await Promise.all([
    east.launchProxy({ type: "ZoneEgress", name: "egress", networking: { port: egress } }, global),
    west.launchProxy({ type: "ZoneIngress", name: "ingress", networking: advertised }, global),
    ...sidecars(east, CALLS.east),
    ...sidecars(west, CALLS.west),
  ]);
  await eventually(async () => assert.equal((await global.get("/_proxies?state=online")).total, started.length));
  // East learns of west's ingress, and finds that it answers, with no event on global to draw a map again.
  await eventually(async () => {
    const { calls = [] } = await global.get("/meshes/shop/_map");
    assert.ok(calls.some((/** @type {{egress?: true, ingress?: true}} */ call) => call.egress && call.ingress));
  });
  const proxy = (/** @type {string} */ name) => started.find((each) => each.name === name) ?? assert.fail(name);
  return { global, east, west, admin, proxy };
}

/**
 * @param {string} service
 * @param {string[]} callees
 */
async function dataplane(service, callees) {
  const tags = { "kuma.io/service": service, "kuma.io/protocol": "http", version: "v1" };
  const inbound = [{ name: "http", port: await freePort(), servicePort: await freePort(), tags }];
  const outbound = [];
  for (const name of callees) {
    const external = {
      backendRef: { kind: "MeshExternalService", labels: { "kuma.io/display-name": name }, port: 9200 },
    };
    outbound.push({
      port: await freePort(),
      ...(name === "search" ? external : { tags: { "kuma.io/service": name } }),
    });
  }
  return {
    type: "Dataplane",
    mesh: "shop",
    name: `${service}-1`,
    labels: { app: service },
    networking: { inbound, outbound },
  };
}
