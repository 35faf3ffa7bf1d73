//! `fermata port test` against each server: what works, and what it says of what does not.

use cluster_tests::Site;
use cluster_tests::servers::{Database, Dialect, Mailbox, Protocol, Queue, RemoteFolder};
use serde_json::json;

use super::{JSON, application};
use crate::{assert_holds, site};

const PASSWORD: &str = "${secret('PASSWORD')}";
const TRUST: &str = r#"{ ca: "${secret('CA')}" }"#;

fn deploy(site: &Site, port: &str) {
    site.write("app.yaml", application(JSON, port));
    site.succeeds("undeploy app");
    site.succeeds("deploy app.yaml");
}

#[track_caller]
fn assert_refused(site: &Site, port: &str, part: &str) {
    deploy(site, port);
    let output = site.fermata("port test app/it").output().unwrap();
    assert_holds(&String::from_utf8_lossy(&output.stdout), part);
    assert_eq!(output.status.code(), Some(1));
}

#[tokio::test]
async fn a_port_needs_the_right_password_and_a_trusted_certificate() {
    let (site, queue) = (site(), Queue::new(json!({})));
    let databases = [Dialect::Postgres, Dialect::MariaDb].map(Database::new);
    let _node = crate::node_with(&site, "application: app", "").await;
    let sql = |it: &Database| format!("receive: sql, {}, query: SELECT 1", it.options());
    for (port, refusal) in [
        (sql(&databases[0]), "password authentication failed"),
        (sql(&databases[1]), "Access denied"),
        (RemoteFolder::new(Protocol::Ftp).options("send"), "530"),
        (RemoteFolder::new(Protocol::Ftps).options("receive"), "530"),
        (queue.options("send"), "the login was refused"),
        (queue.options("receive"), "the login was refused"),
        (Mailbox::default().options() + ", to: a@b.example", "535"),
        (Mailbox::default().smtps_options() + ", to: a@b.example", "535"),
    ] {
        deploy(&site, &port);
        assert_holds(&site.succeeds("port test app/it"), " as fermata with TLS");
        assert_refused(&site, &port.replace(PASSWORD, "wrong"), refusal);
        assert_refused(
            &site,
            &port.replace(TRUST, "true"),
            "from no trusted authority; name its own in `tls.ca`",
        );
        assert_refused(&site, &port.replace("@127.0.0.1", "@localhost"), "not valid for name");
    }
}

#[tokio::test]
async fn it_names_what_is_wrong_beyond_the_login() {
    let (site, database, queue) = (site(), Database::new(Dialect::Postgres), Queue::new(json!({})));
    let _node = crate::node_with(&site, "application: app", "").await;
    let query = format!("receive: sql, {}, query: SELECT id FROM odrers", database.options());
    assert_refused(&site, &query, "`query`: relation \"odrers\" does not exist");
    assert_refused(&site, &queue.options("send").replace(&queue.name, "none"), "no queue 'none'");
    let folder = RemoteFolder::new(Protocol::Sftp);
    folder.set_writable(false);
    assert_refused(&site, &folder.options("send"), "Permission denied");
    assert!(folder.names().is_empty());
}

#[tokio::test]
async fn an_sftp_port_takes_either_form_of_a_host_key_and_no_other_key() {
    let (site, folder) = (site(), RemoteFolder::new(Protocol::Sftp));
    let _node = crate::node_with(&site, "application: app", "").await;
    let fingerprint = |key: &str| {
        let mut keygen = std::process::Command::new("ssh-keygen");
        let line =
            keygen.arg("-lf").arg(cluster_tests::servers::path(key)).output().unwrap().stdout;
        String::from_utf8(line).unwrap().split(' ').nth(1).unwrap().to_owned()
    };
    let options = folder.options("send");
    let port = |login: &str, key| {
        format!(
            "{}, {login}, host_key: '{}'",
            options.split(", private").next().unwrap(),
            fingerprint(key)
        )
    };
    let (password, rsa) =
        (format!("password: \"{PASSWORD}\""), r#"private_key: "${secret('RSA_KEY')}""#);
    for port in [
        port(&password, "host_ed25519"),
        port(&format!("{rsa}, passphrase: \"{PASSWORD}\""), "host_rsa"),
    ] {
        deploy(&site, &port);
        assert_holds(&site.succeeds("port test app/it"), "may write to");
    }
    let export = |key| {
        let mut keygen = std::process::Command::new("ssh-keygen");
        let output = keygen.arg("-ef").arg(cluster_tests::servers::path(key)).output();
        String::from_utf8(output.unwrap().stdout).unwrap()
    };
    let wrapped = json!(export("user_ed25519.pub") + &export("host_rsa.pub")).to_string();
    let asked = format!("ED25519 key fingerprint is {}.", fingerprint("host_ed25519"));
    let pasted = r#"private_key: "${secret('KEY').replace('\\n', ' ')}", passphrase: needless"#;
    for port in [
        port(&password, "host_rsa").replace(&format!("'{}'", fingerprint("host_rsa")), &wrapped),
        port(pasted, "host_ed25519").replace(&fingerprint("host_ed25519"), &asked),
    ] {
        deploy(&site, &port);
        assert_holds(&site.succeeds("port test app/it"), "may write to");
    }
    assert_refused(&site, &port(&password, "user_ed25519"), &fingerprint("host_ed25519"));
    assert_refused(&site, &port(rsa, "host_rsa"), "`passphrase`");
    assert_refused(&site, &port("password: wrong", "host_rsa"), "the login of fermata was refused");
}
