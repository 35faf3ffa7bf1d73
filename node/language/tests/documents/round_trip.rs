//! Properties: any text that is written reads back the same, and no input panics.

use bytes::Bytes;
use fermata_language::{Body, Document, Draft, Format, Limits, Map, Message, MessageId, Value};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::{Constructor, bytes_of, evaluate, latin1, message, utf16};

fn runner(cases: u32) -> TestRunner {
    let rng_seed = RngSeed::Fixed(1);
    TestRunner::new(Config { cases, rng_seed, failure_persistence: None, ..Config::default() })
}

fn made_of(pieces: &'static [&'static str]) -> impl Strategy<Value = String> {
    vec(select(pieces), 0..10).prop_map(|pieces| pieces.concat())
}

/// Text that trimming leaves alone.
fn awkward_text() -> impl Strategy<Value = String> {
    made_of(&[
        "<", ">", "&", "&amp;", "'", "\"", "]]>", "\\", "\r", "\n", "\t", " ", "å", "€", "😀",
        "\u{85}",
    ])
    .prop_map(|text| format!("({text})"))
}

fn message_of(draft: Draft) -> Message {
    Message::new(MessageId(2), "test".into(), draft)
}

#[test]
fn an_xml_edit_reads_back_and_leaves_the_other_bytes() {
    type Encode = fn(&str) -> Vec<u8>;
    let encodings: [(&str, Encode); 3] = [
        ("UTF-8", |text| text.into()),
        ("ISO-8859-1", latin1),
        ("UTF-16", |text| utf16(text, u16::to_be_bytes)),
    ];
    let filler = || {
        made_of(&["\r\n", " ", "æ", "<!--<b>-->", "<c d='>'/>", "<![CDATA[<b>]]>", "<c><b/></c>"])
    };
    let targets =
        select(&["<b/>", "<b e='1'>x</b>", "<b e=\"1\"><![CDATA[x]]></b>", "<b><!---->x</b>"][..]);
    let constructor = Constructor::new("Xml", "from: m, edit: { b: '${v}', b.@e: '${v}' }");
    let inputs = (0..encodings.len(), filler(), targets, filler(), awkward_text());
    let outcome = runner(256).run(&inputs, |(encoding, before, target, after, text)| {
        let (name, encode) = encodings[encoding];
        let before = encode(&format!("<?xml version='1.0' encoding='{name}'?><a>{before}"));
        let after = encode(&format!("{after}</a>"));
        let m = message(Format::Xml, [&before[..], &encode(target), &after].concat());
        let edited = constructor.run(&m, text.as_str().into())?;
        let bytes = bytes_of(&edited);
        prop_assert!(bytes.starts_with(&before) && bytes.ends_with(&after));
        let edited = message_of(edited);
        prop_assert_eq!(&evaluate("m.body.b", &edited), &text);
        prop_assert_eq!(&evaluate("m.body.b['@e']", &edited), &text);
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn text_survives_json_and_xml_and_back() {
    let json = Constructor::new("Json", "body: { '@a': '${v}', b: ['${v}', { c: '${v}' }] }");
    let (to_xml, to_json) =
        (Constructor::new("Plain", "from: m"), Constructor::new("Json", "from: m"));
    let empty = message(Format::Json, "{}");
    let outcome = runner(128).run(&awkward_text(), |text| {
        let first = json.run(&empty, text.into())?;
        let xml = to_xml.run(&message_of(first.clone()), Value::Null)?;
        prop_assert_eq!(bytes_of(&to_json.run(&message_of(xml), Value::Null)?), bytes_of(&first));
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn broken_markup_is_refused_or_editable() {
    let inputs = made_of(&[
        "<",
        ">",
        "/",
        "<b",
        "<b>",
        "</b>",
        "<b/>",
        " e=",
        "'",
        "\"",
        "<!--",
        "-->",
        "<![CDATA[",
        "]]>",
        "<?",
        "?>",
        "å",
        " ",
        "&",
    ]);
    let constructor = Constructor::new("Xml", "from: m, edit: { 'b[0].@e': 1 }");
    let outcome = runner(4096).run(&inputs, |text| {
        let bytes = Bytes::from(format!("<a><b/>{text}</a>"));
        match Document::read(Format::Xml, bytes, &Limits::default()) {
            Err(error) => prop_assert!(error.position().is_some()),
            Ok(document) => {
                let body = Body::new(document);
                let m = message_of(Draft::new("Xml".into(), Map::default(), body));
                prop_assert_eq!(constructor.outcome(&m), format!("<a><b e=\"1\"/>{}</a>", text));
            }
        }
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn a_body_that_is_no_text_can_be_replaced_by_one() {
    let binary = Document::stored(Format::Bytes, vec![0x89, 0xFF].into());
    assert_eq!((binary.text(), binary.encode("å").unwrap()), (None, "å".into()));
}
