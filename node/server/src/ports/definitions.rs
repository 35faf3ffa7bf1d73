//! The applications whose receive ports this node serves.
//!
//! A gateway or a follower has no catalog. So a node fetches a version's files from a leader, and
//! compiles them to get at its ports' options.

use std::collections::HashMap;
use std::sync::Arc;

use fermata_connectors::TRANSPORTS;
use fermata_language::{Application, Source};
use parking_lot::Mutex;
use tokio::sync::OnceCell;
use tokio::task::block_in_place;

use crate::cluster::Cluster;
use crate::peer::{FindVersion, GetDefinition};
use crate::refusal::Refusal;

/// An application, or why it does not compile here.
type Compiled = Result<Arc<Application>, String>;

/// The version of each application that was last asked for.
#[derive(Default)]
struct Definitions(Mutex<HashMap<String, Latest>>);

type Latest = (GetDefinition, Arc<OnceCell<Compiled>>);

impl Cluster {
    /// Asks a leader each time, so a request that follows a deployment meets the new version.
    pub(crate) async fn newest(&self, application: &str) -> Result<Arc<Application>, Refusal> {
        let partition = self.nearest_partition();
        let version = self.call(partition, FindVersion { application: application.into() }).await?;
        self.definition(partition, version).await?.map_err(Refusal::internal)
    }

    pub(super) async fn definition(
        &self,
        partition: u32,
        version: GetDefinition,
    ) -> Result<Compiled, Refusal> {
        let cell = {
            let mut known = self.state::<Definitions>().0.lock();
            let latest = known.entry(version.application.clone()).or_default();
            if latest.0 != version {
                *latest = (version.clone(), Arc::default());
            }
            latest.1.clone()
        };
        let compile = async || {
            let stored = self.call(partition, version).await?;
            let source = Source {
                files: stored.files,
                settings: stored.settings,
                environment: stored.environment,
            };
            let compiled =
                block_in_place(|| Application::compile_deployed(&source, TRANSPORTS, &self.limits));
            Ok(compiled.map(Arc::new).map_err(|errors| errors.to_string()))
        };
        cell.get_or_try_init(compile).await.cloned()
    }
}
