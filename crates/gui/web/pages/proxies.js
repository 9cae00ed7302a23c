import { h } from "../lib/dom.js";
import { href, pathOf } from "../lib/route.js";
import { concernsProxies, session } from "../lib/session.js";
import { capital, fullName, some } from "../lib/words.js";
import { badge, button, empty, heading, link, mono, muted, stateSince, when } from "../parts/basics.js";
import { pagedList } from "../parts/list.js";

/** @import {Choices} from "../parts/fields.js" */

/** @type {Choices} */
const ROLES = [
  ["", "Any role"],
  ["sidecar", "Sidecars"],
  ["gateway", "Gateways"],
  ["ingress", "Ingresses"],
  ["egress", "Egresses"],
];
/** @type {Choices} */
const STATES = [
  ["", "Any state"],
  ["online", "Online"],
  ["offline", "Offline"],
  ["rejecting", "Rejecting"],
  ["expiring", "Certificate overdue"],
];

/** @param {import("../lib/route.js").Visit} visit */
export function proxiesPage(visit) {
  /** @type {import("../parts/list.js").List<Rest.ProxyRow>} */
  const list = {
    on: concernsProxies,
    ask: ({ search, mesh, zone, role, state, version }) => ["/_proxies", { search, mesh, zone, role, state, version }],
    filters: (filters) => {
      const version = visit.query.get("version");
      const onlyVersion = button(`Version ${version} ×`, () => {
        filters.set({ version: "" });
        onlyVersion.remove();
      });
      return [
        filters.search("Search by name, address, tag or label"),
        version && onlyVersion,
        filters.meshes(),
        filters.zones(),
        filters.select("role", "Role", ROLES),
        filters.select("state", "State", STATES),
      ];
    },
    columns: [
      ["Name", (row) => link(href(pathOf(row)), h("strong", {}, fullName({ ...row, name: row.displayName })))],
      [
        "State",
        (row) => (row.rejecting ? badge("rejecting") : stateSince(row.online ? "online" : "offline", row.since)),
      ],
      ["Serves", (row) => (row.role === "sidecar" && row.services ? some(row.services, 2) : muted(capital(row.role)))],
      ["Mesh", (row) => row.mesh],
      !session.zone && ["Zone", (row) => row.zone],
      ["Address", (row) => row.address && mono(row.address)],
      ["Envoy", (row) => row.envoyVersion],
      [
        "Certificate expires",
        (row) => row.certificateExpiry && h("span", row.expiring ? "alarm" : "muted", when(row.certificateExpiry)),
        "tight",
      ],
    ],
    none: () =>
      empty(
        "No proxies yet",
        "Start one beside your application with ursa-dp run, or label a Kubernetes namespace for injection.",
      ),
  };
  return [heading({ title: "Proxies", below: "Sidecars, gateways, ingresses and egresses." }), pagedList(visit, list)];
}
