//! `fermata` under another name, since Cargo builds for a test only its own package's binaries.

fn main() -> std::process::ExitCode {
    fermata::main()
}
