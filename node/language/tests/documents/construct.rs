use fermata_language::{Format, Map, Value};

use crate::{Constructor, check_cases, message, message_with};

#[test]
fn cases() {
    check_cases(include_str!("construct.txt"));
}

#[test]
fn a_copy_with_no_edit_shares_the_body() {
    let m = message(Format::Xml, "<Plain/>");
    let copy = Constructor::new("Plain", "from: m").run(&m, Value::Null).unwrap();
    assert!(copy.body.ptr_eq(m.body()));
}

#[test]
fn properties_are_copied_then_promoted_then_set() {
    let old = ["Port", "ErrorType", "FailedPort", "FileName", "Id", "Note", "Drop"];
    let old: Map = old.into_iter().map(|name| (name.into(), "old".into())).collect();
    let m = message_with(Format::Json, r#"{"id": 1}"#, old);
    let options = "from: m, edit: { id: 2 }, properties: { Drop: null, New: '${m.body.id}' }";
    let draft = Constructor::new("Promoted", options).run(&m, Value::Null).unwrap();
    assert_eq!(
        &*Value::Map(draft.properties).to_text().unwrap(),
        r#"{"FileName":"old","Id":2,"New":1}"#
    );
}

#[test]
fn a_body_stops_at_the_limit() {
    let m = message(Format::Json, "{}");
    for (type_name, options) in [
        ("Json", "body: { a: '${v}' }"),
        ("Plain", "body: { a: '${v}' }"),
        ("Json", "from: m, edit: { a: '${v}' }"),
    ] {
        let mut constructor = Constructor::new(type_name, options);
        let v = Value::from("<\"".repeat(100));
        let size = constructor.run(&m, v.clone()).unwrap().body.size();
        constructor.limits.message_bytes = size;
        constructor.run(&m, v.clone()).unwrap();
        constructor.limits.message_bytes = size - 1;
        let fault = constructor.run(&m, v).unwrap_err();
        assert_eq!(&*fault.kind, "InvalidMessage");
        assert!(fault.message.contains(&(size - 1).to_string()), "{fault}");
    }
}

#[test]
fn an_error_calls_null_just_null() {
    let m = message(Format::Json, "{}");
    for (type_name, options, ending) in [
        ("Json", "from: v", "`from` takes a message, but `v` is null"),
        ("Listed", "body: '${[v]}'", "`columns`, and not null"),
    ] {
        let fault = Constructor::new(type_name, options).run(&m, Value::Null).unwrap_err();
        assert!(fault.message.ends_with(ending), "{fault}");
    }
}
