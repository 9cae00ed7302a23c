//! Checks that many validators share.

use std::collections::BTreeSet;

use crate::{Check, Duration, IntOrString, Labels, label, syntax};

impl Check<'_> {
    /// Checks the field `name` if it has a value.
    pub fn optional<T>(&mut self, name: &str, value: Option<T>, check: impl FnOnce(T, &mut Check<'_>)) {
        if let Some(value) = value {
            check(value, &mut self.field(name));
        }
    }

    /// Checks the field `name`, which must have a value.
    pub fn required<T>(&mut self, name: &str, value: Option<T>, check: impl FnOnce(T, &mut Check<'_>)) {
        self.field(name).require(value.is_some(), "is required");
        self.optional(name, value, check);
    }

    /// For a `type` that picks one of several fields: that one must be there, and the others do nothing.
    pub fn variants(&mut self, chosen: &str, present: &[(&str, bool)]) {
        for (name, present) in present {
            match (*name == chosen, present) {
                (true, false) => self.field(name).error("is required with this type"),
                (false, true) => self.field(name).warn("has no effect with this type"),
                _ => {}
            }
        }
    }

    /// Reports a `value` that is already in `seen`.
    pub fn unique<T: Ord>(&mut self, seen: &mut BTreeSet<T>, value: T) {
        self.require(seen.insert(value), "is used twice; each must differ");
    }

    pub fn one_of(&mut self, value: &str, allowed: &[&str]) {
        self.require(allowed.contains(&value), format!("must be one of: {}", allowed.join(", ")));
    }

    pub fn filled(&mut self, text: &str) {
        self.require(!text.is_empty(), "must not be empty");
    }

    pub fn port(&mut self, port: u32) {
        self.require((1..=65535).contains(&port), "must be a port from 1 to 65535");
    }

    pub fn ip(&mut self, text: &str) {
        self.require(syntax::is_ip(text), "must be an IP address");
    }

    pub fn host(&mut self, text: &str) {
        self.require(syntax::is_ip(text) || syntax::is_host_name(text), "must be an IP address or a host name");
    }

    /// An address that others can dial.
    pub fn address(&mut self, text: &str) {
        if text.parse::<std::net::IpAddr>().is_ok_and(|ip| ip.is_unspecified()) {
            self.error("must be an address that others can reach, not 0.0.0.0 or ::");
        } else {
            self.host(text);
        }
    }

    pub fn positive(&mut self, duration: Option<Duration>) {
        self.require(duration.is_none_or(|duration| duration > Duration::ZERO), "must be longer than 0s");
    }

    pub fn not_negative(&mut self, duration: Option<Duration>) {
        self.require(duration.is_none_or(|duration| duration >= Duration::ZERO), "must not be negative");
    }

    pub fn nonzero(&mut self, number: Option<u32>) {
        self.require(number != Some(0), "must be at least 1");
    }

    pub fn percent(&mut self, number: Option<u32>) {
        self.require(number.is_none_or(|number| number <= 100), "must be from 0 to 100");
    }

    pub fn decimal_percent(&mut self, number: Option<&IntOrString>) {
        let fits = |number: &IntOrString| number.decimal().is_some_and(|number| (0.0..=100.0).contains(&number));
        self.require(number.is_none_or(fits), "must be a number from 0 to 100, such as 50 or \"12.5\"");
    }

    pub fn regex(&mut self, pattern: &str) {
        if let Some(fault) = syntax::regex_fault(pattern) {
            self.error(format!("must be an RE2 regular expression: {fault}"));
        }
    }

    /// Text that ends up in an HTTP header or a URL.
    pub fn single_line(&mut self, text: &str) {
        self.require(!text.contains(|c: char| c.is_ascii_control() && c != '\t'), "must not hold line breaks");
        self.require(text.len() <= 16_384, "must be at most 16384 bytes long");
    }

    /// The tags that a proxy has.
    pub fn tags(&mut self, tags: &Labels) {
        self.tag_pairs(tags, |value| is_tag_text(value, ""), "letters, digits and . - _ :");
    }

    /// Tags that pick proxies.
    pub fn tag_selector(&mut self, tags: &Labels) {
        self.tag_pairs(
            tags,
            |value| value == "*" || is_tag_text(value, "/"),
            "letters, digits and . - _ : /, or just *",
        );
    }

    pub fn service_tag(&mut self, tags: &Labels) {
        if !tags.contains(label::SERVICE) {
            self.error(format!("must include {}", label::SERVICE));
        }
    }

    fn tag_pairs(&mut self, tags: &Labels, is_value: impl Fn(&str) -> bool, form: &str) {
        for (key, value) in tags.iter() {
            let mut check = self.key(key);
            check.require(is_tag_text(key, "/"), "a tag's name must be made of letters, digits and . - _ : /");
            if !is_value(value) {
                check.error(format!("a tag's value must be made of {form}"));
            }
        }
    }
}

fn is_tag_text(text: &str, also: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || ".-_:".contains(c) || also.contains(c))
}
