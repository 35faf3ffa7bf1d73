//! X12 and EDIFACT, as documents.

use fermata_language::{Application, Bindings, Expression, Limits};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::{assert_holds, compile_files, escaped, latin1, rewritten, seeded, tree, written};

const X12: &str = "ISA*00*          *00*          *ZZ*ACME           *ZZ*US             *300101*0900*^*00501*000000041*0*P*:~\
    GS*IN*ACME*US*20300101*0900*7*X*005010~ST*810*0001~BIG*20300101*4711~REF*a^b**c:d~SE*4*0001~GE*1*7~IEA*1*000000041~";
const X12_TREE: &str = "<ST><ST01>810</ST01><ST02>0001</ST02></ST><BIG><BIG01>20300101</BIG01><BIG02>4711</BIG02></BIG>\
    <REF><REF01>a</REF01><REF01>b</REF01><REF03><REF03_1>c</REF03_1><REF03_2>d</REF03_2></REF03></REF>\
    <SE><SE01>4</SE01><SE02>0001</SE02></SE>";
const EDIFACT: &str = "UNA:+.? 'UNB+UNOC:3+ACME:14+US+300101:0900+41'UNH+1+INVOIC:D:96A:UN'\
    FTX+Åse?'s ?+??'MOA+9:12.50'UNT+4+1'UNZ+1+41'";

/// In the manner of BizTalk's own.
const GUIDE: &str = r#"<xs:schema xmlns:xs="http://www.w3.org/2001/XMLSchema" xmlns:b="http://schemas.microsoft.com/BizTalk/2003"
    xmlns="urn:edi" targetNamespace="urn:edi">
  <xs:annotation><xs:appinfo><b:schemaInfo standard="EDI" root_reference="X12_00401_810" document_type="810"/></xs:appinfo></xs:annotation>
  <xs:element name="X12_00401_810"><xs:complexType><xs:sequence>
    <xs:element ref="BIG"/>
    <xs:element ref="N1Loop1" minOccurs="0" maxOccurs="2"/>
    <xs:element ref="REF_2" minOccurs="0"/>
  </xs:sequence></xs:complexType></xs:element>
  <xs:element name="N1Loop1"><xs:complexType><xs:sequence>
    <xs:element ref="N1"/><xs:element ref="N3" minOccurs="0"/>
  </xs:sequence></xs:complexType></xs:element>
  <xs:element name="BIG"><xs:complexType><xs:sequence>
    <xs:element name="BIG01"><xs:simpleType><xs:restriction base="xs:string"><xs:maxLength value="4"/></xs:restriction></xs:simpleType></xs:element>
  </xs:sequence></xs:complexType></xs:element>
  <xs:element name="N1"><xs:complexType><xs:sequence>
    <xs:element name="N101"><xs:simpleType><xs:restriction base="xs:string"><xs:enumeration value="BT"/></xs:restriction></xs:simpleType></xs:element>
  </xs:sequence></xs:complexType></xs:element>
  <xs:element name="N3"><xs:complexType><xs:sequence><xs:element name="N301" type="xs:string"/></xs:sequence></xs:complexType></xs:element>
  <xs:element name="REF_2"><xs:complexType><xs:sequence><xs:element name="REF01" type="xs:string"/></xs:sequence></xs:complexType></xs:element>
</xs:schema>"#;

fn edi(options: &str) -> Application {
    let yaml = format!("application: test\nmessages: {{ It: {{ {options} }} }}");
    compile_files(&[("app.yaml", yaml.as_bytes()), ("it.xsd", GUIDE.as_bytes())]).unwrap()
}

fn wrapped(text: &str, width: usize) -> String {
    let characters = Vec::from_iter(text.chars());
    Vec::from_iter(characters.chunks(width).map(String::from_iter)).join("\r\n")
}

/// With no envelope.
fn set(segments: &str) -> String {
    format!("ST*810*0001~{segments}SE*{}*0001~", segments.matches('~').count() + 2)
}

#[test]
fn x12_reads_the_same_with_any_separators_and_line_breaks() {
    let application = edi("format: x12, set: '810'");
    let kept = [
        X12.into(),
        X12.replace('~', "\n"),
        X12.replace('*', "|").replace(':', ">").replace('~', "\x1c"),
    ];
    for text in kept {
        assert_eq!(tree(&application, &text), X12_TREE);
        assert_eq!(rewritten(&application, &text), text.as_bytes());
    }
    for text in (1..=106)
        .map(|it| wrapped(X12, it))
        .chain([format!("\u{feff}{}\x1a", X12.replace('~', "~\r\n"))])
    {
        assert_eq!(tree(&application, &text), X12_TREE, "{text}");
    }
}

#[test]
fn edifact_has_its_own_separators_release_character_and_character_set() {
    let application = edi("format: edifact, message: INVOIC");
    let expected = tree(&application, latin1(EDIFACT));
    let parts = ["<FTX01>Åse's +?</FTX01>", "<MOA01><MOA01_1>9</MOA01_1><MOA01_2>12.50</MOA01_2>"];
    assert_holds(&expected, &parts);
    assert_eq!(rewritten(&application, latin1(EDIFACT)), latin1(EDIFACT));
    let others = [
        latin1(&EDIFACT[9..]),
        latin1(&EDIFACT.replace(':', "|")),
        latin1(&EDIFACT.replace("UNOC", "ANSI")),
        EDIFACT.replace("UNOC:3", "UNOW:4").into(),
    ];
    for bytes in others.into_iter().chain((1..90).map(|it| latin1(&wrapped(EDIFACT, it)))) {
        assert_eq!(tree(&application, &bytes), expected, "{}", String::from_utf8_lossy(&bytes));
    }
}

#[test]
fn counts_and_control_numbers_are_checked() {
    let (x12, edifact) = (edi("format: x12, set: '810'"), edi("format: edifact"));
    let flaws = [
        ("SE*4", "SE*5", "SE"),
        ("SE*4*0001", "SE*4*0002", "0002"),
        ("GE*1", "GE*2", "GE"),
        ("GE*1*7", "GE*1*8", "GE"),
        ("IEA*1", "IEA*0", "IEA"),
        ("IEA*1*000000041", "IEA*1*000000042", "42"),
        ("IEA*1*000000041~", "", "IEA"),
        ("ST*810", "ST*850", "850, not 810"),
    ];
    for (right, wrong, part) in flaws {
        assert_holds(&tree(&x12, X12.replace(right, wrong)), &["line 1, column", part]);
    }
    for (right, wrong) in [("UNT+4", "UNT+3"), ("UNT+4+1", "UNT+4+2"), ("UNZ+1+41", "UNZ+1+4")] {
        let refusal = tree(&edifact, latin1(&EDIFACT.replace(right, wrong)));
        assert_holds(&refusal, &["line 1, column", &right[..3]]);
    }
}

#[test]
fn loops_group_segments_and_are_flattened_again() {
    let application = edi("format: x12, loops: { Line: [IT1, PID, Charge], Charge: [SAC, TXI] }");
    let text = set("IT1~SAC~TXI~SAC~PID~IT1~TXI~");
    let names = tree(&application, &text).replace("></IT1>", "/>").replace("></SAC>", "/>");
    assert_holds(
        &names.replace("></TXI>", "/>").replace("></PID>", "/>"),
        &[
            "<Line><IT1/><Charge><SAC/><TXI/></Charge><Charge><SAC/></Charge><PID/></Line><Line><IT1/></Line><TXI/>",
        ],
    );
    assert_eq!(rewritten(&application, &text), text.as_bytes());
}

#[test]
fn a_schema_gives_biztalks_tree_and_checks_it() {
    let application = edi("format: x12, schema: it.xsd");
    let text = set("BIG*1~N1*BT~N3*x~N1*BT~REF*r~");
    assert_holds(
        &tree(&application, &text),
        &[
            "<ns0:BIG><BIG01>1</BIG01></ns0:BIG><ns0:N1Loop1><ns0:N1><N101>BT</N101></ns0:N1><ns0:N3><N301>x</N301></ns0:N3></ns0:N1Loop1>\
           <ns0:N1Loop1><ns0:N1><N101>BT</N101></ns0:N1></ns0:N1Loop1><ns0:REF_2><REF01>r</REF01></ns0:REF_2>",
        ],
    );
    assert_eq!(rewritten(&application, &text), text.as_bytes());
    let flaws = [
        ("N1*BT~", "BIG"),
        ("BIG*12345~", "BIG01"),
        ("BIG*1*2~", "BIG"),
        ("BIG*1~N1*XX~", "XX"),
        ("BIG*1~N3*x~", "N3"),
        ("BIG*1~N1*BT~N1*BT~N1*BT~", "N1"),
    ];
    for (segments, part) in flaws {
        assert_holds(&tree(&application, set(segments)), &["line 1, column", part]);
    }
    let lenient = edi("format: x12, schema: it.xsd, validate: false");
    assert_holds(&tree(&lenient, set("BIG*12345~N1*XX~")), &["<N101>XX</N101>"]);
}

#[test]
fn x12_cannot_write_a_separator_as_data() {
    let application = edi("format: x12, set: '810'");
    let write = |value| {
        written(&application, &format!("<X12_810><BIG><BIG02>{value}</BIG02></BIG></X12_810>"))
    };
    assert_eq!(write("a"), set("BIG**a~"));
    for value in ["a*b", "a~SE", "a:b", "a^b", "a\nb"] {
        assert_holds(&write(value), &["body.BIG", "BIG02"]);
    }
}

#[test]
fn whatever_edifact_writes_reads_back() {
    let application = edi("format: edifact, message: INVOIC, version: D96A");
    let segments = vec(vec(vec("[+:'?* aå<&]{0,5}", 1..4), 1..4), 1..4);
    proptest!(seeded(512), |(segments in segments)| {
        let element = |(index, components): (usize, &Vec<String>)| {
            let (name, value) = (format!("FTX0{}", index + 1), |it: &String| format!("({})", escaped(it)));
            let component = |(index, it)| format!("<{name}_{0}>{1}</{name}_{0}>", index + 1, value(it));
            match &components[..] {
                [only] => format!("<{name}>{}</{name}>", value(only)),
                _ => format!("<{name}>{}</{name}>", String::from_iter(components.iter().enumerate().map(component))),
            }
        };
        let segment = |it: &Vec<_>| format!("<FTX>{}</FTX>", String::from_iter(it.iter().enumerate().map(element)));
        let content = String::from_iter(segments.iter().map(segment));
        let text = written(&application, &format!("<EDIFACT_INVOIC>{content}</EDIFACT_INVOIC>"));
        assert_holds(&tree(&application, &text), &[&format!("</UNH>{content}<UNT>")]);
    });
}

#[test]
fn a_composite_is_no_single_value() {
    let (application, limits) = (edi("format: x12"), &Limits::default());
    let m = crate::message(application.types["It"].format.clone(), set("PID*1:10~"));
    let text = Expression::parse("string(m.body.PID.PID01)", limits).unwrap();
    let fault = text.evaluate(&Bindings(&[("m", m.into())]), limits).unwrap_err();
    assert_holds(&fault.to_string(), &["has parts", "PID01.PID01_1"]);
}

#[test]
fn with_a_schema_an_old_separator_stays_data_in_another_envelope() {
    let application = edi(
        "format: x12, schema: it.xsd } }\nports: { out: { send: discard, envelope: { sender: A, receiver: B, separators: { component: '>' } }",
    );
    let m = crate::message(application.types["It"].format.clone(), set("BIG*1:10~"));
    let envelope = application.send_ports["out"].envelope.as_ref().unwrap();
    let sent = application.address(envelope, &m, &Limits::default()).unwrap();
    assert_holds(&sent.body().document().unwrap().text().unwrap(), &["*>~GS", "~BIG*1:10~"]);
}
