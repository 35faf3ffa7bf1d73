//! What every transport must survive. To run one through it, write a fixture that plays its
//! partner, in `fixtures.rs`, and add a line at the end of this file.
//!
//! Each message is `{"n": NUMBER}`, and a bad one is `{"n": "bad"}` or no JSON at all.
#![cfg(debug_assertions)] // A release build has no pause points.

mod fixtures;
mod rig;
mod sinks;
mod sources;

/// Makes a test of each scenario that `sources` or `sinks` has.
macro_rules! conforms {
    ($name:ident: $scenarios:ident, $fixture:ident) => {
        mod $name {
            use super::fixtures::$fixture;
            use super::rig::Fault;
            use super::$scenarios;

            #[tokio::test(flavor = "multi_thread")]
            async fn survives_a_kill_at_each_point() {
                $scenarios::fault_at_each_point::<$fixture>(Fault::Kill).await;
            }

            #[tokio::test(flavor = "multi_thread")]
            async fn survives_a_change_of_leader_at_each_point() {
                $scenarios::fault_at_each_point::<$fixture>(Fault::Depose).await;
            }

            #[tokio::test(flavor = "multi_thread")]
            async fn recovers_when_the_partner_is_back() {
                $scenarios::partner_away::<$fixture>().await;
            }

            #[tokio::test(flavor = "multi_thread")]
            async fn suspends_a_bad_item_alone() {
                $scenarios::bad_item::<$fixture>().await;
            }

            #[tokio::test(flavor = "multi_thread")]
            async fn does_nothing_while_it_is_stopped() {
                $scenarios::stopped_port::<$fixture>().await;
            }
        }
    };
}

conforms!(file_source: sources, Inbox);
conforms!(file_sink: sinks, Outbox);
conforms!(http_sink: sinks, HttpServer);
conforms!(worker_sink: sinks, Worker);
