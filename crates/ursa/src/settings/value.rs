//! The types that a setting can have, and the macros that declare settings.

use std::{collections::BTreeMap, ops::Deref, path::PathBuf, time::Duration};

use ipnet::IpNet;
use serde_json::Value as Json;
use ursa_k8s::inject::{Amount, Network};
use ursa_kds::{global::Exemption, zone::Address};
use ursa_model::Str;

pub(super) trait Value: Sized {
    const SHAPE: Shape = Shape::Scalar;

    /// Fails with the reason.
    fn parse(text: &str) -> Result<Self, String>;

    /// What the API shows for a setting that was given as `text`.
    fn shown(&self, text: &str) -> Json {
        text.into()
    }

    /// The words that it takes, if it is a choice.
    fn choices() -> Vec<&'static str> {
        Vec::new()
    }
}

/// How a setting is written in the file.
#[derive(Clone, Copy)]
pub(crate) enum Shape {
    Scalar,
    List,
    Map,
}

/// One row of the table of settings.
pub(crate) struct Entry {
    pub path: &'static str,
    /// The variable's name without its prefix, where that does not follow from the path.
    pub irregular: &'static [&'static str],
    pub shape: Shape,
    #[cfg(test)]
    pub default: &'static str,
    #[cfg(test)]
    pub doc: &'static str,
    #[cfg(test)]
    pub choices: fn() -> Vec<&'static str>,
}

macro_rules! settings {
    ($($(#[doc = $doc:literal])+ $field:ident: $type:ty = $default:literal, $path:literal $(as $variable:literal)?;)*) => {
        #[derive(Clone)]
        pub struct Settings {
            $($(#[doc = $doc])+ pub $field: $type,)*
            /// All of them, shaped like the file, with secrets masked.
            pub shown: serde_json::Value,
        }

        pub(crate) const ENTRIES: &[super::value::Entry] = &[$(super::value::Entry {
            path: $path,
            irregular: &[$($variable)?],
            shape: <$type as super::value::Value>::SHAPE,
            #[cfg(test)]
            default: $default,
            #[cfg(test)]
            doc: concat!($($doc),+),
            #[cfg(test)]
            choices: <$type as super::value::Value>::choices,
        }),*];

        impl Settings {
            /// `None` if any is wrong; `given` then has every fault.
            pub(super) fn read(given: &mut super::Given) -> Option<Self> {
                $(let $field = given.take($path, $default);)*
                Some(Self { $($field: $field?,)* shown: given.shown.take() })
            }
        }
    };
}

macro_rules! choice_values {
    ($($type:ident)*) => {$(
        impl super::value::Value for $type {
            fn parse(text: &str) -> Result<Self, String> {
                let found = Self::ALL.iter().find(|choice| choice.as_str().eq_ignore_ascii_case(text.trim()));
                found.copied().ok_or_else(|| format!("{text:?} is not one of: {}", Self::choices().join(", ")))
            }

            fn shown(&self, _text: &str) -> serde_json::Value {
                self.as_str().into()
            }

            fn choices() -> Vec<&'static str> {
                Self::ALL.iter().map(|choice| choice.as_str()).collect()
            }
        }
    )*};
}

macro_rules! parsed_values {
    ($($type:ty)*) => {$(
        impl Value for $type {
            fn parse(text: &str) -> Result<Self, String> {
                text.trim().parse::<Self>().map_err(|error| error.to_string())
            }
        }
    )*};
}

macro_rules! number_values {
    ($($type:ty)*) => {$(
        impl Value for $type {
            fn parse(text: &str) -> Result<Self, String> {
                text.trim().parse().map_err(|_| format!("{text:?} is not a whole number from 0 to {}", Self::MAX))
            }

            fn shown(&self, _text: &str) -> Json {
                (*self).into()
            }
        }
    )*};
}

parsed_values!(String Str PathBuf Address Exemption IpNet Amount Network ursa_model::Duration);
number_values!(u16 u32 usize);

impl Value for bool {
    fn parse(text: &str) -> Result<Self, String> {
        match text.trim().to_ascii_lowercase().as_str() {
            "true" | "t" | "1" => Ok(true),
            "false" | "f" | "0" => Ok(false),
            _ => Err(format!("{text:?} is neither true nor false")),
        }
    }

    fn shown(&self, _text: &str) -> Json {
        (*self).into()
    }
}

impl Value for Duration {
    fn parse(text: &str) -> Result<Self, String> {
        let duration = text.trim().parse::<ursa_model::Duration>().map_err(|error| error.to_string())?.to_std();
        if duration.is_zero() { Err(format!("{text:?} must be longer than zero")) } else { Ok(duration) }
    }
}

impl<T: Value> Value for Option<T> {
    fn choices() -> Vec<&'static str> {
        T::choices()
    }

    fn parse(text: &str) -> Result<Self, String> {
        (!text.is_empty()).then(|| T::parse(text)).transpose()
    }

    fn shown(&self, text: &str) -> Json {
        self.as_ref().map_or("".into(), |value| value.shown(text))
    }
}

impl<T: Value> Value for Vec<T> {
    const SHAPE: Shape = Shape::List;

    fn parse(text: &str) -> Result<Self, String> {
        items(text).map(T::parse).collect()
    }

    fn shown(&self, text: &str) -> Json {
        items(text).collect()
    }
}

/// `key:value,key:value`, or a JSON object where a value has a comma.
impl Value for BTreeMap<String, String> {
    const SHAPE: Shape = Shape::Map;

    fn parse(text: &str) -> Result<Self, String> {
        if text.trim_start().starts_with('{') {
            return serde_json::from_str(text).map_err(|error| error.to_string());
        }
        let pair = |item: &str| item.split_once(':').map(|(key, value)| (key.trim().into(), value.trim().into()));
        items(text).map(pair).collect::<Option<_>>().ok_or_else(|| "write key:value pairs, separated by commas".into())
    }

    /// A sidecar's variables may hold credentials.
    fn shown(&self, _text: &str) -> Json {
        self.keys().map(String::as_str).collect()
    }
}

fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|item| !item.is_empty())
}

/// Text that is never shown.
#[derive(Clone)]
pub struct Secret(pub String);

impl Value for Secret {
    fn parse(text: &str) -> Result<Self, String> {
        Ok(Self(text.to_owned()))
    }

    fn shown(&self, _text: &str) -> Json {
        "*****".into()
    }
}

#[derive(Clone)]
pub struct ZoneName(Str);

impl Value for ZoneName {
    fn parse(text: &str) -> Result<Self, String> {
        let name = ursa_kds::is_zone_name(text.trim()).then(|| Self(text.trim().into()));
        name.ok_or_else(|| format!("{text:?} must be up to 63 lower-case letters, digits, '-', '_' and '.'"))
    }
}

impl Deref for ZoneName {
    type Target = Str;

    fn deref(&self) -> &Str {
        &self.0
    }
}
