//! Flat files that `records` describes.

use fermata_language::{Action, Application, Bindings, Limits};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::{
    admit, assert_holds, bytes_of, compile, escaped, evaluate, latin1, rewritten, seeded, tree,
    utf16, written,
};

const PAYMENTS: &str = r#"records: {
      Header: { tag: H, fields: { Date: { width: 8, date: "%Y%m%d" }, Payer: 6 } },
      Payment: {
        tag: P, repeat: true, fields: { Account: 6, Amount: { width: 9, decimals: 2, sign: trailing } },
        records: { Note: { tag: N, delimiter: "|", quote: '"', repeat: true, fields: [Code, Text] } } },
      Trailer: { tag: T, fields: { Count: { width: 4, skip: 1, decimals: 0 } } } }"#;

const FILE: &str =
    "H20300101Åse   \r\nP12345600001250-\r\nN|R1|\"a|b\"\r\nP65432100000007+\r\nT 0002\r\n";
const TREE: &str = "<Header><Date>2030-01-01</Date><Payer>Åse</Payer></Header>\
    <Payment><Account>123456</Account><Amount>-12.50</Amount><Note><Code>R1</Code><Text>a|b</Text></Note></Payment>\
    <Payment><Account>654321</Account><Amount>0.07</Amount></Payment><Trailer><Count>2</Count></Trailer>";

fn flat(options: &str) -> Application {
    flat_with(options, "")
}

fn flat_with(options: &str, rest: &str) -> Application {
    compile(&format!(
        "application: test\nmessages:\n  It: {{ format: flat, {options} }}\nports: {{ in: {{ receive: api }} }}\n{rest}"
    ))
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let (application, lf) = (flat(PAYMENTS), FILE.replace("\r\n", "\n"));
    let variants = [
        FILE.into(),
        lf.clone().into_bytes(),
        FILE.replace("\r\n", "\r").into(),
        FILE.trim_end().into(),
        format!("\u{feff}{FILE}").into(),
        format!("{lf}\n\n").into(),
        format!("{FILE}\r\n\x1a").into(),
        utf16(&format!("\u{feff}{FILE}"), u16::to_le_bytes),
    ];
    for bytes in variants {
        assert_eq!(tree(&application, &bytes), TREE);
        assert_eq!(rewritten(&application, &bytes), FILE.as_bytes());
    }
    let old = flat(&format!("encoding: windows-1252, {PAYMENTS}"));
    assert_eq!(tree(&old, latin1(FILE)), TREE);
    assert_eq!(rewritten(&old, latin1(FILE)), latin1(FILE));
}

#[test]
fn an_error_says_where_and_what_was_expected() {
    let application = flat(PAYMENTS);
    let cases: [(_, _, &[&str]); 7] = [
        ("00001250-", "0000125O-", &["line 2, column 8", "Payment", "Amount", "digits"]),
        ("20300101", "20301301", &["line 1, column 2", "Header", "Date", "a date"]),
        ("00000007+", "0007+", &["line 4", "Payment", "Amount"]),
        ("00000007+", "00000007+x", &["line 4, column 17", "the field Amount of Payment"]),
        ("N|R1|\"a|b\"", "N|R1|a|b", &["line 3, column 7", "Note"]),
        ("P654321", "X654321", &["line 4, column 1", "Trailer"]),
        ("T 0002\r\n", "", &["Trailer"]),
    ];
    for (right, wrong, parts) in cases {
        assert_holds(&tree(&application, FILE.replace(right, wrong)), parts);
    }
}

#[test]
fn a_value_that_does_not_fit_is_a_fault_and_is_never_cut() {
    let application = flat(PAYMENTS);
    let cases: [(_, _, &[&str]); 7] = [
        ("Åse", "Åse Berg", &["Payer", "6"]),
        ("-12.50", "1234567.00", &["Amount", "9"]),
        ("-12.50", "12.505", &["Amount", "round it"]),
        ("<Count>2", "<Count>-2", &["Count", "sign"]),
        ("Åse", "a\nb", &["Payer", "line break"]),
        ("2030-01-01", "soon", &["Date", "soon"]),
        ("<Payer>Åse</Payer>", "<Payr>Åse</Payr>", &["Payr", "Payer"]),
    ];
    for (right, wrong, parts) in cases {
        let xml = format!("<It>{}</It>", TREE.replace(right, wrong));
        assert_holds(&written(&application, &xml), parts);
    }
    let plain = flat("records: { Row: { delimiter: ';', fields: [A, B] } }");
    assert_holds(&written(&plain, "<It><Row><A>a;b</A></Row></It>"), &["body.Row.A", "\";\""]);
}

#[test]
fn numbers_have_implied_decimals_and_signs() {
    let cases = [
        ("decimals: 2", "001250", "12.50"),
        ("decimals: 2", "000000", "0.00"),
        ("decimals: 0", "000000", "0"),
        ("decimals: 3, pad: ' '", "    50", "0.050"),
        ("sign: minus", "-00012", "-12"),
        ("sign: minus", "000012", "12"),
        ("sign: leading, decimals: 1", "+00012", "1.2"),
        ("sign: overpunch, decimals: 2", "00125}", "-12.50"),
        ("sign: overpunch, decimals: 2", "00125A", "12.51"),
    ];
    for (options, field, number) in cases {
        let application =
            flat(&format!("records: {{ R: {{ fields: {{ N: {{ width: 6, {options} }} }} }} }}"));
        assert_eq!(tree(&application, field), format!("<R><N>{number}</N></R>"));
        assert_eq!(rewritten(&application, field), format!("{field}\r\n").as_bytes());
    }
}

#[test]
fn a_type_may_allow_any_order_short_lines_and_extra_delimiters() {
    let records = "records: { A: { tag: A, fields: { X: 2, Y: 3 } }, B: { tag: B, delimiter: ',', fields: [Z] } }";
    let file = "B,1,2\nAxxy\nB,3\n";
    assert_holds(&tree(&flat(records), file), &["line 1"]);
    let lenient =
        flat(&format!("any_order: true, trimmed: true, extra_delimiters: keep, {records}"));
    assert_eq!(tree(&lenient, file), "<B><Z>1,2</Z></B><A><X>xx</X><Y>y</Y></A><B><Z>3</Z></B>");
}

#[test]
fn steps_read_edit_and_build_it_as_they_do_xml() {
    let application = flat_with(
        PAYMENTS,
        "orchestrations:
  test:
    steps:
      - { receive: It, as: m }
      - { construct: It, as: made, from: m, edit: { 'Payment[1].Amount': -3.5 } }
      - construct: It
        as: made
        body: { Trailer: { Count: 1 }, Header: '${m.body.Header}', Payment: [{ Account: a, Amount: 1 }] }",
    );
    // An edit keeps the line ends, and what the layout skips.
    let (file, limits) = (FILE.replace("\r\n", "\n").replace("T ", "T#"), &Limits::default());
    let m = admit(&application, file.as_bytes(), limits).unwrap();
    assert_eq!(evaluate("sum(m.body.Payment.map(it, decimal(it.Amount)))", &m), "-12.43");
    let made = application.orchestrations[0].steps[1..].iter().map(|step| {
        let Action::Construct(step) = &step.action else { panic!("it constructs") };
        let made = application.construct(step, None, &Bindings(&[("m", m.clone().into())]), limits);
        String::from_utf8(bytes_of(&made.unwrap()[0])).unwrap()
    });
    let built = "H20300101Åse   \r\nPa     00000100+\r\nT 0001\r\n";
    assert_eq!(Vec::from_iter(made), [&file.replace("00000007+", "00000350-"), built]);
}

#[test]
fn whatever_is_written_reads_back() {
    let application = flat(
        r#"any_order: true, records: {
      Fixed: { tag: F, fields: { A: 12, N: { width: 9, decimals: 2, sign: overpunch } } },
      Quoted: { tag: Q, delimiter: ",", quote: '"', fields: [A, N] },
      Escaped: { tag: E, delimiter: "||", escape: '\', fields: [A, N] } }"#,
    );
    let records = vec((0..3_usize, r#"[,|"\\ aFå<&😀]{0,10}"#, -9_999_999..9_999_999), 1..6);
    proptest!(seeded(512), |(records in records)| {
        let record = |(kind, text, cents): &(usize, String, i32)| {
            let (name, text) = (["Fixed", "Quoted", "Escaped"][*kind], escaped(text));
            let sign = if *cents < 0 { "-" } else { "" };
            format!("<{name}><A>{text}.</A><N>{sign}{}.{:02}</N></{name}>", cents.abs() / 100, cents.abs() % 100)
        };
        let content = String::from_iter(records.iter().map(record));
        let file = written(&application, &format!("<It>{content}</It>"));
        prop_assert_eq!(tree(&application, &file), content, "{}", file);
    });
}

#[test]
fn a_record_whose_fields_are_all_empty_is_no_blank_line() {
    let content = "<R><A>a</A><B>b</B></R><R><A></A><B></B></R><R><A>c</A><B>d</B></R>";
    let tabs = flat("records: { R: { delimiter: \"\\t\", fields: [A, B] } }");
    assert_eq!(tree(&tabs, "a\tb\n\n\t\nc\td\n \n"), content);
    assert_eq!(
        tree(&flat("records: { R: { fields: { A: 1, B: 1 } } }"), "ab\n\n  \ncd\n \n"),
        content
    );
}

#[test]
fn records_may_end_in_lf_or_in_nothing() {
    for (line_end, file) in [("lf", "Hab\nD1\nD2\n"), ("none", "HabD1D2")] {
        let application = flat(&format!(
            "line_end: {line_end}, records: {{ H: {{ tag: H, fields: {{ A: 2 }}, records: {{ D: {{ tag: D, repeat: true, fields: {{ B: 1 }} }} }} }} }}"
        ));
        assert_eq!(tree(&application, file), "<H><A>ab</A><D><B>1</B></D><D><B>2</B></D></H>");
        assert_eq!(rewritten(&application, file), file.as_bytes());
    }
}
