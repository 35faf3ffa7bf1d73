//! What an accepted definition compiles to.

use fermata_connectors::TRANSPORTS;
use fermata_language::{Action, Application, Limits, StepId, Unclaimed, Value};
use jiff::SignedDuration;

use crate::{accept, refuse, source};

fn everything(overrides: &[(&str, &str)]) -> Application {
    let mut source = source(include_str!("cases/valid.yaml"));
    source.settings = overrides.iter().map(|&(name, text)| (name.into(), text.into())).collect();
    accept(&source)
}

fn typed(value: &Value) -> (&'static str, String) {
    (value.type_name(), value.to_text().unwrap().to_string())
}

#[test]
fn scalars_have_yaml_1_2_types_and_exact_digits() {
    let read = |yaml: &str| {
        let application = accept(&source(format!("application: a\nsettings:\n  x: {yaml}")));
        application.settings.get("x").unwrap().clone()
    };
    for text in ["no", "on", "042", "-007", "1_000", "1.2.3", "12e", ".inf", "2024-01-31", "1:30"] {
        assert_eq!(read(text), text.into());
    }
    for (yaml, text) in [("'1'", "1"), ("!!str 1", "1"), ("\"\"", ""), ("$${a}", "${a}")] {
        assert_eq!(read(yaml), text.into());
    }
    for (yaml, int) in [("0", 0), ("-12", -12), ("+5", 5), ("0x1F", 31), ("0o17", 15)] {
        assert_eq!(read(yaml), Value::Int(int));
    }
    let long = "123456789012345678901234567890";
    for (yaml, digits) in [("0.10", "0.10"), (".5", "0.5"), ("+1.50", "1.50"), (long, long)] {
        assert_eq!(typed(&read(yaml)), ("decimal", digits.to_owned()));
    }
    assert_eq!([read(""), read("~"), read("True")], [Value::Null, Value::Null, true.into()]);
}

#[test]
fn merged_keys_keep_their_place_and_yield_to_written_ones() {
    let text = "application: a\nsettings:\n  a: &a { x: 1, y: 1 }\n  b: &b { y: 2, z: 2 }\n  \
                c: { w: 3, <<: [*a, *b], x: 3, '<<x': 3 }";
    let merged = accept(&source(text)).settings.get("c").unwrap().to_text().unwrap();
    assert_eq!(&*merged, r#"{"w":3,"x":3,"y":1,"z":2,"<<x":3}"#);
}

#[test]
fn overrides_keep_their_types_and_reach_the_options() {
    let application = everything(&[
        ("base", "${42}"),
        ("tries", "7"),
        ("rate", "2"),
        ("strict", "false"),
        ("regions", "[no, 1]"),
        ("hold", "2d"),
    ]);
    let setting = |name| typed(application.settings.get(name).unwrap());
    assert_eq!(setting("out"), ("string", "${42}/out".into()));
    assert_eq!(setting("rate"), ("decimal", "2".into()));
    assert_eq!(setting("strict"), ("bool", "false".into()));
    assert_eq!(setting("regions"), ("list", r#"["no",1]"#.into()));
    assert_eq!(application.send_ports["archive"].primary.retry.count, 7);
    let correlation = &application.orchestrations["fulfil"].correlations["order"];
    assert_eq!(correlation.hold, SignedDuration::from_hours(48));
    assert_eq!(correlation.unclaimed, Unclaimed::Discard);
}

#[test]
fn ports_have_their_options_or_the_defaults() {
    let application = everything(&[]);
    assert_eq!(application.receive_ports["api"].types, ["Order".into(), "Receipt".into()]);
    let drop = &application.receive_ports["drop"].endpoint;
    assert_eq!((drop.transport, &*drop.address), ("file", "data/in/*"));
    assert!(format!("{:?}", fermata_connectors::source::of(drop).unwrap()).contains("settle: 5s"));

    let (archive, plain) = (&application.send_ports["archive"], &application.send_ports["plain"]);
    let endpoint = &archive.primary.endpoint;
    assert_eq!((endpoint.transport, &*endpoint.address), ("file", "data/out"));
    assert!(format!("{:?}", endpoint.target().unwrap()).contains("exists: Fail"));
    assert_eq!((archive.primary.retry.count, &archive.primary.retry.backoff), (3, &1.into()));
    assert_eq!((plain.primary.retry.count, &plain.primary.retry.backoff), (10, &2.into()));
    assert_eq!((archive.primary.timeout.as_secs(), archive.concurrency.get()), (5, 2));
    assert_eq!((plain.primary.timeout.as_secs(), plain.concurrency.get()), (30, 64));
    assert!(archive.subscription.is_some() && plain.subscription.is_none());
    assert_eq!(application.types["Order"].namespace.as_deref(), Some("urn:orders"));
}

#[test]
fn steps_are_numbered_in_source_order_and_chained() {
    let application = everything(&[]);
    let fulfil = &application.orchestrations["fulfil"];
    let outline: Vec<_> =
        fulfil.steps.iter().map(|it| (&*it.label, it.next.map(|id| id.0))).collect();
    let expected = [
        ("receive Order", Some(1)),
        ("while !done", Some(9)),
        ("listen", Some(7)),
        ("receive Receipt", Some(4)),
        ("set receipt, done", None),
        ("give up", Some(6)),
        ("set done", None),
        ("if rounds > 0 && previous == order.id", None),
        ("set previous", None),
        ("decide", Some(12)),
        ("construct Receipt", None),
        ("construct Order", None),
        ("send result", Some(13)),
        ("log ${instance.id} sent ${result.properties.Stage}", None),
    ];
    assert_eq!(outline, expected);
    let Action::Listen(branches) = &fulfil[StepId(2)].action else { panic!("a listen") };
    let branches: Vec<_> = branches.iter().map(|it| (it.0, fulfil[*it].next.unwrap().0)).collect();
    assert_eq!(branches, [(3, 4), (5, 6)]);
    let activates: Vec<_> = fulfil.receives().map(|(_, it)| it.activates).collect();
    assert_eq!(activates, [true, false]);
    let line = include_str!("cases/valid.yaml").lines().position(|it| it.contains("- while"));
    assert_eq!(fulfil[StepId(1)].location.to_string(), format!("app.yaml:{}", line.unwrap() + 1));
}

#[test]
fn from_widens_a_subscription_and_a_dot_names_a_foreign_type() {
    let application = accept(&source(include_str!("cases/foreign.yaml")));
    let mut patterns = Vec::new();
    for (_, receive) in application.orchestrations["audit"].receives() {
        assert!(receive.activates);
        patterns.extend(receive.selector.types.iter().map(|it| {
            let [application, name] =
                [&it.application, &it.name].map(|it| it.as_deref().unwrap_or("*"));
            format!("{application} {name}")
        }));
    }
    assert_eq!(
        patterns,
        ["acme.shop Order", "audit Note", "audit Refund", "billing Refund", "* *"]
    );
}

#[test]
fn a_deployed_version_keeps_the_schedules_and_columns_that_check_now_refuses() {
    let source = source(
        "
application: old
messages:
  Report: { format: csv, columns: [Id, Amount] }
maps:
  report: { type: Report, body: { Id: 1, Amout: 2 } }
ports:
  quartz: { receive: schedule, cron: '0 0 12 ? * 2' }
  never: { receive: schedule, cron: '0 0 30 2 */2' }
  out: { send: discard, filter: 'true', map: report }
",
    );
    assert_eq!(refuse(&source).error_count(), 3);
    let application = Application::compile_deployed(&source, TRANSPORTS, &Limits::default());
    let next = Vec::from_iter(application.unwrap().receive_ports.values().map(|port| {
        let schedule = port.endpoint.schedule().expect("both ports are schedules");
        schedule.next_after("2030-01-02T00:00:00Z".parse().unwrap()).map(|due| due.to_string())
    }));
    assert_eq!(next, [Some("2030-01-08T12:00:00Z".into()), None]);
}
