//! A transport that the compiler has never heard of.

use fermata_language::transport::{
    Grammar, Options, RECEIVING, Shape, Transport, Transports, required,
};
use fermata_language::{
    Application, Diagnostics, FolderAccess, Intake, Limits, Need, ReceiveEndpoint, SecretText,
    Secrets, json_schema,
};

static LIST: Transports = &[&Transport::Receive {
    grammar: Grammar {
        noun: "a pigeon port",
        keys: &[
            &[
                required("receive", Shape::Choice(&["pigeon"]), "waits for a bird"),
                required("loft", Shape::Text, "where it lands"),
                required("password", Shape::Text, "what it must say"),
            ],
            &RECEIVING,
        ],
    },
    compile,
}];

fn compile(mut options: Options<'_, '_>) -> Option<ReceiveEndpoint> {
    let loft = options.folder("loft", FolderAccess::Take { pattern: "*".into() });
    let password = options.secret_text("password");
    Some(options.receiver(loft?, Intake::Polled(Box::new(password?))))
}

fn application(options: &str) -> Result<Application, Diagnostics> {
    let definition = format!(
        "application: a\nsettings: {{ user: ann }}\nmessages: {{ M: {{ format: json }} }}
ports:\n  in:\n    {}",
        options.replace("; ", "\n    ")
    );
    Application::compile(&crate::source(definition), LIST, &Limits::default()).map(|it| it.0)
}

#[test]
fn its_folders_and_secrets_are_known_without_its_saying_so() {
    let options = "receive: pigeon; loft: a/../roof; password: ${settings.user}:${secret('COO')}";
    let application = application(options).unwrap();
    let needs = Vec::from_iter(application.needs().into_iter().map(|it| it.1));
    assert_eq!(needs, [Need::Folder("roof".into()), Need::Secret(Some("COO".into()))]);

    let Intake::Polled(config) = &application.receive_ports["in"].endpoint.intake else {
        panic!("it polls");
    };
    let (password, limits) = (config.downcast_ref::<SecretText>().unwrap(), Limits::default());
    let mut secrets = Secrets::new(&|_| Some("hunter22".into()));
    assert_eq!(password.reveal(&mut secrets, &limits).unwrap(), "ann:hunter22");
    assert_eq!(secrets.hide("wrong password hunter22"), "wrong password ***");
    let missing = password.reveal(&mut Secrets::new(&|_| None), &limits).unwrap_err();
    assert!(missing.contains("no variable FERMATA_SECRET_COO"), "{missing}");
}

#[test]
fn its_errors_have_their_lines_and_its_keys_are_in_the_schema() {
    let errors = |options| {
        let errors = application(options).unwrap_err();
        Vec::from_iter(errors.iter().map(|it| format!("{}: {}", it.line, it.message)))
    };
    assert_eq!(
        errors("receive: pigeon; loft: /roof; password: ${message.id}"),
        ["7: the folder \"/roof\" is absolute", "8: this option cannot read \"message\""]
    );
    assert_eq!(errors("receive: file"), ["6: a port cannot receive by \"file\""]);
    assert!(json_schema(LIST, false).contains("where it lands"));
}
