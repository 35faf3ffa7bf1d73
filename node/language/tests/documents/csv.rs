use fermata_language::{Limits, Map, Value};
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
    let saved: [(&str, Vec<u8>); 13] = [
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
    let cases: [(&str, &[u8], u32, &str); 15] = [
        ("", b"", 1, "empty"),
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
        let m = message(fermata_language::Format::Json, "{}");
        let bytes = bytes_of(&Constructor::new("Csv", "body: '${v}'").run(&m, as_value(&rows)).unwrap());
        let read: Result<Vec<[String; 2]>, _> = csv::Reader::from_reader(&*bytes).deserialize().collect();
        prop_assert_eq!(read.unwrap(), rows);
    }
}
