//! The files that go with the programs when they are installed.

use std::{fs, path::Path};

use anyhow::{Context, Result};
use clap::CommandFactory;
use clap_complete::Shell;

/// Where each shell looks under `share`. `{}` is the program.
const COMPLETIONS: [(Shell, &str); 3] = [
    (Shell::Bash, "bash-completion/completions/{}"),
    (Shell::Zsh, "zsh/site-functions/_{}"),
    (Shell::Fish, "fish/vendor_completions.d/{}.fish"),
];

pub fn write(share: &Path) -> Result<()> {
    let failed = || format!("cannot write in {}", share.display());
    let programs = [crate::command::Arguments::command(), ursa_sidecar::command(), ursa_cli::command::<crate::Tool>()];
    for mut program in programs {
        let (name, pages) = (program.get_name().to_owned(), share.join("man/man1"));
        fs::create_dir_all(&pages).with_context(failed)?;
        clap_mangen::generate_to(program.clone(), pages).with_context(failed)?;
        for (shell, place) in COMPLETIONS {
            let (path, mut script) = (share.join(place.replace("{}", &name)), Vec::new());
            match name.as_str() {
                "ursactl" => script = ursa_cli::completion_script(shell)?,
                _ => clap_complete::generate(shell, &mut program, &name, &mut script),
            }
            path.parent()
                .map_or(Ok(()), fs::create_dir_all)
                .and_then(|()| fs::write(&path, script))
                .with_context(failed)?;
        }
    }
    Ok(())
}

#[test]
fn each_program_gets_its_pages_and_completions() {
    let share = tempfile::tempdir().unwrap();
    write(share.path()).unwrap();
    let read = |path: &str| fs::read_to_string(share.path().join(path)).unwrap();
    assert!(read("man/man1/ursactl-apply.1").contains("\\-\\-wait"));
    for program in ["ursa-cp", "ursa-dp", "ursactl"] {
        assert!(read(&format!("man/man1/{program}.1")).contains(".SH SYNOPSIS"));
        assert!(COMPLETIONS.iter().all(|(_, place)| read(&place.replace("{}", program)).contains(program)));
    }
}
