//! Tables of what applies to one proxy or service.

use serde_json::Value;

use crate::output::{Table, note, text};

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// A configuration as `path=value` pairs.
fn settings(conf: &Value) -> String {
    fn collect(path: &str, value: &Value, pairs: &mut Vec<String>) {
        match value {
            Value::Object(fields) if !fields.is_empty() => {
                fields
                    .iter()
                    .for_each(|(name, value)| collect(format!("{path}.{name}").trim_start_matches('.'), value, pairs));
            }
            Value::Array(only) if path.is_empty() => only.iter().for_each(|conf| collect(path, conf, pairs)),
            _ if path.is_empty() => {}
            _ => pairs.push(format!("{path}={}", text(value))),
        }
    }
    let mut pairs = Vec::new();
    collect("", conf, &mut pairs);
    pairs.join(" ")
}

fn table(rows: &[[String; 4]]) -> Table {
    let mut table = Table::default();
    table.column("TYPE", rows, |row| row[0].clone());
    table.optional("FOR", rows, |row| row[1].clone());
    table.elastic("POLICIES", rows, |row| row[2].clone());
    table.elastic("SETTINGS", rows, |row| row[3].clone());
    table
}

/// The answer of `_rules`.
pub fn merged(answer: &Value) -> Table {
    let name = |meta: &Value| text(meta["labels"].get("kuma.io/display-name").unwrap_or(&meta["name"]));
    let tags = |rule: &Value| {
        let pair = |it: &Value| {
            format!("{}{}={}", text(&it["key"]), if it["not"] == true { "!" } else { "" }, text(&it["value"]))
        };
        Some(items(&rule["matchers"]).map(pair).collect::<Vec<_>>().join(","))
            .filter(|all| !all.is_empty())
            .unwrap_or("any".into())
    };
    let mut rows = Vec::new();
    for kind in items(&answer["rules"]) {
        items(&kind["warnings"]).for_each(|warning| note(format!("Warning: {}", text(warning))));
        let mut add = |traffic: String, rule: &Value| {
            let mut origins: Vec<_> =
                items(&rule["origin"]).map(|it| name(it.get("resourceMeta").unwrap_or(it))).collect();
            origins.dedup();
            rows.push([text(&kind["type"]), traffic.trim_end().into(), origins.join(","), settings(&rule["conf"])]);
        };
        kind.get("proxyRule").into_iter().for_each(|rule| add("the proxy".into(), rule));
        for port in items(&kind["inboundRules"]) {
            items(&port["rules"])
                .for_each(|rule| add(format!("port {} {}", port["inbound"]["port"], settings(&rule["match"])), rule));
        }
        for port in items(&kind["fromRules"]) {
            items(&port["rules"])
                .for_each(|rule| add(format!("port {} from {}", port["inbound"]["port"], tags(rule)), rule));
        }
        items(&kind["toRules"]).for_each(|rule| add(format!("to {}", tags(rule)), rule));
        for rule in items(&kind["toResourceRules"]) {
            let (meta, section) = (&rule["resourceMeta"], text(&rule["resourceSectionName"]));
            add(format!("to {} {} {section}", text(&meta["type"]), text(&meta["name"])), rule);
        }
    }
    table(&rows)
}

/// The answer of `_policies` or `_routes`.
pub fn applied(answer: &Value) -> Table {
    let mut rows = Vec::new();
    for kind in items(&answer["policies"]).chain(items(&answer["routes"])) {
        let origins = items(&kind["origins"]).map(|origin| text(&origin["kri"])).collect::<Vec<_>>().join(",");
        for rule in items(&kind["rules"]).chain(kind.get("conf").map(|_| kind)) {
            let own = rule["kri"].as_str().filter(|kri| !kri.is_empty()).unwrap_or(&origins);
            rows.push([text(&kind["kind"]), settings(&rule["matches"]), own.into(), settings(&rule["conf"])]);
        }
    }
    table(&rows)
}

pub fn layout(answer: &Value) -> Table {
    let sides = [("inbound", "inbounds"), ("listener", "listeners"), ("outbound", "outbounds")];
    let rows: Vec<_> =
        sides.iter().flat_map(|(side, field)| items(&answer[field]).map(move |port| (*side, port))).collect();
    let mut table = Table::default();
    table.column("SIDE", &rows, |(side, _)| *side);
    table.column("PORT", &rows, |(_, port)| text(&port["port"]));
    table.column("PROTOCOL", &rows, |(_, port)| text(port.get("protocol").unwrap_or(&port["type"])));
    table.column("KRI", &rows, |(_, port)| text(&port["kri"]));
    table
}

pub fn hostnames(answer: &Value) -> Table {
    let rows: Vec<_> = items(&answer["items"]).collect();
    let mut table = Table::default();
    table.column("HOSTNAME", &rows, |row| text(&row["hostname"]));
    table.optional("ZONES", &rows, |row| {
        items(&row["zones"]).map(|zone| text(&zone["name"])).collect::<Vec<_>>().join(",")
    });
    table
}

#[cfg(test)]
mod tests {
    use expect_test::expect;
    use serde_json::json;

    use super::*;

    #[test]
    fn each_merged_rule_is_a_row_with_its_traffic_policies_and_settings() {
        let (synced, own) =
            (json!({"name": "slow-4f", "labels": {"kuma.io/display-name": "slow"}}), json!({"name": "own"}));
        let conf = json!({"idleTimeout": "7s", "http": {"requestTimeout": "1s"}});
        let callers = json!([{"key": "team", "value": "red", "not": false}]);
        let service = json!({"type": "MeshService", "name": "db"});
        let answer = json!({"rules": [{
            "type": "MeshTimeout",
            "toRules": [{"matchers": [], "conf": conf, "origin": [synced, own]}],
            "fromRules": [{"inbound": {"port": 80}, "rules": [{"matchers": callers, "conf": {}, "origin": [own]}]}],
            "toResourceRules": [{"resourceMeta": service, "resourceSectionName": "sql", "conf": [conf], "origin": [{"resourceMeta": own}]}],
        }]});
        expect![[r#"
            TYPE          FOR                     POLICIES   SETTINGS
            MeshTimeout   port 80 from team=red   own
            MeshTimeout   to any                  slow,own   http.requestTimeout=1s idleTimeout=7s
            MeshTimeout   to MeshService db sql   own        http.requestTimeout=1s idleTimeout=7s
        "#]]
        .assert_eq(&merged(&answer).to_string());
    }
}
