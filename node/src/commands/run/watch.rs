//! `fermata run --watch`. A mistake is reported, and the version before it goes on running.

use std::time::Duration;

use anyhow::Result;
use fermata_client::Client;
use fermata_client::v1::DeployRequest;
use fermata_language::{Limits, Source};
use tracing::info;

use crate::application::ApplicationPath;
use crate::output::report;

/// Polling works however an editor saves, and also across a mount, unlike change notifications.
const POLL: Duration = Duration::from_millis(200);

pub(super) async fn redeploy_on_save(
    path: &ApplicationPath,
    deployed: Source,
    client: &Client,
    limits: &Limits,
) -> ! {
    info!("watching for changes to the application");
    let (mut tried, mut previous) = (Some(deployed), None);
    loop {
        tokio::time::sleep(POLL).await;
        let current = path.read(limits).ok();
        // Waits for two equal reads, so that a half-written file is not deployed.
        if current != tried && current == previous {
            tried.clone_from(&current);
            if let Err(error) = deploy(path, client, limits).await {
                report::failure(&error);
                info!("the last version that was deployed goes on running");
            }
        }
        previous = current;
    }
}

async fn deploy(path: &ApplicationPath, client: &Client, limits: &Limits) -> Result<()> {
    let (_, Source { files, settings, environment }) = path.compile(limits)?;
    let request = DeployRequest { files, settings, environment, unset: Vec::new() };
    if !client.deploy_with(request).await?.changed {
        info!("the application is again as it was deployed");
    }
    Ok(())
}
