use ursa_envoy::{
    Encoded, Layer,
    ResourceType::{Listener, Route},
    pb::envoy::config::listener::v3::Listener as Message,
};
use ursa_model::{Dataplane, Mesh};

use super::*;

fn at(revision: u64) -> Sought {
    Sought { commits: Trace::at(revision), ..Sought::default() }
}

/// Each configuration is made by the revision that is its serial number.
struct Proxy(Trail);

impl Proxy {
    /// It has accepted the listeners `a` and `b`.
    fn settled() -> Self {
        let proxy = Self(Trail::new(Key::of::<Dataplane>("demo", "web"), Bell::default()));
        proxy.publish(1, ["", ""], 0);
        assert_eq!(proxy.lags(), [Some(Lag::Unanswered), None, None, None]);
        proxy.0.holds(0, vec![Holding::whole(Listener, 1)]);
        assert_eq!(proxy.lags(), [None; 4]);
        proxy
    }

    fn publish(&self, serial: u64, [a, b]: [&str; 2], unbuilt: u64) {
        let listener = |(name, text): (&str, &str)| {
            Encoded::new(name, &Message { stat_prefix: text.into(), ..Default::default() })
        };
        let listeners = Layer::new([("a", a), ("b", b)].map(listener)).into();
        let fault = (unbuilt > 0).then(|| Fault { culprit: Key::global::<Mesh>("demo"), message: "no".into() });
        let config = Arc::new(ProxyConfig { listeners, serial, unbuilt, ..ProxyConfig::default() });
        self.0.published(&Cause::new(serial..serial + 1, []), &config, fault.into_iter().collect());
    }

    fn reject(&self, serial: u64, name: &str) {
        let (lacking, rejected) = (vec![name.into()], vec![name.into()]);
        self.0.holds(0, vec![Holding { of: Listener, serial, lacking, rejected, reason: Some("no".into()) }]);
    }

    fn lags(&self) -> [Option<Lag>; 4] {
        [1, 2, 3, 4].map(|revision| self.0.lag(&at(revision), false))
    }
}

#[test]
fn a_silent_proxy_holds_up_only_the_revisions_that_changed_it() {
    let proxy = Proxy::settled();
    proxy.publish(2, ["2", ""], 0);
    proxy.publish(4, ["4", ""], 0);
    assert_eq!(proxy.lags(), [None, Some(Lag::Unanswered), None, Some(Lag::Unanswered)]);
    proxy.0.holds(0, vec![Holding::whole(Listener, 2)]);
    proxy.0.ended(0);
    proxy.0.set_away(true);
    assert_eq!(proxy.lags(), [None, None, None, Some(Lag::Disconnected)]);
}

#[test]
fn a_rejection_stands_on_each_revision_that_changed_the_resource_until_a_later_version_is_accepted() {
    let proxy = Proxy::settled();
    proxy.publish(2, ["bad", ""], 0);
    proxy.reject(2, "a");
    proxy.publish(3, ["bad", "3"], 0);
    proxy.reject(3, "a");
    proxy.publish(4, ["still bad", "3"], 0);
    assert_eq!(proxy.lags(), [None, Some(Lag::Stuck), None, Some(Lag::Unanswered)]);
    proxy.reject(4, "a");
    assert_eq!(proxy.lags(), [None, Some(Lag::Stuck), None, Some(Lag::Stuck)]);
    assert_eq!(proxy.0.troubles().refusals[0].causes[0].revisions, 2..3);

    proxy.publish(5, ["", "3"], 0);
    proxy.0.holds(0, vec![Holding::whole(Listener, 5)]);
    assert_eq!((proxy.lags(), proxy.0.is_troubled()), ([None; 4], false));
}

#[test]
fn a_change_to_a_withheld_resource_is_stuck_until_that_is_built_and_accepted() {
    let proxy = Proxy::settled();
    proxy.publish(2, ["", ""], 7);
    proxy.publish(3, ["", "3"], 7);
    proxy.publish(4, ["", "3"], 8);
    proxy.0.holds(0, vec![Holding::whole(Listener, 4)]);
    assert_eq!(proxy.lags(), [None, Some(Lag::Stuck), None, Some(Lag::Stuck)]);
    proxy.publish(5, ["4", "3"], 0);
    assert_eq!(proxy.lags(), [None, Some(Lag::Unanswered), None, Some(Lag::Unanswered)]);
    proxy.0.holds(0, vec![Holding::whole(Listener, 5)]);
    assert_eq!(proxy.lags(), [None; 4]);
}

#[test]
fn every_stream_must_accept_and_a_type_counts_once_it_is_subscribed_to() {
    let proxy = Proxy(Trail::new(Key::of::<Dataplane>("demo", "web"), Bell::default()));
    proxy.publish(1, ["", ""], 0);
    proxy.0.holds(1, vec![Holding::whole(Route, 0)]);
    proxy.0.holds(0, vec![Holding::whole(Listener, 1)]);
    assert_eq!(proxy.lags()[0], Some(Lag::Unanswered));
    proxy.0.introduced(true);
    assert_eq!(proxy.lags()[0], None, "a proxy that is starting has nothing old");
    proxy.0.introduced(false);
    proxy.0.holds(1, vec![Holding::whole(Route, 1)]);
    assert_eq!(proxy.lags()[0], None);
}

#[test]
fn a_proxy_that_never_answers_holds_little_and_is_still_behind_on_everything() {
    let proxy = Proxy::settled();
    (2..500).for_each(|serial| proxy.publish(serial, [&serial.to_string(), ""], 0));
    assert_eq!(proxy.0.state.lock().debts.len(), MOST_DEBTS);
    assert!((2..500).all(|revision| proxy.0.lag(&at(revision), false).is_some()));
}

#[test]
fn a_change_that_mends_a_refused_one_is_not_itself_refused() {
    let (proxy, written) = (Proxy::settled(), Written::from_iter([7]));
    proxy.publish(2, ["bad", ""], 0);
    proxy.0.state.lock().debts[0].cause.written = Some(written.clone());
    proxy.reject(2, "a");
    let rewriting = Sought { written, until: 4, ..at(3) };
    assert_eq!(proxy.0.lag(&rewriting, false), Some(Lag::Stuck));
    proxy.publish(3, ["good", ""], 0);
    assert_eq!(proxy.0.lag(&rewriting, false), Some(Lag::Unanswered));
    proxy.0.holds(0, vec![Holding::whole(Listener, 3)]);
    assert_eq!(proxy.0.lag(&rewriting, false), None);
}
