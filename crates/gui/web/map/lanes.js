// Turns a service map into one small graph for each zone. Calls come in at its left, and leave at its right.

/**
 * @typedef {object} Spot
 * @property {"service" | "ingress" | "egress" | "entry" | "exit" | "bend"} kind The last three are only points.
 * @property {number} column
 * @property {Rest.MapService} [service]
 * @property {Spot[]} before
 * @property {Spot[]} after
 * @property {number} y
 */
/** @typedef {{from: Spot, to: Spot, calls: Rest.MapCall[]}} Leg */
/** @typedef {{zone: string, spots: Map<string, Spot>, legs: Map<string, Leg>, idle: Rest.MapService[]}} Lane */
/** @typedef {Leg & {source: Lane, target: Lane}} Trunk */

/** The lane of external services. No zone can have this name. */
export const OUTSIDE = "(outside)";
export const MOST_COLUMNS = 4;

/** @param {Rest.Party} party */
export const idOf = ({ zone, name }) => `${zone}/${name}`;

/**
 * @param {Rest.ServiceMap} map
 * @param {Rest.ProxyRow[]} gates The zones' ingresses and egresses.
 * @param {string} [chosen] The one service that the calls are about.
 */
export function lanesOf({ services, calls, truncated }, gates, chosen) {
  // Only a whole map can tell which services and gates no call touches.
  const withIdle = !chosen && !truncated;
  const known = new Map(services.map((service) => [idOf(service), service]));
  const serviceOf = (/** @type {Rest.Party} */ party) => known.get(idOf(party)) ?? { ...party, proxies: 0 };
  const homeOf = (/** @type {Rest.Party} */ party) => (serviceOf(party).external ? OUTSIDE : party.zone);
  const ends = calls.flatMap((call) => [call.from, call.to]);
  const busy = new Set(ends.map(idOf));
  const idle = withIdle ? services.filter((service) => !busy.has(idOf(service)) && !service.external) : [];
  const zones = [...new Set([...ends, ...idle].map(homeOf))].sort(
    (a, b) => +(a === OUTSIDE) - +(b === OUTSIDE) || a.localeCompare(b),
  );

  const plans = zones.map((zone) => {
    const depths = depthsOf(calls.filter((call) => homeOf(call.from) === zone && homeOf(call.to) === zone));
    /** @type {Lane} */
    const lane = { zone, spots: new Map(), legs: new Map(), idle: idle.filter((service) => service.zone === zone) };
    return { lane, depths };
  });
  const columns = Math.max(2, ...plans.flatMap(({ depths }) => [...(depths?.values() ?? [chosen ? 3 : 2])]));

  /** @type {Map<string, Trunk>} */
  const trunks = new Map();
  for (const call of calls) {
    const [source, target] = [call.from, call.to].map((end) => plans.find(({ lane }) => lane.zone === homeOf(end)));
    if (!source || !target) continue;
    // Where calls go round in circles, callers are drawn on the left and again, as servers, on the right.
    // The chosen service stands between them.
    /** @type {(plan: (typeof plans)[0], party: Rest.Party, side: number) => Spot} */
    const place = ({ lane, depths }, party, side) => {
      const column = depths ? (depths.get(party.name) ?? 1) : party.name === chosen ? 2 : side;
      return spot(lane, `${column}/${party.name}`, "service", column, serviceOf(party));
    };
    const [from, to] = [place(source, call.from, 1), place(target, call.to, columns)];
    if (source === target) {
      join(source.lane, from, to, call, "from");
      continue;
    }
    const [leaving, entering] = /** @type {const} */ ([
      call.egress ? "egress" : "exit",
      call.ingress ? "ingress" : "entry",
    ]);
    const [out, into] = [spot(source.lane, leaving, leaving, columns + 1), spot(target.lane, entering, entering, 0)];
    join(source.lane, from, out, call, "to");
    join(target.lane, into, to, call, "from");
    const id = `${source.lane.zone}/${leaving}/${target.lane.zone}`;
    const trunk = trunks.get(id) ?? { from: out, to: into, calls: [], source: source.lane, target: target.lane };
    trunks.set(id, trunk);
    trunk.calls.push(call);
  }
  for (const { lane } of plans) {
    const has = (/** @type {string} */ role) =>
      withIdle && gates.some((gate) => gate.zone === lane.zone && gate.role === role);
    if (has("ingress")) spot(lane, "ingress", "ingress", 0);
    if (has("egress")) spot(lane, "egress", "egress", columns + 1);
  }
  return { lanes: plans.map(({ lane }) => lane), trunks: [...trunks.values()], columns };
}

/**
 * The column of each service, such that every call goes to the right. `undefined` if that takes too many.
 * @param {Rest.MapCall[]} calls
 */
function depthsOf(calls) {
  /** @type {Map<string, number>} */
  const depths = new Map();
  const depth = (/** @type {Rest.Party} */ party) => depths.get(party.name) ?? 1;
  for (;;) {
    const backward = calls.find(({ from, to }) => depth(to) <= depth(from));
    if (!backward) return depths;
    if (depth(backward.from) === MOST_COLUMNS) return undefined;
    depths.set(backward.to.name, depth(backward.from) + 1);
  }
}

/**
 * @param {Lane} lane
 * @param {string} id
 * @param {Spot["kind"]} kind
 * @param {number} column
 * @param {Rest.MapService} [service]
 */
function spot(lane, id, kind, column, service) {
  const found = lane.spots.get(id) ?? { kind, column, service, before: [], after: [], y: 0 };
  lane.spots.set(id, found);
  return found;
}

/**
 * Takes a call across the columns between two spots, by bends that keep it clear of the services there.
 * @param {Lane} lane
 * @param {Spot} first
 * @param {Spot} last
 * @param {Rest.MapCall} call
 * @param {"from" | "to"} shared The end whose calls are drawn as one line for as long as they can be.
 */
function join(lane, first, last, call, shared) {
  const name = (/** @type {Spot} */ end) => `${end.kind}/${end.column}/${end.service?.name}`;
  const bundle = name(shared === "from" ? first : last);
  for (let [from, column] = [first, first.column + 1]; column <= last.column; column++) {
    const to = column === last.column ? last : spot(lane, `bend/${column}/${bundle}`, "bend", column);
    const id = [from, to].map((end) => (end.kind === "bend" ? `${end.column}/${bundle}` : name(end))).join(">");
    const leg = lane.legs.get(id) ?? { from, to, calls: [] };
    if (!lane.legs.has(id)) {
      lane.legs.set(id, leg);
      from.after.push(to);
      to.before.push(from);
    }
    leg.calls.push(call);
    from = to;
  }
}
