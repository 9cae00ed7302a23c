/** The parts of the REST API's answers that the pages read. A field with its default value is often left out. */
declare namespace Rest {
  type Json = null | boolean | number | bigint | string | Json[] | { [name: string]: Json };
  type Labels = Record<string, string>;
  type Page<T> = { total: number; items: T[] };
  type Fault = { field: string; reason: string; line?: number };
  type Problem = { detail?: string; invalid_parameters?: Fault[] };
  type User = { name: string; groups: string[] };

  type Type = {
    name: string;
    path: string;
    shortName: string;
    scope: "Mesh" | "Global";
    readOnly: boolean;
    policy?: { hasToTargetRef: boolean; hasRulesTargetRef: boolean };
  };
  /** A resource by the name under which this control plane stores it. */
  type Key = { type: string; mesh?: string; name: string };
  /** A resource by the name that its author gave it. */
  type Named = Key & { namespace?: string; zone?: string };
  type Meta = Key & { labels?: Labels };
  type TargetRef = {
    kind?: string;
    name?: string;
    labels?: Labels;
    tags?: Labels;
    sectionName?: string;
    proxyTypes?: string[];
  };
  type Resource = Meta & {
    modificationTime?: string;
    rejections?: Rejection[];
    spec?: { targetRef?: TargetRef; to?: { targetRef?: TargetRef }[] };
    status?: Json;
  };
  type TagService = Key & { status?: string; dataplanes?: { total?: number; online?: number }; zones?: string[] };

  type Summary = { zone?: string; federated?: boolean; hasHistory?: boolean; zones: ZoneSummary[] };
  type ZoneSummary = {
    name: string;
    link?: { online: boolean; enabled: boolean; since?: string; version?: string };
    proxies: number;
    online: number;
    rejecting: number;
    expiring: number;
    firstExpiry?: string;
    launcherVersions: Record<string, number>;
    envoyVersions: Record<string, number>;
  };
  type ProxyRow = Named & {
    displayName: string;
    zone: string;
    role: string;
    address?: string;
    services?: string[];
    online: boolean;
    since?: string;
    rejecting?: boolean;
    launcherVersion?: string;
    envoyVersion?: string;
    certificateExpiry?: string;
    expiring?: boolean;
  };

  type Status = { revision?: number; state: string; zones: ZoneStatus[] };
  type ZoneStatus = {
    zone: string;
    state: string;
    reason?: string;
    behind?: { proxy: Named; lag: string }[];
    behindCount?: number;
    offlineCount?: number;
    rejections?: Rejection[];
  };
  type Rejection = {
    by: "envoy" | "translation" | "sync";
    resource: Named;
    message: string;
    zone?: string;
    proxies?: string[];
  };
  type Finding = { code: string; mesh: string; resource: Named; message: string };

  type Networking = {
    address?: string;
    port?: number;
    advertisedAddress?: string;
    advertisedPort?: number;
    inbound?: Inbound[];
    outbound?: { address?: string; port: number; tags?: Labels; backendRef?: TargetRef & { port?: number } }[];
    listeners?: { type: string; name?: string; address?: string; port: number; state?: string }[];
    gateway?: { tags?: Labels };
    transparentProxying?: { reachableServices?: string[] };
  };
  type Inbound = {
    name?: string;
    port: number;
    servicePort?: number;
    protocol?: string;
    state?: string;
    health?: { ready?: boolean };
    tags?: Labels;
  };
  type Proxy = Resource & {
    networking?: Networking;
    availableServices?: { mesh: string; instances?: number; tags?: Labels }[];
  };
  type Subscription = {
    controlPlaneInstanceId?: string;
    connectTime?: string;
    disconnectTime?: string;
    status: { lastUpdateTime?: string };
    version: { kumaDp: { version?: string }; envoy: { version?: string } };
  };
  type Insight = {
    subscriptions?: Subscription[];
    mTLS?: { certificateExpirationTime?: string; issuedBackend?: string };
  };
  type Overview = { dataplaneInsight?: Insight; zoneIngressInsight?: Insight; zoneEgressInsight?: Insight };

  type Merged = { conf: Json; origin: Meta[]; matchers?: { key: string; value: string; not: boolean }[] };
  type Entry = { conf: Json[]; origin: { resourceMeta: Meta }[] };
  type OnPort<T> = { inbound: { name?: string; port: number }; rules: T[] };
  type Rules = { rules: KindRules[]; httpMatches: { hash: string; match: Json }[] };
  type KindRules = {
    type: string;
    proxyRule?: Merged;
    toRules: Merged[];
    toResourceRules: (Entry & { resourceMeta: Meta; resourceSectionName: string })[];
    fromRules: OnPort<Merged>[];
    inboundRules: OnPort<Entry & { match?: Json }>[];
    warnings: string[];
  };

  type Touched = Key & { result: string };
  type Commit<T = Touched> = { revision: number; author: string; time?: string; items: T[] };
  type Commits = { items: Commit[]; before?: number };
  type Edit = Touched & { before?: Resource; after?: Resource };
  type Version = { revision: number; author?: string; time?: string; result?: string; resource?: Resource };
  type Applied = {
    revision: number;
    rollout?: number;
    items: (Touched & { warnings?: Fault[] })[];
    preview?: Preview;
  };

  type Party = { zone: string; name: string };
  type Difference = { path: string; before?: Json; after?: Json };
  type Absent = { zone?: string; reason: string };
  type Preview = {
    resources: (Touched & { differences: Difference[]; hidden?: boolean })[];
    groups: ProxyGroup[];
    calls: { mesh: string; allowed: boolean; from: Party[]; to: Party[]; reason: string }[];
    setbacks: { zone: string; resource: Named; message: string }[];
    notPreviewed: Absent[];
  };
  type ProxyGroup = {
    type: string;
    result: string;
    proxies: Party[];
    changes: { type: string; names: string[]; result: string; differences: Difference[] }[];
    omitted?: number;
  };

  type Rollout = {
    id: number;
    state: string;
    reason?: string;
    author: string;
    startTime?: string;
    endTime?: string;
    soak: string;
    timeout: string;
    stages: Stage[];
    items: Touched[];
    revertRevision?: number;
  };
  type Stage = { zones: string[]; state: string; revision?: number; liveTime?: string };

  type ServiceMap = { services: MapService[]; calls: MapCall[]; truncated?: boolean; notMapped: Absent[] };
  type MapService = Party & { proxies: number; external?: boolean };
  type MapCall = {
    from: Party;
    to: Party;
    called: string;
    verdict: string;
    egress?: boolean;
    ingress?: boolean;
    policies?: Named[];
    reason: string;
  };

  type Setting = { side: string; field: string; value: Json; policy: Named };
  type Explanation = {
    verdict: string;
    reason: string;
    from: Party;
    identities: string[];
    to: string;
    listener?: string;
    protocol?: string;
    route?: { policy: Named; matches: string[] };
    status?: number;
    backends: Backend[];
    settings: Setting[];
    notes: string[];
  };
  type Backend = {
    service: string;
    tags?: Labels;
    weight: number;
    mtls: boolean;
    endpoints: { address: string; port: number; zone: string; remote: boolean; weight: number; priority: number }[];
    receptions: Reception[];
    settings?: Setting[];
  };
  type Reception = {
    zone: string;
    proxies: string[];
    standby?: boolean;
    verdict: string;
    policy?: Named;
    reason: string;
    settings?: Setting[];
  };
}
