fn main() -> std::process::ExitCode {
    ursa::main()
}
