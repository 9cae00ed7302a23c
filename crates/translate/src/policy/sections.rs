use std::{marker::PhantomData, sync::Arc};

use ursa_model::{Body, Labels, Resource, Str, TargetRef, policy};

use super::{Applies, Entry, Policy, Selector, Source};

/// How a policy describes its spec to the framework.
pub struct Sections<P> {
    target: TargetRef,
    entries: Vec<(usize, Applies, Body)>,
    implied: Vec<Body>,
    backends: Vec<policy::BackendRef>,
    caller_keys: Vec<Str>,
    policy: PhantomData<P>,
}

/// One stored policy, taken apart.
pub struct Reading {
    pub source: Arc<Source>,
    pub selector: Selector,
    pub entries: Vec<Entry>,
    /// See [`Sections::implied`].
    pub(crate) implied: Vec<Entry>,
    pub(crate) backends: Vec<policy::BackendRef>,
}

impl Reading {
    /// The tag sets by which it splits services.
    pub(crate) fn subsets(&self) -> impl Iterator<Item = Labels> {
        self.backends.iter().filter_map(crate::service::tags_of_backend).filter(|tags| tags.len() > 1)
    }
}

impl<P: Policy> Sections<P> {
    /// A policy with no top-level reference is for the whole mesh.
    pub fn new(target: Option<&TargetRef>) -> Self {
        let target = target.cloned().unwrap_or_default();
        Self {
            target,
            entries: Vec::new(),
            implied: Vec::new(),
            backends: Vec::new(),
            caller_keys: Vec::new(),
            policy: PhantomData,
        }
    }

    #[must_use]
    pub fn to<'a>(self, entries: impl IntoIterator<Item = &'a policy::To<P::Conf>>) -> Self
    where
        P::Conf: Default,
    {
        self.to_each(entries.into_iter().map(|entry| (&entry.target_ref, entry.default.clone())))
    }

    /// For `to` entries of another shape than a `default`.
    #[must_use]
    pub fn to_each<'a>(self, entries: impl IntoIterator<Item = (&'a TargetRef, P::Conf)>) -> Self {
        self.with(entries.into_iter().map(|(target, conf)| (Applies::To(target.clone()), Body::new(conf))))
    }

    #[must_use]
    pub fn from<'a>(self, entries: impl IntoIterator<Item = &'a policy::From<P::Conf>>) -> Self
    where
        P::Conf: Default,
    {
        let entries = entries.into_iter();
        self.with(entries.map(|entry| (Applies::From(entry.target_ref.clone()), Body::new(entry.default.clone()))))
    }

    #[must_use]
    pub fn rules<'a>(self, entries: impl IntoIterator<Item = &'a policy::Rule<P::RuleConf>>) -> Self
    where
        P::RuleConf: Default,
    {
        self.rules_each(
            entries.into_iter().map(|rule| (rule.matches.clone().unwrap_or_default(), rule.default.clone())),
        )
    }

    /// For `rules` entries of another shape.
    #[must_use]
    pub fn rules_each(self, entries: impl IntoIterator<Item = (Vec<policy::Match>, P::RuleConf)>) -> Self {
        self.with(entries.into_iter().map(|(matches, conf)| (Applies::Rule(matches), Body::new(conf))))
    }

    #[must_use]
    pub fn default(self, conf: &P::Conf) -> Self {
        self.with([(Applies::Proxy, Body::new(conf.clone()))])
    }

    /// Settings in the policy's entries that concern the proxy as a whole. Hooks get them as top-level `default`s.
    #[must_use]
    pub fn implied(mut self, confs: impl IntoIterator<Item = P::Conf>) -> Self {
        self.implied.extend(confs.into_iter().map(Body::new));
        self
    }

    /// The backends that the policy routes to. Zone proxies need a way through for each subset of a service.
    #[must_use]
    pub fn backends<'a>(mut self, backends: impl IntoIterator<Item = &'a policy::BackendRef>) -> Self {
        self.backends.extend(backends.into_iter().cloned());
        self
    }

    /// The calling proxy's tags and labels that [`Policy::endpoints`] reads.
    #[must_use]
    pub fn caller_keys(mut self, keys: impl IntoIterator<Item = Str>) -> Self {
        self.caller_keys.extend(keys);
        self
    }

    pub(super) fn read(self, resource: &Resource) -> Reading {
        let source = Arc::new(Source::new(resource, &self.target, self.caller_keys));
        let from_as_rules = P::DESCRIPTOR.policy.is_some_and(|shape| shape.from_as_rules)
            && !self.entries.iter().any(|(_, applies, _)| matches!(applies, Applies::Rule(_)));
        let mut entries = Vec::new();
        for (index, applies, conf) in self.entries {
            if from_as_rules && matches!(applies, Applies::From(_)) {
                entries.push(Entry {
                    source: source.clone(),
                    index,
                    applies: Applies::Rule(Vec::new()),
                    conf: conf.clone(),
                });
            }
            entries.push(Entry { source: source.clone(), index, applies, conf });
        }
        let proxy_wide = |(index, conf)| Entry { source: source.clone(), index, applies: Applies::Proxy, conf };
        let implied = self.implied.into_iter().enumerate().map(proxy_wide).collect();
        let selector = Selector::new(resource, &self.target);
        Reading { source, selector, entries, implied, backends: self.backends }
    }

    fn with(mut self, entries: impl IntoIterator<Item = (Applies, Body)>) -> Self {
        self.entries.extend(entries.into_iter().enumerate().map(|(index, (applies, conf))| (index, applies, conf)));
        self
    }
}
