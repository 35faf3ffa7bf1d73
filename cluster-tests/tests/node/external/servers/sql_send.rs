//! `send: sql`.

use cluster_tests::servers::{Database, Dialect};
use cluster_tests::{Node, Site};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use super::{JSON, application, fails_with, node_for, suspension, until};
use crate::{assert_holds, delivered, node_with, publication, publish, until_idle};

on_each_database!(
    text_is_bound_and_stays_text,
    rows_come_back_as_they_were_read,
    a_decimal_is_computed_with_exactly,
    for_each_is_one_transaction,
    a_lookup_has_rows_and_needs_no_table,
    a_procedure_has_outputs,
    old_keys_are_trimmed
);

const INSERT: &str = "statement: 'INSERT INTO t VALUES (:id, :note)'";
const VALUES: &str = "parameters: { id: '${message.body.id}', note: '${message.body.note}' }";

async fn sending(database: &Database, options: &str) -> (Site, Node) {
    database.run("CREATE TABLE t (id int PRIMARY KEY, note varchar(40) NULL)");
    node_for(JSON, &format!("send: sql, {}, {options}", database.options())).await
}

async fn send(site: &Site, body: &str) {
    publish(site, "app/in", body).await;
    until_idle(site).await;
}

async fn ask(site: &Site, body: &str) -> String {
    let response = site.client().publish(publication("app/in", body)).await.unwrap();
    String::from_utf8(response.reply.unwrap().body.into()).unwrap()
}

async fn text_is_bound_and_stays_text(database: &Database) {
    let (site, _node) = sending(database, &format!("{INSERT}, {VALUES}")).await;
    let note = r"'); DROP TABLE t; -- :id \' $1 ? @P1";
    send(&site, &json!({ "id": 1, "note": note }).to_string()).await;
    send(&site, &json!({ "id": 2, "note": null }).to_string()).await;
    assert_eq!(database.run("SELECT note FROM t WHERE id = 1"), [note]);
    assert_eq!(database.count("t WHERE note IS NULL"), 1);

    send(&site, &json!({ "id": 3, "note": "x".repeat(41) }).to_string()).await;
    assert!(!suspension(&site).await.contains("attempts"));
    assert_eq!(database.count("t"), 2);
}

async fn rows_come_back_as_they_were_read(database: &Database) {
    let types = database.pick([
        "timestamp, zoned timestamptz, raw bytea, flag boolean",
        "datetime(6), zoned timestamp(6) NULL, raw blob, flag boolean",
        "datetime2, zoned datetimeoffset, raw varbinary(max), flag bit",
    ]);
    for table in ["source", "target"] {
        database.run(&format!(
            "CREATE TABLE {table} (big bigint, sum decimal(38, 10), day date, local {types})"
        ));
    }
    let rest = database.pick([r"'\x00ff80', true", "x'00ff80', true", "0x00ff80, 1"]);
    database.run(&format!(
        "INSERT INTO source VALUES (9223372036854775807, -1234567890123456789012345678.0123456789, '2030-01-02', \
         '2030-03-31 02:30:00.123456', '2030-07-01 17:30:00.25', {rest})"
    ));
    let columns = ["big", "sum", "day", "local", "zoned", "raw", "flag"];
    let values = columns.map(|it| format!("{it}: '${{message.body.{it}}}'")).join(", ");
    let application = format!(
        "application: app
messages: {{ {JSON} }}
ports:
  in: {{ receive: sql, {0}, query: SELECT * FROM source }}
  it: {{ send: sql, {0}, filter: 'true', statement: 'INSERT INTO target VALUES (:{1})', parameters: {{ {2} }} }}",
        database.options(),
        columns.join(", :"),
        values.replace("message.body.raw", "base64.decode(message.body.raw)").replace("message.body.zoned", "timestamp(message.body.zoned)"),
    );
    let site = crate::site();
    let _node = crate::node_with(&site, &application, "").await;
    until_idle(&site).await;
    assert_eq!(site.succeeds("messages --json"), "");
    let same = columns.map(|it| format!("source.{it} = target.{it}")).join(" AND ");
    assert_eq!(database.count(&format!("source, target WHERE {same}")), 1);
}

async fn a_decimal_is_computed_with_exactly(database: &Database) {
    let add = "statement: 'UPDATE accounts SET balance = balance + :amount', parameters: { amount: '${message.body}' }";
    let (site, _node) = sending(database, add).await;
    database.run("CREATE TABLE accounts (balance decimal(22, 2))");
    database.run("INSERT INTO accounts VALUES (12345678901234567890.01)");
    send(&site, "0.10").await;
    send(&site, "1e2").await;
    assert_eq!(database.run("SELECT balance FROM accounts"), ["12345678901234567990.11"]);
}

async fn for_each_is_one_transaction(database: &Database) {
    let values =
        "for_each: message.body.lines, parameters: { id: '${item}', note: '${message.body.note}' }";
    let (site, _node) = sending(database, &format!("{INSERT}, {values}")).await;
    send(&site, r#"{"note": "whole", "lines": [1, 2, 3]}"#).await;
    send(&site, r#"{"note": "empty", "lines": []}"#).await;
    send(&site, r#"{"note": "broken", "lines": [4, 2, 5]}"#).await;
    let reason = suspension(&site).await;
    assert_holds(&reason.to_lowercase(), "duplicate");
    assert!(!reason.contains("attempts"));
    assert_eq!(
        database.run("SELECT id, note FROM t ORDER BY id"),
        ["1|whole", "2|whole", "3|whole"]
    );
}

async fn a_lookup_has_rows_and_needs_no_table(database: &Database) {
    let select = "statement: 'SELECT id, note FROM t WHERE id >= :id ORDER BY id', reply: Row";
    let (site, _node) =
        sending(database, &format!("{select}, parameters: {{ id: '${{message.body.id}}' }}")).await;
    database.run("INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, NULL)");
    let rows = r#"{"rows":[{"id":2,"note":"b"},{"id":3,"note":null}],"output":{},"count":0}"#;
    assert_eq!(ask(&site, r#"{"id": 2}"#).await, rows);
    assert_eq!(ask(&site, r#"{"id": 9}"#).await, r#"{"rows":[],"output":{},"count":0}"#);
    let tables = format!(
        "information_schema.tables WHERE '{}' IN (table_catalog, table_schema)",
        database.name
    );
    assert_eq!(database.count(&format!("{tables} AND table_name LIKE 'fermata%'")), 0);
}

async fn a_procedure_has_outputs(database: &Database) {
    let call = database.pick([
        "CALL book(:id, :twice)",
        "CALL book(:id, :twice)",
        "EXEC book :id, :twice OUTPUT",
    ]);
    let options = format!(
        "statement: '{call}', parameters: {{ id: '${{message.body.id}}' }}, outputs: {{ twice: int }}, reply: Row"
    );
    let (site, _node) = sending(database, &options).await;
    database.run(database.pick([
        "CREATE PROCEDURE book(n int, OUT twice int) LANGUAGE sql AS 'INSERT INTO t VALUES (n) RETURNING 2 * n'",
        "DELIMITER //\nCREATE PROCEDURE book(n int, OUT twice int) BEGIN INSERT INTO t (id) VALUES (n); SET twice = 2 * n; END",
        "CREATE PROCEDURE book @n int, @twice int OUTPUT AS BEGIN INSERT INTO t (id) VALUES (@n); SET @twice = 2 * @n END",
    ]));
    assert_holds(&ask(&site, r#"{"id": 21}"#).await, r#"{"rows":[],"output":{"twice":42}"#);
    assert_eq!(database.run("SELECT id FROM t"), ["21"]);
}

async fn old_keys_are_trimmed(database: &Database) {
    let (site, node) = sending(database, &format!("{INSERT}, {VALUES}")).await;
    send(&site, r#"{"id": 1, "note": ""}"#).await;
    node.kill();
    database.run("UPDATE fermata_deliveries SET written_at = '2020-01-01'");
    let _node = site.start("node").await;
    send(&site, r#"{"id": 2, "note": ""}"#).await;
    assert_eq!(["t", "fermata_deliveries"].map(|it| database.count(it)), [2, 1]);
}

#[tokio::test]
async fn mariadb_never_compares_a_time_without_its_zone() {
    let database = Database::new(Dialect::MariaDb);
    database.run("CREATE TABLE times (at datetime); INSERT INTO times VALUES ('2030-01-01 11:00')");
    let options = "statement: 'SELECT at FROM times WHERE at > :at', reply: Row, \
        parameters: { at: '${message.body.is_time ? timestamp(message.body.at) : message.body.at}' }";
    let (site, _node) = sending(&database, options).await;
    let body =
        |is_time| json!({ "is_time": is_time, "at": "2030-01-01T12:00:00+02:00" }).to_string();
    assert_holds(&ask(&site, &body(true)).await, "2030-01-01T11:00:00");
    let refusal = site.client().publish(publication("app/in", &body(false))).await.unwrap_err();
    assert_holds(&refusal.to_string(), "bind timestamp(…)");
}

#[tokio::test]
async fn a_value_is_not_cut_to_the_type_that_its_column_used_to_have() {
    let database = Database::new(Dialect::Postgres);
    let (site, _node) = sending(&database, &format!("{INSERT}, {VALUES}")).await;
    database.run("ALTER TABLE t ALTER note TYPE date USING NULL");
    send(&site, r#"{"id": 1, "note": "2030-01-01"}"#).await;
    database.run("ALTER TABLE t ALTER note TYPE timestamp");
    send(&site, r#"{"id": 2, "note": "2030-01-01T15:45:00"}"#).await;
    assert_eq!(database.run("SELECT note FROM t WHERE id = 2"), ["2030-01-01 15:45:00"]);
}

#[tokio::test]
async fn mariadb_takes_any_float_and_counts_the_rows_that_it_returns() {
    let database = Database::new(Dialect::MariaDb);
    database.run("CREATE TABLE floats (x double)");
    let options = "statement: INSERT INTO floats VALUES (:x) RETURNING x, parameters: { x: '${message.body}' }, reply: Row";
    let (site, _node) = sending(&database, options).await;
    for x in ["1e-80", "1e308"] {
        assert_eq!(
            ask(&site, x).await,
            format!(r#"{{"rows":[{{"x":{x}}}],"output":{{}},"count":1}}"#)
        );
    }
}

#[tokio::test]
async fn mariadb_refuses_a_value_over_its_packet_limit_at_once() {
    let (database, site) = (Database::new(Dialect::MariaDb), crate::site());
    database.run("CREATE TABLE t (id int, note longtext)");
    let limit: usize = database.run("SELECT @@max_allowed_packet")[0].parse().unwrap();
    let port = format!("send: sql, {}, {INSERT}, {VALUES}", database.options());
    let _node = node_with(&site, &application(JSON, &port), "--max-message 32MiB").await;
    let body = json!({ "id": 1, "note": "x".repeat(limit + 1) }).to_string();
    assert_eq!(crate::http::post(&site, "/ports/app/in", "large", &body).await.0, 202);
    let reason = suspension(&site).await;
    assert_holds(&reason, "over the server's max_allowed_packet");
    assert!(!reason.contains("attempts"), "{reason}");

    send(&site, r#"{"id": 2, "note": "small"}"#).await;
    assert_eq!(database.run("SELECT id FROM t"), ["2"]);
}

/// Here it is the driver that refuses, with an error that is known only by its text.
#[tokio::test]
async fn mariadb_refuses_a_row_over_its_packet_limit_at_once() {
    let database = Database::new(Dialect::MariaDb);
    let column = "REPEAT('x', @@max_allowed_packet DIV 2 + 1)";
    let options = format!("statement: \"SELECT {column} AS a, {column} AS b\"");
    let (site, _node) = sending(&database, &options).await;
    publish(&site, "app/in", "{}").await;
    assert_holds(&suspension(&site).await, "over the server's max_allowed_packet");
}

#[tokio::test]
async fn mariadb_fails_a_procedure_whose_error_follows_its_rows() {
    let database = Database::new(Dialect::MariaDb);
    let (site, _node) = sending(&database, "statement: CALL book()").await;
    database.run(
        "DELIMITER //\nCREATE PROCEDURE book() BEGIN INSERT INTO t (id) VALUES (1); SELECT 1; \
         SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'no funds'; END",
    );
    send(&site, "{}").await;
    let reason = suspension(&site).await;
    assert_holds(&reason, "no funds");
    assert!(!reason.contains("fermata_deliveries"), "{reason}");
    assert_eq!(database.count("t"), 0);
}

#[tokio::test]
async fn a_procedure_that_commits_and_loses_its_connection_is_called_at_most_once() {
    let database = Database::new(Dialect::MariaDb);
    let options =
        "statement: CALL book(), delivery: at_most_once, retry: { count: 2, interval: 10ms }";
    let (site, _node) = sending(&database, options).await;
    database.run(
        "DELIMITER //\nCREATE PROCEDURE book() BEGIN INSERT INTO t (id) SELECT count(*) FROM t; \
         COMMIT; KILL CONNECTION_ID(); END",
    );
    publish(&site, "app/in", "{}").await;
    suspension(&site).await;
    assert_eq!(database.count("t"), 1);
}

#[tokio::test]
async fn a_fatal_error_in_a_commit_leaves_its_outcome_unknown() {
    let database = Database::new(Dialect::Postgres);
    let options = "statement: INSERT INTO t VALUES (1), delivery: at_most_once, \
        retry: { count: 2, interval: 10ms }";
    let (site, _node) = sending(&database, options).await;
    database.run(
        "CREATE SEQUENCE commits;
         CREATE FUNCTION die() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM nextval('commits');
           PERFORM pg_terminate_backend(pg_backend_pid()); PERFORM pg_sleep(60); RETURN NULL; END $$;
         CREATE CONSTRAINT TRIGGER die AFTER INSERT ON t INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION die()",
    );
    publish(&site, "app/in", "{}").await;
    assert_holds(&suspension(&site).await, "DeliveryInDoubt");
    assert_eq!(database.run("SELECT last_value FROM commits"), ["1"]);
}

/// A commit is the second statement of its request. The proxy misspells it, so that it alone fails.
#[tokio::test(flavor = "multi_thread")]
async fn mariadb_fails_a_procedure_whose_commit_fails() {
    let database = Database::new(Dialect::MariaDb);
    database.run("CREATE TABLE t (id int); CREATE PROCEDURE book() INSERT INTO t VALUES (1)");
    let proxy = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (options, server) = (database.options_at(proxy.local_addr().unwrap()), database.address);
    tokio::spawn(async move {
        while let Ok((client, _)) = proxy.accept().await {
            let (mut requests, mut to_client) = client.into_split();
            let (mut answers, mut to_server) =
                TcpStream::connect(server).await.unwrap().into_split();
            tokio::spawn(async move { tokio::io::copy(&mut answers, &mut to_client).await });
            tokio::spawn(async move {
                let mut request = [0; 4096];
                while let Ok(length @ 1..) = requests.read(&mut request).await {
                    let request = &mut request[..length];
                    let commit = request.windows(9).position(|it| it == b"XA COMMIT");
                    commit.into_iter().for_each(|at| request[at + 8] = b'X');
                    to_server.write_all(request).await.ok();
                }
            });
        }
    });
    let options = options.replace(r#"{ ca: "${secret('CA')}" }"#, "false");
    let port = format!("send: sql, {options}, statement: CALL book(), retry: {{ count: 0 }}");
    let (site, _node) = node_for(JSON, &port).await;
    publish(&site, "app/in", "{}").await;
    assert_holds(&suspension(&site).await, "COMMIX");
    assert_eq!(database.count("t"), 0);
}

/// The second attempt waits for the first one's lock, and then finds the account empty.
#[tokio::test]
async fn a_write_that_its_own_late_commit_makes_fail_does_not_go_to_the_backup() {
    let database = Database::new(Dialect::Postgres);
    database.run(
        "CREATE TABLE accounts (balance int CHECK (balance >= 0)); INSERT INTO accounts VALUES (100);
         CREATE FUNCTION wait() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
           WHILE NOT EXISTS (SELECT FROM pg_locks WHERE pg_backend_pid() = ANY (pg_blocking_pids(pid)))
           LOOP PERFORM pg_sleep(0.01); END LOOP; RETURN NULL; END $$;
         CREATE CONSTRAINT TRIGGER wait AFTER UPDATE ON accounts INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION wait()",
    );
    let options = "statement: UPDATE accounts SET balance = balance - 100, timeout: 2s, \
        retry: { count: 100, interval: 10ms }, backup: { send: file, folder: out }";
    let (site, _node) = sending(&database, options).await;
    publish(&site, "app/in", "{}").await;
    until("the delivery to end", || site.succeeds("messages --json").is_empty()).await;
    assert_eq!(
        (database.count("accounts WHERE balance = 0"), delivered(&site, "out").len()),
        (1, 0)
    );
}

#[tokio::test]
async fn a_deadlock_is_retried() {
    let database = Database::new(Dialect::Postgres);
    database.run(
        "CREATE SEQUENCE calls; CREATE PROCEDURE book() LANGUAGE plpgsql AS $$ BEGIN INSERT INTO t VALUES (1); \
         IF nextval('calls') < 3 THEN RAISE deadlock_detected; END IF; END $$",
    );
    let (site, _node) =
        sending(&database, "statement: CALL book(), retry: { count: 2, interval: 10ms }").await;
    publish(&site, "app/in", "{}").await;
    until("the row", || database.count("t") == 1).await;
    assert_eq!(database.run("SELECT last_value FROM calls"), ["3"]);
}

#[tokio::test]
async fn a_user_who_cannot_make_the_table_is_given_its_ddl() {
    let database = Database::new(Dialect::Postgres);
    let user = &database.name;
    database.run(&format!("CREATE USER {user} PASSWORD 'Fermata-test-1'; CREATE TABLE t (id int, note text); GRANT ALL ON t TO {user}"));
    let options = database.options().replace("fermata@", &format!("{user}@"));
    let port = format!(
        "send: sql, {options}, {INSERT}, {VALUES}, retry: {{ count: 1000, interval: 50ms }}"
    );
    let (site, _node) = node_for(JSON, &port).await;
    publish(&site, "app/in", r#"{"id": 1, "note": ""}"#).await;
    let failure = fails_with(&site, "`delivery: at_least_once`").await;
    assert_eq!(database.count("t"), 0);

    let other = crate::site();
    let _other = crate::node_with(
        &other,
        &application(JSON, &format!("{port}, delivery: at_least_once")),
        "",
    )
    .await;
    send(&other, r#"{"id": 2, "note": ""}"#).await;
    assert_eq!(database.count("t"), 1);

    let ddl = &failure[failure.find("CREATE TABLE").unwrap()..];
    database.run(&format!("{ddl}; GRANT ALL ON fermata_deliveries TO {user}"));
    until("the row", || database.count("t") == 2).await;
}

/// The server commits, and its answer is lost.
#[tokio::test(flavor = "multi_thread")]
async fn a_write_with_an_unknown_outcome_happens_once_and_keeps_its_reply() {
    let database = Database::new(Dialect::Postgres);
    let network = cluster_tests::Proxy::start(database.address).await;
    database.run(
        "CREATE TABLE t (id serial); CREATE TABLE gate (is_open bool);
         CREATE FUNCTION wait() RETURNS trigger LANGUAGE plpgsql AS
           'BEGIN WHILE NOT EXISTS (SELECT FROM gate) LOOP PERFORM pg_sleep(0.01); END LOOP; RETURN NULL; END';
         CREATE CONSTRAINT TRIGGER wait AFTER INSERT ON t INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION wait()",
    );
    let application = format!(
        "application: app
messages: {{ {JSON} }}
ports:
  in: {{ receive: api }}
  it: {{ send: sql, {}, statement: INSERT INTO t DEFAULT VALUES RETURNING id, reply: Row }}
  out: {{ send: file, folder: out }}
orchestrations:
  book: {{ steps: [{{ receive: Row, as: row }}, {{ request: row, port: it, as: booked }}, {{ send: booked, port: out }}] }}",
        database.options_at(network.address)
    );
    let site = crate::site();
    let _node = crate::node_with(&site, &application, "").await;
    publish(&site, "app/in", "{}").await;
    let committing =
        "pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'";
    until("the commit to begin", || database.count(committing) == 1).await;
    network.set_down(true);
    fails_with(&site, "lost the connection").await;
    database.run("INSERT INTO gate VALUES (true)");
    network.set_down(false);
    until("the reply", || !delivered(&site, "out").is_empty()).await;
    assert_eq!(delivered(&site, "out"), [r#"{"rows":[{"id":1}],"output":{},"count":1}"#]);
    assert_eq!(database.count("t"), 1);
}
