//! Gives applications' definitions to the nodes that have no catalog.

use std::sync::Arc;

use fermata_engine::Version;
use fermata_language::Source;
use fermata_proto::v1;

use crate::cluster::{Call, Leader};
use crate::peer::{FindVersion, GetDefinition};
use crate::refusal::Refusal;

impl GetDefinition {
    pub(super) fn of(version: &Version) -> Self {
        Self {
            application: version.application.name.to_string(),
            number: version.number,
            deployed_at_ms: version.deployed_at.as_millisecond(),
        }
    }
}

impl Call for FindVersion {
    type Answer = GetDefinition;

    async fn run(self, leader: &Arc<Leader>) -> Result<Self::Answer, Refusal> {
        leader.restoring.expect_not()?;
        Ok(GetDefinition::of(leader.catalog.borrow().newest(&self.application)?))
    }
}

impl Call for GetDefinition {
    type Answer = v1::DeployRequest;

    async fn run(self, leader: &Arc<Leader>) -> Result<Self::Answer, Refusal> {
        let source = leader.control(move |engine| engine.source(&self.application, self.number));
        let Source { files, settings, environment } =
            source.await?.ok_or_else(Refusal::interrupted)?;
        Ok(v1::DeployRequest { files, settings, environment, unset: Vec::new() })
    }
}
