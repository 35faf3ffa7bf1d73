//! Invoices race the end of their batch while the node is killed.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use cluster_tests::invoices::{self, Invoice, Outbox};
use cluster_tests::{Site, eventually, files_in, seeded};
use rand::Rng;
use tokio::time::sleep;

use crate::site;

const INVOICES: u32 = 3_000;
const YEARS: u32 = 4;
const KILLS: usize = 25;

#[tokio::test]
async fn through_an_api_port() {
    let site = site();
    let client = site.client();
    race(&site, async |invoices, sent| {
        let year = async |year| {
            for invoice in invoices.iter().filter(|it| it.year % YEARS == year) {
                invoice.publish(&client, "desk").await;
                sent.set(sent.get() + 1);
            }
        };
        futures::future::join_all((0..YEARS).map(year)).await;
    })
    .await;
}

#[tokio::test]
async fn through_a_file_port() {
    let site = site();
    race(&site, async |invoices, sent| {
        for invoice in invoices {
            site.write(&format!("inbox/{:06}.xml", invoice.number), invoice.xml());
            sent.set(sent.get() + 1);
            if invoice.number % 20 == 0 {
                let has_room = async || (files_in(&site.path("inbox")).len() < 30).then_some(());
                eventually("the port to take files", has_room).await;
            }
        }
    })
    .await;
}

async fn race(site: &Site, send: impl AsyncFnOnce(&[Invoice], &Cell<u32>)) {
    let mut random = seeded();
    let invoice = |number| Invoice { year: 2020 + random.random_range(0..YEARS), number };
    let invoices: Vec<_> = (0..INVOICES).map(invoice).collect();
    let mut kills: Vec<_> = (0..KILLS).map(|_| random.random_range(0..=INVOICES)).collect();
    kills.sort_unstable();

    let ports = "ports:\n  desk: { receive: api, type: Invoice }\n  inbox:\n    settle: 5ms\n";
    site.write("app.yaml", invoices::definition().replace("ports:\n  inbox:\n", ports));
    let mut node = site.start("node").await;
    site.succeeds("deploy app.yaml --set window=30ms --set closing=30ms");

    let (sent, outbox) = (Cell::new(0), RefCell::new(Outbox::default()));
    let kill = async {
        for at in kills {
            eventually("invoices to be sent", async || (sent.get() >= at).then_some(())).await;
            sleep(Duration::from_millis(random.random_range(0..40))).await;
            node.kill();
            // The reader empties the outbox, so a restart cannot tell by looking what it has sent.
            outbox.borrow_mut().collect(site);
            node = site.start("node").await;
        }
        node
    };
    let ((), node) = tokio::join!(send(&invoices, &sent), kill);
    let client = site.client();
    client.await_idle().await.unwrap();

    let mut outbox = outbox.into_inner();
    outbox.collect(site);
    outbox.assert_holds(&invoices);
    assert!(outbox.batches.len() > YEARS as usize, "no batch ended while invoices were sent");
    let counts = invoices::counts(&client).await;
    assert_eq!((counts.messages_suspended, counts.instances_suspended), (0, 0));
    assert_eq!((counts.messages_held, counts.instances_waiting), (0, 0));
    assert_eq!(counts.messages_received, u64::from(INVOICES));
    assert!(node.stop().await.success());
    for folder in ["inbox", "outbox/invoices", "outbox/batches"] {
        assert_eq!(files_in(&site.path(folder)), [""; 0].map(std::path::PathBuf::from));
    }
    println!("{} batches", outbox.batches.len());
}
