fn main() -> std::process::ExitCode {
    ursa_cli::main(ursa::registry(), ursa::Tool::run)
}
