//! A send port's transport with its options compiled, and the resources that any transport uses.

use std::any::Any;
use std::fmt::Debug;
use std::sync::Arc;

use crate::{Application, Limits, Map, Message, Name, Payload, Secrets, Template};

/// Made by [`Options::sender`](crate::transport::Options::sender).
#[derive(Debug)]
#[non_exhaustive]
pub struct SendEndpoint {
    /// As `send` spells it.
    pub transport: &'static str,
    /// For people to read. It holds no secret, and nothing of a message.
    pub address: String,
    pub guarantee: Guarantee,
    pub dispatch: Dispatch,
    /// One partition makes all of the port's deliveries, so that they can take turns in memory.
    pub has_one_sender: bool,
    pub resources: Resources,
}

/// What happens if an attempt whose outcome is unknown is made again. `delivery: at_most_once`
/// follows from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Guarantee {
    /// The partner may get the message twice, so an at-most-once port suspends it instead.
    AtLeastOnce,
    /// The transport finds out whether the message has arrived. Only a restore or a recovery, which
    /// loses what it had committed, makes an at-most-once port suspend the message.
    ExactlyOnce,
    /// Nothing leaves the node, so it does not matter.
    NoEffect,
}

/// Who starts an attempt.
#[derive(Debug)]
pub enum Dispatch {
    /// The node does, as soon as the port's `concurrency` allows.
    Pushed {
        target: Arc<dyn Target>,
        /// The same object with its I/O, which only the transports' crate has a type for.
        sink: Box<dyn Any + Send + Sync>,
    },
    /// Consumers connect to the node's API, and an attempt starts when one has room for it.
    Pulled,
}

/// The part of a send transport that does no I/O, which `fermata test` runs in its place.
pub trait Target: Debug + Send + Sync {
    /// Where this message goes, such as its URL. An error holds no secret.
    fn destination(
        &self,
        _: &Application,
        _: &Message,
        _: &mut Secrets<'_>,
        _: &Limits,
    ) -> Result<String, String> {
        Ok(String::new())
    }

    /// What else it makes of this message, for a test to check, such as a mail's `subject`.
    fn details(
        &self,
        _: &Application,
        _: &Message,
        _: &mut Secrets<'_>,
        _: &Limits,
    ) -> Result<Map, String> {
        Ok(Map::default())
    }

    /// The status of a plain success, if the partner answers with HTTP statuses.
    fn success_status(&self) -> Option<u16> {
        None
    }

    /// Gives its [context](crate::Draft::context) to a response that a test scripts, to a request
    /// that went `to` a destination.
    fn script_response(
        &self,
        _to: &str,
        _head: (u16, &[(Name, Name)]),
        _: &mut Payload,
        _: &Limits,
    ) {
    }
}

/// What an endpoint uses of its node. It is noted as the options are read, so no transport can
/// leave anything out.
#[derive(Debug, Default)]
pub struct Resources {
    pub folders: Vec<Folder>,
    /// `None` for a secret whose name is computed.
    pub secrets: Vec<Option<Name>>,
}

#[derive(Debug)]
pub struct Folder {
    /// Relative to the node's `--files`, separated by `/`, and with no `..` in it.
    pub path: String,
    pub access: FolderAccess,
}

#[derive(Debug)]
pub enum FolderAccess {
    /// Takes the files that match a `globset` pattern, in any letter case.
    Take { pattern: String },
    /// Writes files. With no `name`, each is named after its message's id.
    Write { name: Option<Template>, overwrites: bool },
}

impl SendEndpoint {
    pub fn is_pulled(&self) -> bool {
        matches!(self.dispatch, Dispatch::Pulled)
    }

    pub fn target(&self) -> Option<&dyn Target> {
        if let Dispatch::Pushed { target, .. } = &self.dispatch { Some(&**target) } else { None }
    }

    /// Then it may run only on a node that shares its `--files` with most members.
    pub fn writes_files(&self) -> bool {
        self.resources.folders.iter().any(|it| matches!(it.access, FolderAccess::Write { .. }))
    }
}
