//! Reading, admitting, constructing and editing messages, through a compiled application.

mod admit;
mod construct;
mod csv;
mod edi;
mod edit;
mod encodings;
mod flat;
mod flat_schemas;
mod hostile;
mod multipart;
mod mutations;
mod read;
mod round_trip;
mod schemas;
mod xslt;

use bytes::Bytes;
use fermata_connectors::TRANSPORTS;
use fermata_language::{
    Action, Application, Bindings, Body, Document, Draft, Expression, Fault, Format, Limits, Map,
    Message, MessageId, Refusal, Source, Value,
};

fn compile(yaml: &str) -> Application {
    compile_files(&[("app.yaml", yaml.as_bytes())]).unwrap_or_else(|errors| panic!("{errors}"))
}

fn compile_files(files: &[(&str, &[u8])]) -> Result<Application, String> {
    let files = files.iter().map(|(name, bytes)| (name.to_string(), bytes.to_vec().into()));
    let source = Source { files: files.collect(), ..Source::default() };
    Application::compile(&source, TRANSPORTS, &Limits::default())
        .map(|it| it.0)
        .map_err(|it| it.to_string())
}

/// What the first port makes of a document.
fn admit(application: &Application, bytes: &[u8], limits: &Limits) -> Result<Message, Refusal> {
    let port = &application.receive_ports[0];
    let admitted = application.admit(port, Bytes::copy_from_slice(bytes), None, limits)?;
    Ok(Message::new(MessageId(1), "test".into(), admitted.draft))
}

fn message(format: Format, bytes: impl AsRef<[u8]>) -> Message {
    message_with(format, bytes, Map::default())
}

fn message_with(format: Format, bytes: impl AsRef<[u8]>, properties: Map) -> Message {
    let bytes = Bytes::copy_from_slice(bytes.as_ref());
    let body = Body::new(Document::read(format, bytes, &Limits::default()).unwrap());
    Message::new(MessageId(1), "test".into(), Draft::new("Any".into(), properties, body))
}

/// The text of an expression over the message `m`.
fn evaluate(expression: &str, m: &Message) -> String {
    let limits = Limits::default();
    let expression = Expression::parse(expression, &limits).unwrap();
    let value = expression.evaluate(&Bindings(&[("m", m.clone().into())]), &limits).unwrap();
    value.to_text().unwrap().to_string()
}

/// One `construct` step, which can read a message `m` and a value `v`.
struct Constructor {
    application: Application,
    limits: Limits,
}

impl Constructor {
    /// `options` are the step's, as one line of YAML.
    fn new(type_name: &str, options: &str) -> Self {
        let application = compile(&format!(
            "
application: test
namespaces: {{ b: 'urn:b', unused: 'urn:unused', none: '', i: 'http://www.w3.org/2001/XMLSchema-instance' }}
messages:
  Xml: {{ format: xml }}
  Json: {{ format: json }}
  Plain: {{ format: xml, root: Plain }}
  Order: {{ format: xml, root: Order, namespace: 'urn:order' }}
  Csv: {{ format: csv }}
  Listed: {{ format: csv, columns: [Id, Sum], decimal: ',' }}
  Raw: {{ format: csv, columns: [Id, Sum], header: false, escape_formulas: false }}
  Text: {{ format: text }}
  Promoted: {{ format: json, promote: {{ Id: body.id, Note: body.note }} }}
ports:
  in: {{ receive: api }}
orchestrations:
  test:
    variables: {{ v: 0 }}
    steps:
      - {{ receive: [Xml, Json], as: m }}
      - {{ construct: {type_name}, as: made, {options} }}
"
        ));
        Self { application, limits: Limits::default() }
    }

    fn run(&self, m: &Message, v: Value) -> Result<Draft, Fault> {
        let Action::Construct(step) = &self.application.orchestrations[0].steps[1].action else {
            panic!("the second step constructs");
        };
        let variables = [("m", m.clone().into()), ("v", v)];
        self.application
            .construct(step, None, &Bindings(&variables), &self.limits)
            .map(|mut it| it.remove(0))
    }

    /// The new body without an XML declaration of ours, or else the fault.
    fn outcome(&self, m: &Message) -> String {
        match self.run(m, Value::Null) {
            Ok(draft) => String::from_utf8(bytes_of(&draft))
                .unwrap()
                .replace("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n", ""),
            Err(fault) => fault.to_string(),
        }
    }
}

/// The content of the root of a document of the type `It`, or else why it cannot be read.
fn tree(application: &Application, bytes: impl AsRef<[u8]>) -> String {
    let bytes = Bytes::copy_from_slice(bytes.as_ref());
    match application.read_document("It", bytes, &Limits::default()) {
        Ok(document) => {
            let xml = String::from_utf8(document.xml_form().unwrap().to_vec()).unwrap();
            let root = if xml.starts_with("<?") { xml.split_once("?>").unwrap().1 } else { &xml };
            root[root.find('>').unwrap() + 1..root.rfind('<').unwrap()].into()
        }
        Err(why) => why,
    }
}

/// The document of the type `It` that some XML stands for, or else why there is none.
fn written(application: &Application, xml: &str) -> String {
    match application.write_document("It", xml.to_owned().into(), &Limits::default()) {
        Ok(document) => String::from_utf8_lossy(document.bytes()).into(),
        Err(why) => why,
    }
}

/// A document of the type `It`, read and written again.
#[track_caller]
fn rewritten(application: &Application, bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let (bytes, limits) = (Bytes::copy_from_slice(bytes.as_ref()), &Limits::default());
    let xml = application.read_document("It", bytes, limits).unwrap().xml_form().unwrap();
    application.write_document("It", xml, limits).unwrap().bytes().to_vec()
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

#[track_caller]
fn assert_holds(text: &str, parts: &[&str]) {
    assert!(parts.iter().all(|it| text.contains(it)), "expected {parts:?} in:\n{text}");
}

fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config {
        cases,
        rng_seed,
        failure_persistence: None,
        ..Default::default()
    }
}

fn bytes_of(draft: &Draft) -> Vec<u8> {
    draft.body.document().unwrap().bytes().to_vec()
}

fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(unit).collect()
}

fn latin1(text: &str) -> Vec<u8> {
    text.chars().map(|c| u8::try_from(c).unwrap()).collect()
}

/// Runs a file of cases. Each is a paragraph: comments, the source's body (`\r` stands for a
/// carriage return), `> Type, options`, and the outcome. A fault need only start as given. A source
/// that is CSV with a `;` in it is a `Listed`.
fn check_cases(cases: &str) {
    let mut failures = Vec::new();
    for case in cases.trim_end().split("\n\n") {
        let lines: Vec<_> = case.lines().filter(|line| !line.starts_with('#')).collect();
        let text = lines.join("\n").replace("\\r\n", "\r\n");
        let (source, rest) = text.split_once("\n> ").expect(case);
        let (step, expected) = rest.split_once('\n').expect(case);
        let (type_name, options) = step.split_once(", ").expect(case);
        let constructor = Constructor::new(type_name, options);
        let format = match source.as_bytes()[0] {
            b'<' => Format::Xml,
            b'{' | b'[' => Format::Json,
            _ => constructor.application.types[if source.contains(';') { "Listed" } else { "Csv" }]
                .format
                .clone(),
        };
        let actual = constructor.outcome(&message(format, source));
        let actual = actual.strip_suffix("\r\n").unwrap_or(&actual);
        let is_fault =
            ["InvalidMessage", "ExpressionError"].iter().any(|it| expected.starts_with(it));
        if actual != expected && !(is_fault && actual.starts_with(expected)) {
            failures.push(format!("{case}\nbut the outcome is\n{actual}"));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}
