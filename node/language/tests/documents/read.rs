use std::sync::Arc;

use bytes::Bytes;
use fermata_language::{Body, BodyId, BodyStore, Document, Format, Limits, MessageId};

use crate::{Constructor, evaluate, latin1, message, utf16};

fn read(format: Format, bytes: impl AsRef<[u8]>) -> Result<Document, String> {
    let bytes = Bytes::copy_from_slice(bytes.as_ref());
    Document::read(format, bytes, &Limits::default()).map_err(|error| error.to_string())
}

fn declaring(encoding: &str) -> String {
    format!("<?xml version='1.0' encoding='{encoding}'?>\r\n<a><b>blå</b></a>")
}

#[test]
fn every_way_of_saving_xml_reads_the_same() {
    let marked = |encoding| format!("\u{FEFF}{}", declaring(encoding));
    for bytes in [
        "<a><b> bl&#xE5;\n</b></a>".into(),
        "<a><b>b<!-- -->l<![CDATA[å]]></b></a>".into(),
        declaring("utf-8").into_bytes(),
        declaring("utf-16").into_bytes(),
        marked("UTF-8").into_bytes(),
        marked("ISO-8859-1").into_bytes(),
        latin1(&declaring("ISO-8859-1")),
        latin1(&declaring("Windows-1252")),
        utf16(&marked("UTF-16"), u16::to_le_bytes),
        utf16(&marked("UTF-8"), u16::to_be_bytes),
        utf16(&declaring("UTF-16"), u16::to_le_bytes),
    ] {
        let m = message(Format::Xml, &bytes);
        assert_eq!(evaluate("m.body.b", &m), "blå", "{bytes:?}");
        assert_eq!(m.body().document().unwrap().bytes(), &bytes);
    }
}

#[test]
fn json_may_have_a_byte_order_mark() {
    let text = "\u{FEFF}{\"b\": \"blå\"}";
    for bytes in [text.into(), utf16(text, u16::to_le_bytes)] {
        assert_eq!(evaluate("m.body.b", &message(Format::Json, bytes)), "blå");
    }
}

#[test]
fn a_bad_document_is_refused_with_its_cause_and_position() {
    use Format::{Json, Xml};
    let cases: &[(Format, &[u8], &str, &str)] = &[
        (Xml, b"", "1, column 1", "the document is empty"),
        (Json, b"\xEF\xBB\xBF \r\n", "1, column 1", "the document is empty"),
        (Xml, b"<a>\n\xC3\xA5bl\xE5</a>", "2, column 4", "not valid UTF-8; declare"),
        (Json, b"[\"\xE5\"]", "1, column 3", "not valid UTF-8"),
        (Xml, b"\xFF\xFE<\0a\0>\0\0\xD8<\0", "1, column 4", "not valid UTF-16LE"),
        (Json, b"{\0}\0", "1, column 1", "UTF-16 with no byte order mark"),
        (Xml, b"<?xml version='1.0' encoding='EBCDIC'?><a/>", "1, column 1", "\"EBCDIC\" is not"),
        (
            Xml,
            b"<!-- -->\n<!DOCTYPE a [<!ENTITY e 'e'>]><a/>",
            "2, column 1",
            "may not declare an entity",
        ),
        (Xml, b"<a>\n<b>1</c></a>", "2, column 5", "expected </b>, not </c>"),
        (Xml, b"<a>\n<b>1", "2, column 5", "ends before <b> is closed"),
        (Xml, b"<a>R & D</a>", "1, column 6", "&amp;"),
        (Xml, b"\n<?xml version='1.0'?><a/>", "2, column 1", "before the XML declaration"),
        (Xml, b"<a/><b/>", "1, column 5", "a single root element"),
        (Xml, b"{}", "1, column 1", "not well-formed XML"),
        (Xml, b"<p:a/>", "1, column 2", "prefix 'p'"),
        (Json, b"{\"a\": 1,\n \"b\": }", "2, column 7", "expected value"),
        (Json, b"[1] 2", "1, column 5", "trailing characters"),
        (Json, b"[NaN]", "1, column 2", "not valid JSON"),
        (Json, b"[{\"a\": 1, \"\\u0061\": 2}]", "1, column 2", "the key \"a\" more than once"),
    ];
    for (format, bytes, position, cause) in cases {
        let error = read(format.clone(), bytes).unwrap_err();
        assert!(error.starts_with(&format!("line {position}: ")), "{error}");
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn limits_are_exact() {
    fn list(count: usize, item: fn(usize) -> String) -> String {
        (0..count).map(item).collect()
    }
    type Make = fn(usize) -> String;
    let cases: [(Format, usize, Make); 6] = [
        (Format::Xml, 128, |n| "<a b='/>'><!-- </a> -->".repeat(n) + &"</a>".repeat(n)),
        (Format::Json, 128, |n| "[".repeat(n) + &"]".repeat(n)),
        (Format::Json, 128, |n| "{\"a\":".repeat(n) + "1" + &"}".repeat(n)),
        (Format::Xml, 1024, |n| format!("<a{}/>", list(n, |i| format!(" a{i}=''")))),
        (Format::Xml, 256, |n| format!("<a{}/>", list(n, |i| format!(" xmlns:p{i}='u'")))),
        (Format::Xml, 2048, |n| format!("<a xmlns='{}'/>", "u".repeat(n))),
    ];
    for (format, limit, make) in cases {
        read(format.clone(), make(limit)).unwrap();
        for size in [limit + 1, 100_000] {
            let error = read(format.clone(), make(size)).unwrap_err();
            assert!(error.contains(&format!("the limit of {limit}")), "{error}");
        }
    }
    let siblings = list(1000, |i| format!("<b xmlns:p{i}='u'/><c xmlns:q{i}='u'></c>"));
    read(Format::Xml, format!("<a>{siblings}</a>")).unwrap();
}

#[test]
fn a_wide_object_may_not_repeat_a_key() {
    let members: String = (0..1000).map(|i| format!("\"k{i}\":0,")).collect();
    read(Format::Json, format!("{{{members}\"last\":0}}")).unwrap();
    assert!(read(Format::Json, format!("{{{members}\"k7\":0}}")).unwrap_err().contains("\"k7\""));
}

#[test]
fn json_nested_to_the_limit_can_be_constructed_again() {
    let text = "[".repeat(128) + &"]".repeat(128);
    let m = message(Format::Json, &text);
    assert_eq!(Constructor::new("Json", "body: '${m.body}'").outcome(&m), text);
    assert!(Constructor::new("Json", "body: ['${m}']").outcome(&m).contains("the limit of 128"));
}

#[test]
fn a_stored_body_is_fetched_for_each_use() {
    struct OneBody;
    impl BodyStore for OneBody {
        fn fetch(&self, id: BodyId, format: &Format, _: usize) -> Option<Document> {
            (id == BodyId(7))
                .then(|| Document::stored(format.clone(), "<a><b>stored</b></a>".into()))
        }
    }
    let m = message(Format::Xml, "<a><b>held</b></a>");
    let clone = m.body().clone();
    assert_eq!(clone.id_or(|| BodyId(7)), BodyId(7));
    assert_eq!(m.body().id_or(|| BodyId(8)), BodyId(7));
    clone.unload(Arc::new(OneBody));
    assert_eq!(evaluate("m.body.b", &m), "stored");
    assert!(m.body().held().is_none());

    let lost = Body::stored(BodyId(8), Format::Xml, 4, Arc::new(OneBody));
    assert!(lost.value().unwrap_err().to_string().contains("not in the store"));
}

#[test]
fn message_ids_are_read_in_any_case() {
    let id = MessageId(u128::MAX);
    assert_eq!(id.to_string(), "msg_7zzzzzzzzzzzzzzzzzzzzzzzzz");
    assert_eq!(id.to_string().to_uppercase().parse(), Ok(id));
    for text in ["", "msg_", "msgå", "msg_zzzzzzzzzzzzzzzzzzzzzzzzzz"] {
        assert!(text.parse::<MessageId>().is_err(), "{text}");
    }
}

#[test]
fn a_final_ctrl_z_is_no_part_of_the_text_and_survives_an_edit() {
    let text = Format::from_stored("text windows-1252").unwrap();
    assert_eq!(evaluate("m.body", &message(text, "a\u{1A}")), "a");
    let edit = "from: m, edit: { n: 2 }";
    for (type_name, format, source) in [
        ("Json", Format::Json, "{\"n\":1}\r\n\u{1A}"),
        ("Xml", Format::Xml, "<a><n>1</n></a>\u{1A}\n"),
    ] {
        let edited = crate::Constructor::new(type_name, edit).outcome(&message(format, source));
        assert_eq!(edited, source.replace('1', "2"));
    }
}
