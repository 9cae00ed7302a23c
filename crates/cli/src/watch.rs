//! `get --watch`.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use reqwest::{Method, header::CONTENT_TYPE};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use ursa_model::Kind;

use crate::{
    client::{Client, Query},
    get,
    output::{self, Format, Table, print},
    target::Item,
};

/// The server sends something every 15 seconds.
const SILENCE_ALLOWED: Duration = Duration::from_secs(60);
const NO_DEADLINE: Duration = Duration::from_secs(365 * 86_400);

#[derive(Debug, Serialize)]
struct Event {
    event: String,
    resource: Box<RawValue>,
}

#[derive(Deserialize)]
struct End {
    detail: String,
}

/// Prints events until the watch ends, which is always a failure.
pub fn run(client: &Client, kind: Kind, path: &[&str], query: &Query<'_>, format: Format) -> Result<()> {
    let query = [query, &[("watch", "true".into())]].concat();
    let mut response = client.open(client.request(Method::GET, path, &query, None)?.timeout(NO_DEADLINE))?;
    let media_type = response.headers().get(CONTENT_TYPE).map(|value| value.as_bytes());
    ensure!(media_type.is_some_and(|it| it.starts_with(b"text/event-stream")), "this control plane has no watch");

    let (mut parser, mut waiting, mut synced, mut widths) = (Parser::default(), Vec::new(), false, Vec::new());
    while let Some(chunk) = client.read_on(&mut response, SILENCE_ALLOWED)? {
        let mut end = None;
        for event in parser.feed(&chunk)? {
            match event.event.as_str() {
                "synced" => synced = true,
                "end" => end = Some(serde_json::from_str::<End>(event.resource.get())?.detail),
                _ => waiting.push(event),
            }
        }
        // The first list is printed whole, so that its columns fit.
        if synced {
            print(render(kind, &std::mem::take(&mut waiting), format, &mut widths)?)?;
        }
        if let Some(reason) = end {
            bail!("the watch has ended: {reason}");
        }
    }
    bail!("the watch has ended: the connection was closed")
}

fn render(kind: Kind, events: &[Event], format: Format, widths: &mut Vec<usize>) -> Result<String> {
    let lines = events.iter().map(serde_json::to_string);
    match format {
        Format::Json => lines.map(|line| Ok(line? + "\n")).collect(),
        Format::Yaml => lines.map(|line| Ok(format!("---\n{}", output::yaml(&line?)?))).collect(),
        Format::Table | Format::Wide => {
            let items = events.iter().map(|event| serde_json::from_str(event.resource.get()));
            let (items, mut table) = (items.collect::<Result<Vec<Item>, _>>()?, Table::default());
            table.column("EVENT", events, |event| format!("{:8}", event.event));
            get::columns(&mut table, kind, &items, kind.flow.up);
            Ok(table.continuing(widths))
        }
    }
}

/// Reads server-sent events that have one line of JSON each.
#[derive(Default)]
struct Parser {
    line: Vec<u8>,
    event: String,
}

impl Parser {
    fn feed(&mut self, chunk: &[u8]) -> Result<Vec<Event>> {
        let mut events = Vec::new();
        for part in chunk.split_inclusive(|byte| *byte == b'\n') {
            self.line.extend(part);
            if !part.ends_with(b"\n") {
                break;
            }
            let line = String::from_utf8(std::mem::take(&mut self.line))?;
            match line.split_once(':').map(|(field, value)| (field, value.trim().to_owned())) {
                Some(("event", name)) => self.event = name,
                Some(("data", json)) => {
                    let resource = RawValue::from_string(json).context("the server sent an unexpected event")?;
                    events.push(Event { event: std::mem::take(&mut self.event), resource });
                }
                _ => {}
            }
        }
        Ok(events)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_are_read_however_the_stream_is_cut() {
        let stream = "event: added\ndata: {\"name\":\"é\"}\n\n:\n\nevent: synced\r\ndata: {}\r\n\r\n".as_bytes();
        for size in 1..=stream.len() {
            let mut parser = Parser::default();
            let events = stream.chunks(size).flat_map(|chunk| parser.feed(chunk).unwrap());
            let read: Vec<_> = events.map(|it| format!("{} {}", it.event, it.resource)).collect();
            assert_eq!(read, [r#"added {"name":"é"}"#, "synced {}"]);
        }
    }
}
