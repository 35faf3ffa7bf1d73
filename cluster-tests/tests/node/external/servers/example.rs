//! `examples/shipping`, with only its logins changed.

use std::fs;

use cluster_tests::example;
use cluster_tests::servers::{Database, Dialect, Mailbox, Protocol, RemoteFolder, path};

use crate::{assert_holds, site, until_idle};

#[tokio::test]
async fn shipping_polls_looks_up_uploads_and_mails() {
    let (site, database) = (site(), Database::new(Dialect::Postgres));
    let (carrier, mailbox) = (RemoteFolder::new(Protocol::Sftp), Mailbox::default());
    let read = |name| fs::read_to_string(example("shipping").join(name)).unwrap();
    database.run(&read("schema.sql"));
    let application = read("app.yaml").replace("'DB'", "'PASSWORD'").replace("'CARRIER'", "'KEY'");
    let sender =
        format!("sender: shop@{}\n    tls: {{ ca: \"${{secret('CA')}}\" }}", mailbox.domain);
    site.write("app.yaml", application.replace("sender: Shop <shop@example.com>", &sender));
    let settings = [
        format!("database=postgres://fermata@{}/{}", database.address, database.name),
        format!(
            "carrier=sftp://fermata@{}/~/{}",
            carrier.address,
            carrier.path.file_name().unwrap().display()
        ),
        format!("carrier_key={}", fs::read_to_string(path("host_rsa.pub")).unwrap()),
        format!("mail=smtp://{}", mailbox.address),
    ];
    let _node = site.start("node").await;
    let settings = settings.iter().flat_map(|it| ["--set", it]);
    assert!(site.fermata("deploy app.yaml").args(settings).output().unwrap().status.success());
    until_idle(&site).await;

    assert_eq!(database.run("SELECT * FROM shipments"), ["4711|19.90"]);
    assert_holds(
        &fs::read_to_string(carrier.path.join("order-4711.xml")).unwrap(),
        "<Value>19.90</Value>",
    );
    assert_eq!(mailbox.mails()[0]["recipients"][0], "ann@example.com");
}
