//! Compiles the stored records with `protox`, so that building needs no `protoc`.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=records");
    prost_build::Config::new()
        .bytes(["."])
        .btree_map(["."])
        // Every value of a list is a token, and would otherwise be as large as these.
        .boxed(".records.Token.kind.message")
        .boxed(".records.Token.kind.elements")
        .extern_path(".records.Id", "crate::model::Id")
        .extern_path(".records.Trace", "crate::model::Trace")
        .compile_fds(protox::compile(
            ["instance.proto", "rewind.proto", "signal.proto", "tracking.proto"],
            ["records"],
        )?)?;
    Ok(())
}
