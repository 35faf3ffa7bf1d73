//! Text keeps its characters, and a declaration tells the truth.

use fermata_language::{Document, Format, Value};

use crate::{Constructor, bytes_of, compile_files, evaluate, latin1, message, utf16};

fn declaring(encoding: &str, name: &str) -> String {
    format!("<?xml version='1.0' encoding='{encoding}'?><a>{name}</a>")
}

fn text(encoding: &str) -> Format {
    Format::from_stored(&format!("text {encoding}")).unwrap()
}

#[test]
fn a_declaration_may_have_any_white_space_and_quotes() {
    for declaration in [
        "<?xml\nversion='1.0' encoding='ISO-8859-1'?>",
        "<?xml\r\n\tversion = \"1.0\"\r\n\tencoding\n=\n\"iso-8859-1\" standalone='yes' ?>",
    ] {
        let bytes = latin1(&format!("{declaration}<a>Åsa</a>"));
        assert_eq!(evaluate("m.body", &message(Format::Xml, &bytes)), "Åsa");
        let late = [b"\n", declaration.as_bytes(), b"<a/>"].concat();
        let error = Document::read(Format::Xml, late.into(), &Default::default()).unwrap_err();
        assert!(error.to_string().contains("before the XML declaration"), "{error}");
    }
}

#[test]
fn text_is_constructed_by_its_characters() {
    let constructed = |type_name, format, bytes: &[u8]| {
        let made = Constructor::new(type_name, "from: m").run(&message(format, bytes), Value::Null);
        bytes_of(&made.unwrap())
    };
    let utf8 = declaring("UTF-8", "Åsa").into_bytes();
    for declared in ["ISO-8859-1", "utf-16", "Shift_JIS", "IBM037"] {
        let source = declaring(declared, "Åsa");
        assert_eq!(constructed("Xml", text("utf-8"), source.as_bytes()), utf8);
        assert_eq!(constructed("Xml", text("utf-8"), format!("\u{FEFF}{source}").as_bytes()), utf8);
    }
    let [false_, true_] = ["UTF-8", "ISO-8859-1"].map(|it| latin1(&declaring(it, "Åsa")));
    assert_eq!(constructed("Xml", text("windows-1252"), &false_), utf8);
    assert_eq!(constructed("Xml", text("windows-1252"), &true_), true_);
    assert_eq!(constructed("Xml", Format::Bytes, &true_), true_);
    assert_eq!(constructed("Json", text("windows-1252"), &latin1("\"Å\"")), "\"Å\"".as_bytes());
    assert_eq!(constructed("Csv", text("windows-1252"), &latin1("a\nÅ")), "a\nÅ".as_bytes());
}

#[test]
fn a_repaired_text_is_in_the_encoding_that_it_declares() {
    let little = |text: &str| utf16(text, u16::to_le_bytes);
    let big = |text: &str| utf16(text, u16::to_be_bytes);
    let [old, new] = ["x", "Åsa"].map(|name| move |encoding| declaring(encoding, name));
    let marked = |text: String| format!("\u{FEFF}{text}");
    for (bytes, text, expected) in [
        (little(&old("UTF-16")), new("UTF-16"), little(&new("UTF-16"))),
        (big(&old("UTF-16")), new("UTF-16"), big(&new("UTF-16"))),
        (big(&marked(old("UTF-16"))), new("UTF-16"), big(&marked(new("UTF-16")))),
        (big(&marked(old("UTF-16"))), new("UTF-8"), new("UTF-8").into()),
        (old("UTF-8").into(), new("UTF-16"), little(&marked(new("UTF-16")))),
        (old("UTF-8").into(), new("ISO-8859-1"), latin1(&new("ISO-8859-1"))),
        (old("utf-16").into(), new("utf-16"), new("UTF-8").into()),
        (b"\x89\xFF".into(), new("ISO-8859-1"), new("UTF-8").into()),
    ] {
        for format in [Format::Xml, Format::Bytes] {
            let document = Document::stored(format, bytes.clone().into());
            assert_eq!(document.encode(&text).unwrap(), expected, "{text}");
        }
    }
}

#[test]
fn the_output_of_xslt_is_read_in_the_encoding_that_it_names() {
    let stylesheet = |content: &str| {
        format!(
            "<stylesheet version='1.0' xmlns='http://www.w3.org/1999/XSL/Transform'>{content}</stylesheet>"
        )
    };
    let main = stylesheet(r"<import href='.\Parts\OUT.xsl'/>");
    let part = stylesheet(
        "<output encoding='ISO-8859-2' omit-xml-declaration='yes' indent='no'/><template match='/'><a xmlns=''>Ł</a></template>",
    );
    let definition = "{ application: test, messages: { A: { format: xml } }, \
        maps: { m: { type: A, xslt: main.xsl } }, ports: { in: { receive: api, map: m } } }";
    let files = [("app.yaml", definition), ("main.xsl", &main), ("parts/out.xsl", &part)];
    let application = compile_files(&files.map(|(name, text)| (name, text.as_bytes()))).unwrap();
    let port = &application.receive_ports[0];
    let admitted = application.admit(port, "<a/>".into(), None, &Default::default());
    assert_eq!(bytes_of(&admitted.unwrap().draft), "<a>Ł</a>".as_bytes());
}
