fn main() -> std::process::ExitCode {
    fermata::main()
}
