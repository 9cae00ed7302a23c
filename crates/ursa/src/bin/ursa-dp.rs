fn main() -> std::process::ExitCode {
    ursa_sidecar::main()
}
