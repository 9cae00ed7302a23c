mod apply;
mod filters;
mod matching;
#[cfg(test)]
mod tests;
mod validate;

use ursa_model::{
    Check, Descriptor, Flow, IntOrString, Key, Labels, NoStatus, PolicyShape, Spec, Str, TargetRef, choices,
    policy::{BackendRef, Header, HeaderMatch},
    records,
};

records! {
    /// Sends HTTP requests to other destinations, or changes them, by their path, method, headers and query.
    pub struct MeshHttpRoute {
        /// The callers that it configures; the whole mesh by default.
        pub target_ref: Option<TargetRef>,
        #[always]
        pub to: Vec<To>,
    }

    pub struct To {
        /// Has no effect: only a builtin gateway routes by host name.
        pub hostnames: Option<Vec<Str>>,
        /// The destination whose requests are routed.
        #[required]
        pub target_ref: TargetRef,
        /// Rules with equal `matches` are merged across policies.
        #[required]
        pub rules: Vec<Rule>,
    }

    pub struct Rule {
        /// A request must fit one of these.
        #[required]
        #[schemars(length(min = 1))]
        pub matches: Vec<Match>,
        #[required]
        pub default: RuleConf,
    }

    /// A request must fit every field that is given.
    pub struct Match {
        pub path: Option<PathMatch>,
        pub method: Option<Method>,
        pub query_params: Option<Vec<QueryParamMatch>>,
        pub headers: Option<Vec<HeaderMatch>>,
    }

    pub struct PathMatch {
        /// A prefix fits whole segments: `/v1` fits `/v1/cart` but not `/v12`.
        #[required]
        #[schemars(length(min = 1))]
        pub value: Str,
        #[required]
        pub r#type: PathMatchType,
    }

    pub struct QueryParamMatch {
        #[required]
        pub r#type: QueryParamMatchType,
        #[required]
        #[schemars(length(min = 1))]
        pub name: Str,
        #[required]
        pub value: Str,
    }

    pub struct RuleConf {
        /// Changes to the request or the response, in order.
        pub filters: Option<Vec<Filter>>,
        /// Where the requests go; by default to the destination that they were sent to.
        pub backend_refs: Option<Vec<BackendRef>>,
    }

    /// Give the field that `type` names.
    pub struct Filter {
        #[required]
        pub r#type: FilterType,
        pub request_header_modifier: Option<HeaderModifier>,
        pub response_header_modifier: Option<HeaderModifier>,
        pub request_redirect: Option<RequestRedirect>,
        pub url_rewrite: Option<UrlRewrite>,
        pub request_mirror: Option<RequestMirror>,
    }

    /// One header may appear only once in all three lists.
    pub struct HeaderModifier {
        /// Headers to overwrite.
        #[schemars(length(max = 16))]
        pub set: Option<Vec<Header>>,
        /// Headers to add beside any that are there.
        #[schemars(length(max = 16))]
        pub add: Option<Vec<Header>>,
        /// Names of headers to remove.
        #[schemars(length(max = 16))]
        pub remove: Option<Vec<Str>>,
    }

    /// Answers with a redirect. Parts of the URL that are not given are kept.
    pub struct RequestRedirect {
        pub scheme: Option<Scheme>,
        #[schemars(extend("format" = "hostname"))]
        pub hostname: Option<Str>,
        pub path: Option<PathRewrite>,
        #[schemars(range(min = 1, max = 65535))]
        pub port: Option<u32>,
        #[default("found")]
        #[schemars(extend("enum" = [301, 302, 303, 307, 308]))]
        pub status_code: u32,
    }

    /// Give the field that `type` names.
    pub struct PathRewrite {
        #[required]
        pub r#type: PathRewriteType,
        /// The new path.
        pub replace_full_path: Option<Str>,
        /// What replaces the prefix that the rule matched.
        pub replace_prefix_match: Option<Str>,
    }

    /// Changes the URL before the request is sent on.
    pub struct UrlRewrite {
        /// The new Host header.
        #[schemars(extend("format" = "hostname"))]
        pub hostname: Option<Str>,
        pub path: Option<PathRewrite>,
        /// Sets the Host header to the backend's host name. Only a builtin gateway can.
        pub host_to_backend_hostname: Option<bool>,
    }

    /// Sends a copy of the request elsewhere, and ignores the answer.
    pub struct RequestMirror {
        /// The share of requests to copy; all by default. Quote a fraction: "0.5".
        pub percentage: Option<IntOrString>,
        #[required]
        pub backend_ref: BackendRef,
    }
}

choices! {
    pub enum PathMatchType {
        Exact,
        PathPrefix,
        RegularExpression,
    }

    pub enum Method {
        Connect = "CONNECT",
        Delete = "DELETE",
        Get = "GET",
        Head = "HEAD",
        Options = "OPTIONS",
        Patch = "PATCH",
        Post = "POST",
        Put = "PUT",
        Trace = "TRACE",
    }

    pub enum QueryParamMatchType {
        Exact,
        RegularExpression,
    }

    pub enum FilterType {
        RequestHeaderModifier,
        ResponseHeaderModifier,
        RequestRedirect,
        UrlRewrite = "URLRewrite",
        RequestMirror,
    }

    pub enum Scheme {
        Http = "http",
        Https = "https",
    }

    pub enum PathRewriteType {
        ReplaceFullPath,
        ReplacePrefixMatch,
    }
}

fn found() -> u32 {
    302
}

impl Spec for MeshHttpRoute {
    type Status = NoStatus;

    const DESCRIPTOR: &'static Descriptor = &Descriptor {
        flow: Flow::POLICY,
        policy: Some(PolicyShape { to: true, from: false, rules: false, from_as_rules: false }),
        ..Descriptor::of::<Self>("MeshHTTPRoute", "meshhttproutes", "mhttpr")
    };

    fn validate(&self, _: &Key, labels: &Labels, check: &mut Check<'_>) {
        validate::policy(self, labels, check);
    }
}
