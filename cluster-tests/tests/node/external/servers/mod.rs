//! What each transport promises beyond the conformance suite, against a real server.

/// Makes a test of each function for each of the three databases.
macro_rules! on_each_database {
    ($($test:ident),*) => {
        on_each_database!(@ postgres, Postgres, [] $($test)*);
        on_each_database!(@ mariadb, MariaDb, [] $($test)*);
        on_each_database!(@ sql_server, SqlServer, [#[ignore = "needs $FERMATA_SQL_SERVER"]] $($test)*);
    };
    (@ $module:ident, $dialect:ident, $attributes:tt $($test:ident)*) => {
        mod $module {
            $(on_each_database!(@test $dialect, $attributes $test);)*
        }
    };
    (@test $dialect:ident, [$(#[$attribute:meta])*] $test:ident) => {
        #[tokio::test(flavor = "multi_thread")]
        $(#[$attribute])*
        async fn $test() {
            use cluster_tests::servers::{Database, Dialect};
            super::$test(&Database::new(Dialect::$dialect)).await;
        }
    };
}

mod amqp;
mod example;
mod logins;
mod mail;
mod remote_files;
mod sql_races;
mod sql_receive;
mod sql_send;

use cluster_tests::{Node, Site, eventually};

use crate::{assert_holds, listed, node_with, site, text};

const JSON: &str = "Row: { format: json }";

/// A node whose port `app/it` has these options. What that receives goes to the folder `out`, and
/// what is published to `app/in` goes to it.
async fn node_for(types: &str, port: &str) -> (Site, Node) {
    let site = site();
    let node = node_with(&site, &application(types, port), "").await;
    (site, node)
}

fn application(types: &str, port: &str) -> String {
    let (filter, other) = match port.starts_with("send") {
        true => (
            ", filter: 'true'",
            format!("in: {{ receive: api, type: Row, two_way: {} }}", port.contains("reply:")),
        ),
        false => ("", "out: { send: file, folder: out, filter: 'true' }".into()),
    };
    format!(
        "application: app\nmessages: {{ {types} }}\nports:\n  it: {{ {port}{filter} }}\n  {other}"
    )
}

/// Waits until the port shows a failure with this text, and returns all of it.
async fn fails_with(site: &Site, part: &str) -> String {
    let failure = async || {
        let port = listed(site, "ports").into_iter().find(|it| it["name"] == "it")?;
        port["last_failure"].as_str().map(String::from)
    };
    let failure = eventually("the port to fail", failure).await;
    assert_holds(&failure, part);
    failure
}

/// Waits until one message is suspended, and returns why.
async fn suspension(site: &Site) -> String {
    let [message] = crate::lists(site, "messages --state suspended").await;
    text(&message, "reason").into()
}

async fn until(what: &str, holds: impl Fn() -> bool) {
    eventually(what, async || holds().then_some(())).await;
}
