//! The Fermata API as protobuf types and gRPC stubs, generated from `fermata/v1/*.proto`.

#[expect(clippy::allow_attributes, reason = "generated code")]
pub mod v1 {
    tonic::include_proto!("fermata.v1");
}

/// The encoded `FileDescriptorSet` of the API, for gRPC reflection.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));

/// The metadata key under which a failed call carries its code, such as `Malformed`.
pub const ERROR_CODE_KEY: &str = "fermata-code";
