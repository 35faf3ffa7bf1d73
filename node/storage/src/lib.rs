//! The replicated log and the state store.
