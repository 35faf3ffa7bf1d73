//! Multiparts, as senders really write them.

use fermata_language::{Document, Format, Limits};

use crate::{evaluate, message};

const CLEAN: &str = "--XB\r\nContent-Disposition: form-data; name=\"note\"\r\n\r\nHi\r\n\
    --XB\r\nContent-Disposition: form-data; name=\"scan\"; filename=\"ä.xml\"\r\n\r\n<a/>\r\n--XB--\r\n";
const NOTE: &str = "Content-Disposition: form-data; name=\"note\"\r\n";

#[test]
fn every_spelling_gives_the_same_parts() {
    let name = "filename=\"ä.xml\"";
    for text in [
        CLEAN.into(),
        format!("\u{FEFF}{CLEAN}"),
        format!("----------\r\n-- a preamble\r\n{CLEAN}an epilogue"),
        CLEAN.trim_end().to_owned() + "\x1A",
        CLEAN.replace("XB", "----"),
        CLEAN.replace(" name=\"scan", " folder=\"C:\\\"; name=\"scan"),
        CLEAN.replace("\r\nHi", "Content-Transfer-Encoding : base64\r\n\r\nSGk="),
        CLEAN.replace("XB\r\n", "XB \t\r\n"),
        CLEAN.replace(" name=", " Name=").replace("filename", "FileName"),
        CLEAN.replace("; filename", ";\r\n\tfilename"),
        CLEAN.replace(name, "filename*=iso-8859-1''%E4.xml"),
        CLEAN.replace(name, "filename=\"=?utf-8?B?w6QueG1s?=\"; filename*=utf-8''%C3%A4.xml"),
        CLEAN.replace(NOTE, &format!("{NOTE}content-type: Text/Plain; Charset=\"UTF-8\"\r\n")),
    ] {
        let parts = "[m.body.note.content, m.body.scan.file_name, string(m.body.scan.content)]";
        let read = evaluate(&format!("{parts}.join('|')"), &message(Format::Multipart, &text));
        assert_eq!(read, "Hi|ä.xml|<a/>", "{text:?}");
    }
}

#[test]
fn a_part_with_no_headers_is_kept_whole() {
    let text = CLEAN.replace(NOTE, "").replace("Hi", "a: b\r\n\r\n--XBy\r\nHi");
    let read = evaluate("m.body['0'].content", &message(Format::Multipart, text));
    assert_eq!(read, "a: b\r\n\r\n--XBy\r\nHi");
}

#[test]
fn what_would_be_misread_is_refused_with_its_cause() {
    for (text, cause) in [
        (CLEAN.replace("\r\n", "\n"), "only LF"),
        (CLEAN.replace("Hi\r\n", "Hi\n"), "only LF"),
        (CLEAN.replace("\r\n\r\nHi", "\n\nHi"), "only LF"),
        (CLEAN.replace("\r\n\r\nHi", "\r\nHi"), "lacks the empty line"),
        (CLEAN.replace("\r\n\r\nHi", "\r\nNote: pay"), "lacks the empty line"),
        (CLEAN.replace("\r\n\r\nHi", "\r\n{\"a\": 1}\r\n"), "lacks the empty line"),
        (CLEAN.replace("--XB--", ""), "cut short"),
        ("--XB\r\n\r\n".repeat(10_001) + "--XB--", "limit of 10000"),
    ] {
        let read = Document::read(Format::Multipart, text.into(), &Limits::default());
        let error = read.expect_err(cause).to_string();
        assert!(error.contains(cause), "{error}");
    }
}
