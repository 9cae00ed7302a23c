use std::collections::{BTreeMap, BTreeSet};

use ursa_model::{Check, syntax};

use super::{Conf, Match, MatchType, Mode, Protocol};

pub(super) fn conf(conf: &Conf, check: &mut Check<'_>) {
    if conf.append_match.is_some() && conf.passthrough_mode.is_some_and(|mode| mode != Mode::Matched) {
        check.field("appendMatch").warn("has no effect unless another policy sets passthroughMode to Matched");
    }
    let (mut protocols, mut seen) = (BTreeMap::new(), BTreeSet::new());
    check.each("appendMatch", conf.append_match.iter().flatten(), |each, check| {
        value(each, check);
        let Some(port) = each.port else {
            return check.field("port").require(each.protocol != Protocol::Mysql, "is required with protocol mysql");
        };
        check.field("value").unique(&mut seen, (port, each.protocol, &each.value));
        let agrees = protocols.insert(port, each.protocol).is_none_or(|earlier| earlier == each.protocol);
        let reason = format!("has another protocol in an earlier match, which cannot go with {}", each.protocol);
        check.field("port").require(agrees || !each.protocol.is_http(), reason);
    });
}

fn value(each: &Match, check: &mut Check<'_>) {
    let (fits, form) = match each.r#type {
        MatchType::Ip => (each.network().is_some(), "an IP address"),
        MatchType::Cidr => (each.network().is_some(), "a range such as 10.0.0.0/8"),
        MatchType::Domain => {
            let named = each.protocol.is_http() || each.protocol == Protocol::Tls;
            check.field("protocol").require(named, "must be tls, http, http2 or grpc for a domain");
            let wild_http = each.value.starts_with('*') && each.protocol.is_http();
            check.field("port").require(!wild_http || each.port.is_some(), "is required for a wildcard over HTTP");
            let domain = each.value.strip_prefix("*.").unwrap_or(&each.value);
            (each.value == "*" || syntax::is_host_name(domain), "a domain, which may start with *.")
        }
    };
    check.field("value").require(fits, format!("must be {form}"));
}
