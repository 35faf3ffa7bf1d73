//! The Rust SDK for Fermata.
//!
//! A [`Client`] has one method for each call of the gRPC API, whose types are in [`v1`]. It rides
//! out a restart, an election or an overloaded node by sending again whatever is safe to repeat.
//! A [`Worker`] runs your own code behind a port. The crate's `examples` folder has a short program
//! for each use.
//!
//! ```no_run
//! use fermata_client::Client;
//! use fermata_client::v1::{InstanceState, ListInstancesRequest, PublishRequest};
//! use futures::TryStreamExt;
//!
//! # async fn example() -> Result<(), fermata_client::Error> {
//! let client = Client::new(["127.0.0.1:7700"])?;
//!
//! let receipt = client
//!     .publish(PublishRequest {
//!         application: "orders".into(),
//!         port: "web".into(),
//!         body: r#"{"id": 1042}"#.into(),
//!         idempotency_key: "order-1042".into(),
//!         ..Default::default()
//!     })
//!     .await?;
//! println!("{} is durable", receipt.id);
//!
//! let state = InstanceState::Suspended.into();
//! let mut suspended = client.list_instances(ListInstancesRequest { state, ..Default::default() });
//! while let Some(instance) = suspended.try_next().await? {
//!     println!("{}: {}", instance.id, instance.reason);
//! }
//! # Ok(())
//! # }
//! ```

#![warn(missing_docs)]

mod calls;
mod client;
mod error;
mod pages;
mod watch;
mod worker;

pub use client::Client;
pub use error::Error;
pub use fermata_proto::v1;
pub use pages::Listing;
pub use tonic::Code;
pub use worker::{Failure, Task, Worker};
