//! How fast a backlog in a real server is worked off, and in how much memory. These run under
//! `servers/run.sh`.

use std::time::Instant;

use cluster_tests::servers::{Database, Dialect, Queue};
use serde_json::json;

const BACKLOGS: [usize; 2] = [100_000, 1_000_000];

/// A port that takes `count` new rows.
fn orders(database: &Database, count: usize) -> String {
    database.run(&format!(
        "CREATE TABLE orders (id bigint PRIMARY KEY, total numeric, note text, taken bool);
         INSERT INTO orders SELECT n, n + 0.25, repeat('x', 100), false FROM generate_series(1, {count}) n;
         CREATE INDEX ON orders (id) WHERE NOT taken; ANALYZE; CHECKPOINT"
    ));
    format!(
        "receive: sql, {}, query: 'SELECT id, total, note FROM orders WHERE NOT taken ORDER BY id', \
         key: id, after: 'UPDATE orders SET taken = true WHERE id = :id'",
        database.options()
    )
}

pub(crate) async fn sql() {
    for count in BACKLOGS {
        let database = Database::new(Dialect::Postgres);
        database.run("CREATE TABLE ledger (id bigint, total numeric, note text)");
        let ledger = format!(
            "send: sql, {}, statement: 'INSERT INTO ledger VALUES (:id, :total, :note)', parameters: \
             {{ id: '${{message.body.id}}', total: '${{message.body.total}}', note: '${{message.body.note}}' }}",
            database.options()
        );
        println!(
            "{count} rows from table to table: {}",
            relay(&orders(&database, count), &ledger, count).await
        );
        assert_eq!(
            database.run("SELECT count(*), count(DISTINCT id) FROM ledger"),
            [format!("{count}|{count}")]
        );
    }
}

pub(crate) async fn amqp() {
    for count in BACKLOGS {
        let (database, queue) = (Database::new(Dialect::Postgres), Queue::new(json!({})));
        println!(
            "{count} rows to a queue: {}",
            relay(&orders(&database, count), &queue.options("send"), count).await
        );
        assert_eq!(queue.count(), count);
        drop(database);
        println!(
            "{count} messages from it: {}",
            relay(&queue.options("receive"), "send: discard", count).await
        );
        assert_eq!(queue.count(), 0);
    }
}

/// From the deployment until all is delivered.
async fn relay(from: &str, to: &str, count: usize) -> String {
    let site = crate::site();
    let ports = format!("{{ from: {{ {from} }}, to: {{ {to}, filter: 'true' }} }}");
    site.write(
        "app.yaml",
        format!("application: relay\nmessages: {{ Row: {{ format: json }} }}\nports: {ports}"),
    );
    let (node, started) = (site.start("node").await, Instant::now());
    site.succeeds("deploy app.yaml");
    site.client().await_idle().await.unwrap();
    let (rate, cpu) =
        (count as f64 / started.elapsed().as_secs_f64(), node.cpu_time() / count as u32);
    format!(
        "{rate:.0}/s, {cpu:.0?} of the node's CPU each, {:.0} MiB at most",
        node.memory("VmHWM")
    )
}
