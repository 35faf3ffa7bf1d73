//! XSLT maps. Each `stylesheets/NAME.xsl` is applied to `source.xml` there, and `NAME.out` is what
//! `xsltproc` makes of that.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use fermata_connectors::TRANSPORTS;
use fermata_language::{Application, Clock, Limits, Source};

use crate::compile_files;

/// The type is `bytes`, so the result is kept as it is written.
fn definition(stylesheet: &str) -> String {
    format!(
        "{{ application: test, messages: {{ A: {{ format: bytes }}, X: {{ format: xml }} }}, maps: {{ m: {{ type: A, xslt: {stylesheet} }} }} }}"
    )
}

fn apply(application: &Application, source: &[u8], limits: &Limits) -> Result<Vec<u8>, String> {
    let source = application.trial_source(source.to_vec().into(), Some("X"), limits)?;
    Ok(application.try_map("m", vec![source], &[], limits)?.remove(0).document.bytes().to_vec())
}

fn stylesheet(content: &str) -> String {
    format!(
        "<xsl:stylesheet version='1.0' xmlns:xsl='http://www.w3.org/1999/XSL/Transform' \
         xmlns:msxsl='urn:schemas-microsoft-com:xslt' xmlns:str='http://exslt.org/strings' \
         xmlns:date='http://exslt.org/dates-and-times'><xsl:output method='text'/>{content}</xsl:stylesheet>"
    )
}

/// The text that a stylesheet with that content gives, on a clock that says 2030.
fn run_within(content: &str, source: &str, limits: Limits) -> Result<String, String> {
    let clock = Clock { instant: Instant::now, now: || "2030-01-02T03:04:05Z".parse().unwrap() };
    let (definition, stylesheet) = (definition("m.xsl"), stylesheet(content));
    let files = [("app.yaml", definition.as_bytes()), ("m.xsl", stylesheet.as_bytes())];
    let limits = Limits { clock: Some(clock), ..limits };
    apply(&compile_files(&files)?, source.as_bytes(), &limits)
        .map(|it| String::from_utf8(it).unwrap())
}

fn run(content: &str, source: &str) -> Result<String, String> {
    run_within(content, source, Limits::default())
}

fn at_root(body: &str) -> String {
    format!("<xsl:template match='/'>{body}</xsl:template>")
}

fn value_of(select: &str) -> Result<String, String> {
    run(&at_root(&format!("<xsl:value-of select=\"{select}\"/>")), "<a/>")
}

#[track_caller]
fn assert_fails(result: Result<String, String>, cause: &str) {
    let error = result.unwrap_err();
    assert!(error.contains(cause), "{error}");
}

#[test]
fn the_stylesheets_give_what_xsltproc_does() {
    let (cases, limits) = (
        Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/documents/stylesheets"),
        Limits::default(),
    );
    let folder = tempfile::tempdir().unwrap();
    for part in ["", "parts", "codes"] {
        fs::create_dir_all(folder.path().join(part)).unwrap();
        for file in cases.join(part).read_dir().unwrap().flatten().filter(|it| it.path().is_file())
        {
            fs::copy(file.path(), folder.path().join(part).join(file.file_name())).unwrap();
        }
    }
    let paths = cases.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let mut differences = String::new();
    for path in paths.filter(|path| path.extension().is_some_and(|it| it == "xsl")) {
        let name = path.file_name().unwrap().to_str().unwrap();
        // This names its file only in another document.
        let definition = definition(&format!("{name}, documents: codes/names.xml"));
        fs::write(folder.path().join("app.yaml"), definition).unwrap();
        let compiled = Application::compile(
            &Source::read(folder.path(), &limits).unwrap(),
            TRANSPORTS,
            &limits,
        );
        let (application, _) = compiled.unwrap_or_else(|errors| panic!("{errors}"));
        let found = apply(&application, &fs::read(cases.join("source.xml")).unwrap(), &limits);
        let (found, expected) = (
            found.unwrap_or_else(String::into_bytes),
            fs::read(path.with_extension("out")).unwrap(),
        );
        if found != expected {
            let [found, expected] = [&found, &expected].map(|it| String::from_utf8_lossy(it));
            differences += &format!("{name} gives\n{found}\nand not\n{expected}\n");
        }
    }
    assert!(differences.is_empty(), "{differences}");
}

#[test]
fn where_xsltproc_strays_from_the_specification_or_lacks_a_function() {
    for (select, expected) in [
        ("2000000000.5 + 1000000000", "3000000000.5"),
        ("1000000 * 1000000 * 1000000 * 1000000", "1000000000000000000000000"),
        ("1 div 10000000", "0.0000001"),
        ("0.1 + 0.2", "0.30000000000000004"),
        ("format-number(0.1 + 0.2, '0.00')", "0.30"),
        ("format-number(1.005, '0.00')", "1.01"),
        ("count(msxsl:node-set(/a))", "1"),
        ("date:date-time()", "2030-01-02T03:04:05Z"),
    ] {
        assert_eq!(value_of(select).as_deref(), Ok(expected), "{select}");
    }
}

#[test]
fn a_sort_with_a_language_is_that_of_a_dictionary() {
    let sorted = |options: &str| {
        let body = format!(
            "<xsl:for-each select=\"str:tokenize('b z A é a B f')\"><xsl:sort {options}/><xsl:value-of select='.'/></xsl:for-each>"
        );
        run(&at_root(&body), "<a/>").unwrap()
    };
    assert_eq!(sorted(""), "ABabfzé");
    assert_eq!(sorted("lang='en'"), "aAbBéfz");
    assert_eq!(sorted("case-order='upper-first'"), "AaBbéfz");
}

/// Calls itself `depth` times, each time with `next` as its `$text`.
fn recursion(depth: usize, next: &str) -> String {
    at_root("<xsl:call-template name='t'/>")
        + &format!(
            "<xsl:template name='t'><xsl:param name='n' select='0'/><xsl:param name='text' select='0'/>\
             <xsl:if test='$n = {depth}'>done</xsl:if><xsl:if test='$n &lt; {depth}'>\
             <xsl:call-template name='t'><xsl:with-param name='n' select='$n + 1'/>\
             <xsl:with-param name='text' select='{next}'/></xsl:call-template></xsl:if></xsl:template>"
        )
}

#[test]
fn a_recursion_may_go_thousands_deep_on_any_thread_and_no_further() {
    let test = || {
        assert_eq!(run(&recursion(9_000, "1"), "<a/>").unwrap(), "done");
        let nested = format!(
            "{}1{}",
            "self::node()[1 or 1 and 1 = 1 > 1 + 1 * -count(".repeat(60),
            ")]".repeat(60)
        )
        .replace("1 or", "0 or")
        .replace("count(1)", "count(.)");
        assert_eq!(run(&recursion(2_000, &nested), "<a/>").unwrap(), "done");
        assert_fails(run(&recursion(20_000, "1"), "<a/>"), "over 10000 deep");
    };
    std::thread::Builder::new().stack_size(4 << 20).spawn(test).unwrap().join().unwrap();
}

#[test]
fn a_run_is_ended_at_its_limits() {
    let source = format!("<a>{}</a>", "<b/>".repeat(100));
    let loops =
        |body: &str| {
            at_root(&(0..8).fold(body.into(), |it, _| {
                format!("<xsl:for-each select='//*'>{it}</xsl:for-each>")
            }))
        };
    let brief = Limits { xslt_time: Duration::from_millis(50), ..Limits::default() };
    assert_fails(run_within(&loops(""), &source, brief), "it took over 50ms (--max-xslt-time)");
    let small = Limits { message_bytes: 4096, ..Limits::default() };
    assert_fails(
        run_within(&loops("text"), &source, small.clone()),
        "it gives over 4.0 KiB (--max-message)",
    );
    assert_fails(
        run_within(&recursion(64, "concat($text, $text)"), "<a/>", small),
        "over 1.0 GiB of memory",
    );
    assert_fails(value_of("str:padding(1e18)"), "of memory");
}

#[test]
fn a_failure_names_its_file_and_line() {
    for (content, cause) in [
        (
            at_root("\n<xsl:message terminate='yes'>no such\n customer</xsl:message>"),
            "m.xsl, line 2, column 1: no such customer",
        ),
        (
            at_root("<a>text\n<xsl:attribute name='b'/></a>"),
            "line 2, column 1: the attribute b comes after the content of <a>",
        ),
        (at_root("\n<xsl:element name='{1}'/>"), "line 2, column 1: \"1\" is not a valid XML name"),
        (
            at_root("\n<xsl:for-each select='1'/>"),
            "line 2, column 1: the XPath has a number where it needs nodes",
        ),
        (
            at_root("<xsl:value-of select='$v'/>") + "\n<xsl:variable name='v' select='$v'/>",
            "line 2, column 1: $v depends on itself",
        ),
    ] {
        assert_fails(run(&content, "<a/>"), cause);
    }
}

#[test]
fn document_reaches_only_the_files_of_the_application() {
    let read = at_root("<xsl:copy-of select='document(a)'/>");
    for path in ["../m.xsl", "/m.xsl", "file:///m.xsl", "application:///folder/m.xsl", "other.xml"]
    {
        assert_fails(
            run(&read, &format!("<a>{path}</a>")),
            "is not a relative path to a file of the application",
        );
    }
    assert_eq!(run(&read, "<a>M.XSL</a>").unwrap(), "");
}

#[test]
fn a_deployed_version_runs_the_parts_that_it_can() {
    let stylesheet = stylesheet(&at_root(
        "fine<xsl:if test='b'><xsl:value-of select='nothing($here)'/></xsl:if>",
    ));
    let files =
        [("app.yaml".into(), definition("m.xsl").into()), ("m.xsl".into(), stylesheet.into())];
    let (source, limits) = (Source { files: files.into(), ..Source::default() }, Limits::default());
    assert!(Application::compile(&source, TRANSPORTS, &limits).is_err());
    let application = Application::compile_deployed(&source, TRANSPORTS, &limits).unwrap();
    assert_eq!(apply(&application, b"<a/>", &limits).unwrap(), b"fine");
    assert!(apply(&application, b"<b/>", &limits).unwrap_err().contains("no function nothing()"));
}

#[test]
fn each_of_very_many_lines_may_read_the_header() {
    let lines = String::from_iter((0..30_000).map(|n| format!("<Line>{}</Line>", n % 10)));
    let source = format!("<a xmlns:b='urn:b'>{lines}<Id>i</Id><b:Id>other</b:Id><Sum>s</Sum></a>");
    let each = "concat(/a/Sum, count(../Line) - 30000, ../Line[position() = last() - 1], ../None)";
    let body = format!(
        "<xsl:value-of select='a/Id'/><xsl:for-each select='a/Line'><xsl:value-of select='{each}'/></xsl:for-each>"
    );
    assert!(run(&at_root(&body), &source).unwrap() == "i".to_owned() + &"s08".repeat(30_000));
}
