use fermata_language::{Draft, Limits, Refusal, Value};

use crate::compile;

const APPLICATION: &str = "
application: test
settings: { kind: order }
messages:
  Invoice:
    format: xml
    root: Invoice
    namespace: 'urn:invoice'
    promote: { Id: body.ID, Currency: \"body.Total['@currency']\" }
  Order:
    format: json
    when: body.kind == settings.kind
    promote: { Id: body.id, City: body.address.city }
  Urgent: { format: json, when: has(body.urgent) }
ports:
  in: { receive: api }
";

fn admit(text: &'static str) -> Result<Draft, Refusal> {
    let application = compile(APPLICATION);
    let limits = Limits { message_bytes: 100, ..Limits::default() };
    crate::admit(&application, text.as_bytes(), &limits).map(|it| it.draft().clone())
}

fn properties(draft: &Draft) -> Vec<(&str, Value)> {
    draft.properties.iter().map(|(name, value)| (&**name, value.clone())).collect()
}

#[test]
fn the_one_type_that_recognises_a_document_promotes_its_properties() {
    let port = || ("Port", Value::from("in"));
    let invoice = admit("<i:Invoice xmlns:i='urn:invoice'><ID> 7 </ID></i:Invoice>").unwrap();
    assert_eq!(&*invoice.type_name, "Invoice");
    assert_eq!(properties(&invoice), [("Id", Value::text("7")), port()]);

    let order = admit(r#"{"kind": "order", "id": 7, "address": null}"#).unwrap();
    assert_eq!(&*order.type_name, "Order");
    assert_eq!(properties(&order), [("Id", Value::DocumentInt(7)), port()]);

    assert_eq!(properties(&admit(r#"{"kind": "order", "id": null}"#).unwrap()), [port()]);
}

#[test]
fn a_refusal_gives_the_reason() {
    for (text, code, reason) in [
        ("\n <CreditNote/>", "Unrecognised", "Invoice: the root is CreditNote, not Invoice"),
        ("\n <CreditNote/>", "Unrecognised", "Order: the document is not JSON"),
        ("\n <CreditNote/>", "Unrecognised", "line 2, column 2"),
        ("<Invoice/>", "Unrecognised", "in no namespace, not in \"urn:invoice\""),
        ("{}", "Unrecognised", "Urgent: `has(body.urgent)` is false"),
        (r#"{"kind": "order", "urgent": 1}"#, "Ambiguous", "(Order, Urgent)"),
        (r#"{"kind": "order", "id": [1]}"#, "InvalidMessage", "cannot promote Id of Order"),
        ("<Invoice xmlns='urn:invoice'><ID/><ID/></Invoice>", "InvalidMessage", "Invoice.ID"),
        ("\u{FEFF} <Invoice>", "Malformed", "not well-formed XML"),
        ("{\"kind\"", "Malformed", "not valid JSON"),
        ("", "Malformed", "the document is empty"),
        (APPLICATION, "TooLarge", "the limit on a message is 100"),
    ] {
        let refusal = admit(text).unwrap_err();
        assert_eq!(refusal.code, code, "{refusal}");
        assert!(refusal.message.contains(reason), "{refusal}");
    }
}

#[test]
fn the_strictest_format_that_recognises_a_document_takes_it() {
    let application = compile(
        "application: test
messages:
  Blob: { format: bytes }
  Line: { format: text }
  Rows: { format: csv, columns: [id] }
  Invoice: { format: xml, root: Invoice }
ports: { in: { receive: api } }",
    );
    let type_of = |bytes: &[u8]| match crate::admit(&application, bytes, &Limits::default()) {
        Ok(message) => message.type_name().to_string(),
        Err(refusal) => refusal.code.into(),
    };
    let documents: [&[u8]; 6] =
        [b"<Invoice/>", b"ID;n\n1;2", b"hello", b"\x89PNG\xFF", b"<Invoice>", b"id,n\n1,2,3"];
    let types = ["Invoice", "Rows", "Line", "Blob", "Malformed", "Malformed"];
    assert_eq!(documents.map(type_of), types);
}
