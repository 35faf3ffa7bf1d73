//! XSLT maps, in a node and in `fermata map`.

use cluster_tests::Site;

use crate::*;

const APPLICATION: &str = "application: xslt
messages:
  Order: { format: xml, root: Order }
  Note: { format: xml, root: Note, promote: { Text: body } }
maps:
  one: { type: Note, xslt: maps/one.xsl }
  both: { type: Note, xslt: maps/both.xsl }
ports:
  in: { receive: api, type: Order }
  mapped: { receive: api, type: Order, map: one }
  notes: { send: file, folder: notes, filter: message.type == 'Note' }
  out: { send: file, folder: out, map: one, filter: message.type == 'Order' }
orchestrations:
  join:
    steps:
      - { receive: Order, as: order }
      - scope: atomic
        steps:
          - { construct: Note, as: note, from: order, map: one }
          - { construct: Note, as: both, from: [order, note], map: both }
          - { send: both }";

fn stylesheet(content: &str) -> String {
    format!(
        r#"<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform">{content}</xsl:stylesheet>"#
    )
}

/// `one` is what that map does within its `Note`.
fn site_with(one: &str) -> Site {
    let (site, include) = (site(), r#"<xsl:include href="../plain.xsl"/>"#);
    let map = |body| {
        stylesheet(&format!(
            r#"{include}<xsl:template match="/"><Note>{body}</Note></xsl:template>"#
        ))
    };
    site.write("app.yaml", APPLICATION);
    site.write(
        "plain.xsl",
        stylesheet(r#"<xsl:output omit-xml-declaration="yes" encoding="UTF-8"/>"#),
    );
    site.write("maps/one.xsl", map(one));
    site.write("maps/both.xsl", map(r#"<xsl:value-of select="concat(*/InputMessagePart_0/Order, '+', */InputMessagePart_1/Note)"/>"#));
    site
}

#[tokio::test]
async fn a_map_runs_at_ports_and_in_steps_with_one_source_or_several() {
    let site = site_with(r#"<xsl:value-of select="translate(Order, 'å', 'Å')"/>"#);
    // It needs no other program.
    let mut command = site.fermata("node");
    command.env("PATH", site.path("nothing"));
    let _node = Node::start(&site, command).await;
    site.succeeds("deploy .");
    publish(&site, "xslt/mapped", "<Order>på</Order>").await;
    let utf16 =
        "\u{FEFF}<?xml version='1.0' encoding='utf-16'?><Order>å&lt;</Order>".encode_utf16();
    site.write("order.xml", Vec::from_iter(utf16.flat_map(u16::to_le_bytes)));
    site.succeeds("publish xslt/in order.xml");
    until_idle(&site).await;
    assert_eq!(delivered(&site, "notes"), ["<Note>pÅ</Note>\n", "<Note>å&lt;+Å&lt;</Note>\n"]);
    assert_eq!(delivered(&site, "out"), ["<Note>Å&lt;</Note>\n"]);
    assert_eq!(listed(&site, "instances")[0]["persistence_points"], 1);
}

#[tokio::test]
async fn a_map_that_fails_or_runs_away_is_ended_with_the_cause() {
    let loops = |body| {
        let repeat =
            |inner: String, _| format!(r#"<xsl:for-each select="//*">{inner}</xsl:for-each>"#);
        (0..8).fold(String::from(body), repeat)
    };
    for (one, cause) in [
        (
            r#"<xsl:message terminate="yes">no such customer</xsl:message>"#.into(),
            "no such customer",
        ),
        (loops(""), "--max-xslt-time"),
        (
            r#"<xsl:for-each select="//*"><xsl:copy-of select="/"/></xsl:for-each>"#.into(),
            "--max-message",
        ),
    ] {
        let site = site_with(&one);
        let _node = site.start("node --max-xslt-time 2s --max-message 4KiB").await;
        site.succeeds("deploy .");
        publish(&site, "xslt/in", &format!("<Order>{}</Order>", "<a/>".repeat(100))).await;
        let [instance] = lists(&site, "instances --state suspended").await;
        assert_holds(text(&instance, "reason"), cause);
    }
}

#[test]
fn check_says_what_keeps_a_map_from_running() {
    let refusal = |one| site_with(one).fails("check .");
    assert_holds(&refusal(r#"<xsl:value-of select="a["/>"#), "maps/one.xsl, line 1");
    assert_holds(&refusal(r#"<xsl:for-each-group select="*" group-by="."/>"#), "for-each-group");
}

#[test]
fn a_map_is_tried_on_files_without_a_node() {
    let site = site_with(r#"<xsl:value-of select="concat($greeting, Order)"/>"#);
    site.write(
        "plain.xsl",
        stylesheet(r#"<xsl:output omit-xml-declaration="yes"/><xsl:param name="greeting"/>"#),
    );
    site.write("order.xml", "<Order>a</Order>");
    site.write("note.xml", "<Note>b</Note>");
    site.write(
        "wrapped.xml",
        "<Root><InputMessagePart_0><Order>c</Order></InputMessagePart_0></Root>",
    );
    site.write("broken.xml", "<Order>");
    assert_eq!(site.succeeds("map . one order.xml"), "<Note>a</Note>\n");
    assert_eq!(site.succeeds("map . one order.xml --with greeting=hi"), "<Note>hia</Note>\n");
    assert_eq!(site.succeeds("map . both order.xml note.xml"), "<Note>a+b</Note>\n");
    assert_eq!(site.succeeds("map . both wrapped.xml"), "<Note>c+</Note>\n");
    assert_holds(&site.fails("map . bot order.xml"), "no map bot; did you mean both?");
    assert_holds(&site.fails("map . one order.xml --with x=1"), "has no parameter x");
    assert_holds(&site.fails("map . one broken.xml"), "cannot read broken.xml");

    site.write(
        "app.yaml",
        "{ application: a, messages: { Rows: { format: csv }, Sum: { format: json } }, \
         maps: { first: { type: Sum, body: { id: '${source.body[0].id}' } } } }",
    );
    site.write("rows.csv", "id\n7\n");
    assert_eq!(site.succeeds("map . first rows.csv --type Rows").trim_end(), r#"{"id":"7"}"#);
}
