//! `receive: sql`.

use cluster_tests::servers::{Database, Dialect};
use cluster_tests::{Node, Site};

use super::{JSON, fails_with, node_for, suspension, until};
use crate::{assert_holds, delivered, until_idle};

on_each_database!(
    values_are_kept,
    a_row_is_an_element_of_an_xml_type,
    a_row_that_is_marked_as_new_is_taken_again,
    a_procedure_is_the_query,
    procedures_read_and_mark,
    xml_that_the_database_writes_is_the_message,
    a_backlog_is_taken_in_pieces,
    an_after_that_marks_nothing_publishes_nothing_twice,
    without_after_a_row_is_taken_once
);

pub(super) const NEW_ORDERS: &str =
    "query: 'SELECT id, note FROM orders WHERE taken = 0 ORDER BY id', key: id";
pub(super) const AFTER: &str = "after: 'UPDATE orders SET taken = 1 WHERE id = :id'";

pub(super) async fn polling(database: &Database, types: &str, options: &str) -> (Site, Node) {
    node_for(types, &format!("receive: sql, {}, every: 50ms, {options}", database.options())).await
}

pub(super) fn make_orders(database: &Database) {
    database.run("CREATE TABLE orders (id int PRIMARY KEY, note varchar(20) NULL, taken int)");
    database.run("INSERT INTO orders VALUES (1, 'a<b', 0), (2, NULL, 0)");
}

pub(super) const ORDERS: [&str; 2] = [r#"{"id":1,"note":"a<b"}"#, r#"{"id":2,"note":null}"#];

pub(super) async fn published(site: &Site) -> Vec<String> {
    until_idle(site).await;
    delivered(site, "out")
}

async fn values_are_kept(database: &Database) {
    let types = database.pick([
        "timestamp, zoned timestamptz, raw bytea, words text",
        "datetime(6), zoned timestamp(6), raw blob, words text",
        "datetime2, zoned datetimeoffset, raw varbinary(max), words nvarchar(max)",
    ]);
    database.run(&format!("CREATE TABLE t (big bigint, sum decimal(38, 10), tiny decimal(5, 4), none int NULL, day date, local {types})"));
    // The servers' own zone is 5:30 ahead of UTC.
    let rest = database.pick([
        r"'2030-07-01 17:30:00.25', '\x00ff80', ",
        "'2030-07-01 17:30:00.25', x'00ff80', ",
        "'2030-07-01 12:00:00.25 +00:00', 0x00ff80, N",
    ]);
    database.run(&format!(
        "INSERT INTO t VALUES (-9223372036854775807, 1234567890123456789012345678.0123456780, -0.0050, NULL, \
         '1899-12-31', '2030-03-31 02:30:00.123456', {rest}'Å\"😀')"
    ));
    let (site, _node) = polling(database, JSON, "query: SELECT * FROM t").await;
    let row = concat!(
        r#"{"big":-9223372036854775807,"sum":1234567890123456789012345678.0123456780,"tiny":-0.0050,"none":null,"#,
        r#""day":"1899-12-31","local":"2030-03-31T02:30:00.123456","zoned":"2030-07-01T12:00:00.25Z","raw":"AP+A","words":"Å\"😀"}"#
    );
    assert_eq!(published(&site).await, [row]);
}

async fn a_row_is_an_element_of_an_xml_type(database: &Database) {
    make_orders(database);
    let types = "Order: { format: xml, root: Order, namespace: 'urn:shop' }";
    let (site, _node) = polling(database, types, &format!("{NEW_ORDERS}, {AFTER}")).await;
    let rows = [
        r#"<Order xmlns="urn:shop" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"><id>2</id><note xsi:nil="true"/></Order>"#,
        r#"<Order xmlns="urn:shop"><id>1</id><note>a&lt;b</note></Order>"#,
    ];
    assert_eq!(published(&site).await, rows);
}

#[tokio::test]
async fn a_rows_columns_are_in_no_namespace_if_its_type_says_so() {
    let database = Database::new(Dialect::Postgres);
    let schema = r#"<xs:schema xmlns:xs="http://www.w3.org/2001/XMLSchema" targetNamespace="urn:shop">
        <xs:element name="Order"><xs:complexType><xs:sequence><xs:element name="id"/></xs:sequence>
        </xs:complexType></xs:element></xs:schema>"#;
    let port = format!("receive: sql, {}, query: SELECT 1 AS id", database.options());
    for form in ["root: Order, namespace: 'urn:shop', qualified: false", "schema: order.xsd"] {
        let (site, types) = (crate::site(), format!("Order: {{ format: xml, {form} }}"));
        site.write("order.xsd", schema);
        let _node = crate::node_with(&site, &super::application(&types, &port), "").await;
        let row = r#"<ns0:Order xmlns:ns0="urn:shop"><id>1</id></ns0:Order>"#;
        assert_eq!(published(&site).await, [row], "{form}");
    }
}

async fn a_row_that_is_marked_as_new_is_taken_again(database: &Database) {
    make_orders(database);
    let (site, _node) = polling(database, JSON, &format!("{NEW_ORDERS}, {AFTER}")).await;
    for _ in 0..3 {
        until("the rows to be taken", || database.count("orders WHERE taken = 0") == 0).await;
        database.run("UPDATE orders SET taken = 0 WHERE id = 1");
    }
    assert_eq!(published(&site).await, [ORDERS[0], ORDERS[0], ORDERS[0], ORDERS[0], ORDERS[1]]);
}

async fn a_procedure_is_the_query(database: &Database) {
    make_orders(database);
    database.run(database.pick([
        "CREATE FUNCTION take() RETURNS TABLE (id int, note varchar) LANGUAGE sql AS \
         'UPDATE orders SET taken = 1 WHERE taken = 0 RETURNING id, note'",
        "DELIMITER //\nCREATE PROCEDURE take() BEGIN SELECT id, note FROM orders WHERE taken = 0 FOR UPDATE; \
         UPDATE orders SET taken = 1; END",
        "CREATE PROCEDURE take AS UPDATE orders SET taken = 1 OUTPUT inserted.id, inserted.note WHERE taken = 0",
    ]));
    let query =
        database.pick(["query: SELECT * FROM take()", "query: CALL take()", "query: EXEC take"]);
    let (site, _node) = polling(database, JSON, query).await;
    assert_eq!(published(&site).await, ORDERS);
    assert_eq!(database.count("orders WHERE taken = 1"), 2);
}

async fn procedures_read_and_mark(database: &Database) {
    make_orders(database);
    let (read, mark) =
        ("SELECT id, note FROM orders WHERE taken = 0", "UPDATE orders SET taken = 1 WHERE id =");
    for ddl in match database.dialect {
        Dialect::Postgres => [
            format!(
                "CREATE FUNCTION waiting() RETURNS TABLE (id int, note varchar) LANGUAGE sql AS '{read}'"
            ),
            format!("CREATE PROCEDURE mark(n int) LANGUAGE sql AS '{mark} n'"),
        ],
        Dialect::MariaDb => [
            format!("CREATE PROCEDURE waiting() {read}"),
            format!("CREATE PROCEDURE mark(n int) {mark} n"),
        ],
        Dialect::SqlServer => [
            format!("CREATE PROCEDURE waiting AS {read}"),
            format!("CREATE PROCEDURE mark @n int AS {mark} @n"),
        ],
    } {
        database.run(&ddl);
    }
    let options = database.pick([
        "query: SELECT * FROM waiting(), after: CALL mark(:id)",
        "query: CALL waiting(), after: CALL mark(:id)",
        "query: EXEC waiting, after: 'EXEC mark :id'",
    ]);
    let (site, _node) = polling(database, JSON, options).await;
    assert_eq!(published(&site).await, ORDERS);
    database.run("UPDATE orders SET taken = 0 WHERE id = 2");
    assert_eq!(published(&site).await, [ORDERS[0], ORDERS[1], ORDERS[1]]);
}

async fn xml_that_the_database_writes_is_the_message(database: &Database) {
    make_orders(database);
    let query = database.pick([
        "query: 'SELECT xmlelement(name row, xmlattributes(id)) FROM orders WHERE taken = 0'",
        r#"query: "SELECT id, CONCAT('<row id=\"', id, '\"/>') AS xml FROM orders WHERE taken = 0", body: xml"#,
        "query: SELECT id FROM orders WHERE taken = 0 FOR XML RAW",
    ]);
    let (site, _node) =
        polling(database, "Row: { format: xml, root: row }", &format!("{query}, {AFTER}")).await;
    assert_eq!(published(&site).await, [r#"<row id="1"/>"#, r#"<row id="2"/>"#]);
    assert_eq!(database.count("orders WHERE taken = 1"), 2);
}

async fn a_backlog_is_taken_in_pieces(database: &Database) {
    make_orders(database);
    for doubling in 1..12 {
        database
            .run(&format!("INSERT INTO orders SELECT id + {}, note, 0 FROM orders", 1 << doubling));
    }
    database.run("CREATE TABLE copies (id int)");
    let application = format!(
        "application: app
messages: {{ {JSON} }}
ports:
  it: {{ receive: sql, {0}, {NEW_ORDERS}, {AFTER} }}
  out: {{ send: sql, {0}, filter: 'true', statement: INSERT INTO copies VALUES (:id), parameters: {{ id: '${{message.body.id}}' }} }}",
        database.options()
    );
    let site = crate::site();
    let _node = crate::node_with(&site, &application, "").await;
    until_idle(&site).await;
    assert_eq!(database.run("SELECT count(*), count(DISTINCT id) FROM copies"), ["4096|4096"]);
    assert!(database.count("fermata_deliveries WHERE id LIKE 'poll-%'") > 1);
}

async fn an_after_that_marks_nothing_publishes_nothing_twice(database: &Database) {
    make_orders(database);
    let after = "after: 'UPDATE orders SET taken = 0 WHERE id = :id'";
    let (site, _node) = polling(database, JSON, &format!("{NEW_ORDERS}, {after}")).await;
    fails_with(&site, "`after` does not take the row with id = 1 out of the query").await;
    site.write(
        "app.yaml",
        std::fs::read_to_string(site.path("app.yaml")).unwrap().replace(after, AFTER),
    );
    site.succeeds("deploy app.yaml");
    until("the rows to be marked", || database.count("orders WHERE taken = 0") == 0).await;
    assert_eq!(published(&site).await, ORDERS);
}

async fn without_after_a_row_is_taken_once(database: &Database) {
    make_orders(database);
    let (site, node) = polling(database, JSON, NEW_ORDERS).await;
    assert_eq!(published(&site).await, ORDERS);
    node.kill();
    let _node = site.start("node").await;
    assert_eq!(published(&site).await, ORDERS);
}

#[tokio::test]
async fn any_form_of_query_can_have_an_after() {
    for query in [
        "UPDATE orders SET note = note WHERE taken = 0 RETURNING id, note",
        "WITH t AS (UPDATE orders SET note = note WHERE taken = 0 RETURNING id, note) TABLE t",
        "SELECT id, note FROM orders WHERE taken = 0; -- the new ones",
    ] {
        let database = Database::new(Dialect::Postgres);
        make_orders(&database);
        let (site, _node) = polling(&database, JSON, &format!("query: '{query}', {AFTER}")).await;
        assert_eq!(published(&site).await, ORDERS);
        assert_eq!(database.count("orders WHERE taken = 1"), 2);
    }
}

#[tokio::test]
async fn the_types_of_postgres_are_read() {
    let database = Database::new(Dialect::Postgres);
    let query = "SELECT true AS b, 0.1::float4 AS f, 'NaN'::numeric AS n, 1e-9::numeric AS s, 20000::numeric AS w, \
        ARRAY[1, NULL] AS a, '{\\\"k\\\": 1.10}'::jsonb AS j, interval '1 day 90.5 s' AS i, timetz '10:00-03:30' AS t, \
        'infinity'::date AS d, 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'::uuid AS u, 'x'::char(2) AS c";
    let (site, _node) = polling(&database, JSON, &format!("query: \"{query}\"")).await;
    let row = concat!(
        r#"{"b":true,"f":0.1,"n":"NaN","s":0.000000001,"w":20000,"a":[1,null],"j":{"k": 1.10},"i":"P0M1DT90.5S","#,
        r#""t":"10:00:00-03:30","d":"infinity","u":"a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11","c":"x "}"#
    );
    assert_eq!(published(&site).await, [row]);
}

#[tokio::test]
async fn a_row_that_xml_cannot_hold_is_suspended_with_its_values() {
    let database = Database::new(Dialect::Postgres);
    make_orders(&database);
    database.run("UPDATE orders SET note = chr(1) WHERE id = 2");
    let (site, _node) =
        polling(&database, "Row: { format: xml, root: Row }", &format!("{NEW_ORDERS}, {AFTER}"))
            .await;
    assert_holds(&suspension(&site).await, "the column note holds '\\u{1}'");
    assert_eq!(published(&site).await.len(), 1);
}

/// SQL Server cuts the text of FOR XML and FOR JSON anywhere, into rows of a column with such a name.
#[tokio::test]
async fn documents_that_come_in_pieces_are_joined() {
    let database = Database::new(Dialect::Postgres);
    let xml = [r#"<a b=">"><c/><![CDATA[</a>]]></a>"#, r#"<a>Å<!-- <a> --></a>"#];
    let json = [r#"{"a":"}\"","b":[{}]}"#, r#"{"c":1.10}"#];
    for (format, documents, text) in
        [("xml", xml, xml.concat()), ("json", json, format!("[{}]", json.join(",")))]
    {
        let column = format!("{}_F52E2B61-18A1-11d1-B105-00805F49916B", format.to_uppercase());
        database.run(&format!(
            "CREATE VIEW {format}s AS SELECT string_to_table('{text}', NULL) AS \"{column}\""
        ));
        let (site, _node) = polling(
            &database,
            &format!("Row: {{ format: {format} }}"),
            &format!("query: TABLE {format}s"),
        )
        .await;
        assert_eq!(published(&site).await, documents);
    }
}
