use std::{collections::BTreeMap, fmt};

use serde::{
    Deserializer,
    de::{DeserializeSeed, IgnoredAny, MapAccess, Visitor},
};
use serde_json::json;

use super::{ENTRIES, Given, KUMA_SECTIONS, NEEDLESS, nearest, value::Shape};

/// A key this close to a known one is a slip, not one of Kuma's settings.
const MAX_EDITS_IN_A_TYPO: usize = 2;

pub(super) fn read(file: &str, bytes: &[u8], given: &mut Given) {
    // Errors carry no excerpt, since the file may hold a password.
    let options = serde_saphyr::options! { with_snippet: false };
    let walk = |deserializer: serde_saphyr::Deserializer<'_, '_>| {
        Section { file, path: String::new(), given }.deserialize(deserializer)
    };
    if let Err(error) = serde_saphyr::with_deserializer_from_reader_with_options(bytes, options, walk) {
        given.faults.push(format!("{file}: {error}"));
    }
}

/// Walks a mapping. Values are read as the text that was written, so that a password like `0123` stays whole.
struct Section<'a> {
    file: &'a str,
    /// Ends with a dot, unless it is the top.
    path: String,
    given: &'a mut Given,
}

impl<'de> DeserializeSeed<'de> for Section<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_option(self)
    }
}

impl<'de> Visitor<'de> for Section<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a mapping of settings")
    }

    fn visit_none<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_some<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_map(self)
    }

    fn visit_map<M: MapAccess<'de>>(mut self, mut map: M) -> Result<(), M::Error> {
        while let Some(key) = map.next_key::<String>()? {
            let path = format!("{}{key}", self.path);
            if let Some(entry) = ENTRIES.iter().find(|entry| entry.path == path) {
                let text = match entry.shape {
                    Shape::Scalar => map.next_value()?,
                    Shape::List => map.next_value::<Option<Vec<String>>>()?.map(|items| items.join(",")),
                    Shape::Map => map.next_value::<Option<BTreeMap<String, String>>>()?.map(|it| json!(it).to_string()),
                };
                self.given.texts.extend(text.map(|text| (entry.path, (format!("{}: {path}", self.file), text))));
            } else if known_under(&format!("{path}.")).next().is_some() {
                map.next_value_seed(Section { file: self.file, path: path + ".", given: self.given })?;
            } else {
                map.next_value::<IgnoredAny>()?;
                self.judge(&key, path);
            }
        }
        Ok(())
    }
}

impl Section<'_> {
    fn judge(&mut self, key: &str, path: String) {
        let Some((edits, meant)) = nearest(key, known_under(&self.path)).filter(|&(edits, _)| edits > 0) else {
            return;
        };
        let of_kuma = KUMA_SECTIONS.split_whitespace().any(|section| path.split('.').next() == Some(section));
        if of_kuma && (edits > MAX_EDITS_IN_A_TYPO || self.path.is_empty()) {
            self.given.unsupported.push(path);
        } else {
            let fault = format!("{}: {path} is not a setting; the nearest is {}{meant}", self.file, self.path);
            self.given.faults.push(fault);
        }
    }
}

/// The keys that a section may have.
fn known_under(section: &str) -> impl Iterator<Item = &'static str> {
    let paths = ENTRIES.iter().map(|entry| entry.path).chain(NEEDLESS.iter().copied());
    paths.filter_map(move |path| path.strip_prefix(section)?.split('.').next())
}
