//! Compiles the API with `protox`, so that building needs no `protoc`.

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

const FILES: [&str; 7] = [
    "fermata/v1/application.proto",
    "fermata/v1/cluster.proto",
    "fermata/v1/instance.proto",
    "fermata/v1/message.proto",
    "fermata/v1/operator.proto",
    "fermata/v1/tracking.proto",
    "fermata/v1/worker.proto",
];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=fermata");
    let descriptors = protox::compile(FILES, ["."])?;
    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out.join("descriptors.bin"), prost::Message::encode_to_vec(&descriptors))?;
    tonic_prost_build::configure().bytes(".").btree_map(".").compile_fds(descriptors)?;
    Ok(())
}
