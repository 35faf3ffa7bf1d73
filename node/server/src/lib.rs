//! A Fermata node: partitions, the API and port adapters.
