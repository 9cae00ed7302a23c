/// Declares structs that are part of a resource, with the derives and the JSON conventions that all of them share.
///
/// Fields are named in camel case. A plain field may be absent, and is left out while it has its default value.
/// One marker, after the doc comment, changes that:
/// - `#[required]`: input must have it, and it is always written;
/// - `#[always]`: it may be absent, and is always written;
/// - `#[default("path")]`: when absent, that function gives it; it is always written.
#[macro_export]
macro_rules! records {
    ($(
        $(#[$meta:meta])*
        pub struct $name:ident $(<$generic:ident>)? {$(
            $(#[doc = $doc:literal])*
            $(#[required $($required:ident)?])?
            $(#[always $($always:ident)?])?
            $(#[default($default:literal $($defaulted:ident)?)])?
            $(#[serde $serde:tt])?
            $(#[schemars $schemars:tt])?
            pub $field:ident: $type:ty,
        )*}
    )*) => {$(
        #[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
        #[derive(::serde::Serialize, ::serde::Deserialize, ::schemars::JsonSchema)]
        #[serde(rename_all = "camelCase")]
        $(#[$meta])*
        pub struct $name $(<$generic: Default + PartialEq>)? {$(
            $(#[doc = $doc])*
            // A marker that is present expands to `any()`, which is false.
            #[cfg_attr(all($(any($($required)?),)? $(any($($defaulted)?),)?), serde(default))]
            #[cfg_attr(
                all($(any($($required)?),)? $(any($($always)?),)? $(any($($defaulted)?),)?),
                serde(skip_serializing_if = "ursa_model::is_default")
            )]
            $(#[serde(default = $default)])?
            $(#[serde $serde])?
            $(#[schemars $schemars])?
            pub $field: $type,
        )*}
    )*};
}

/// Declares enums that are written as one word: the variant's name, or the text after `=`. The first is the default.
#[macro_export]
macro_rules! choices {
    ($(
        $(#[$meta:meta])*
        pub enum $name:ident {
            $(#[$first_meta:meta])* $first:ident $(= $first_text:literal)?,
            $($(#[$variant_meta:meta])* $variant:ident $(= $text:literal)?,)*
        }
    )*) => {$(
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(::serde::Serialize, ::serde::Deserialize, ::schemars::JsonSchema)]
        $(#[$meta])*
        pub enum $name {
            #[default]
            $(#[$first_meta])* $(#[serde(rename = $first_text)])? $first,
            $($(#[$variant_meta])* $(#[serde(rename = $text)])? $variant,)*
        }

        impl $name {
            pub const ALL: &[Self] = &[Self::$first, $(Self::$variant),*];

            pub const fn as_str(self) -> &'static str {
                match self {
                    Self::$first => [$($first_text,)? stringify!($first)][0],
                    $(Self::$variant => [$($text,)? stringify!($variant)][0],)*
                }
            }

            pub fn parse(text: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|choice| choice.as_str() == text)
            }
        }

        impl ::std::fmt::Display for $name {
            fn fmt(&self, f: &mut ::std::fmt::Formatter<'_>) -> ::std::fmt::Result {
                f.write_str(self.as_str())
            }
        }
    )*};
}

/// Gives a type a fixed, inlined schema.
macro_rules! scalar_schema {
    ($name:ident, $schema:tt) => {
        impl schemars::JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!($schema)
            }
        }
    };
}

#[doc(hidden)]
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
