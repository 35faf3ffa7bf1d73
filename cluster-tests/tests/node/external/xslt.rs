//! XSLT maps, run by `xsltproc`.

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
    let _node = site.start("node").await;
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

#[tokio::test]
async fn check_and_deploy_say_what_keeps_a_map_from_running() {
    let refusal = |mut command: std::process::Command| {
        let output = command.output().unwrap();
        assert_eq!(output.status.code(), Some(1));
        String::from_utf8(output.stderr).unwrap()
    };
    assert_holds(
        &refusal(site_with(r#"<xsl:value-of select="a["/>"#).fermata("check .")),
        "the map one",
    );
    let newer = site_with(r#"<xsl:for-each-group select="*" group-by="."/>"#);
    assert_holds(&refusal(newer.fermata("check .")), "for-each-group");
    let site = site_with("");
    let without_path = |arguments| {
        let mut command = site.fermata(arguments);
        command.env("PATH", site.path("nothing"));
        command
    };
    let _node = Node::start(&site, without_path("node")).await;
    for command in [without_path("check ."), site.fermata("deploy .")] {
        assert_holds(&refusal(command), "needs the program xsltproc");
    }
}
