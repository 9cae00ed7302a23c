use ursa_model::{
    Duration, Kri,
    mesh::parse_lifetime,
    syntax,
    template::{Part, Template},
};

use super::{fuzz, mutant};

fn fuzz_text(samples: &[&str], words: &[&str], check: impl Fn(&str)) {
    fuzz(500, |random| mutant(random, samples, words), |bytes| check(&String::from_utf8_lossy(bytes)));
}

#[test]
fn a_duration_that_is_read_is_printed_and_read_again_as_the_same() {
    let samples = ["1h30m", "-1.5s", "250ms", "0", "2562047h47m16.854775807s", "30d", "4294967295y", ".5µs"];
    fuzz_text(&samples, &["0", "9", ".", "-", "+", "h", "m", "s", "ns", "μs", "d", "w", " "], |text| {
        if let Ok(duration) = text.parse::<Duration>() {
            assert_eq!(duration.to_string().parse(), Ok(duration));
            assert_eq!(parse_lifetime(text), Some(duration));
            assert!(duration >= Duration::ZERO || text.starts_with('-'));
        } else {
            assert!(parse_lifetime(text).is_none_or(|it| it >= Duration::ZERO && text.ends_with(['d', 'w', 'y'])));
        }
    });
}

#[test]
fn a_template_leaves_no_action_unread_and_never_reads_a_value_as_one() {
    let samples = ["{{ .Name }}.{{ .Namespace }}.mesh", r#"a {{- label "k8s.io/x" -}} b"#, "{{label `a`}}{{.Zone}}"];
    fuzz_text(&samples, &["{{", "}}", "{", "}", "-", " ", ".", "label ", "\"", "`", "é"], |text| {
        let Ok(template) = Template::parse(text) else { return assert!(text.contains("{{")) };
        let render = |value: &str| template.render(|_: Part<'_>| Some(value)).unwrap();
        let marked = render("\u{e000}");
        assert!(!marked.contains("{{"));
        assert_eq!(render("{{ .Name }}"), marked.replace('\u{e000}', "{{ .Name }}"));
        assert_eq!(template.render(|_| None::<&str>).is_ok(), !text.contains("{{"));
    });
}

#[test]
fn a_name_that_passes_is_safe_in_a_path_a_header_and_an_identifier() {
    let samples = ["web-1.shop", "kuma.io/service", "kri_msvc_shop_east_ns_web_http", "spiffe://a.b/c/d", "A_b."];
    fuzz_text(&samples, &["a", "Z", "0", ".", "..", "-", "_", "/", "\n", "\0", "ı", "K", "%", " "], |text| {
        let checks = [
            syntax::is_dns_label,
            syntax::is_subdomain,
            syntax::is_host_name,
            syntax::is_reference_name,
            syntax::is_label_key,
            syntax::is_label_value,
            syntax::is_header_name,
            syntax::is_spiffe_id,
        ];
        assert!(text.bytes().all(|byte| byte.is_ascii_graphic()) || !checks.iter().any(|passes| passes(text)));
        assert!(!syntax::is_dns_label(text) || syntax::is_subdomain(text));
        if syntax::is_subdomain(text) {
            let kri = Kri { name: text.into(), ..Kri::default() };
            assert!(syntax::is_reference_name(text) && !text.contains("..") && kri.to_string().parse() == Ok(kri));
        }
        assert!(text.parse::<Kri>().ok().is_none_or(|kri| kri.to_string() == text));
        assert!(syntax::nearest(text, ["web", "service"]).is_none_or(|_| text.len() > 1));
    });
}

#[test]
fn a_pattern_is_judged_without_a_panic_and_alike_inside_a_group() {
    let samples = [r"^/api/v\d+/(?:a|b)$", r"(?i)[a-z\-]{1,100}", r"\p{Greek}\x{e9}+?"];
    fuzz_text(&samples, &["(", ")", "[", "]", "{9}", "*", "\\", r"\p{", "}", "(?P<a>", "|", "é"], |text| {
        if syntax::regex_fault(text).is_none() && text.len() < 60 {
            assert_eq!(syntax::regex_fault(&format!("(?:{text})")), None);
        }
    });
}
