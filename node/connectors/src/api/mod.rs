//! `receive: api`. Callers publish through the node's own gRPC and HTTP API, so it has no I/O.

use fermata_language::transport::{
    Grammar, Key, Options, RECEIVING, Shape, Transport, optional, required,
};
use fermata_language::{Intake, ReceiveEndpoint};

static KEYS: [Key; 2] = [
    required("receive", Shape::Choice(&["api"]), "takes messages by gRPC and HTTP"),
    optional("two_way", Shape::Flag, "the caller waits for a `reply`"),
];

pub(crate) static RECEIVE: Transport = Transport::Receive {
    grammar: Grammar { noun: "an api port", keys: &[&KEYS, &RECEIVING] },
    compile,
};

fn compile(options: Options<'_, '_>) -> Option<ReceiveEndpoint> {
    let (application, port) = options.names();
    let address = format!("/ports/{application}/{port}");
    Some(options.receiver(address, Intake::Pushed))
}
