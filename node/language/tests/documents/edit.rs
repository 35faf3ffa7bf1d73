use fermata_language::{EditPath, Format};

use crate::{Constructor, bytes_of, check_cases, latin1, message, utf16};

#[test]
fn cases() {
    check_cases(include_str!("edit.txt"));
}

#[test]
fn a_document_keeps_its_encoding() {
    type Encode = fn(&str) -> Vec<u8>;
    let cases: [(&str, Encode, &str); 7] = [
        ("UTF-8", |text| format!("\u{FEFF}{text}").into(), "é€😀"),
        ("utf-16", |text| text.into(), "é€😀"),
        ("UTF-16", |text| utf16(&format!("\u{FEFF}{text}"), u16::to_le_bytes), "é€😀"),
        ("UTF-16", |text| utf16(&format!("\u{FEFF}{text}"), u16::to_be_bytes), "é€😀"),
        ("ISO-8859-1", latin1, "é&#x20AC;&#x1F600;"),
        ("windows-1252", latin1, "é\u{80}&#x1F600;"),
        ("US-ASCII", latin1, "&#xE9;&#x20AC;&#x1F600;"),
    ];
    let constructor = Constructor::new("Xml", "from: m, edit: { b: '${v}' }");
    for (name, encode, written) in cases {
        let document = |text| {
            encode(&format!("<?xml version='1.0' encoding='{name}'?>\r\n<a>å<b>{text}</b>ø</a>"))
        };
        let edited = constructor.run(&message(Format::Xml, document("æ")), "é€😀".into()).unwrap();
        assert_eq!(bytes_of(&edited), document(written), "{name}");
    }
}

#[test]
fn a_name_that_the_encoding_lacks_is_a_fault() {
    let m = message(Format::Xml, "<?xml version='1.0' encoding='ISO-8859-1'?><a/>");
    let outcome = Constructor::new("Xml", "from: m, edit: { Ω: 1 }").outcome(&m);
    assert!(outcome.contains("the document's encoding has no 'Ω'"), "{outcome}");
}

#[test]
fn bad_paths_are_refused() {
    for path in ["", "/a/b", ".a", "a.", "a..b", "a[", "a[x]", "a[-1]", "a['b", "a[0]b", "a]"] {
        assert!(EditPath::parse(path).is_err(), "{path}");
    }
}
