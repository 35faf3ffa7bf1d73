//! Gives any bytes to each of our own parsers, none of which may panic. `fuzz/` runs this too.

use std::sync::LazyLock;

use bytes::Bytes;
use fermata_connectors::TRANSPORTS;
use fermata_language::{
    Action, Application, Bindings, EditKey, Limits, Message, MessageId, Source, Template, Value,
};

const APPLICATION: &str = "
application: hostile
namespaces: { p: 'urn:p' }
messages:
  Xml: { format: xml }
  Json: { format: json }
  Csv: { format: csv }
  Listed: { format: csv, columns: [a, b], decimal: ',', encoding: windows-1252 }
  Bare: { format: csv, columns: [a, b], header: false }
  Flat:
    format: flat
    trimmed: true
    records:
      H: { tag: H, optional: true, fields: { Day: { width: 6, date: '%y%m%d' }, b: 3 } }
      e:
        { delimiter: ',', quote: '\"', escape: '!', repeat: true, fields: { f: {}, g: { optional: true } },
          records: { N: { tag: N, repeat: true, fields: { n: { width: 4, decimals: 2, sign: overpunch } } } } }
  X12: { format: x12, loops: { Line: [IT1, PID, Charge], Charge: [SAC] } }
  Edifact: { format: edifact, composites: [MOA01] }
ports:
  in: { receive: api, type: Xml }
  edi: { receive: api, type: [X12, Edifact], acknowledge: out }
  out: { send: discard }
orchestrations:
  test:
    steps:
      - { receive: Xml, as: m }
      - { construct: Xml, as: made, from: m, edit: { '/*/p:c[1]': '<é', '@d': 1, e: { f: 1 } } }
      - { construct: Json, as: made, from: m, edit: { a: 1 } }
      - { construct: Listed, as: made, from: m, edit: { '[0].b': '\";' } }
      - { construct: Flat, as: made, from: m, edit: { 'e[0].f': 'a,' } }
      - { construct: X12, as: made, from: m, edit: { BIG.BIG02: a } }
      - { construct: Edifact, as: made, from: m, edit: { BGM.BGM02: 'a+' } }
      - { construct: Json, as: made, body: '${m.body[0].a * 2}' }
";

const XML: &str = "<?i j?><a xmlns:p='urn:p' xml:lang='en' k='1'>é<!--c--><b>2.5</b><p:c k=''><b xml:id='i'/></p:c></a>";

fn compile(yaml: &[u8], limits: &Limits) -> Result<Application, String> {
    let files = [("app.yaml".to_owned(), Bytes::copy_from_slice(yaml))].into();
    let compiled = Application::compile(&Source { files, ..Source::default() }, TRANSPORTS, limits);
    compiled.map(|it| it.0).map_err(|errors| errors.render(false))
}

/// Returns how many of the parsers accept them.
pub(crate) fn exercise(bytes: &[u8]) -> usize {
    static COMPILED: LazyLock<Application> =
        LazyLock::new(|| compile(APPLICATION.as_bytes(), &Limits::default()).unwrap());
    let (application, limits) =
        (&*COMPILED, &Limits { expression_cost: 20_000, ..Limits::default() });
    let read = |name: &str, bytes: &[u8]| {
        let draft = application.admit_as(&[name.into()], Bytes::copy_from_slice(bytes), limits);
        Some(Value::from(Message::new(MessageId(1), "hostile".into(), draft.ok()?)))
    };

    let mut accepted = usize::from(compile(bytes, limits).is_ok());
    for message in application.types.keys().filter_map(|name| read(name, bytes)) {
        accepted += 1;
        for step in &application.orchestrations[0].steps {
            if let Action::Construct(step) = &step.action {
                application
                    .construct(step, None, &Bindings(&[("m", message.clone())]), limits)
                    .ok();
            }
        }
    }
    // A port also cuts interchanges, and acknowledges them.
    let payload = Bytes::copy_from_slice(bytes).into();
    application.receive(
        &application.receive_ports["edi"],
        &payload,
        None,
        &|_, _, _| Ok(Vec::new()),
        limits,
    );
    let text = &*String::from_utf8_lossy(bytes);
    let scope = [("m", read("Xml", XML.as_bytes()).unwrap()), ("path", text.into())];
    for template in [&format!("${{{text}}}"), "${xpath(m, path, {'v': 1})}"] {
        let value =
            Template::parse(template, limits).map(|it| it.evaluate(&Bindings(&scope), limits));
        accepted += usize::from(value.is_ok_and(|it| it.is_ok()));
    }
    accepted + usize::from(EditKey::parse(text, &application.namespaces, limits).is_ok())
}
