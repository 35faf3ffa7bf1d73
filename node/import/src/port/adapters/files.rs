//! FILE, FTP and SFTP.

use std::sync::LazyLock;

use regex::Regex;

use super::{Endpoint, Request, interval, placeholder};
use crate::artifact::Difference;
use crate::gap::{Cause, Outcome, gap};
use crate::xml::is_yes;
use crate::yaml::Yaml;

/// The folder and the last part of a path.
fn parts(address: &str) -> (&str, &str) {
    address.rsplit_once(['\\', '/']).unwrap_or(("", address))
}

pub(super) fn local(request: &Request) -> Outcome<Endpoint> {
    let (transport, mut endpoint) = (request.transport, Endpoint::of(request, "file"));
    let (folder, name) = parts(transport.address.trim_start_matches("file://"));
    // `C:\In` is `C/In`, and `\\server\share` is `server/share`.
    let inside = folder.split(['\\', '/', ':']).filter(|it| !["", ".", ".."].contains(it));
    let harmless =
        format!("{}/{}", if request.port.is_sending { "out" } else { "in" }, request.name);
    let address = endpoint.address("folder", &harmless, &Vec::from_iter(inside).join("/"));
    address.real = address.real.take().map(|it| it.commented(format!("Was {folder}")));
    let exists = match transport.get("CopyMode") {
        "0" => Some("append"),
        "2" => Some("overwrite"),
        _ => None,
    };
    name_files(request, name, exists, &mut endpoint).map(|()| endpoint)
}

pub(super) fn remote(request: &Request) -> Outcome<Endpoint> {
    let transport = request.transport;
    let kind = transport.adapter.to_lowercase();
    let mut endpoint = Endpoint::of(request, &kind);
    if let Some(option) =
        ["beforeGet", "afterGet", "beforePut", "afterPut", "firewallAddress", "ProxyAddress"]
            .into_iter()
            .find(|it| !transport.get(it).is_empty())
    {
        return gap(Cause::Adapter, format!("the option {option} has no equivalent"));
    } else if transport.get("representationType").eq_ignore_ascii_case("ascii") {
        endpoint
            .remarks
            .push("Files are transferred as they are, with no change to their line ends.".into());
    }
    let (folder, name) = parts(&transport.address);
    let scheme = if transport.get("ftpsConnMode") == "Implicit" { "ftps" } else { &kind };
    let url = folder.split_once("://").map(|it| format!("{scheme}://{}", it.1.replace(' ', "%20")));
    endpoint.address("url", &placeholder(&kind), &url.unwrap_or_default());
    let user = Some(transport.get("UserName")).filter(|it| !it.is_empty()).unwrap_or("anonymous");
    if transport.get("ClientAuthenticationMode") == "PublicKeyAuthentication" {
        endpoint.address("username", "nobody", user);
        let key = endpoint.secret(request, "key");
        endpoint.options.set("private_key", key);
    } else {
        endpoint.login(request, user);
    }
    if kind == "sftp" {
        endpoint.address("host_key", &format!("SHA256:{}", "A".repeat(43)), "");
        endpoint.remarks.push("Put the server's host key into the environment.".into());
    } else if !is_yes(transport.get("useSsl")) {
        endpoint.differences.push(Difference::Tls);
    }
    if !request.port.is_sending {
        let every = interval(
            transport.get("PollingInterval"),
            transport.any(&["pollingUnitOfMeasure", "PollingIntervalUnit"]),
        );
        let keeps = transport.get("deleteAfterDownload").eq_ignore_ascii_case("false")
            || is_yes(transport.get("RetainAfterDownload"));
        endpoint.options =
            endpoint.options.with_any("every", every).with_any("keep", keeps.then_some(true));
    }
    let exists = if is_yes(transport.any(&["AppendIfExists", "AppendIfExist"])) {
        "append"
    } else {
        "overwrite"
    };
    name_files(request, name, Some(exists), &mut endpoint).map(|()| endpoint)
}

fn name_files(
    request: &Request,
    name: &str,
    exists: Option<&str>,
    endpoint: &mut Endpoint,
) -> Outcome<()> {
    static PART: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"%[\w.]+%|[^%]+|%").expect("it is valid"));
    if !request.port.is_sending {
        // On Windows, `*.*` also takes a name with no dot.
        if !["", "*", "*.*"].contains(&name) {
            endpoint.options.set("pattern", Yaml::literal(name));
        }
        return Ok(());
    }
    let mut written = String::new();
    for part in PART.find_iter(name).map(|it| it.as_str()) {
        written += &match &*part.to_lowercase() {
            "%messageid%" => "${message.id}".into(),
            "%sourcefilename%" => {
                "${message.properties.?FileName.orValue('%SourceFileName%')}".into()
            }
            "%datetime%" => "${now().format('%Y-%m-%dT%H%M%S')}".into(),
            "%datetime_bts2000%" => "${now().format('%Y%m%d%H%M%S%1f')}".into(),
            "%datetime.tz%" => "${now().format('%Y-%m-%dT%H%M%S%z')}".into(),
            "%address%" => "${message.properties.Address}".into(),
            "%time%" => "${now().format('%H%M%S')}".into(),
            _ if part.len() > 2 && part.starts_with('%') => {
                return gap(Cause::Adapter, format!("the macro {part} has no equivalent"));
            }
            _ => part.replace("${", "$${"),
        };
    }
    if exists.is_none() && !name.is_empty() && !written.contains("message.id") {
        endpoint.differences.push(Difference::FileClash);
    }
    let options = std::mem::take(&mut endpoint.options);
    endpoint.options = options
        .with_any("name", Some(written).filter(|it| !it.is_empty()))
        .with_any("exists", exists);
    Ok(())
}
