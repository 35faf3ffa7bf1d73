//! What a node lends to its ports' transports: its folders and its secrets.

use fermata_connectors::own_files::NodeFiles;
use fermata_language::Secrets;

use crate::cluster::Cluster;

impl Cluster {
    pub(crate) fn node_files(&self) -> NodeFiles {
        let config = &self.config;
        let keys =
            config.security.files().map(|(flag, path)| (format!("the node's {flag} file"), path));
        let others = config.own_files.iter().map(|(what, path)| (what.to_string(), path));
        NodeFiles {
            root: self.files.clone(),
            data: (!config.cluster.gateway).then(|| config.data.clone()),
            others: keys.chain(others).map(|(what, path)| (what, path.clone())).collect(),
        }
    }
}

pub(super) fn secrets() -> Secrets<'static> {
    Secrets::new(&secret)
}

/// One that came from a file often ends in a line break. A header would drop that, and a partner's
/// echo of the rest would then not be recognised and hidden.
fn secret(name: &str) -> Option<String> {
    std::env::var(format!("FERMATA_SECRET_{name}")).ok().map(|value| value.trim().to_owned())
}
