//! The Fermata API as protobuf types and gRPC stubs.
