//! `receive: file` and `send: file`: their options, and the checks of them.
//!
//! Work files and folders start with a dot, and no port takes those.

mod claim;
mod inbox;
mod name;
mod receipt;
mod receive;
mod send;
mod staged;
mod staging;
mod taken;
mod temporary;
mod writers;

use std::time::Duration;

use fermata_language::transport::{
    ATTEMPTS, Grammar, Key, Options, POLLING, PerMessage, RECEIVING, SENDING, Shape, Transport,
    optional, required,
};
use fermata_language::{FolderAccess, Guarantee, ReceiveEndpoint, SendEndpoint};
use globset::{Glob, GlobSet};

use self::inbox::InboxConfig;
use self::send::FileSink;
pub use self::send::recall;
use self::staged::Exists;
pub use self::staging::unstage;
pub use self::temporary::is_temporary;
use crate::{sink, source};

/// Longer than the pauses of an ordinary upload, since a writer on another machine cannot be seen.
const DEFAULT_SETTLE: Duration = Duration::from_secs(5);
/// `globset` recurses over nested braces.
const PATTERN_BYTES_MAX: usize = 1_024;

const NAME: PerMessage = PerMessage { noun: "a file's name", may_read_secrets: false };
const FOLDER: Key = required("folder", Shape::Text, "a path inside the node's --files folder");

static RECEIVE_KEYS: [Key; 4] = [
    required("receive", Shape::Choice(&["file"]), "takes each file that appears in a folder"),
    FOLDER,
    optional("pattern", Shape::Text, "the names to take, such as \"*.xml\"; by default, all"),
    optional("settle", Shape::Duration, "how long a file must be unchanged; by default, 5s"),
];

pub(crate) static RECEIVE: Transport = Transport::Receive {
    grammar: Grammar { noun: "a file receive port", keys: &[&RECEIVE_KEYS, &POLLING, &RECEIVING] },
    compile: compile_receive,
};

static SEND_KEYS: [Key; 4] = [
    required("send", Shape::Choice(&["file"]), "writes each message to a file"),
    FOLDER,
    optional("name", Shape::Text, "the file's name, which may read `message`"),
    optional(
        "exists",
        Shape::Choice(&["rename", "overwrite", "fail"]),
        "what to do when the name is taken; by default, rename",
    ),
];

pub(crate) static SEND: Transport = Transport::Send {
    grammar: Grammar { noun: "a file send port", keys: &[&SEND_KEYS, &SENDING, &ATTEMPTS] },
    backup: Grammar { noun: "a file backup", keys: &[&SEND_KEYS, &ATTEMPTS] },
    compile: compile_send,
};

fn compile_receive(mut options: Options<'_, '_>) -> Option<ReceiveEndpoint> {
    let pattern = pattern(&mut options).unwrap_or_else(|| "*".into());
    let settle = options.duration("settle").map_or(DEFAULT_SETTLE, |it| it.unsigned_abs());
    let folder = options.folder("folder", FolderAccess::Take { pattern: pattern.clone() })?;
    let address = format!("{folder}/{pattern}");
    Some(options.receiver(address, source::from(InboxConfig { folder, pattern, settle })))
}

fn compile_send(mut options: Options<'_, '_>) -> Option<SendEndpoint> {
    let name = options.template("name", NAME);
    let exists = match options.choice("exists") {
        Some("overwrite") => Exists::Overwrite,
        Some("fail") => Exists::Fail,
        _ => Exists::Rename,
    };
    let access =
        FolderAccess::Write { name: name.clone(), overwrites: exists == Exists::Overwrite };
    let folder = options.folder("folder", access)?;
    let sink = FileSink { folder: folder.clone(), name, exists, sweeps: Default::default() };
    Some(options.sender(folder, Guarantee::ExactlyOnce, sink::to(sink)))
}

fn pattern(options: &mut Options<'_, '_>) -> Option<String> {
    let pattern = options.text("pattern")?;
    let problem = if !(1..=PATTERN_BYTES_MAX).contains(&pattern.len()) {
        format!("it must have from 1 to {PATTERN_BYTES_MAX} bytes")
    } else if pattern.contains('/') {
        "it is matched against a file's name, which has no `/`".into()
    } else if let Err(error) = Glob::new(&pattern).and_then(|glob| GlobSet::new([glob])) {
        error.kind().to_string()
    } else {
        return Some(pattern.to_string());
    };
    options
        .error("pattern", format!("invalid pattern: {problem}"))
        .help("a pattern looks like \"*.xml\", \"order-??.json\" or \"*.{xml,json}\"");
    None
}
