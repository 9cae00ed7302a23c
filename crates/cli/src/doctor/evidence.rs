//! What the control plane says. Each question may fail by itself.

use anyhow::Result;
use reqwest::{Method, header::DATE};
use serde::de::DeserializeOwned;
use serde_json::Value;
use ursa_model::{
    Timestamp,
    preview::{Analysis, Finding},
    status::Status,
};

use crate::{
    client::{Client, Listing},
    target::Item,
};

/// An answer, or why there is none.
pub type Answer<T> = Result<T, String>;

/// Fails if the control plane cannot be reached.
pub type Evidence = Answer<Answers>;

pub struct Answers {
    pub index: Value,
    /// How many seconds its clock is ahead of this machine's.
    pub clock_ahead: Option<i64>,
    pub caller: Answer<Value>,
    pub settings: Answer<Value>,
    pub status: Answer<Status>,
    pub zones: Answer<Listing>,
    /// The overviews of each kind of proxy, with the field that holds the insight.
    pub proxies: Answer<Vec<(&'static str, Listing)>>,
    pub findings: Answer<Vec<Finding>>,
}

const PROXIES: [(&str, &str); 3] = [
    ("dataplanes", "dataplaneInsight"),
    ("zoneingresses", "zoneIngressInsight"),
    ("zoneegresses", "zoneEgressInsight"),
];

pub fn gather(client: &Client) -> Evidence {
    let (headers, body) = answer(client.request(Method::GET, &[], &[], None).and_then(|it| client.exchange(it)))?;
    let index = serde_json::from_slice(&body).map_err(|_| "what answers there is not a control plane")?;
    let date = headers.get(DATE).and_then(|date| jiff::fmt::rfc2822::parse(date.to_str().ok()?).ok());
    let overviews = |(plural, field)| Ok((field, client.list(&[plural, "_overview"], &[])?));
    Ok(Answers {
        index,
        clock_ahead: date.map(|date| date.timestamp().as_second() - Timestamp::now().as_second()),
        caller: ask(client, "who-am-i"),
        settings: ask(client, "config"),
        // In a busy mesh something is always on its way.
        status: answer(client.json(&["_status"], &[("wait", "2s".into())])),
        zones: answer(client.list(&["zones", "_overview"], &[])),
        proxies: answer(PROXIES.into_iter().map(overviews).collect()),
        findings: answer(findings(client)),
    })
}

fn findings(client: &Client) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for mesh in client.list(&["meshes"], &[])?.parse::<Item>()? {
        findings.extend(client.json::<Analysis>(&["meshes", &mesh.name, "_analyze"], &[])?.findings);
    }
    Ok(findings)
}

fn ask<T: DeserializeOwned>(client: &Client, path: &str) -> Answer<T> {
    answer(client.json(&[path], &[]))
}

fn answer<T>(result: Result<T>) -> Answer<T> {
    result.map_err(|error| format!("{error:#}").replace('\n', " "))
}
