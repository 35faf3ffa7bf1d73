//! Reading, admitting, constructing and editing messages, through a compiled application.

mod admit;
mod construct;
mod edit;
mod read;
mod round_trip;

use bytes::Bytes;
use fermata_language::{
    Action, Application, Bindings, Body, Document, Draft, Expression, Fault, Format, Limits, Map,
    Message, MessageId, Source, Value,
};

fn compile(yaml: &str) -> Application {
    let files = [("app.yaml".to_owned(), Bytes::from(yaml.to_owned()))].into();
    let source = Source { files, ..Source::default() };
    Application::compile(&source, &Limits::default()).unwrap_or_else(|e| panic!("{e}")).0
}

fn message(format: Format, bytes: impl AsRef<[u8]>) -> Message {
    message_with(format, bytes, Map::default())
}

fn message_with(format: Format, bytes: impl AsRef<[u8]>, properties: Map) -> Message {
    let bytes = Bytes::copy_from_slice(bytes.as_ref());
    let body = Body::new(Document::read(format, bytes, &Limits::default()).unwrap());
    Message::new(MessageId(1), "test".into(), Draft { type_name: "Any".into(), properties, body })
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
namespaces: {{ b: 'urn:b', unused: 'urn:unused' }}
messages:
  Xml: {{ format: xml }}
  Json: {{ format: json }}
  Plain: {{ format: xml, root: Plain }}
  Order: {{ format: xml, root: Order, namespace: 'urn:order' }}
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
        self.application.construct(step, &Bindings(&variables), &self.limits)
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
/// carriage return), `> Type, options`, and the outcome. A fault need only start as given.
fn check_cases(cases: &str) {
    let mut failures = Vec::new();
    for case in cases.trim_end().split("\n\n") {
        let lines: Vec<_> = case.lines().filter(|line| !line.starts_with('#')).collect();
        let text = lines.join("\n").replace("\\r\n", "\r\n");
        let (source, rest) = text.split_once("\n> ").expect(case);
        let (step, expected) = rest.split_once('\n').expect(case);
        let (type_name, options) = step.split_once(", ").expect(case);
        let format = if source.starts_with('<') { Format::Xml } else { Format::Json };
        let actual = Constructor::new(type_name, options).outcome(&message(format, source));
        let is_fault = expected.starts_with(char::is_uppercase);
        if actual != expected && !(is_fault && actual.starts_with(expected)) {
            failures.push(format!("{case}\nbut the outcome is\n{actual}"));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}
