//! Tells the nodes that share a `--files` folder from those that only have one at the same path.
//!
//! Invariant: a member writes files only to a volume that more than half of the members have. There
//! is at most one such volume, so output is never scattered.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::sync::Arc;
use std::time::Duration;

use fermata_connectors::blocking::on_disk;
use fermata_connectors::volume::volume_name;
use fermata_language::{Application, SendEndpoint};
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use crate::cluster::Cluster;
use crate::peer::Report;
use crate::refusal::Refusal;

/// The name is read again this often, since its file may be removed or its share unmounted.
const READ_INTERVAL: Duration = Duration::from_secs(1);
const ADVICE: &str = "give every member the same --files, such as a network mount (in the Helm \
                      chart, set files.shared=true)";

#[derive(Default)]
pub(crate) struct Volume {
    /// The name as it was first read. This node's receive ports keep it until the node stops.
    first: OnceCell<String>,
    /// As it was last read. Empty if it never could be.
    latest: Mutex<String>,
    /// What each node last reported, by its id.
    reported: Mutex<HashMap<u64, String>>,
}

impl Volume {
    pub(crate) fn latest(&self) -> String {
        self.latest.lock().clone()
    }

    pub(crate) fn record(&self, report: &Report) {
        self.reported.lock().extend(report.volume.clone().map(|name| (report.node_id, name)));
    }
}

impl Cluster {
    /// A name for this node's `--files`. A node that is alone needs none, and gets the empty one.
    pub(super) async fn volume(&self) -> io::Result<String> {
        if !self.has_peers() {
            return Ok(String::new());
        }
        self.state::<Volume>().first.get_or_try_init(|| self.read_volume()).await.cloned()
    }

    /// Reads the name of a member's volume, and goes on reading it until the node stops.
    pub(crate) async fn follow_volume(self: Arc<Self>) {
        if self.peer_listen().is_none() {
            return;
        }
        self.refresh_volume().await;
        tokio::spawn(self.stopping.clone().run_until_cancelled_owned(async move {
            loop {
                tokio::time::sleep(READ_INTERVAL).await;
                self.refresh_volume().await;
            }
        }));
    }

    async fn read_volume(&self) -> io::Result<String> {
        let root = self.files.root.clone();
        on_disk(move || volume_name(&root)).await
    }

    async fn refresh_volume(&self) {
        if let Ok(name) = self.read_volume().await {
            *self.state::<Volume>().latest.lock() = name;
        }
    }

    /// The name of the volume that this node writes files to, or why it must not write any.
    pub(super) fn outgoing_volume(&self) -> Result<String, String> {
        if !self.has_peers() {
            return Ok(String::new());
        }
        let (own, members) = (self.state::<Volume>().latest(), self.members_by_volume());
        let all: usize = members.values().map(Vec::len).sum();
        let sharing = members.get(&Known::Volume(own.clone())).map_or(0, Vec::len);
        if 2 * sharing > all {
            return Ok(own);
        }
        Err(format!(
            "files are held, since {} does not share its --files with most members ({}); {ADVICE}",
            self.config.name,
            describe(&members)
        ))
    }

    /// Refuses an application that sends files, if the members are known not to share a folder.
    pub(crate) fn expect_shared_files(&self, application: &Application) -> Result<(), Refusal> {
        let mut ports = application.send_ports.values();
        let Some(port) = ports.find(|port| port.endpoints().any(SendEndpoint::writes_files)) else {
            return Ok(());
        };
        let members = self.members_by_volume();
        let known = members.keys().filter(|it| **it != Known::Unheard);
        if !self.has_peers() || (known.count() <= 1 && !members.contains_key(&Known::Unwritable)) {
            return Ok(());
        }
        Err(Refusal::conflict(format!(
            "port {}/{} sends files, but the members do not share one --files folder ({}), so its \
             files would be scattered over them; {ADVICE}",
            application.name,
            port.name,
            describe(&members)
        )))
    }

    /// The names of the members that are not leaving.
    fn members_by_volume(&self) -> BTreeMap<Known, Vec<String>> {
        let (membership, reported) =
            (self.membership().unwrap_or_default(), self.state::<Volume>().reported.lock());
        let mut members: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (name, member) in membership.members.iter().filter(|(_, it)| !it.is_leaving) {
            let known = match reported.get(&member.node_id) {
                Some(volume) if volume.is_empty() => Known::Unwritable,
                Some(volume) => Known::Volume(volume.clone()),
                None => Known::Unheard,
            };
            members.entry(known).or_default().push(name.clone());
        }
        members
    }
}

/// What is known of a member's `--files`.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Known {
    Volume(String),
    Unwritable,
    Unheard,
}

fn describe(members: &BTreeMap<Known, Vec<String>>) -> String {
    let groups = members.iter().map(|(known, names)| {
        let what = match known {
            Known::Volume(_) if names.len() == 1 => "a folder of its own",
            Known::Volume(_) => "one folder",
            Known::Unwritable => "cannot write to it",
            Known::Unheard => "not heard from",
        };
        format!("{}: {what}", names.join(", "))
    });
    let mut groups: Vec<_> = groups.collect();
    groups.sort();
    groups.join("; ")
}
