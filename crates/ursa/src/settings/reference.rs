//! Writes the reference page. `UPDATE_EXPECT=1 cargo test -p ursa` refreshes it.

use std::fmt::Write;

use super::{ENTRIES, NEEDLESS};

const INTRODUCTION: &str = "\
# Settings of `ursa-cp`

<!-- Generated from crates/ursa/src/settings/table.rs. -->

Settings come from the YAML file that `--config-file` names, and then from the environment. Each `URSA_*` variable may
also be spelt `KUMA_*`; if both are set, `URSA_*` wins. An empty variable counts as unset. In a variable, separate a
list's items with commas, and write a map as `key:value,key:value` or as a JSON object.

An unknown `URSA_*` variable or a misspelt key stops start-up. Kuma's settings that are not listed here have no effect,
and are named in one warning.

| Variable and key | Default | Meaning |
|---|---|---|
";

#[test]
fn the_reference_page_is_current() {
    let quoted = |words: &[&str]| words.iter().map(|word| format!("`{word}`")).collect::<Vec<_>>().join(", ");
    let mut page = INTRODUCTION.to_owned();
    for entry in ENTRIES {
        let default = if entry.default.is_empty() { String::new() } else { quoted(&[entry.default]) };
        let choices = (entry.choices)();
        let choices = if choices.len() < 2 { String::new() } else { format!(" One of {}.", quoted(&choices)) };
        let (variable, path, doc) = (entry.variable(), entry.path, entry.doc.trim());
        writeln!(page, "| `URSA_{variable}`<br>`{path}` | {default} | {doc}{choices} |").unwrap();
    }
    page += "\nUrsa does not poll, cache or report usage, so it accepts and ignores these:\n\n";
    NEEDLESS.iter().for_each(|path| writeln!(page, "- `{path}`").unwrap());
    expect_test::expect_file!["../../../../docs/reference/settings.md"].assert_eq(&page);
}
