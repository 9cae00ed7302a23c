// What the editor starts with, for the types that are written most.

import { session } from "../lib/session.js";
import { toYaml } from "../lib/yaml.js";

const SERVICE = { kind: "MeshService", name: "backend" };

/** @param {object} conf */
const toMesh = (conf) => ({ to: [{ targetRef: { kind: "Mesh" }, default: conf }] });

/** @type {Record<string, object>} */
export const STARTERS = {
  MeshTimeout: toMesh({ http: { requestTimeout: "5s" } }),
  MeshRetry: toMesh({ http: { numRetries: 3, retryOn: ["5XX"] } }),
  MeshCircuitBreaker: toMesh({ connectionLimits: { maxConnections: 1024 } }),
  MeshRateLimit: {
    targetRef: { kind: "Dataplane", labels: { app: "backend" } },
    rules: [{ default: { local: { http: { requestRate: { num: 100, interval: "1s" } } } } }],
  },
  MeshTrafficPermission: {
    targetRef: { kind: "Dataplane", labels: { app: "backend" } },
    from: [
      { targetRef: { kind: "MeshSubset", tags: { "kuma.io/service": "frontend" } }, default: { action: "Allow" } },
    ],
  },
  MeshHTTPRoute: {
    to: [
      {
        targetRef: SERVICE,
        rules: [
          {
            matches: [{ path: { type: "PathPrefix", value: "/" } }],
            default: { backendRefs: [{ ...SERVICE, weight: 100 }] },
          },
        ],
      },
    ],
  },
  MeshExternalService: {
    match: { type: "HostnameGenerator", port: 443, protocol: "tcp" },
    endpoints: [{ address: "api.example.com", port: 443 }],
  },
  Mesh: { mtls: { enabledBackend: "ca", backends: [{ name: "ca", type: "builtin" }] } },
};

/**
 * @param {string} type
 * @param {string} mesh
 */
export function starter(type, mesh) {
  const name = `my-${type.replace(/^Mesh(?=.)/, "").toLowerCase()}`;
  const labels = session.federated && { labels: { "kuma.io/origin": "zone" } };
  const document =
    type === "Mesh" ? { type, name, ...STARTERS[type] } : { type, mesh, name, ...labels, spec: STARTERS[type] ?? {} };
  return `${toYaml(document)}\n`;
}
