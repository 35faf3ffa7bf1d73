//! A durable orchestration cluster in one binary.
