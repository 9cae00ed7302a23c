mod apply;
mod constraints;
mod edit;
mod filters;
mod json_patch;
mod later;
mod rules;
mod snippet;
#[cfg(test)]
mod tests;
mod validate;

use ursa_model::{Check, Descriptor, Flow, Key, Labels, NoStatus, PolicyShape, Spec, Str, TargetRef, choices, records};

records! {
    /// Edits the Envoy configuration that all other policies have made.
    pub struct MeshProxyPatch {
        /// The proxies that it configures; the whole mesh by default.
        pub target_ref: Option<TargetRef>,
        #[required]
        pub default: Conf,
    }

    pub struct Conf {
        /// The lists of all policies are joined, and applied in order.
        pub append_modifications: Option<Vec<Modification>>,
    }

    /// Give one field.
    pub struct Modification {
        pub cluster: Option<ResourceChange<ClusterMatch>>,
        pub listener: Option<ResourceChange<ListenerMatch>>,
        pub network_filter: Option<FilterChange>,
        pub http_filter: Option<FilterChange>,
        pub virtual_host: Option<ResourceChange<VirtualHostMatch>>,
    }

    pub struct ResourceChange<Match> {
        /// What to change; everything by default.
        pub r#match: Option<Match>,
        #[required]
        pub operation: Operation,
        /// Envoy YAML: what to add, or the fields to merge in. Lists are appended to.
        pub value: Option<Str>,
        /// For Patch, instead of `value`.
        pub json_patches: Option<Vec<JsonPatch>>,
    }

    pub struct FilterChange {
        /// What to change; everything by default.
        pub r#match: Option<FilterMatch>,
        #[required]
        pub operation: FilterOperation,
        /// Envoy YAML: the filter to add, or one whose `typedConfig` is merged in.
        pub value: Option<Str>,
        /// For Patch, instead of `value`. Paths start inside the filter's `typedConfig`.
        pub json_patches: Option<Vec<JsonPatch>>,
    }

    pub struct ClusterMatch {
        /// What made it, such as inbound, outbound or transparent.
        pub origin: Option<Str>,
        pub name: Option<Str>,
    }

    pub struct ListenerMatch {
        /// What made it, such as inbound, outbound or transparent.
        pub origin: Option<Str>,
        pub name: Option<Str>,
        /// Tags of the inbound or outbound that it serves.
        pub tags: Option<Labels>,
    }

    pub struct FilterMatch {
        /// What made the listener, such as inbound, outbound or transparent.
        pub origin: Option<Str>,
        /// The filter to patch or remove, or to add the new one beside.
        pub name: Option<Str>,
        pub listener_name: Option<Str>,
        /// Tags of the inbound or outbound that the listener serves.
        pub listener_tags: Option<Labels>,
    }

    pub struct VirtualHostMatch {
        /// What made the listener, such as inbound, outbound or transparent.
        pub origin: Option<Str>,
        pub name: Option<Str>,
        pub route_configuration_name: Option<Str>,
    }

    /// A step of RFC 6902. `add` makes missing parents, and `remove` lets a missing path pass.
    pub struct JsonPatch {
        #[required]
        pub op: JsonOperation,
        /// A JSON pointer, with field names in camel case. A negative index counts from the end.
        #[required]
        pub path: Str,
        /// For add and replace.
        pub value: Option<serde_json::Value>,
        /// For move and copy.
        pub from: Option<Str>,
    }
}

choices! {
    pub enum Operation {
        Add,
        Remove,
        Patch,
    }

    pub enum FilterOperation {
        Remove,
        Patch,
        AddFirst,
        AddBefore,
        AddAfter,
        AddLast,
    }

    pub enum JsonOperation {
        Add = "add",
        Remove = "remove",
        Replace = "replace",
        Move = "move",
        Copy = "copy",
    }
}

impl Spec for MeshProxyPatch {
    type Status = NoStatus;

    const DESCRIPTOR: &'static Descriptor = &Descriptor {
        flow: Flow::POLICY,
        policy: Some(PolicyShape { to: false, from: false, rules: false, from_as_rules: false }),
        ..Descriptor::of::<Self>("MeshProxyPatch", "meshproxypatches", "mpp")
    };

    fn validate(&self, _: &Key, labels: &Labels, check: &mut Check<'_>) {
        validate::policy(self, labels, check);
    }
}
