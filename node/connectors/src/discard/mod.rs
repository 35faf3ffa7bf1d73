//! `send: discard`, which drops each message.

use async_trait::async_trait;
use fermata_engine::Outcome;
use fermata_language::transport::{
    ATTEMPTS, Grammar, Key, Options, SENDING, Shape, Transport, required,
};
use fermata_language::{Guarantee, SendEndpoint, Target};

use crate::sink::{self, Host, Outgoing, Sink};

static KEYS: [Key; 1] = [required("send", Shape::Choice(&["discard"]), "drops each message")];

pub(crate) static SEND: Transport = Transport::Send {
    grammar: Grammar { noun: "a discard port", keys: &[&KEYS, &SENDING, &ATTEMPTS] },
    backup: Grammar { noun: "a discard backup", keys: &[&KEYS] },
    compile,
};

fn compile(options: Options<'_, '_>) -> Option<SendEndpoint> {
    Some(options.sender(String::new(), Guarantee::NoEffect, sink::to(Discard)))
}

#[derive(Debug)]
struct Discard;

impl Target for Discard {}

#[async_trait]
impl Sink for Discard {
    async fn send(&self, batch: &[Outgoing], _: &dyn Host) -> Vec<Outcome> {
        vec![Outcome::delivered("nowhere"); batch.len()]
    }
}
