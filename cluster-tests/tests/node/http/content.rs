//! Charsets, packing, empty answers and secrets over HTTP, in both directions.

use std::fs;
use std::io::Write;

use cluster_tests::Answer::{Raw, Status};
use cluster_tests::{Node, Partner, Site, files_in};
use flate2::Compression;
use flate2::write::{DeflateEncoder, GzEncoder, ZlibEncoder};

use crate::{assert_holds, listed, lists, node_with, publish, site, text, until_idle};

type Headers = &'static [(&'static str, &'static str)];

const APPLICATION: &str = r#"
application: web
messages:
  Xml: { format: xml }
  Json: { format: json }
  Csv: { format: csv, columns: [name], encoding: windows-1252 }
  Blob: { format: bytes }
  Ask: { format: json }
ports:
  xml: { receive: api, type: Xml, two_way: true }
  json: { receive: api, type: Json, two_way: true }
  csv: { receive: api, type: Csv, two_way: true }
  blob: { receive: api, type: Blob, two_way: true }
  ask: { receive: api, type: Ask, two_way: true }
  partner: { send: http, url: URL, reply: Xml }
orchestrations:
  echo:
    steps:
      - { receive: [Xml, Json, Csv, Blob], as: m }
      - { reply: m, to: m }
  ask:
    steps:
      - { receive: Ask, as: m }
      - scope: none
        steps:
          - { request: m, port: partner, as: answer }
          - { construct: Json, as: out, body: '${answer.body}' }
          - { reply: out, to: m }
        catch:
          - as: e
            steps:
              - { construct: Json, as: failed, body: '${[e.type, e.status, e.body, e.message]}' }
              - { reply: failed, to: m }
"#;

async fn start(application: &str, flags: &str) -> (Node, Site, Partner) {
    let (site, partner) = (site(), Partner::start().await);
    (node_with(&site, &application.replace("URL", &partner.url()), flags).await, site, partner)
}

/// The answer's status, `Content-Type` and body.
async fn post(
    site: &Site,
    port: &str,
    headers: &[(&str, &str)],
    body: &[u8],
) -> (u16, String, Vec<u8>) {
    let request = reqwest::Client::new().post(site.url(&format!("/ports/web/{port}")));
    let request = headers.iter().fold(request, |it, (name, value)| it.header(*name, *value));
    let response = request.body(body.to_vec()).send().await.unwrap();
    let content_type = response.headers().get("content-type").map_or("", |it| it.to_str().unwrap());
    (response.status().as_u16(), content_type.into(), response.bytes().await.unwrap().into())
}

fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_be_bytes).collect()
}

fn latin1(text: &str) -> Vec<u8> {
    text.chars().map(|it| u8::try_from(it).unwrap()).collect()
}

fn declaring(encoding: &str) -> String {
    format!("<?xml version='1.0' encoding='{encoding}'?><a>Åsa</a>")
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[tokio::test]
async fn a_mark_wins_over_the_charset_and_the_charset_over_a_declaration() {
    let (_node, site, _) = start(APPLICATION, "").await;
    let (utf8, iso) = (declaring("UTF-8"), declaring("ISO-8859-1"));
    let (marked, csv) = (utf16("\u{FEFF}<a>Åsa</a>"), utf16("\u{FEFF}name\nÅsa"));
    let cases = [
        ("xml", "charset=ISO-8859-1", latin1(&utf8), "xml", utf8.clone().into()),
        ("xml", "a=\"b;charset=c\";Charset=\"utf-8\"", iso.clone().into(), "xml", utf8.into()),
        ("xml", "charset=latin1", latin1(&iso), "xml; charset=iso-8859-1", latin1(&iso)),
        ("xml", "charset=utf-16", utf16("<a>Åsa</a>"), "xml", "<a>Åsa</a>".into()),
        ("xml", "charset=utf-8", marked.clone(), "xml; charset=utf-16", marked),
        ("json", "charset=windows-1252", b"\"\x80\"".into(), "json", "\"€\"".into()),
        ("json", "charset=utf-16be", utf16("[1]"), "json", "[1]".into()),
        ("csv", "charset=utf-8", "name\nÅsa".into(), "windows-1252", latin1("name\nÅsa")),
        ("csv", "charset=utf-8", "name\nŁ".into(), "charset=utf-8", "\u{FEFF}name\nŁ".into()),
        ("csv", "", csv.clone(), "csv; charset=utf-16", csv),
        ("blob", "charset=binary", vec![0xFF], "octet-stream", vec![0xFF]),
        ("blob", "charset=latin1", vec![0xC5], "octet-stream", vec![0xC5]),
    ];
    for (port, parameters, body, label, expected) in cases {
        let content_type = format!("text/plain; {parameters}");
        let answer = post(&site, port, &[("content-type", &content_type)], &body).await;
        assert_eq!((answer.0, &answer.2), (200, &expected), "{parameters}: {answer:?}");
        assert!(answer.1.ends_with(label), "{parameters}: {}", answer.1);
    }
    for (charset, cause) in [("klingon", "is not supported"), ("utf-8", "not valid UTF-8")] {
        let content_type = format!("text/xml; charset={charset}");
        let answer = post(&site, "xml", &[("content-type", &content_type)], &latin1(&iso)).await;
        assert_eq!(answer.0, 400);
        assert_holds(str::from_utf8(&answer.2).unwrap(), cause);
    }
}

#[tokio::test]
async fn a_packed_request_is_unpacked_within_the_limit() {
    let (_node, site, _) = start(APPLICATION, "--max-message 64KiB").await;
    let mut zlib = ZlibEncoder::new(Vec::new(), Compression::fast());
    let mut raw = DeflateEncoder::new(Vec::new(), Compression::fast());
    zlib.write_all(b"whole").and(raw.write_all(b"whole")).unwrap();
    let (zlib, raw, whole) = (zlib.finish().unwrap(), raw.finish().unwrap(), gzip(b"whole"));
    let cut = |bytes: &[u8]| bytes[..bytes.len() - 2].to_vec();
    for (coding, body, status, expected) in [
        ("gzip", whole.clone(), 200, "whole"),
        ("X-Gzip", [gzip(b"who"), gzip(b"le")].concat(), 200, "whole"),
        ("deflate, identity, gzip", gzip(&zlib), 200, "whole"),
        ("deflate", raw.clone(), 200, "whole"),
        ("gzip", gzip(&[b'a'; 64 << 10]), 200, "aaa"),
        ("gzip", gzip(&[b'a'; (64 << 10) + 1]), 413, "--max-message"),
        ("gzip", gzip(&[0; 1 << 20]).repeat(2), 413, "unpacks to over"),
        ("gzip", cut(&whole), 400, "cannot be unpacked"),
        ("deflate", cut(&zlib), 400, "cannot be unpacked"),
        ("deflate", cut(&raw), 400, "cannot be unpacked"),
        ("deflate", zlib.repeat(2), 400, "after its end"),
        ("br", whole, 415, "UnsupportedEncoding"),
    ] {
        let answer = post(&site, "blob", &[("content-encoding", coding)], &body).await;
        assert_holds(str::from_utf8(&answer.2).unwrap(), expected);
        assert_eq!(answer.0, status, "{coding}");
    }
}

#[tokio::test]
async fn a_response_is_decoded_and_any_fault_after_it_has_its_status() {
    const PACKED: Headers =
        &[("content-type", "text/xml; charset=latin1"), ("content-encoding", "gzip")];
    let (_node, site, partner) = start(APPLICATION, "--max-message 64KiB").await;
    let packed = |status, bytes: &[u8]| Raw(status, PACKED, gzip(bytes).leak());
    for (answer, expected) in [
        (packed(200, &latin1(&declaring("UTF-8"))), r#""Åsa""#),
        (packed(402, &latin1("Åsa")), r#"["DeliveryFailed",402,"Åsa","#),
        (packed(202, &latin1("Åsa")), r#"["InvalidMessage",202,"Åsa","#),
        (packed(200, &[0; 1 << 20]), "TooLarge: the body unpacks"),
        (Raw(200, &[("content-encoding", "br")], b"<a/>"), r#"["InvalidMessage",200,"#),
        (Raw(201, PACKED, b""), r#"["InvalidMessage",201,"","#),
        (Status(204), r#"["InvalidMessage",204,"","#),
    ] {
        partner.script("1", [answer]);
        assert_holds(str::from_utf8(&post(&site, "ask", &[], b"1").await.2).unwrap(), expected);
    }
}

const RELAY: &str = "
application: web
messages:
  Xml: { format: xml, root: a }
ports:
  call: { receive: api, two_way: true }
  tell: { receive: api }
  out: { send: http, url: URL, reply: Xml, filter: \"message.properties.Port != 'out'\" }
  keep: { send: file, folder: kept, filter: \"message.properties.Port == 'out'\" }
";

#[tokio::test]
async fn an_empty_success_is_passed_to_a_caller_and_publishes_nothing() {
    let (_node, site, partner) = start(RELAY, "").await;
    partner.script("<a/>", [Status(201), Status(204)]);
    for _ in 0..2 {
        let answer = post(&site, "call", &[("idempotency-key", "k")], b"<a/>").await;
        assert_eq!(answer, (201, String::new(), Vec::new()));
    }
    publish(&site, "web/tell", "<a/>").await;
    until_idle(&site).await;
    assert_eq!((partner.requests().len(), listed(&site, "messages").len()), (2, 0));
}

#[tokio::test]
async fn a_suspended_response_keeps_its_characters_until_it_is_resumed() {
    let (node, site, partner) = start(RELAY, "").await;
    let answer = Raw(200, &[("content-type", "text/xml; charset=latin1")], b"<b>\xC5sa</b>");
    partner.script("<a/>", [answer]);
    publish(&site, "web/tell", "<a/>").await;
    lists::<1>(&site, "messages --state suspended").await;
    node.kill();

    let _node =
        node_with(&site, &RELAY.replace("URL", &partner.url()).replace(", root: a", ""), "").await;
    site.succeeds("resume --all");
    until_idle(&site).await;
    assert_eq!(fs::read_to_string(&files_in(&site.path("kept"))[0]).unwrap(), "<b>Åsa</b>");
}

#[tokio::test]
async fn what_is_sent_is_in_the_charset_of_its_content_type() {
    let application = "
application: web
messages:
  Xml: { format: xml }
ports:
  in: { receive: api }
  own: { send: http, url: URL/own, filter: true }
  bare: { send: http, url: URL/bare, filter: true, headers: { Content-Type: text/xml } }
  soap: { send: http, url: URL/soap, filter: true, headers: { content-type: text/xml; charset=UTF-8 } }
";
    let (_node, site, partner) = start(application, "").await;
    let body = utf16(&format!("\u{FEFF}{}", declaring("UTF-16")));
    assert_eq!(post(&site, "in", &[], &body).await.0, 202);
    for request in partner.receives(3).await {
        let expected = match &*request.target {
            "/own" => ("application/xml; charset=utf-16", body.clone()),
            "/bare" => ("text/xml; charset=utf-16", body.clone()),
            _ => ("text/xml; charset=UTF-8", declaring("UTF-8").into()),
        };
        assert_eq!((request.header("content-type"), request.bytes.to_vec()), expected);
    }
}

#[tokio::test]
async fn no_spelling_of_a_secret_reaches_a_reason() {
    let application = r#"
application: web
messages:
  Json: { format: json }
ports:
  in: { receive: api }
  invalid: { send: http, filter: true, url: "${secret('KEY')}" }
  port: { send: http, filter: true, url: "http://127.0.0.1:${secret('KEY').upper()}/" }
  sliced: { send: http, filter: true, url: "URL/${int(secret('KEY').substring(2, 6))}" }
  header: { send: http, filter: true, url: URL, headers: { A: "${ {'a': 1}[secret('KEY')] }" } }
  missing: { send: http, filter: true, url: "URL/${secret('KEY') + secret('OTHER')}" }
  echo: { send: http, filter: true, url: URL, reply: Json, headers: { A: "${secret('KEY')}" } }
"#;
    let (site, partner) = (site(), Partner::start().await);
    let mut command = site.fermata("node");
    command.env("FERMATA_SECRET_KEY", "qzxw\"jvkq/ø&wxzq-kqvj");
    let _node = Node::start(&site, command).await;
    site.write("app.yaml", application.replace("URL", &partner.url()));
    site.succeeds("deploy app.yaml");
    let echoes = r#"1 QZXW\"JVKQ\/\u00d8&WXZQ-KQVJ 2 qzxw%2522jvkq%252F 3 qzxw&quot;jvkq/&#248;&amp;wx… 4 dTpxenh3Imp2a3Evw7gmd3h6cS1rcXZq"#;
    partner.script("1", [Raw(401, &[], echoes.as_bytes())]);
    partner.script("2", [Raw(200, &[], br#"{"qzxw\"jvkq": 1, "qzxw\"jvkq": 2}"#)]);
    publish(&site, "web/in", "1").await;
    publish(&site, "web/in", "2").await;
    let messages: [_; 12] = lists(&site, "messages --state suspended").await;
    let reasons = messages.iter().map(|it| text(it, "reason")).collect::<Vec<_>>().join("\n");
    for part in ["qzx", "xw\\", "jvk", "wxz", "kqv", "enh3", "a3ev"] {
        assert!(!reasons.to_lowercase().contains(part), "{part} in {reasons}");
    }
    for part in ["\"***\" is not a URL", "FERMATA_SECRET_OTHER", "401: 1 *** 2 *** 3 ***… 4 dT"] {
        assert_holds(&reasons, part);
    }
}
