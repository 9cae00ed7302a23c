//! Prometheus's text format.

use std::{collections::BTreeMap, fmt::Write};

pub type Labels = BTreeMap<String, String>;
pub type Families = BTreeMap<String, Family>;

#[derive(Default)]
pub struct Family {
    /// As written, with its escapes.
    pub help: String,
    /// Empty if the page gave none.
    pub kind: String,
    pub samples: Vec<Sample>,
}

pub struct Sample {
    /// What follows the family's name, such as `_bucket`.
    pub suffix: &'static str,
    pub labels: Labels,
    pub value: f64,
    pub milliseconds: Option<i64>,
}

/// Lines that cannot be read are left out, so that they do not spoil the page that they are merged into.
pub fn parse(page: &str) -> Families {
    let mut families = Families::new();
    for line in page.lines().map(str::trim) {
        if let Some((name, help)) = comment(line, "HELP") {
            families.entry(name.into()).or_default().help = help.into();
        } else if let Some((name, kind)) = comment(line, "TYPE") {
            let known = ["counter", "gauge", "histogram", "summary"].into_iter().find(|known| *known == kind);
            families.entry(name.into()).or_default().kind = known.unwrap_or_default().into();
        } else if let Some((name, sample)) = sample(line) {
            let has_parts = |family: &Family| matches!(family.kind.as_str(), "histogram" | "summary");
            let part = ["_bucket", "_sum", "_count"].into_iter().find_map(|suffix| {
                name.strip_suffix(suffix).filter(|whole| families.get(*whole).is_some_and(has_parts)).zip(Some(suffix))
            });
            let (name, suffix) = part.unwrap_or((name, ""));
            families.entry(name.into()).or_default().samples.push(Sample { suffix, ..sample });
        }
    }
    families.retain(|_, family| !family.samples.is_empty());
    families
}

fn comment<'a>(line: &'a str, word: &str) -> Option<(&'a str, &'a str)> {
    let (name, rest) = name(line.strip_prefix('#')?.trim_start().strip_prefix(word)?.trim_start())?;
    Some((name, rest.trim()))
}

fn name(text: &str) -> Option<(&str, &str)> {
    let end = text.find(|c: char| !c.is_ascii_alphanumeric() && !"_:".contains(c)).unwrap_or(text.len());
    (end > 0 && !text.starts_with(|c: char| c.is_ascii_digit())).then(|| text.split_at(end))
}

fn sample(line: &str) -> Option<(&str, Sample)> {
    let ((metric, mut rest), mut labels) = (name(line)?, Labels::new());
    if let Some(inside) = rest.trim_start().strip_prefix('{') {
        rest = inside.trim_start();
        while !rest.starts_with('}') {
            let (key, after) = name(rest)?;
            let (value, after) = quoted(after.trim_start().strip_prefix('=')?.trim_start())?;
            labels.insert(key.into(), value);
            rest = after.trim_start_matches([' ', '\t', ',']);
        }
        rest = &rest[1..];
    }
    let mut words = rest.split_whitespace();
    let (value, milliseconds) = (words.next()?.parse().ok()?, words.next().and_then(|time| time.parse().ok()));
    Some((metric, Sample { suffix: "", labels, value, milliseconds }))
}

fn quoted(text: &str) -> Option<(String, &str)> {
    let (mut rest, mut value) = (text.strip_prefix('"')?.chars(), String::new());
    loop {
        value.push(match rest.next()? {
            '"' => return Some((value, rest.as_str())),
            '\\' => rest.next().map(|escaped| if escaped == 'n' { '\n' } else { escaped })?,
            plain => plain,
        });
    }
}

/// A page may declare a name only once, so a family of another type than the first of its name is left out.
pub fn merge(into: &mut Families, more: Families) {
    for (name, family) in more {
        let first =
            into.entry(name).or_insert(Family { help: family.help, kind: family.kind.clone(), samples: vec![] });
        if first.kind == family.kind {
            first.samples.extend(family.samples);
        }
    }
}

/// The `common` labels go on every sample, in place of its own of their names.
pub fn write(families: &Families, common: &Labels) -> String {
    let spell = |key: &String| {
        let digit_first = if key.starts_with(|c: char| c.is_ascii_digit()) { "key_" } else { "" };
        format!("{digit_first}{}", key.replace(|c: char| !c.is_ascii_alphanumeric(), "_"))
    };
    let common: Labels = common.iter().map(|(key, value)| (spell(key), value.clone())).collect();
    let mut page = String::new();
    for (name, Family { help, kind, samples }) in families {
        for (word, text) in [("HELP", help), ("TYPE", kind)].into_iter().filter(|(_, text)| !text.is_empty()) {
            _ = writeln!(page, "# {word} {name} {text}");
        }
        for Sample { suffix, labels, value, milliseconds } in samples {
            let all = labels.iter().filter(|(key, _)| !common.contains_key(*key)).chain(&common);
            let escaped = |text: &str| text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
            let pairs: Vec<_> = all.map(|(key, value)| format!("{key}=\"{}\"", escaped(value))).collect();
            let value = if *value == f64::INFINITY { "+Inf".into() } else { value.to_string().replace("inf", "Inf") };
            let time = milliseconds.map(|time| format!(" {time}")).unwrap_or_default();
            _ = writeln!(page, "{name}{suffix}{{{}}} {value}{time}", pairs.join(","));
        }
    }
    page
}

#[cfg(test)]
mod tests {
    use expect_test::expect;

    use super::*;

    #[test]
    fn pages_merge_into_one_that_declares_each_name_once() {
        let mut families = parse(
            "# HELP t A \\n time\n# TYPE t histogram\nt_bucket{le=\"+Inf\",} 2\nt_sum 1.5e3\nt_count 2\n\
             <html>\nbroken{a=\"1} 1\n# TYPE n counter\nn{mesh=\"own\", p=\"a\\\"}\\\\\\n\"} 1 1700\nloose_count -Inf\n",
        );
        merge(&mut families, parse("# TYPE n counter\r\nn{p=\"b\"} NaN\r\n# TYPE t gauge\nt 1\n"));
        let common = Labels::from([("mesh".into(), "demo".into()), ("kuma.role".into(), "sidecar".into())]);
        expect![[r#"
            loose_count{kuma_role="sidecar",mesh="demo"} -Inf
            # TYPE n counter
            n{p="a\"}\\\n",kuma_role="sidecar",mesh="demo"} 1 1700
            n{p="b",kuma_role="sidecar",mesh="demo"} NaN
            # HELP t A \n time
            # TYPE t histogram
            t_bucket{le="+Inf",kuma_role="sidecar",mesh="demo"} 2
            t_sum{kuma_role="sidecar",mesh="demo"} 1500
            t_count{kuma_role="sidecar",mesh="demo"} 2
        "#]]
        .assert_eq(&write(&families, &common));
    }
}
