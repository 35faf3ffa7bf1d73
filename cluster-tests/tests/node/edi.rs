//! X12 and EDIFACT at ports: sets, duplicates, acknowledgements and envelopes.

use std::fs;

use cluster_tests::edi::{elements, interchange, invoice, numbers};
use cluster_tests::{Answer, Node, Partner, Site, eventually};
use serde_json::Value;

use crate::{assert_holds, delivered, listed, lists, node_with, publish, site, text, until_idle};

const RECEIVER: &str = "application: edi
messages:
  Invoice: { format: x12, set: '810' }
  Invoic: { format: edifact, message: INVOIC }
  Note: { format: json }
maps:
  note: { type: Note, body: '${source.properties}' }
ports:
  in: { receive: file, folder: in, settle: 10ms, type: [Invoice, Invoic], acknowledge: acks }
  api: { receive: api, type: [Invoice, Invoic], acknowledge: acks }
  acks: { send: file, folder: acks }
  sets: { send: file, folder: sets, filter: 'true' }
  notes: { send: file, folder: notes, filter: 'true', map: note }";

async fn receiver() -> (Site, Node) {
    let site = site();
    let node = node_with(&site, RECEIVER, "").await;
    (site, node)
}

/// Returns the acknowledgements that the file causes.
async fn drop_in(site: &Site, contents: impl AsRef<[u8]>) -> String {
    site.write("in/file.edi", contents);
    until_idle(site).await;
    let acknowledgements = delivered(site, "acks").concat();
    fs::remove_dir_all(site.path("acks")).ok();
    acknowledgements
}

fn invoices(site: &Site) -> Vec<usize> {
    let mut all = numbers(&delivered(site, "sets").concat(), "BIG", 2);
    all.sort();
    all
}

#[tokio::test]
async fn each_set_is_a_message_and_a_bad_one_is_suspended_alone() {
    let (site, _node) = receiver().await;
    let sets = [
        invoice(1),
        invoice(2).replace("SE*3", "SE*4"),
        invoice(3),
        invoice(4).replace("810", "850"),
    ];
    let answer = drop_in(&site, &interchange(41, &sets)).await;
    assert_holds(&answer, "*ZZ*US             *ZZ*ACME           *");
    assert_holds(
        &answer,
        "~ST*997*0001~AK1*IN*7~AK2*810*0001~AK5*A~AK2*810*0002~AK5*R*4~AK2*810*0003~AK5*A~AK2*850*0004~AK5*R*1~AK9*P*4*4*2~SE*12*0001~",
    );
    assert_eq!(delivered(&site, "sets"), [1, 3].map(|it| interchange(41, &[invoice(it)])));
    let note: Value = serde_json::from_str(&delivered(&site, "notes")[0]).unwrap();
    let names =
        ["EdiSender", "EdiReceiver", "EdiControlNumber", "EdiSet", "EdiVersion", "FileName"];
    assert_eq!(
        names.map(|it| text(&note, it)),
        ["ACME", "US", "000000041", "810", "004010", "file.edi"]
    );

    let [miscounted, unknown] = lists(&site, "messages --state suspended").await;
    assert_holds(text(&miscounted, "reason"), "set 0002 of the interchange 000000041");
    assert_holds(text(&unknown, "reason"), "Unrecognised");
    // The others have been published.
    site.write("all.edi", interchange(41, &[1, 2, 3].map(invoice)));
    let resume = format!("resume {} --body all.edi", text(&miscounted, "id"));
    assert_holds(&site.fails(&resume), "holds 3 sets in place of 1");
    site.write("mended.edi", interchange(41, &[invoice(2)]));
    site.succeeds(&format!("resume {} --body mended.edi", text(&miscounted, "id")));
    until_idle(&site).await;
    assert_eq!((invoices(&site), delivered(&site, "acks")), (vec![1, 2, 3], vec![]));
}

#[tokio::test]
async fn an_interchange_that_comes_again_is_suspended_also_after_a_kill() {
    let (site, node) = receiver().await;
    let first = interchange(41, &[invoice(1), invoice(2)]);
    drop_in(&site, &first).await;
    node.kill();
    let _node = site.start("node").await;
    let others =
        [interchange(42, &[invoice(3)]), interchange(41, &[invoice(4)]).replace("ACME", "ACNE")];
    let answers = drop_in(&site, &(first.clone() + &others.concat())).await;
    assert_holds(&answers, "~TA1*000000041*300101*0900*R*025~");
    assert_eq!(invoices(&site), [1, 2, 3, 4]);

    let [duplicate] = lists(&site, "messages --state suspended").await;
    let id = text(&duplicate, "id");
    assert_holds(text(&duplicate, "reason"), "Duplicate");
    assert_eq!(site.succeeds(&format!("message {id} --body")), first);
    site.fermata(&format!("resume {id}")).output().unwrap();
    until_idle(&site).await;
    assert_eq!(invoices(&site), [1, 2, 3, 4]);
    site.write("new.edi", interchange(41, &[invoice(5)]));
    site.succeeds(&format!("resume {id} --body new.edi"));
    until_idle(&site).await;
    assert_eq!(invoices(&site), [1, 2, 3, 4, 5]);
}

#[tokio::test]
async fn a_flawed_envelope_publishes_nothing_and_may_be_sent_again() {
    let (site, _node) = receiver().await;
    let whole = interchange(41, &[invoice(1), invoice(2)]);
    let cut = drop_in(&site, &whole[..whole.find("ST*810*0002").unwrap()]).await;
    assert_holds(&cut, "~TA1*000000041*300101*0900*R*023~");
    let miscounted = interchange(42, &[invoice(3)]).replace("GE*1", "GE*2");
    assert_holds(&drop_in(&site, &miscounted).await, "~AK9*R*2*1*0*5~");
    assert!(invoices(&site).is_empty());
    lists::<2>(&site, "messages --state suspended").await;
    assert_holds(&drop_in(&site, &whole).await, "~AK9*A*2*2*2~");
    assert_eq!(invoices(&site), [1, 2]);
}

#[tokio::test]
async fn damage_holds_back_nothing_that_is_sound() {
    let (site, _node) = receiver().await;
    let sets = [invoice(1), invoice(2).replace("20300101", "?")];
    let latin = interchange(41, &sets)
        .bytes()
        .map(|it| if it == b'?' { 0xFC } else { it })
        .collect::<Vec<_>>();
    assert_holds(&drop_in(&site, latin).await, "~AK9*P*2*2*1~");
    // It has the name of the last file, and is no part of that.
    let cut = interchange(42, &[invoice(3)]) + &interchange(43, &[invoice(4)])[..60];
    assert_holds(&drop_in(&site, cut).await, "~AK9*A*1*1*1~");
    assert_holds(&drop_in(&site, &interchange(44, &[invoice(5)])[..150]).await, "*R*023~");
    assert_eq!(invoices(&site), [1, 3]);
    let [set, rest, _] = lists(&site, "messages --state suspended").await;
    assert_holds(text(&set, "reason"), "not valid UTF-8");
    assert_eq!(site.succeeds(&format!("message {} --body", text(&rest, "id"))).len(), 60);
}

#[tokio::test]
async fn a_caller_who_repeats_an_interchange_under_its_key_makes_no_duplicate() {
    let (site, _node) = receiver().await;
    site.write("a.edi", interchange(41, &[invoice(1), invoice(2)]));
    for _ in 0..2 {
        site.succeeds("publish edi/api a.edi --id a");
    }
    until_idle(&site).await;
    assert_eq!(invoices(&site), [1, 2]);
    assert_eq!(elements(&delivered(&site, "acks").concat(), "ST", 1), ["997"]);
    assert!(listed(&site, "messages").is_empty());
}

#[tokio::test]
async fn each_standard_gets_its_own_acknowledgement() {
    let (site, _node) = receiver().await;
    let hipaa = interchange(41, &[invoice(1)])
        .replace("*U*00401*000000041*0", "*^*00501*000000041*1")
        .replace("004010", "005010X222A1");
    let answers = drop_in(&site, &hipaa).await;
    assert_holds(&answers, "~TA1*000000041*300101*0900*A*000~");
    assert_holds(&answers, "~AK1*IN*7*005010X222A1~AK2*810*0001~IK5*A~AK9*A*1*1*1~");

    let edifact = "UNB+UNOA:3+ACME:14+US+300101:0900+9'UNH+1+INVOIC:D:96A:UN'BGM+380'UNT+3+1'UNH+2+INVOIC:D:96A:UN'UNT+3+2'UNZ+2+9'";
    assert_holds(
        &drop_in(&site, edifact).await,
        "'UNH+1+CONTRL:D:3:UN'UCI+9+ACME:14+US+7'UCM+1+INVOIC:D:96A:UN+7'UCM+2+INVOIC:D:96A:UN+4+29'UNT+5+1'UNZ+1+1'",
    );
}

/// Sends an invoice for each note through the port `out`, and tells what becomes of it.
fn sender(port: &str, envelope: &str) -> String {
    format!(
        "application: edi
messages:
  Note: {{ format: json, promote: {{ Number: body.n }} }}
  Invoice: {{ format: x12, set: '810' }}
  Ack: {{ format: x12, set: '997' }}
  Status: {{ format: text }}
ports:
  in: {{ receive: api, type: [Note, Ack] }}
  out: {{ {port}, envelope: {{ sender: US, receiver: '${{message.properties.To}}', {envelope} }} }}
  rejections: {{ send: file, folder: rejections, filter: \"message.properties.EdiAckStatus == 'rejected'\" }}
  statuses: {{ send: file, folder: statuses }}
orchestrations:
  bill:
    correlations: {{ number: [Number] }}
    steps:
      - {{ receive: Note, as: note }}
      - {{ construct: Invoice, as: invoice, from: note, body: {{ BIG: {{ BIG02: '${{note.body.n}}' }} }}, properties: {{ To: '${{note.body.to}}' }} }}
      - {{ send: invoice, port: out, initialize: number, await: delivery }}
      - {{ receive: Ack, as: ack, follow: number }}
      - {{ construct: Status, as: status, body: '${{note.body.n}} ${{ack.properties.EdiAckStatus}}' }}
      - {{ send: status, port: statuses }}"
    )
}

async fn bill(site: &Site, number: usize, partner: &str) {
    publish(site, "edi/in", &format!(r#"{{"n":{number},"to":"{partner}"}}"#)).await;
}

#[tokio::test]
async fn sets_are_batched_for_each_partner_and_their_acknowledgement_finds_each_instance() {
    let site = site();
    let definition = sender("send: file, folder: out", "start: 500, batch: { count: 2 }");
    let node = node_with(&site, &definition, "").await;
    bill(&site, 1, "ACME").await;
    bill(&site, 2, "OTHER").await;
    node.kill();
    let _node = site.start("node").await;
    bill(&site, 3, "ACME").await;
    let arrive = async |folder, count| {
        eventually(folder, async || Some(delivered(&site, folder)).filter(|it| it.len() == count))
            .await
    };
    // Only ACME's batch is full.
    let sent = &arrive("out", 1).await[0];
    assert_holds(
        sent,
        "*X*004010~ST*810*0001~BIG**1~SE*3*0001~ST*810*0002~BIG**3~SE*3*0002~GE*2*500~IEA*1*000000500~",
    );

    let answer = "ST*997*0001~AK1*IN*500~AK2*810*0002~AK5*R*5~AK9*P*2*2*1~SE*6*0001~";
    publish(&site, "edi/in", &interchange(1, &[answer.into()])).await;
    assert_eq!(arrive("statuses", 2).await, ["1 accepted", "3 rejected"]);
    arrive("rejections", 1).await;
}

#[tokio::test]
async fn a_retry_has_the_same_numbers_and_a_set_that_cannot_be_addressed_takes_none() {
    let (site, partner, vacant) = (site(), Partner::start().await, site());
    let definition = |url: String| {
        sender(
            &format!("send: http, url: '{url}', retry: {{ count: 1, interval: 1ms }}"),
            "batch: { wait: 10ms }",
        )
    };
    let node = node_with(&site, &definition(vacant.url("")), "").await;
    bill(&site, 1, "A NAME THAT IS TOO LONG").await;
    let [instance] = lists(&site, "instances --state suspended").await;
    assert_holds(text(&instance, "reason"), "room for 1 to 15 characters");
    bill(&site, 2, "ACME").await;
    let [stuck] = lists(&site, "messages --state suspended").await;
    let first = site.succeeds(&format!("message {} --body", text(&stuck, "id")));
    node.kill();

    let _node = node_with(&site, &definition(partner.url()), "").await;
    partner.script(&first, [Answer::Status(503)]);
    site.succeeds(&format!("resume {}", text(&stuck, "id")));
    partner.receives(2).await;
    bill(&site, 3, "ACME").await;
    let bodies = Vec::from_iter(partner.receives(3).await.into_iter().map(|it| it.body));
    assert_eq!(bodies[..2], [&*first; 2]);
    assert_eq!(numbers(&bodies.concat(), "ISA", 13), [1, 1, 2]);
    until_idle(&site).await;
    assert_eq!(listed(&site, "instances --state waiting").len(), 2);
}

/// Sends the invoices of a note in reverse order of their making, in batches of two.
const ORDERED: &str = "application: edi
messages: { Note: { format: json }, Invoice: { format: x12, set: '810' } }
ports:
  in: { receive: api, acknowledge: acks }
  acks: { send: file, folder: out }
  out:
    send: file
    folder: out
    name: ${message.properties.EdiControlNumber}
    exists: fail
    ordered: { by: message.body.BIG.BIG01 }
    envelope: { sender: US, receiver: '${message.body.BIG.BIG03}', start: 999999998, batch: { count: 2 } }
  taken: { send: discard, filter: message.type == 'Invoice' }
orchestrations:
  bill:
    variables: { made: [] }
    steps:
      - { receive: Note, as: note }
      - for_each: ${note.body}
        as: it
        steps:
          - { construct: Invoice, as: invoice, body: { BIG: { BIG01: 1, BIG02: '${it[0]}', BIG03: '${it[1]}' } } }
          - set: { made: '${[invoice] + made}' }
      - { for_each: '${made}', as: it, steps: [{ send: it, port: out }] }";

#[tokio::test]
async fn an_ordered_port_keeps_the_order_of_sending_and_numbers_go_round() {
    let site = site();
    let _node = node_with(&site, ORDERED, "").await;
    publish(&site, "edi/in", &interchange(41, &[invoice(9)])).await;
    until_idle(&site).await;
    let note = r#"[[7, "A NAME THAT IS TOO LONG"], [6, "ACME"], [5, "ACME"], [4, "ACME"], [3, "ACME"], [2, "ACME"], [1, "ACME"]]"#;
    publish(&site, "edi/in", note).await;
    lists::<1>(&site, "messages --state suspended").await;
    until_idle(&site).await;
    assert_holds(&delivered(&site, "out").concat(), "~IEA*1*999999998~");
    let sent = ["999999999", "000000001", "000000002"]
        .map(|it| fs::read_to_string(site.path(&format!("out/{it}"))).unwrap());
    assert_eq!(numbers(&sent.concat(), "BIG", 2), [1, 2, 3, 4, 5, 6]);
}

#[tokio::test]
async fn a_corrected_set_is_addressed_again_and_a_corrected_interchange_keeps_its_number() {
    let site = site();
    let port = "send: file, folder: out, name: taken, exists: fail, retry: { count: 0 }";
    // The set that is suspended counts each time that it is gathered.
    let _node = node_with(&site, &sender(port, "batch: { count: 3 }"), "").await;
    site.write("out/taken", "");
    bill(&site, 1, "ACME").await;
    let is_gathered = async || {
        let id = text(listed(&site, "messages").iter().find(|it| it["type"] == "Invoice")?, "id")
            .to_owned();
        site.succeeds(&format!("message {id} --body")).starts_with("ISA").then_some(id)
    };
    let set = eventually("the set to be addressed", is_gathered).await;
    site.succeeds(&format!("suspend {set}"));
    site.write("set", interchange(41, &[invoice(7)]));
    site.succeeds(&format!("resume {set} --body set"));
    bill(&site, 2, "ACME").await;

    let [stuck] = lists(&site, "messages --state suspended").await;
    let id = text(&stuck, "id");
    assert_holds(&site.fails(&format!("terminate {set}")), &format!("is in the interchange {id}"));
    let body = site.succeeds(&format!("message {id} --body"));
    assert_holds(&body, "*ZZ*US             *ZZ*ACME           *");
    assert_eq!(numbers(&body, "BIG", 2), [7, 2]);
    fs::remove_file(site.path("out/taken")).unwrap();
    site.write("other", body.replace("000000001", "000000077"));
    assert_holds(&site.fails(&format!("resume {id} --body other")), "another EdiControlNumber");
    site.write("mended", body.replace("BIG**2", "BIG**8"));
    site.succeeds(&format!("resume {id} --body mended"));
    until_idle(&site).await;
    assert_eq!(delivered(&site, "out"), [body.replace("BIG**2", "BIG**8")]);
}

#[tokio::test]
async fn the_example_answers_orders_with_a_997_and_invoices() {
    let (site, example) = (site(), cluster_tests::example("edi"));
    let run = format!("run {0} {0}/samples --set patience=1ms --until-idle", example.display());
    site.succeeds(&run);
    let sent = delivered(&site, "outbox/partners").concat();
    let mut kinds = elements(&sent, "ST", 1);
    kinds.sort();
    assert_eq!(kinds, ["810", "810", "997"]);
    assert_eq!(numbers(&sent, "ISA", 13), [1, 2, 3]);
    assert_eq!(delivered(&site, "outbox/alerts").len(), 2);
}
