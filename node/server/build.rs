//! Compiles the peers' protocol with `protox`, so that building needs no `protoc`.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=peer.proto");
    println!("cargo::rerun-if-changed=backup.proto");
    println!("cargo::rerun-if-changed=../console/src");
    tonic_prost_build::configure()
        .bytes(".")
        .btree_map(".")
        .extern_path(".fermata.v1", "::fermata_proto::v1")
        .compile_fds(protox::compile(["peer.proto"], [".", "../../proto"])?)?;
    Ok(())
}
