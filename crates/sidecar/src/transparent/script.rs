//! The input for `iptables-restore --noflush` that takes a table from what it has to what is planned, in one step.

use super::plan::{Chain, Table};

/// Kuma's rules are replaced too, as a host can have only one redirection.
const CHAIN_PREFIXES: [&str; 2] = ["URSA_", "KUMA_MESH_"];
const KUMA_COMMENT: &str = "--comment \"kuma/mesh/transparent/proxy";

fn is_ours(chain: &str) -> bool {
    CHAIN_PREFIXES.iter().any(|prefix| chain.starts_with(prefix))
}

/// `saved` is the output of `iptables-save`. `None` if the table neither has nor needs anything of ours.
pub fn script(table: Table, saved: &str, planned: &[Chain]) -> Option<String> {
    let heading = format!("*{}", table.name());
    let present = || saved.lines().skip_while(|line| *line != heading).take_while(|line| *line != "COMMIT");
    let planned = || planned.iter().filter(|chain| chain.table == table);
    let obsolete: Vec<&str> = present()
        .filter_map(|line| line.strip_prefix(':')?.split(' ').next())
        .filter(|name| is_ours(name) && planned().all(|chain| chain.name != *name))
        .collect();
    let old_hooks = present().filter_map(|line| line.strip_prefix("-A ")).filter(|rule| {
        let target = rule.trim_end().rsplit_once(" -j ").map(|(_, target)| target);
        !is_ours(rule)
            && (target.is_some_and(|it| is_ours(it) && !it.contains([' ', '"'])) || rule.contains(KUMA_COMMENT))
    });

    // Declaring a chain empties it.
    let declared = planned().map(|chain| chain.name).chain(obsolete.iter().copied());
    let lines: String = (declared.map(|name| format!(":{name} - [0:0]\n")))
        .chain(old_hooks.map(|rule| format!("-D {rule}\n")))
        .chain(obsolete.iter().map(|name| format!("-X {name}\n")))
        .chain(
            planned().flat_map(|Chain { name, rules, .. }| rules.iter().map(move |rule| format!("-A {name} {rule}\n"))),
        )
        .chain(planned().filter_map(|Chain { name, hook, .. }| Some(format!("{} -j {name}\n", hook.as_ref()?))))
        .collect();
    (!lines.is_empty()).then(|| format!("{heading}\n{lines}COMMIT\n"))
}
