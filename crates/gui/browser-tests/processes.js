// Real control planes and Envoys, on loopback.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, openSync, readFileSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { setTimeout } from "node:timers/promises";

/** Only so that a broken test ends. */
export const PATIENCE = 60_000;
export const folder = mkdtempSync(join(tmpdir(), "ursa-gui-"));

/** @type {Set<import("node:child_process").ChildProcess>} */
const running = new Set();
process.on("exit", () => {
  for (const child of running) kill(child);
  rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
});
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));

/** @param {string} name */
export function required(name) {
  const value = process.env[name];
  if (!value) throw new Error(`${name} is not set; run these tests with make test-gui`);
  return value;
}

/**
 * Tries until `attempt` succeeds, and otherwise fails as its last try did.
 * @template Result
 * @param {() => Promise<Result>} attempt
 */
export async function eventually(attempt) {
  for (const deadline = Date.now() + PATIENCE; ; await setTimeout(100)) {
    try {
      return await attempt();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

let nextPort = 12_000 + ((process.pid * 997) % 19_000);

/** It lies below the range that the kernel hands to outgoing connections, so it stays free while its user restarts. */
export async function freePort() {
  for (;;) {
    const port = nextPort++;
    const server = createServer().listen(port, "127.0.0.1");
    const isFree = await once(server, "listening").then(
      () => true,
      () => false,
    );
    await new Promise((closed) => server.close(closed));
    if (isFree) return port;
  }
}

/** With its children. @param {import("node:child_process").ChildProcess} child */
function kill(child) {
  if (running.delete(child) && child.pid) process.kill(-child.pid, "SIGKILL");
}

class Program {
  /** @type {import("node:child_process").ChildProcess | undefined} */
  #child;

  /**
   * @param {string} name
   * @param {string} binary
   * @param {Record<string, string | number>} settings Without `URSA_`.
   * @param {number} readinessPort
   */
  constructor(name, binary, settings, readinessPort) {
    this.name = name;
    this.binary = resolve(required("URSA_BINARIES"), binary);
    this.env = Object.fromEntries(Object.entries(settings).map(([key, value]) => [`URSA_${key}`, String(value)]));
    this.readiness = `http://127.0.0.1:${readinessPort}/ready`;
  }

  async start() {
    const log = join(folder, `${this.name}.log`);
    const output = openSync(log, "a");
    const child = spawn(this.binary, ["run"], {
      env: { ...this.env, HOME: folder },
      stdio: ["ignore", output, output],
      detached: true,
    });
    child.on("exit", () => running.delete(child)).unref();
    running.add(child);
    this.#child = child;
    await eventually(async () => {
      const isReady = await fetch(this.readiness).then(
        (answer) => answer.ok,
        () => false,
      );
      if (!isReady) throw new Error(`${this.name} is not ready:\n${readFileSync(log, "utf8").slice(-2000)}`);
    });
    return this;
  }

  kill() {
    if (this.#child) kill(this.#child);
  }

  /** Stops it from answering, or lets it go on, with its connections open. @param {boolean} isFrozen */
  freeze(isFrozen) {
    if (this.#child?.pid) process.kill(-this.#child.pid, isFrozen ? "SIGSTOP" : "SIGCONT");
  }
}

export class ControlPlane extends Program {
  url = "";
  /** KDS on global, and xDS in a zone. */
  port = 0;
  certificate = join(folder, this.name, "server.crt");

  /**
   * @param {string} name
   * @param {Record<string, string>} settings
   */
  static async launch(name, settings) {
    const [api, diagnostics, port] = [await freePort(), await freePort(), await freePort()];
    const own = {
      GENERAL_WORK_DIR: join(folder, name),
      API_SERVER_HTTP_INTERFACE: "127.0.0.1",
      API_SERVER_HTTP_PORT: api,
      API_SERVER_HTTPS_ENABLED: "false",
      DIAGNOSTICS_SERVER_PORT: diagnostics,
      ...(name === "global"
        ? { MODE: "global", MULTIZONE_GLOBAL_KDS_GRPC_PORT: port }
        : { MULTIZONE_ZONE_NAME: name, DP_SERVER_PORT: port }),
    };
    const plane = new ControlPlane(name, "ursa-cp", { ...own, ...settings }, diagnostics);
    return Object.assign(plane, { url: `http://127.0.0.1:${api}`, port }).start();
  }

  /** @param {string} name */
  async launchZone(name) {
    return ControlPlane.launch(name, {
      MULTIZONE_ZONE_GLOBAL_ADDRESS: `grpcs://127.0.0.1:${this.port}`,
      MULTIZONE_ZONE_KDS_ROOT_CA_FILE: this.certificate,
      MULTIZONE_ZONE_KDS_TOKEN: await this.token("zone", { zone: name, scope: ["cp"] }),
    });
  }

  /**
   * @param {{type: string, mesh?: string, name: string, networking: object}} resource
   * @param {ControlPlane} global
   */
  async launchProxy(resource, global) {
    const { type, mesh, name } = resource;
    const scope = type.replace("Zone", "").toLowerCase();
    const token = await (mesh
      ? global.token("dataplane", { mesh, name })
      : global.token("zone", { zone: this.name, scope: [scope] }));
    const [readiness, admin] = [await freePort(), { port: await freePort() }];
    const settings = {
      CONTROL_PLANE_URL: `https://127.0.0.1:${this.port}`,
      CONTROL_PLANE_CA_CERT_FILE: this.certificate,
      READINESS_PORT: readiness,
      DATAPLANE_RUNTIME_RESOURCE: JSON.stringify({
        ...resource,
        networking: { address: "127.0.0.1", admin, ...resource.networking },
      }),
      DATAPLANE_RUNTIME_TOKEN: token,
      DATAPLANE_RUNTIME_BINARY_PATH: required("ENVOY"),
      DATAPLANE_RUNTIME_WORK_DIR: join(folder, `${this.name}-${name}`),
      DATAPLANE_RUNTIME_CONCURRENCY: 1,
    };
    return new Program(`${this.name}-${name}`, "ursa-dp", settings, readiness).start();
  }

  /**
   * As an admin, unless a token is given.
   * @param {string} line Such as `GET /meshes`.
   * @param {unknown} [body]
   */
  async send(line, body, token = "") {
    const [method, path] = line.split(" ");
    const headers = new Headers(token ? { authorization: `Bearer ${token}` } : {});
    const answer = await fetch(this.url + path, {
      method,
      headers,
      body: typeof body === "object" ? JSON.stringify(body) : body?.toString(),
    });
    const text = await answer.text();
    if (!answer.ok) throw new Error(`${line} on ${this.name}: ${text}`);
    return text;
  }

  /** @param {string} path */
  async get(path) {
    return JSON.parse(await this.send(`GET ${path}`));
  }

  /** @param {unknown} documents */
  async apply(documents, query = "", token = "") {
    return JSON.parse(await this.send(`POST /_apply${query}`, documents, token));
  }

  /**
   * @param {string} kind
   * @param {object} claims
   */
  token(kind, claims) {
    return this.send(`POST /tokens/${kind}`, { ...claims, validFor: "1h" });
  }
}
