#[derive(clap::Subcommand)]
enum Extra {}

fn main() -> std::process::ExitCode {
    ursa_cli::main(ursa::registry(), |extra: Extra| match extra {})
}
