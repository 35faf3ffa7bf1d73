//! `receive: sql`, while others change its rows and while it crashes.

use cluster_tests::servers::{Database, Dialect};

use super::sql_receive::{AFTER, NEW_ORDERS, ORDERS, make_orders, polling, published};
use super::{JSON, fails_with, suspension, until};
use crate::{assert_holds, delivered};

const BOTH: [Dialect; 2] = [Dialect::Postgres, Dialect::MariaDb];

/// Marking a row of PostgreSQL's `orders` then waits until the table `gate` has a row.
fn make_gate(database: &Database) {
    database.run(
        "CREATE TABLE gate (is_open bool);
         CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
           WHILE NOT EXISTS (SELECT FROM gate) LOOP PERFORM pg_sleep(0.01); END LOOP; RETURN NEW; END $$;
         CREATE TRIGGER f BEFORE UPDATE ON orders FOR EACH ROW WHEN (NEW.taken = 1) EXECUTE FUNCTION f()"
    );
}

async fn until_at_gate(database: &Database) {
    let waiting = "pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'";
    until("the port to reach the gate", || database.count(waiting) == 1).await;
}

#[tokio::test]
async fn no_change_is_lost_that_marks_a_row_as_new_while_it_is_being_taken() {
    for database in BOTH.map(Database::new) {
        make_orders(&database);
        let (site, _node) = polling(&database, JSON, &format!("{NEW_ORDERS}, {AFTER}")).await;
        assert_eq!(published(&site).await, ORDERS);
        let change = |id| {
            let pause = database.pick(["SELECT pg_sleep(0.005)", "DO SLEEP(0.005)", ""]);
            format!(
                "INSERT INTO orders VALUES ({id}, 'old', 0); {pause}; UPDATE orders SET note = 'new', taken = 0 WHERE id = {id};"
            )
        };
        database.run(&String::from_iter((3..303).map(change)));
        let rows = published(&site).await;
        assert_eq!(
            rows.iter().filter(|it| it.contains("new")).count(),
            300,
            "{:?}",
            database.dialect
        );
    }
}

#[tokio::test]
async fn a_change_to_a_row_that_had_to_be_published_unlocked_is_suspended() {
    // The second query has a column that changes by itself, and the change moves a row past its LIMIT.
    let moving = NEW_ORDERS.replace("note", "note, now()").replace("BY id", "BY note DESC LIMIT 2");
    for (query, is_killed) in [(NEW_ORDERS, false), (NEW_ORDERS, true), (&moving, false)] {
        let database = Database::new(Dialect::Postgres);
        make_orders(&database);
        database
            .run("UPDATE orders SET note = (5 - id)::text; INSERT INTO orders VALUES (3, '2', 0)");
        make_gate(&database);
        let (site, mut node) = polling(&database, JSON, &format!("{query}, {AFTER}")).await;
        until_at_gate(&database).await;
        let change = || {
            database
                .run("UPDATE orders SET note = '1' WHERE id = 2; INSERT INTO gate VALUES (true)")
        };
        if is_killed {
            node.kill();
            change();
            node = site.start("node").await;
        } else {
            change();
        }
        assert_holds(&suspension(&site).await, "RowChanged: the row with id = 2");
        assert_eq!(published(&site).await.len(), 3);
        node.kill();
    }
}

#[tokio::test]
async fn a_column_that_changes_by_itself_is_no_change() {
    let database = Database::new(Dialect::Postgres);
    make_orders(&database);
    let query = NEW_ORDERS.replace("note", "date_trunc(''second'', now()) AS at, random()");
    let (site, _node) = polling(&database, JSON, &format!("{query}, {AFTER}")).await;
    assert_eq!(published(&site).await.len(), 2);
    database.run("INSERT INTO orders VALUES (3, '', 0)");
    assert_eq!(published(&site).await.len(), 3);
    assert_eq!(site.succeeds("messages --json"), "");
}

#[tokio::test]
async fn rows_that_one_after_marks_are_all_taken_wherever_they_are_in_the_query() {
    let database = Database::new(Dialect::Postgres);
    database.run("CREATE TABLE orders AS SELECT id, (id % 7)::text AS note, 0 AS taken FROM generate_series(1, 1200) id");
    let after = "after: 'UPDATE orders SET taken = 1 WHERE note = :note'";
    let (site, _node) = polling(&database, JSON, &format!("{NEW_ORDERS}, {after}")).await;
    assert_eq!(published(&site).await.len(), 1200);
}

#[tokio::test]
async fn a_query_that_groups_rows_loses_none_that_come_meanwhile() {
    let database = Database::new(Dialect::Postgres);
    database.run("CREATE TABLE lines (id int, customer int, taken bool); INSERT INTO lines VALUES (0, 0, false)");
    let options = "query: 'SELECT customer, json_agg(id) AS ids FROM lines WHERE NOT taken GROUP BY 1', \
        after: 'UPDATE lines SET taken = true WHERE customer = :customer', key: customer";
    let (site, _node) = polling(&database, JSON, options).await;
    published(&site).await;
    database.run(&String::from_iter((1..300).map(|id| {
        format!("INSERT INTO lines VALUES ({id}, {id} % 3, false); SELECT pg_sleep(0.005);")
    })));
    until("the lines to be taken", || database.count("lines WHERE NOT taken") == 0).await;
    let mut bodies = published(&site).await;
    let suspended = crate::listed(&site, "messages --state suspended");
    bodies.extend(
        suspended
            .iter()
            .map(|it| site.succeeds(&format!("message {} --body", crate::text(it, "id")))),
    );
    let ids = |body: &String| {
        serde_json::from_str::<serde_json::Value>(body).unwrap()["ids"].as_array().unwrap().clone()
    };
    let mut ids = Vec::from_iter(bodies.iter().flat_map(ids).map(|it| it.as_u64().unwrap()));
    ids.sort_unstable();
    if !suspended.is_empty() {
        ids.dedup();
    }
    assert_eq!(ids, Vec::from_iter(0..300));
}

#[tokio::test]
async fn a_table_without_transactions_loses_nothing() {
    let database = Database::new(Dialect::MariaDb);
    make_orders(&database);
    database.run("ALTER TABLE orders ENGINE = MyISAM");
    let (site, _node) = polling(&database, JSON, &format!("{NEW_ORDERS}, {AFTER}")).await;
    assert_eq!(published(&site).await, ORDERS);
    database.run("INSERT INTO orders VALUES (3, '', 0)");
    assert_eq!(published(&site).await.len(), 3);
}

#[tokio::test]
async fn rows_that_a_dead_node_still_locks_are_not_published_again() {
    let database = Database::new(Dialect::Postgres);
    make_orders(&database);
    make_gate(&database);
    let query = NEW_ORDERS.replace("BY id", "BY id FOR UPDATE SKIP LOCKED");
    let (site, node) = polling(&database, JSON, &format!("{query}, {AFTER}")).await;
    until_at_gate(&database).await;
    node.kill();
    let _node = site.start("node").await;
    assert_eq!(published(&site).await, ORDERS);
    database.run("INSERT INTO gate VALUES (true)");
    until("the rows to be taken", || database.count("orders WHERE taken = 0") == 0).await;
    assert_eq!(published(&site).await, ORDERS);
}

#[tokio::test]
async fn a_query_that_stamps_its_rows_publishes_them_once_though_its_commit_fails() {
    let database = Database::new(Dialect::Postgres);
    database.run(
        "CREATE TABLE orders AS SELECT id, NULL::timestamptz AS at FROM generate_series(1, 2) id; CREATE SEQUENCE tries;
         CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS
           $$ BEGIN IF nextval('tries') < 3 THEN RAISE serialization_failure; END IF; RETURN NULL; END $$;
         CREATE CONSTRAINT TRIGGER f AFTER UPDATE ON orders INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION f()",
    );
    let (site, _node) = polling(
        &database,
        JSON,
        "query: UPDATE orders SET at = now() WHERE at IS NULL RETURNING *",
    )
    .await;
    until("the rows to be taken", || database.count("orders WHERE at IS NULL") == 0).await;
    assert_eq!(published(&site).await.len(), 2);
}

#[tokio::test]
async fn a_row_that_comes_to_stay_in_the_query_is_not_published_without_end() {
    let database = Database::new(Dialect::Postgres);
    make_orders(&database);
    let (site, _node) = polling(
        &database,
        JSON,
        &format!("{}, {AFTER}", NEW_ORDERS.replace("= 0", "= 0 OR id = 3")),
    )
    .await;
    assert_eq!(published(&site).await, ORDERS);
    database.run("INSERT INTO orders VALUES (3, '', 0)");
    fails_with(&site, "`after` does not take the row with id = 3 out of the query").await;
    until("the row", || delivered(&site, "out").len() == 3).await;
    database.run("DELETE FROM orders");
    assert_eq!(published(&site).await.len(), 3);
}

#[tokio::test]
async fn a_procedure_cannot_commit_before_its_rows_are_published() {
    let database = Database::new(Dialect::MariaDb);
    make_orders(&database);
    database.run("DELIMITER //\nCREATE PROCEDURE take() BEGIN UPDATE orders SET taken = 1; COMMIT; SELECT * FROM orders; END");
    let (site, _node) = polling(&database, JSON, "query: CALL take()").await;
    fails_with(&site, "take START TRANSACTION, COMMIT and DDL out of the procedure").await;
    assert_eq!((database.count("orders WHERE taken = 0"), delivered(&site, "out").len()), (2, 0));
}

#[tokio::test]
async fn a_user_who_may_only_read_the_table_of_keys_does_without_it() {
    let database = Database::new(Dialect::Postgres);
    make_orders(&database);
    let user = &database.name;
    database.run(&format!(
        "CREATE TABLE fermata_deliveries (id text, owner text, token text, written_at timestamptz, reply text);
         CREATE USER {user} PASSWORD 'Fermata-test-1' IN ROLE pg_read_all_data; GRANT UPDATE ON orders TO {user}"
    ));
    let options = database.options().replace("fermata@", &format!("{user}@"));
    let (site, _node) =
        super::node_for(JSON, &format!("receive: sql, {options}, {NEW_ORDERS}, {AFTER}")).await;
    assert_eq!(published(&site).await, ORDERS);
    assert_eq!(database.count("orders WHERE taken = 0"), 0);
}
