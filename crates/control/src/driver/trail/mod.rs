//! The changes to one proxy's configuration that it has yet to accept, each with the revisions that made it.
//!
//! This is all that a change pays for being tracked: one entry for each proxy that it alters, until that proxy answers.

#[cfg(test)]
mod tests;

use std::{ops::Range, sync::Arc};

use parking_lot::Mutex;
use tokio::{
    sync::{Notify, watch},
    time::Instant,
};
use ursa_envoy::{Holding, ProxyConfig, ResourceType};
use ursa_model::{Key, Str, status::Lag};
use ursa_observe::metrics::METRICS;
use ursa_store::journal::Trace;
use ursa_translate::Fault;

use super::Written;

/// Beyond this the oldest are merged, so that a proxy which never answers holds little.
const MOST_DEBTS: usize = 32;
const MOST_SUSPECTS: usize = 256;
const MOST_WRITTEN_WHEN_MERGED: usize = 1024;

/// The commits that were translated together. Renewing a certificate has none.
#[derive(Clone, Debug, Default)]
pub struct Cause {
    pub revisions: Range<u64>,
    /// What they changed that Envoy might refuse.
    pub suspects: Arc<[Key]>,
    /// All that they changed. `None` if that is not known.
    pub(super) written: Option<Written>,
    /// When translation took up the first of them.
    pub(super) began: Option<Instant>,
}

impl Cause {
    pub fn new(revisions: Range<u64>, suspects: impl IntoIterator<Item = Key>) -> Self {
        let suspects = suspects.into_iter().take(MOST_SUSPECTS).collect();
        Self { revisions, suspects, written: None, began: Some(Instant::now()) }
    }

    pub fn writing(self, written: Written) -> Self {
        Self { written: Some(written), ..self }
    }

    /// Itself and a `later` one, with all that lies between.
    pub fn and(&self, later: &Self) -> Self {
        match (self.revisions.is_empty(), later.revisions.is_empty()) {
            (true, _) => later.clone(),
            (_, true) => self.clone(),
            _ => {
                let all = self.revisions.start.min(later.revisions.start)..self.revisions.end.max(later.revisions.end);
                let written = self.written.as_ref().zip(later.written.as_ref()).map(|(own, later)| own.and(later));
                let written = written.filter(|all| all.len() <= MOST_WRITTEN_WHEN_MERGED);
                let suspects = self.suspects.iter().chain(&*later.suspects).cloned();
                Self { began: self.began, written, ..Self::new(all, suspects) }
            }
        }
    }
}

/// The changes that a proxy must have accepted for some commits to be in force on it.
#[derive(Default)]
pub struct Sought {
    pub commits: Trace,
    /// What they wrote. An earlier change counts too if it was to nothing else.
    pub written: Written,
    /// The part that translation did not see change as they changed it. Any earlier change that may have been to that counts.
    pub unseen: Written,
    /// The first revision that is not earlier.
    pub until: u64,
}

impl Sought {
    fn builds_on(&self, Cause { revisions, written, .. }: &Cause) -> bool {
        let is_about_the_same = || match written {
            Some(earlier) => earlier.overlaps(&self.unseen) || !earlier.is_empty() && self.written.includes(earlier),
            None => !self.unseen.is_empty(),
        };
        revisions.start < self.until && is_about_the_same()
    }
}

/// Rings for whoever waits on a revision. Its value counts the rejections.
pub type Bell = watch::Sender<u64>;

pub struct Trail {
    pub proxy: Key,
    /// Fires when [`Self::troubles`] may have changed.
    pub troubled: Notify,
    bell: Bell,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    latest: Option<Arc<ProxyConfig>>,
    faults: Vec<Fault>,
    /// Oldest first.
    debts: Vec<Debt>,
    /// The revisions whose configuration is not complete, as a certificate is being signed.
    unfinished: Range<u64>,
    /// Each with the stream that reported it.
    holdings: Vec<(u64, Holding)>,
    is_away: bool,
    /// It came with no configuration, so it has none that is old.
    started_empty: bool,
    is_watched: bool,
}

struct Debt {
    cause: Cause,
    /// `None` for the first configuration: what the proxy had from elsewhere is not known.
    before: Option<Arc<ProxyConfig>>,
    after: Arc<ProxyConfig>,
    types: [bool; ResourceType::ALL.len()],
    /// The resources whose faults keep part of it from being sent.
    blocked_by: Vec<Key>,
}

/// What keeps a proxy on old configuration.
#[derive(Debug, Default)]
pub struct Troubles {
    pub faults: Vec<Fault>,
    pub refusals: Vec<Refusal>,
}

#[derive(Debug)]
pub struct Refusal {
    pub of: ResourceType,
    pub message: Arc<str>,
    /// Those that changed what is refused, oldest first.
    pub causes: Vec<Cause>,
}

impl Trail {
    pub fn new(proxy: Key, bell: Bell) -> Self {
        Self { proxy, troubled: Notify::new(), bell, state: Mutex::default() }
    }

    /// The proxy is to have `config`, which may be the same as before.
    pub(super) fn published(&self, cause: &Cause, config: &Arc<ProxyConfig>, faults: Vec<Fault>) {
        let state = &mut *self.state.lock();
        let before = state.latest.replace(config.clone());
        let differs = |of| {
            before.as_ref().is_none_or(|it| it.caller != config.caller || it.resources(of) != config.resources(of))
        };
        let types = ResourceType::ALL.map(differs);
        let withholds_more = before.as_ref().is_some_and(|before| before.unbuilt != config.unbuilt);
        let blocking = faults.iter().filter(|fault| withholds_more || !state.faults.contains(fault));
        let blocked_by: Vec<Key> = blocking.map(|fault| fault.culprit.clone()).collect();

        let is_troubling = faults != state.faults || !blocked_by.is_empty();
        if faults != state.faults {
            state.faults = faults;
            state.unblock(config, types);
        }
        if !cause.revisions.is_empty() && (types.contains(&true) || !blocked_by.is_empty()) {
            state.owe(Debt { cause: cause.clone(), before, after: config.clone(), types, blocked_by });
        }
        if is_troubling {
            state.forget_paid();
            self.troubled.notify_waiters();
        }
        self.ring(state, is_troubling);
    }

    pub(super) fn set_unfinished(&self, revisions: Range<u64>) {
        let state = &mut *self.state.lock();
        state.unfinished = revisions;
        self.ring(state, false);
    }

    pub(super) fn set_away(&self, is_away: bool) {
        let state = &mut *self.state.lock();
        state.is_away = is_away;
        self.ring(state, false);
    }

    /// A stream has begun, on which the proxy says whether it has any configuration.
    pub fn introduced(&self, is_empty: bool) {
        let state = &mut *self.state.lock();
        state.started_empty = is_empty;
        self.ring(state, false);
    }

    /// Replaces what `stream` has said of these types.
    pub fn holds(&self, stream: u64, holdings: Vec<Holding>) {
        let state = &mut *self.state.lock();
        let is_replaced = |(from, old): &(u64, Holding)| *from == stream && holdings.iter().any(|new| new.of == old.of);
        let is_rejecting = holdings.iter().any(|new| new.reason.is_some());
        let replaced = state.holdings.iter().filter(|each| is_replaced(each)).map(|(_, old)| old);
        if !replaced.filter_map(refusal).eq(holdings.iter().filter_map(refusal)) {
            self.troubled.notify_waiters();
        }
        state.holdings.retain(|each| !is_replaced(each));
        state.holdings.extend(holdings.into_iter().map(|holding| (stream, holding)));
        state.holdings.sort_by_key(|(_, holding)| holding.of);
        state.forget_paid();
        self.ring(state, is_rejecting);
    }

    pub fn ended(&self, stream: u64) {
        let state = &mut *self.state.lock();
        state.holdings.retain(|(from, _)| *from != stream);
        state.forget_paid();
        self.troubled.notify_waiters();
        self.ring(state, false);
    }

    /// Why the proxy lacks something that is `sought`, if it does. With `watch`, its next news rings the bell.
    pub fn lag(&self, sought: &Sought, watch: bool) -> Option<Lag> {
        let state = &mut *self.state.lock();
        state.is_watched |= watch;
        let mut is_behind =
            sought.commits.overlaps(&state.unfinished) && !(state.latest.is_none() && state.started_empty);
        // Earlier changes are judged last, since the commits themselves may mend one that is refused.
        let is_own = |debt: &Debt| sought.commits.overlaps(&debt.cause.revisions);
        let owes_own = is_behind || state.debts.iter().any(is_own);
        for debt in
            state.debts.iter().filter(|debt| if owes_own { is_own(debt) } else { sought.builds_on(&debt.cause) })
        {
            if !debt.blocked_by.is_empty() || state.holdings.iter().any(|(_, holding)| debt.is_refused(holding)) {
                return Some(if state.is_away { Lag::Disconnected } else { Lag::Stuck });
            }
            is_behind |= debt.before.is_some() || !state.started_empty;
        }
        is_behind.then_some(if state.is_away { Lag::Disconnected } else { Lag::Unanswered })
    }

    pub fn is_troubled(&self) -> bool {
        let state = self.state.lock();
        !state.is_away && (!state.faults.is_empty() || state.holdings.iter().any(|(_, it)| it.reason.is_some()))
    }

    pub fn troubles(&self) -> Troubles {
        let state = self.state.lock();
        let refusals = state.holdings.iter().filter_map(|(_, holding)| {
            let causes = state.debts.iter().filter(|debt| debt.is_refused(holding)).map(|debt| debt.cause.clone());
            Some(Refusal { of: holding.of, message: holding.reason.clone()?, causes: causes.collect() })
        });
        Troubles { faults: state.faults.clone(), refusals: refusals.collect() }
    }

    fn ring(&self, state: &mut State, is_rejection: bool) {
        if std::mem::take(&mut state.is_watched) || is_rejection {
            self.bell.send_modify(|rejections| *rejections += u64::from(is_rejection));
        }
    }
}

fn refusal(holding: &Holding) -> Option<(&Arc<str>, &[Str])> {
    Some((holding.reason.as_ref()?, &holding.rejected))
}

impl State {
    fn owe(&mut self, debt: Debt) {
        if self.debts.len() >= MOST_DEBTS {
            // What is rejected stays for long, and must not come to stand for later revisions.
            let stays = |debt: &Debt| {
                !debt.blocked_by.is_empty() || self.holdings.iter().any(|(_, holding)| debt.is_refused(holding))
            };
            let place = self.debts.windows(2).position(|pair| !pair.iter().any(stays)).unwrap_or(1);
            let later = self.debts.remove(place + 1);
            let earlier = &mut self.debts[place];
            earlier.cause = earlier.cause.and(&later.cause);
            earlier.blocked_by.extend(later.blocked_by);
            earlier.blocked_by.dedup();
            earlier.extend_to(&later.after, later.types);
        }
        self.debts.push(debt);
    }

    /// What was withheld is on its way in `config`.
    fn unblock(&mut self, config: &Arc<ProxyConfig>, types: [bool; ResourceType::ALL.len()]) {
        for debt in self.debts.iter_mut().filter(|debt| !debt.blocked_by.is_empty()) {
            debt.blocked_by.retain(|culprit| self.faults.iter().any(|fault| fault.culprit == *culprit));
            debt.extend_to(config, types);
        }
    }

    fn forget_paid(&mut self) {
        for paid in self.debts.extract_if(.., |debt| debt.is_paid(&self.holdings)) {
            if let Some(began) = paid.cause.began.filter(|_| paid.before.is_some()) {
                METRICS.propagation_seconds.observe(began.elapsed().as_secs_f64());
            }
        }
        if self.debts.is_empty() && self.debts.capacity() > 4 {
            self.debts = Vec::new();
        }
    }
}

impl Debt {
    fn extend_to(&mut self, config: &Arc<ProxyConfig>, types: [bool; ResourceType::ALL.len()]) {
        self.after = config.clone();
        self.types.iter_mut().zip(types).for_each(|(own, other)| *own |= other);
    }

    fn is_paid(&self, holdings: &[(u64, Holding)]) -> bool {
        let of_type = |of| holdings.iter().map(|(_, holding)| holding).filter(move |holding| holding.of == of);
        let is_recent = |holding: &Holding| holding.serial >= self.after.serial;
        let has_type = |of| match of_type(of).next() {
            Some(_) => of_type(of).all(|holding| is_recent(holding) && !self.changed_any(of, &holding.lacking)),
            // A client subscribes to all that its listeners need before it accepts them.
            None => of_type(ResourceType::Listener).any(is_recent),
        };
        self.blocked_by.is_empty() && ResourceType::ALL.into_iter().filter(|of| self.types[*of as usize]).all(has_type)
    }

    fn is_refused(&self, holding: &Holding) -> bool {
        let Holding { of, serial, rejected, .. } = holding;
        self.types[*of as usize] && *serial >= self.after.serial && self.changed_any(*of, rejected)
    }

    fn changed_any(&self, of: ResourceType, names: &[Str]) -> bool {
        let Some(before) = self.before.as_ref().filter(|before| before.caller == self.after.caller) else {
            return !names.is_empty();
        };
        names.iter().any(|name| before.resources(of).get(name) != self.after.resources(of).get(name))
    }
}
