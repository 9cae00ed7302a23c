//! Lets a zone proxy pass on a subset that it has not been told of, to instances that belong to it.
//!
//! A chain's own match knows only whole server names, so the listener gets a matcher that takes their place.

use std::collections::{BTreeMap, HashMap};

use ursa_envoy::pb::xds::r#type::matcher::v3::{
    Matcher,
    matcher::{
        MatcherList, MatcherTree, MatcherType, OnMatch,
        matcher_list::FieldMatcher,
        matcher_tree::{MatchMap, TreeType},
        on_match,
    },
};
use ursa_model::label;

use super::variants::Group;
use crate::{
    envoy::protobuf::StringValue,
    plan::{ListenerPlan, predicate},
    service::tag_sni,
};

/// Envoy puts a server name in lower case before it matches it, so all of these are.
#[derive(PartialEq)]
pub(super) struct StandIn {
    /// What the server names of the service start with.
    start: String,
    /// Matches the server name of each subset that the group belongs to.
    pattern: String,
    /// The server name of the chain that leads to the group.
    chain: String,
}

impl StandIn {
    pub fn new(mesh: &str, Group { tags, way }: &Group) -> Self {
        let start = format!("{}{{", tags.value(label::SERVICE));
        let mut pattern = regex::escape(&start);
        // A server name has its tags in order, and always has the mesh.
        for (key, value) in tags.without(label::SERVICE).with("mesh", mesh).iter() {
            let pair = regex::escape(&format!("{key}={value}"));
            pattern += &match key.as_str().cmp("mesh") {
                std::cmp::Ordering::Less => format!("(?:{pair},)?"),
                std::cmp::Ordering::Equal => pair,
                std::cmp::Ordering::Greater => format!("(?:,{pair})?"),
            };
        }
        let [start, pattern, chain] = [start, pattern + r"\}", tag_sni(mesh, way)].map(|it| it.to_ascii_lowercase());
        Self { start, pattern, chain }
    }
}

/// Gives a listener, each of whose chains has a server name, the matcher that picks among them. It gets one even with no
/// stand-ins, since the first would otherwise change every chain, and so drain its connections.
pub(super) fn add(stand_ins: &[StandIn], listener: &mut ListenerPlan) {
    let mut chains: BTreeMap<String, OnMatch> = BTreeMap::new();
    listener.chains.retain_mut(|plan| {
        let Some(sni) = plan.server_name().map(str::to_ascii_lowercase).filter(|sni| !chains.contains_key(sni)) else {
            return false;
        };
        // Beside a matcher, Envoy ignores the chain's own match. It stays for whoever reads the listener.
        let chain = &mut plan.chain;
        if chain.name.is_empty() {
            chain.name.clone_from(&sni);
        }
        chains.insert(sni, predicate::action("chain", &StringValue { value: chain.name.clone() }));
        true
    });
    let mut by_service: BTreeMap<&String, Vec<FieldMatcher>> = BTreeMap::new();
    for StandIn { start, pattern, chain } in stand_ins {
        let predicate = Some(predicate::single(predicate::server_name(), predicate::regex(pattern.clone())));
        if let Some(chain) = chains.get(chain) {
            by_service.entry(start).or_default().push(FieldMatcher { predicate, on_match: Some(chain.clone()) });
        }
    }
    let first_of = |matchers| {
        nested(Matcher { matcher_type: Some(MatcherType::MatcherList(MatcherList { matchers })), on_no_match: None })
    };
    let lists: HashMap<_, _> = by_service.into_iter().map(|(start, all)| (start.clone(), first_of(all))).collect();
    let others = (!lists.is_empty()).then(|| nested(by_server_name(TreeType::PrefixMatchMap(MatchMap { map: lists }))));
    let known = TreeType::ExactMatchMap(MatchMap { map: chains.into_iter().collect() });
    listener.listener.filter_chain_matcher =
        Some(Matcher { on_no_match: others.map(Box::new), ..by_server_name(known) });
}

fn by_server_name(tree: TreeType) -> Matcher {
    let tree = MatcherTree { input: Some(predicate::server_name()), tree_type: Some(tree) };
    Matcher { matcher_type: Some(MatcherType::MatcherTree(tree)), on_no_match: None }
}

fn nested(matcher: Matcher) -> OnMatch {
    OnMatch { on_match: Some(on_match::OnMatch::Matcher(Box::new(matcher))), ..Default::default() }
}
