//! What every transport must survive. To run one through it, write a fixture that plays its
//! partner, in `fixtures.rs`, and add a line at the end of this file. Those that need a real server
//! are in `external.rs`.
//!
//! Each message is `{"n": NUMBER}`, and a bad one is `{"n": "bad"}` or no JSON at all.
#![cfg(debug_assertions)] // A release build has no pause points.

mod fixtures;
mod rig;
mod sinks;
mod sources;

use self::fixtures::*;

/// Makes a test of each scenario that `sources` or `sinks` has.
macro_rules! conforms {
    ($(#[$attribute:meta])* $name:ident: $scenarios:ident, $fixture:ty) => {
        mod $name {
            use super::*;
            use crate::conformance::rig::Fault;
            use crate::conformance::$scenarios;

            #[tokio::test(flavor = "multi_thread")]
            $(#[$attribute])*
            async fn survives_a_kill_at_each_point() {
                $scenarios::fault_at_each_point::<$fixture>(Fault::Kill).await;
            }

            #[tokio::test(flavor = "multi_thread")]
            $(#[$attribute])*
            async fn survives_a_change_of_leader_at_each_point() {
                $scenarios::fault_at_each_point::<$fixture>(Fault::Depose).await;
            }

            #[tokio::test(flavor = "multi_thread")]
            $(#[$attribute])*
            async fn recovers_when_the_partner_is_back() {
                $scenarios::partner_away::<$fixture>().await;
            }

            #[tokio::test(flavor = "multi_thread")]
            $(#[$attribute])*
            async fn suspends_a_bad_item_alone() {
                $scenarios::bad_item::<$fixture>().await;
            }

            #[tokio::test(flavor = "multi_thread")]
            $(#[$attribute])*
            async fn does_nothing_while_it_is_stopped() {
                $scenarios::stopped_port::<$fixture>().await;
            }
        }
    };
}

#[cfg(feature = "external")]
mod external;

conforms!(file_source: sources, Inbox);
conforms!(keeping_file_source: sources, KeptInbox);
conforms!(file_sink: sinks, Outbox);
conforms!(appending_file_sink: sinks, Journal);
conforms!(http_sink: sinks, HttpServer);
conforms!(worker_sink: sinks, Worker);
