//! What the later steps of a policy make of a step's `value`, as far as that is known without a proxy.

use prost::{Message, Name};
use ursa_model::Str;
use ursa_translate::envoy::{
    cluster::Cluster,
    hcm::HttpFilter,
    listener::{Filter, Listener},
    route::VirtualHost,
};

use super::{FilterOperation, Modification, Operation};

/// Keeps the cost of checking a policy in proportion to its length.
const MOST_PATCHES_FOLLOWED: usize = 16;

pub(super) trait Patched: Message + Name + Default + Clone {
    /// Applies the patches of its own kind that may be meant for it.
    fn follow(&mut self, later: &[Modification]) -> Result<(), String>;
}

macro_rules! patched {
    ($message:ty, $field:ident, $patch:path) => {
        impl Patched for $message {
            fn follow(&mut self, later: &[Modification]) -> Result<(), String> {
                let name = self.name.clone();
                let changes = later.iter().filter_map(|step| step.$field.as_ref());
                changes
                    .filter(|change| change.operation == $patch)
                    .filter(|change| may_be(&name, change.r#match.as_ref().and_then(|only| only.name.as_ref())))
                    .take(MOST_PATCHES_FOLLOWED)
                    .try_for_each(|change| change.patch(self))
            }
        }
    };
}

patched!(Cluster, cluster, Operation::Patch);
patched!(Listener, listener, Operation::Patch);
patched!(VirtualHost, virtual_host, Operation::Patch);
patched!(Filter, network_filter, FilterOperation::Patch);
patched!(HttpFilter, http_filter, FilterOperation::Patch);

/// A value that is merged in need not have a name.
fn may_be(name: &str, wanted: Option<&Str>) -> bool {
    name.is_empty() || wanted.is_none_or(|wanted| wanted == name)
}
