use fermata_language::{Format, Limits, Map, Value};
use proptest::prelude::*;
use proptest::sample::select;

use crate::{Constructor, admit, bytes_of, compile, evaluate, latin1, message, seeded, utf16};

/// The rows as JSON, or else the refusal.
fn read(options: &str, bytes: impl AsRef<[u8]>) -> String {
    let application = compile(&format!(
        "{{ application: test, messages: {{ A: {{ format: csv, {options} }} }}, ports: {{ in: {{ receive: api }} }} }}"
    ));
    match admit(&application, bytes.as_ref(), &Limits::default()) {
        Ok(message) => evaluate("m.body", &message),
        Err(refusal) => refusal.to_string(),
    }
}

#[test]
fn every_way_of_saving_a_table_reads_the_same() {
    let clean = "Id,Name\n1,\"Åse\nAS\"\n";
    let marked = format!("\u{FEFF}{}", clean.replace('\n', "\r\n"));
    let saved: [(&str, Vec<u8>); 24] = [
        ("", clean.into()),
        ("", clean.replace('\n', "\r").into()),
        ("", format!("{clean}ID,Name\n").into()),
        ("", marked.clone().into()),
        ("", utf16(&marked.replace(',', "\t"), u16::to_le_bytes)),
        ("encoding: windows-1252", utf16(&marked, u16::to_be_bytes)),
        ("encoding: windows-1252", latin1(clean)),
        ("", format!("sep=;\n{}", clean.replace(',', ";")).into()),
        ("", format!("Customers, \"all\" of them\n\n{clean}\n,\n").into()),
        ("", "NAME ; \"id\";;\n;;;\n \"Åse\nAS\" ; 1 ;;".into()),
        ("", format!("sep=|\n{}", clean.replace(',', "|")).into()),
        ("", format!("\u{FEFF}\"SEP=^\"\r\n^\n{}", clean.replace(',', "^")).into()),
        ("", format!("sep=\\t\n{}", clean.replace(',', "\t")).into()),
        ("", format!("sep=,,\n{clean}\u{1A}\u{FEFF}sep=,\nId,Name\n").into()),
        ("", utf16(&format!("\u{FEFF}sep=|\n{}", clean.replace(',', "|")), u16::to_le_bytes)),
        ("delimiter: '|'", format!("sep=|\n{}", clean.replace(',', "|")).into()),
        ("header: false", "sep=|\n1|\"Åse\nAS\"".into()),
        ("", format!("{clean}\u{1A}").into()),
        ("", format!("{clean}\u{1A}\r\n").into()),
        ("", format!("{}\u{1A}\u{1A}", clean.trim_end()).into()),
        ("", utf16(&format!("{marked}\u{1A}"), u16::to_le_bytes)),
        ("delimiter: '|'", clean.replace(',', "|").into()),
        ("header: false", "1;\"Åse\nAS\"".into()),
        ("header: false", clean.into()),
    ];
    for (options, bytes) in saved {
        let rows = read(&format!("columns: [Id, Name], {options}"), &bytes);
        assert_eq!(rows, r#"[{"Id":"1","Name":"Åse\nAS"}]"#, "{}", bytes.escape_ascii());
    }
}

#[test]
fn what_could_be_misread_is_refused_with_its_cause() {
    let wide = format!("a{}", ",b".repeat(16_384));
    let cases: [(&str, &[u8], u32, &str); 18] = [
        ("", b"", 1, "empty"),
        ("delimiter: ';'", b"sep=|\na|b", 1, "names '|', and the type's `delimiter` is ';'"),
        ("", b"sep=|\na;b\n1;2", 2, "separated by ';'"),
        ("", "sep=§\na§b".as_bytes(), 1, "an ASCII character"),
        ("", b"a,b\n1,2\n3", 3, "1 fields for 2 columns"),
        ("", b"a,b\r\n1,2,50", 2, "must be in quotes"),
        ("", b"Title\na,b\n1,2", 2, "give the type `columns`"),
        ("", b"a,b;c\n1,2;3", 1, "both ',' and ';'"),
        ("", b"a,a\n1,2", 1, "\"a\" twice"),
        ("", b"a,b\n1,\"2\n3,4", 2, "never closed"),
        ("", b"a,b\n1,\"2\"3", 2, "after its closing quote"),
        ("", b"a,b\n1,\xE5", 2, "windows-1252"),
        ("", wide.as_bytes(), 1, "the limit of 16384"),
        ("columns: [a, b], header: false", b"Smith, J;100", 1, "both ',' and ';'"),
        ("columns: a", wide.as_bytes(), 1, "the limit of 16384"),
        ("encoding: windows-1252", "a,b\n1,å".as_bytes(), 1, "is in UTF-8"),
        ("delimiter: ','", b"a;b\n1;2", 1, "separated by ';'"),
        ("columns: [Id, Amount]", b"Title\nid,Ammount\n", 2, "it has \"Ammount\""),
    ];
    for (options, bytes, line, cause) in cases {
        let refusal = read(options, bytes);
        let is_told = refusal.starts_with(&format!("Malformed: line {line},"));
        assert!(is_told && refusal.contains(cause), "{cause}: {refusal}");
    }
}

/// What constructing a `target` with `body` gives, where `m` is CSV of a type with `options`.
fn convert(options: &str, csv: &str, target: &str, body: &str) -> String {
    let application = compile(&format!(
        "{{ application: test, messages: {{ A: {{ format: csv, {options} }} }}, ports: {{ in: {{ receive: api }} }} }}"
    ));
    let m = admit(&application, csv.as_bytes(), &Limits::default()).unwrap();
    let stored = Format::from_stored(&m.body().format().to_stored());
    assert_eq!(stored.as_ref(), Some(m.body().format()));
    Constructor::new(target, &format!("body: \"${{{body}}}\"")).outcome(&m)
}

#[test]
fn an_amount_is_read_as_banks_write_it_unless_it_could_be_two_numbers() {
    let (point, comma) = ("decimal: '.'", "decimal: ','");
    let cases: [(&str, char, &[&str], &str); 17] = [
        (
            comma,
            ';',
            &["1.234,56-", "−1.234,56", "(1.234,56)", "- 1 234,56", "1\u{A0}234,56 -", "-1'234,56"],
            "-1234.56",
        ),
        (
            point,
            ';',
            &["1,234.56-", "−1,234.56", "( 1,234.56 )", "-1\u{202F}234.56", "1’234.56-"],
            "-1234.56",
        ),
        ("", ';', &["1.234,56-", "(1,234.56)", "−1234.56", "-1234,56"], "-1234.56"),
        ("", ',', &["(1,234.56)", "1234.56-", "-1,234.56"], "-1234.56"),
        ("", ';', &["12.000", "1,234", "-12.000", "12.000-", "(1,234)", "999.999"], "is ambiguous"),
        ("", '\t', &["12.000", "1,234"], "is ambiguous"),
        ("", ',', &["1,234"], "`decimal: '.'` if it is 1234, or `decimal: ','` if it is 1.234"),
        ("", ',', &["12.000"], "12.000"),
        (point, ';', &["12.000"], "12.000"),
        (point, ';', &["12,000", "12000+"], "12000"),
        (comma, ';', &["12.000"], "12000"),
        ("", ';', &["0.125", "0,125"], "0.125"),
        ("", ';', &["1234.567", "1 234.567", "1.234,567"], "1234.567"),
        ("", ';', &["1.234.567", "1,234,567"], "1234567"),
        (
            comma,
            ';',
            &["12,-", "-12,50-", "(-12,50)", "1 234.567", "1.23,00", "-"],
            "is not a number",
        ),
        (point, ';', &["12,50", "1,23.00", "12.-"], "is not a number"),
        ("", ';', &["1,23.00", "1.234,56.7"], "is not a number"),
    ];
    for (options, delimiter, amounts, expected) in cases {
        for amount in amounts {
            let csv = format!("Id{delimiter}Sum\n1{delimiter}\"{amount}\"");
            for body in ["decimal(m.body[0].Sum)", "m.body[0].Sum * 1"] {
                let outcome = convert(options, &csv, "Json", body);
                let is_refused = expected.contains(' ')
                    && outcome.contains(expected)
                    && outcome.contains(amount);
                assert!(outcome == expected || is_refused, "{options} {csv:?}: {outcome}");
            }
        }
    }
    let outcome = convert("", "Id,Sum\n1,12.000\n2,\"7,50\"", "Json", "m.body[0].Sum > 0");
    assert!(outcome.contains("\"12.000\" is ambiguous"), "{outcome}");
}

#[test]
fn a_field_is_the_same_number_in_the_document_that_it_is_written_to() {
    let cases = [
        ("", "12.000", "Json", "\"12.000\" is ambiguous"),
        ("", "12.000", "Csv", "\"12.000\" is ambiguous"),
        ("", "1,234", "Listed", "\"1,234\" is ambiguous"),
        ("", "1,2", "Json", r#""Sum":"1,2""#),
        ("", "(1,234.50)", "Listed", "1;-1234,50\r"),
        ("", "12,50", "Listed", "1;12,50\r"),
        ("decimal: '.'", "1,234", "Json", r#""Sum":"1234""#),
        ("decimal: '.'", "1,234", "Listed", "1;1234\r"),
        ("decimal: ','", "1.234,56-", "Json", r#""Sum":"-1234.56""#),
        ("decimal: ','", "1.234-", "Json", "would no longer read as -1234"),
        ("decimal: ','", "(47)", "Json", r#""Sum":"(47)""#),
    ];
    for (options, field, target, expected) in cases {
        let outcome = convert(options, &format!("Id;Sum\n1;{field}"), target, "m.body");
        assert!(outcome.contains(expected), "{options} {field} to {target}: {outcome}");
    }
}

#[test]
fn a_key_that_may_be_meant_for_an_empty_column_is_refused() {
    let cases = [
        ("Listed", r#"[{"Id": 1, "Summ": 2}]"#, "did you mean \"Sum\"?"),
        ("Listed", r#"[{"Id": 1, "Sum": 2}, {"Id": 1, "Summ": 2}]"#, "did you mean \"Sum\"?"),
        (
            "Listed",
            r#"[{"Id": 1, "Total": 2}]"#,
            "no row has the column \"Sum\", and the key \"Total\"",
        ),
        ("Listed", r#"[{"Id": 1, "Sum": 2, "SUM": 3}]"#, "two values for the column \"Sum\""),
        ("Raw", r#"[{"Id": 1, "Summ": 2}]"#, "did you mean \"Sum\"?"),
        ("Listed", r#"[{"id": 1, "SUM": 2, "Sum": null}]"#, "Id;Sum\r\n1;2\r\n"),
        ("Listed", r#"[{"Id": 1}]"#, "Id;Sum\r\n1;\r\n"),
        ("Listed", r#"[{"Id": 1, "Sum": null, "Summ": 2}]"#, "Id;Sum;Summ\r\n1;;2\r\n"),
    ];
    for (target, rows, expected) in cases {
        let outcome = Constructor::new(target, "from: m").outcome(&message(Format::Json, rows));
        assert!(outcome.contains(expected), "{rows}: {outcome}");
    }
}

#[test]
fn only_what_a_spreadsheet_could_run_is_escaped() {
    let harmless = [
        "+47 22 33 44 55",
        "+1 (555) 010-9999",
        "+1-555-010-9999",
        "+49 30/1234567",
        "-1 234,56",
        "-1'234.50",
        "-1.234",
        "-5%",
        "-12.50 EUR",
        "-$5",
        "-1e-3",
        "-",
        "--",
        "a=b",
    ];
    let formulas = [
        "=1",
        "-2+3",
        "+1-2",
        "+A1",
        "-A1",
        "@SUM(1)",
        "+47 22 33 44 55+cmd|' /C calc'!A0",
        "-1+SUM(1)",
        "+1234567*2",
        "＝1+1",
        "\n=1",
        "\u{200B}=1",
        "\t1",
    ];
    let (m, constructor) = (message(Format::Json, "{}"), Constructor::new("Csv", "body: '${v}'"));
    for text in harmless.into_iter().chain(formulas) {
        let row = Value::Map(Map::from_iter([(text.into(), text.into())]));
        let bytes = bytes_of(&constructor.run(&m, row).unwrap());
        let mut reader = csv::ReaderBuilder::new().has_headers(false).from_reader(&*bytes);
        let fields = Vec::from_iter(reader.records().map(|row| row.unwrap()[0].to_owned()));
        let expected = if formulas.contains(&text) { format!("'{text}") } else { text.into() };
        assert_eq!(fields, [&*expected; 2]);
    }
}

fn table() -> impl Strategy<Value = Vec<[String; 2]>> {
    let field = || "x[a,;\t\"\n é😀]{0,6}x";
    prop::collection::vec([field(), field()], 1..5)
}

fn as_value(rows: &[[String; 2]]) -> Value {
    let row = |row: &[String; 2]| {
        let fields =
            ["a", "b"].into_iter().zip(row).map(|(key, it)| (key.into(), it.as_str().into()));
        Value::Map(fields.collect::<Map>())
    };
    Value::List(rows.iter().map(row).collect())
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn we_read_what_another_library_writes(rows in table(), delimiter in select(&b",;\t"[..])) {
        let mut writer = csv::WriterBuilder::new().delimiter(delimiter).from_writer(Vec::new());
        writer.write_record(["a", "b"]).unwrap();
        rows.iter().for_each(|row| writer.write_record(row).unwrap());
        prop_assert_eq!(read("", writer.into_inner().unwrap()), &*as_value(&rows).to_text().unwrap());
    }

    #[test]
    fn another_library_reads_what_we_write(rows in table()) {
        let m = message(Format::Json, "{}");
        let bytes = bytes_of(&Constructor::new("Csv", "body: '${v}'").run(&m, as_value(&rows)).unwrap());
        let read: Result<Vec<[String; 2]>, _> = csv::Reader::from_reader(&*bytes).deserialize().collect();
        prop_assert_eq!(read.unwrap(), rows);
    }
}
