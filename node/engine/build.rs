//! Compiles the stored records with `protox`, so that building needs no `protoc`.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=records");
    prost_build::Config::new()
        .bytes(["."])
        .btree_map(["."])
        .extern_path(".records.Id", "crate::model::Id")
        .extern_path(".records.Trace", "crate::model::Trace")
        .compile_fds(protox::compile(
            ["instance.proto", "rewind.proto", "signal.proto", "tracking.proto"],
            ["records"],
        )?)?;
    Ok(())
}
