fn main() -> std::process::ExitCode {
    ibvigil::cli::main()
}
