//! Flat files that BizTalk's annotations describe.

use fermata_language::Application;

use crate::{assert_holds, compile_files, latin1, rewritten, tree, written};

const LINES: &str =
    r#"child_delimiter_type="hex" child_delimiter="0x0D 0x0A" child_order="postfix""#;
const MANY: &str = r#"maxOccurs="unbounded""#;

fn note(kind: &str, attributes: &str) -> String {
    format!("<annotation><appinfo><b:{kind}Info {attributes}/></appinfo></annotation>")
}

/// `own` are the attributes of its XSD element.
fn record(name: &str, own: &str, info: &str, content: &[String]) -> String {
    let (note, content) = (note("record", info), content.concat());
    format!(
        r#"<element name="{name}" {own}>{note}<complexType><sequence>{content}</sequence></complexType></element>"#
    )
}

fn delimited(delimiter: &str, rest: &str) -> String {
    format!(
        r#"structure="delimited" child_delimiter_type="char" child_delimiter="{delimiter}" {rest}"#
    )
}

fn typed(name: &str, xsd_type: &str, info: &str) -> String {
    format!(r#"<element name="{name}" type="{xsd_type}">{}</element>"#, note("field", info))
}

fn field(name: &str, info: &str) -> String {
    typed(name, "string", info)
}

fn schema(info: &str, root: &str) -> String {
    let note = note("schema", &format!(r#"standard="Flat File" {info}"#));
    format!(
        r#"<schema xmlns="http://www.w3.org/2001/XMLSchema" xmlns:b="http://schemas.microsoft.com/BizTalk/2003">{note}{root}</schema>"#
    )
}

fn application(options: &str, schemas: &[(&str, String)]) -> Application {
    let yaml = format!(
        "application: test\nmessages: {{ It: {{ format: flat, schema: it.xsd, {options} }} }}"
    );
    let files = schemas.iter().map(|(name, text)| (*name, text.as_bytes()));
    compile_files(&Vec::from_iter(files.chain([("app.yaml", yaml.as_bytes())]))).unwrap()
}

fn lines(info: &str, records: &[String]) -> Application {
    application("", &[("it.xsd", schema(info, &record("Root", "", LINES, records)))])
}

#[track_caller]
fn assert_both_ways(application: &Application, file: &str, content: &str) {
    assert_eq!(tree(application, file), content);
    assert_eq!(String::from_utf8(rewritten(application, file)).unwrap(), file);
}

#[test]
fn a_delimiter_comes_between_before_or_after_the_children() {
    for (order, line) in [("infix", "a,b"), ("prefix", ",a,b"), ("postfix", "a,b,")] {
        let info = delimited(",", &format!(r#"child_order="{order}" tag_name="T""#));
        let application = lines("", &[record("R", "", &info, &[field("A", ""), field("B", "")])]);
        assert_both_ways(&application, &format!("T{line}\r\n"), "<R><A>a</A><B>b</B></R>");
    }
}

#[test]
fn fields_are_wrapped_escaped_and_padded() {
    let fields = [
        field("Wrapped", r#"wrap_char_type="char" wrap_char="&quot;""#),
        field("Escaped", ""),
        field(
            "Padded",
            r#"justification="right" pad_char_type="hex" pad_char="0x30" min_length_with_pad="4""#,
        ),
    ];
    let info = delimited(";", r#"child_order="infix" escape_char_type="char" escape_char="\""#);
    assert_both_ways(
        &lines("", &[record("R", "", &info, &fields)]),
        "\"a;b\";c\\;d\\\\;0070\r\n",
        "<R><Wrapped>a;b</Wrapped><Escaped>c;d\\</Escaped><Padded>70</Padded></R>",
    );
}

#[test]
fn records_nest_repeat_and_are_chosen_or_left_out_by_their_tags() {
    let tagged = |tag: &str| format!(r#"structure="positional" tag_name="{tag}" tag_offset="0""#);
    let code = [field("Code", r#"pos_offset="1" pos_length="3" justification="left""#)];
    let part = record(
        "Part",
        MANY,
        &delimited(":", r#"child_order="infix""#),
        &[field("A", ""), field("B", "")],
    );
    let choice = format!(
        "<choice {MANY}>{}{}</choice>",
        record("Fixed", "", &tagged("F"), &code),
        record("List", "", &delimited("+", r#"child_order="prefix" tag_name="L""#), &[part]),
    );
    let application = lines("", &[record("Head", r#"minOccurs="0""#, &tagged("H"), &code), choice]);
    let (file, content) = (
        "L+1:2+3:4\r\nFab \r\n",
        "<List><Part><A>1</A><B>2</B></Part><Part><A>3</A><B>4</B></Part></List><Fixed><Code>ab</Code></Fixed>",
    );
    assert_both_ways(&application, file, content);
    assert_both_ways(
        &application,
        &format!("Hxyz\r\n{file}"),
        &format!("<Head><Code>xyz</Code></Head>{content}"),
    );
    assert_holds(&tree(&application, "Fab \r\nHxyz\r\n"), &["line 2, column 1", "Fixed", "List"]);
}

#[test]
fn positions_count_characters_or_bytes_of_the_code_page() {
    let fields = [field("A", r#"pos_length="4""#), field("B", r#"pos_length="1""#)];
    let row = [record("R", "", r#"structure="positional""#, &fields)];
    let content = "<R><A>æø</A><B>x</B></R>";
    assert_both_ways(&lines(r#"codepage="65001""#, &row), "æø  x\r\n", content);
    assert_both_ways(
        &lines(r#"codepage="65001" count_positions_by_byte="true""#, &row),
        "æøx\r\n",
        content,
    );
    let (western, file) = (lines(r#"codepage="1252""#, &row), latin1("æø  x\r\n"));
    assert_eq!((tree(&western, &file), rewritten(&western, &file)), (content.into(), file));
    assert_holds(&written(&western, "<Root><R><A>Ж</A></R></Root>"), &["Ж", "body.R.A"]);
}

#[test]
fn values_are_converted_and_checked_by_their_types() {
    let fields =
        [typed("Day", "date", r#"datetime_format="dd.MM.yyyy""#), typed("Count", "int", "")];
    let root = record("Root", "", LINES, &[record("R", MANY, &delimited(",", ""), &fields)]);
    let [strict, lenient] =
        ["", "validate: false"].map(|it| application(it, &[("it.xsd", schema("", &root))]));
    assert_both_ways(&strict, "31.01.2030,7\r\n", "<R><Day>2030-01-31</Day><Count>7</Count></R>");
    let file = "31.01.2030,7\r\n01.02.2030,x\r\n";
    assert_holds(&tree(&strict, file), &["line 2, column 12", "Count"]);
    assert_holds(&tree(&lenient, file), &["<Count>x</Count>"]);
}

#[test]
fn a_header_and_a_trailer_stand_around_any_number_of_bodies() {
    let one = |name: &str| {
        let info = delimited(",", &format!(r#"child_order="prefix" tag_name="{}""#, &name[..1]));
        schema("", &record(name, "", &info, &[field("A", "")]))
    };
    let application = application(
        "header_schema: head.xsd, trailer_schema: tail.xsd",
        &[("head.xsd", one("Head")), ("it.xsd", one("Body")), ("tail.xsd", one("Tail"))],
    );
    assert_both_ways(
        &application,
        "H,1\r\nB,2\r\nB,3\r\nT,4\r\n",
        "<Head><A>1</A></Head><Body><A>2</A></Body><Body><A>3</A></Body><Tail><A>4</A></Tail>",
    );
    assert_holds(&tree(&application, "H,1\r\nB,2\r\n"), &["Tail"]);
}

fn optional(field: &str) -> String {
    field.replacen("<element ", r#"<element minOccurs="0" "#, 1)
}

#[test]
fn a_field_that_is_left_out_for_being_empty_keeps_its_column_unless_the_schema_suppresses_it() {
    let fields =
        [field("A", ""), optional(&typed("B", "int", "")), optional(&typed("C", "int", ""))];
    for (info, file) in [("", "a,,\r\n"), (r#"suppress_trailing_delimiters="true""#, "a\r\n")] {
        let application = lines("", &[record("R", "", &delimited(",", info), &fields)]);
        assert_both_ways(&application, file, "<R><A>a</A></R>");
    }
    let row = [record("R", "", &delimited(",", ""), &[field("A", ""), typed("B", "int", "")])];
    assert_both_ways(&lines(r#"suppress_empty_nodes="true""#, &row), "a,\r\n", "<R><A>a</A></R>");
}

#[test]
fn a_tag_wins_over_a_record_with_none_or_a_shorter_one() {
    let row = |name: &str, tag: &str| {
        let info = delimited(",", &format!(r#"child_order="infix" tag_name="{tag}""#));
        record(name, r#"minOccurs="0" maxOccurs="unbounded""#, &info, &[field("A", "")])
    };
    let records = [row("Bare", ""), row("Short", "1"), row("Long", "10")];
    let (file, content) =
        ("a\r\n1b\r\n10c\r\n", "<Bare><A>a</A></Bare><Short><A>b</A></Short><Long><A>c</A></Long>");
    assert_both_ways(&lines("", &records), file, content);
    let choice = format!(
        "<choice {MANY}>{}</choice>",
        records.concat().replace(r#"minOccurs="0" maxOccurs="unbounded""#, "")
    );
    assert_both_ways(&lines("", &[choice]), file, content);
    // Nothing else fits here.
    assert_eq!(
        tree(&lines("", &records), "1a\r\nb\r\n"),
        "<Bare><A>1a</A></Bare><Bare><A>b</A></Bare>"
    );
    assert_holds(
        &written(&lines("", &records), "<Root><Bare><A>1a</A></Bare></Root>"),
        &["Bare", "Short"],
    );
}

#[test]
fn many_optional_fields_before_required_ones_read_in_a_file_of_any_length() {
    let fields = (0..40).map(|it| optional(&field(&format!("F{it}"), "")));
    let fields = Vec::from_iter(fields.chain([field("Y", ""), field("Z", "")]));
    let row = record("R", MANY, &delimited(",", ""), &fields);
    let application = lines(r#"parser_optimization="complexity""#, &[row]);
    let content = tree(&application, format!("{}y,z\r\n", "a,".repeat(19)).repeat(3_000));
    assert_eq!(content.matches("<F18>a</F18><Y>y</Y><Z>z</Z>").count(), 3_000);
}

#[test]
fn dates_are_read_and_written_as_dot_net_has_them() {
    let application = |xsd_type, format: &str| {
        let day = typed("D", xsd_type, &format!(r#"datetime_format="{format}""#));
        lines("", &[record("R", "", &delimited(",", ""), &[day])])
    };
    let cases = [
        ("date", "yyyyMMdd", "00010101", "0001-01-01"),
        ("dateTime", "yyyy-MM-dd HH:mm:ss.FFF", "2030-01-02 03:04:05", "2030-01-02T03:04:05"),
        ("dateTime", "yyyyMMddHHmmK", "203001020304Z", "2030-01-02T03:04:00+00:00"),
    ];
    for (xsd_type, format, field, value) in cases {
        assert_eq!(tree(&application(xsd_type, format), field), format!("<R><D>{value}</D></R>"));
    }
    let zoned = "<Root><R><D>2030-01-02+01:00</D></R></Root>";
    assert_eq!(written(&application("date", "yyyyMMdd"), zoned), "20300102\r\n");
}
