//! JSON that keeps its fields in the server's order, and prints as YAML that every version of YAML reads alike.

use std::fmt::{self, Write};

use serde::{
    Deserializer, Serialize, Serializer,
    de::{MapAccess, Visitor},
};
use serde_json::{Value, value::RawValue};

pub enum Tree {
    Scalar(Value),
    List(Vec<Tree>),
    Map(Vec<(String, Tree)>),
}

const DEEPEST: usize = 128;

impl Tree {
    pub fn parse(json: &str) -> serde_json::Result<Self> {
        Self::from_raw(serde_json::from_str(json)?, 0)
    }

    fn from_raw(raw: &RawValue, depth: usize) -> serde_json::Result<Self> {
        let json = raw.get();
        match json.as_bytes().first() {
            _ if depth > DEEPEST => Err(serde::de::Error::custom("the answer nests too deep")),
            Some(b'{') => serde_json::Deserializer::from_str(json).deserialize_map(Fields { depth }).map(Self::Map),
            Some(b'[') => {
                let items: Vec<&RawValue> = serde_json::from_str(json)?;
                items.iter().map(|item| Self::from_raw(item, depth + 1)).collect::<Result<_, _>>().map(Self::List)
            }
            _ => serde_json::from_str(json).map(Self::Scalar),
        }
    }

    pub fn remove(&mut self, names: &[&str]) {
        if let Self::Map(fields) = self {
            fields.retain(|(name, _)| !names.contains(&name.as_str()));
        }
    }

    /// The field `name`, which is added as an empty mapping if it is missing.
    pub fn entry(&mut self, name: &str) -> &mut Self {
        let Self::Map(fields) = self else { return self };
        let index = fields.iter().position(|(each, _)| each == name).unwrap_or_else(|| {
            fields.push((name.into(), Self::Map(Vec::new())));
            fields.len() - 1
        });
        &mut fields[index].1
    }

    pub fn to_yaml(&self) -> String {
        let mut yaml = String::new();
        self.write(&mut yaml, 0);
        yaml
    }

    /// Continues the current line, whose next character is in column `indent`.
    fn write(&self, yaml: &mut String, indent: usize) {
        let margin = |index: usize| " ".repeat(if index == 0 { 0 } else { indent });
        match self {
            Self::Scalar(Value::String(text)) => *yaml += &(scalar(text) + "\n"),
            Self::Scalar(other) => *yaml += &format!("{other}\n"),
            Self::List(items) if items.is_empty() => *yaml += "[]\n",
            Self::Map(fields) if fields.is_empty() => *yaml += "{}\n",
            Self::List(items) => items.iter().enumerate().for_each(|(index, item)| {
                *yaml += &(margin(index) + "- ");
                item.write(yaml, indent + 2);
            }),
            Self::Map(fields) => fields.iter().enumerate().for_each(|(index, (name, value))| {
                let nested = matches!(value, Self::List(items) if !items.is_empty())
                    || matches!(value, Self::Map(fields) if !fields.is_empty());
                let gap = if nested { format!("\n{}", " ".repeat(indent + 2)) } else { " ".into() };
                *yaml += &format!("{}{}:{gap}", margin(index), scalar(name));
                value.write(yaml, indent + 2);
            }),
        }
    }
}

/// Quotes all text but what no reader takes for a number, a date, a boolean or syntax.
fn scalar(text: &str) -> String {
    const WORDS: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];
    let is_word = text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '/')
        && !text.ends_with(':')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:".contains(c))
        && !WORDS.contains(&text.to_lowercase().as_str());
    let is_duration = text.starts_with(|c: char| c.is_ascii_digit())
        && text.ends_with(['s', 'm', 'h'])
        && text.parse::<ursa_model::Duration>().is_ok();
    if is_word || is_duration || text.parse::<std::net::Ipv4Addr>().is_ok() {
        return text.into();
    }
    Value::from(text).to_string().chars().fold(String::new(), |mut quoted, c| {
        let invisible = c.is_control() || "\u{2028}\u{2029}\u{feff}\u{fffe}\u{ffff}".contains(c);
        _ = if invisible { write!(quoted, "\\u{:04x}", u32::from(c)) } else { quoted.write_char(c) };
        quoted
    })
}

struct Fields {
    depth: usize,
}

impl<'de> Visitor<'de> for Fields {
    type Value = Vec<(String, Tree)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut fields = Vec::new();
        while let Some((name, value)) = map.next_entry()? {
            fields.push((name, Tree::from_raw(value, self.depth + 1).map_err(serde::de::Error::custom)?));
        }
        Ok(fields)
    }
}

impl Serialize for Tree {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Scalar(value) => value.serialize(serializer),
            Self::List(items) => items.serialize(serializer),
            Self::Map(fields) => serializer.collect_map(fields.iter().map(|(name, value)| (name, value))),
        }
    }
}

#[cfg(test)]
mod tests {
    use expect_test::expect;

    use super::*;

    #[test]
    fn yaml_keeps_the_order_and_quotes_what_could_be_misread() {
        let json = r#"{"z": [{"b": "no", "a": ["5s", "1.10", "2030-01-31T12:00:00Z", []]}], "on": {"k": "a: b\n\u0085"}, "e": {}}"#;
        let yaml = Tree::parse(json).unwrap().to_yaml();
        assert_eq!(serde_saphyr::from_str::<Value>(&yaml).unwrap(), serde_json::from_str::<Value>(json).unwrap());
        expect![[r#"
            z:
              - b: "no"
                a:
                  - 5s
                  - "1.10"
                  - "2030-01-31T12:00:00Z"
                  - []
            "on":
              k: "a: b\n\u0085"
            e: {}
        "#]]
        .assert_eq(&yaml);
    }
}
