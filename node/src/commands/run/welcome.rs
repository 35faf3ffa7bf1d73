//! What `fermata run` tells a newcomer once the application is deployed.

use std::path::Path;

use fermata_client::v1::{self, PortDirection};
use tracing::info;

use crate::connection::DEFAULT_SERVER;
use crate::input::Destination;
use crate::output::printable;

pub(super) fn explain_ports(application: &v1::Application, files_root: &Path) {
    for port in &application.ports {
        let name = &port.name;
        let place = match port.transport.as_str() {
            "file" => files_root.join(&port.address).display().to_string(),
            _ => port.address.clone(),
        };
        let place = printable(&place);
        match (port.direction(), port.transport.as_str()) {
            (PortDirection::Receive, "file") => info!("port {name} watches {place}"),
            (_, "schedule") => info!("port {name} is due at {place}"),
            (PortDirection::Receive, "http") => info!("port {name} takes {place}"),
            (PortDirection::Receive, _) => {
                info!("port {name} takes POST /ports/{}/{name}", application.name);
            }
            (_, "worker") => info!("port {name} waits for a worker"),
            (_, "discard") => info!("port {name} discards what it gets"),
            (_, "http") => info!("port {name} sends to {place}"),
            _ => info!("port {name} writes to {place}"),
        }
    }
}

/// Commands that are ready to paste into another terminal.
pub(super) fn invite(destination: Option<&Destination>, node: &str) {
    if let Some(Destination { application, port }) = destination {
        let url = format!("{node}/ports/{application}/{port}");
        info!("to publish a file: curl --data-binary @FILE {url}");
    }
    let server = match node.trim_start_matches("http://") {
        DEFAULT_SERVER => String::new(),
        address => format!(" --server {address}"),
    };
    info!("to see the work: {node}/ in a browser, or fermata instances{server}");
    info!("to stop: Ctrl-C");
}
