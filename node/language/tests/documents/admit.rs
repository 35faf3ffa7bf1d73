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
    application.admit(&application.receive_ports[0], text.into(), None, &limits).map(|it| it.draft)
}

fn properties(draft: &Draft) -> Vec<(&str, Value)> {
    draft.properties.iter().map(|(name, value)| (&**name, value.clone())).collect()
}

#[test]
fn the_one_type_that_recognises_a_document_promotes_its_properties() {
    let port = || ("Port", Value::from("in"));
    let invoice = admit("<i:Invoice xmlns:i='urn:invoice'><ID> 7 </ID></i:Invoice>").unwrap();
    assert_eq!(&*invoice.type_name, "Invoice");
    assert_eq!(properties(&invoice), [("Id", Value::Text("7".into())), port()]);

    let order = admit(r#"{"kind": "order", "id": 7, "address": null}"#).unwrap();
    assert_eq!(&*order.type_name, "Order");
    assert_eq!(properties(&order), [("Id", Value::Int(7)), port()]);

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
