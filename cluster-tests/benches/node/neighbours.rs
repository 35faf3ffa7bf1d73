//! What large documents do to the small requests beside them.

use std::cell::Cell;
use std::hint::spin_loop;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use cluster_tests::invoices::with_lines;
use fermata_language::threads::CORES;
use tokio::time::sleep;

use crate::load::Caller;
use crate::median;

const ROUNDS: usize = 3;
const WINDOW: Duration = Duration::from_secs(6);
/// Between small requests. Without it, nearly all would fall between the large ones' commits.
const PAUSE: Duration = Duration::from_millis(5);

const APPLICATION: &str = "application: mixed
messages:
  Invoice: { format: xml, root: Invoice, schema: invoice.xsd, promote: { Number: body.ID } }
  Booking: { format: xml, root: Booking }
  Note: { format: json }
maps: { booking: { type: Booking, xslt: booking.xsl } }
ports:
  large: { receive: api, type: Invoice, two_way: true }
  small: { receive: api, type: Note, two_way: true }
  out: { send: discard }
orchestrations:
  large:
    steps:
      - { receive: Invoice, as: invoice }
      - { construct: Invoice, as: edited, from: invoice, edit: { ID: '2' } }
      - { construct: Booking, as: booking, from: edited, map: booking }
      - { send: edited, port: out }
      - { send: booking, port: out, await: delivery }
      - { construct: Note, as: done, body: {} }
      - { reply: done, to: invoice }
  small:
    steps: [{ receive: Note, as: note }, { reply: note }]";

pub(crate) async fn latency() {
    let attachment = cluster_tests::noise(10 << 20);
    let attached =
        with_lines(10).replace("<ID>1</ID>", &format!("<ID>1</ID><Note>{attachment}</Note>"));
    for (what, invoice) in [("90,000 lines", with_lines(90_000)), ("an attachment", attached)] {
        let site = crate::site();
        site.write("app/app.yaml", APPLICATION);
        site.write("app/invoice.xsd", include_str!("growth/invoice.xsd"));
        site.write("app/booking.xsl", include_str!("growth/booking.xsl"));
        let _node = site.start("node").await;
        site.succeeds("deploy app");
        let mut ratios = Vec::new();
        for round in 0..ROUNDS {
            let is_busy = AtomicBool::new(true);
            let spin = || {
                while is_busy.load(Relaxed) {
                    spin_loop();
                }
            };
            let busy = std::thread::scope(|scope| {
                (0..*CORES).for_each(|_| drop(scope.spawn(spin)));
                let measure = scope.spawn(|| measure_apart(site.address));
                let busy = measure.join().unwrap();
                is_busy.store(false, Relaxed);
                busy
            });
            let beside = std::thread::spawn({
                let address = site.address;
                move || measure_apart(address)
            });
            let done = Cell::new(0);
            let publish = async |_| {
                let mut caller = Caller::connect(site.address).await;
                while !beside.is_finished() {
                    let body =
                        format!("{invoice}<!-- {round} {} -->", done.replace(done.get() + 1));
                    let (status, reply) = caller.post("mixed/large", "", &body).await;
                    assert_eq!(status, 200, "{reply}");
                }
            };
            futures::future::join_all((0..*CORES).map(publish)).await;
            let beside = beside.join().unwrap();
            println!(
                "p99 {busy:.1?} beside busy loops, and {beside:.1?} beside {} invoices",
                done.get()
            );
            ratios.push(beside.div_duration_f64(busy));
        }
        println!(
            "invoices of {:.1} MiB with {what}: {:.1} times",
            invoice.len() as f64 / f64::from(1 << 20),
            median(ratios)
        );
    }
}

/// The p99 of small requests. It has a runtime of its own, which copies no large request meanwhile.
#[tokio::main(flavor = "current_thread")]
async fn measure_apart(address: SocketAddr) -> Duration {
    let (mut caller, mut latencies) = (Caller::connect(address).await, Vec::new());
    let end = Instant::now() + WINDOW;
    while Instant::now() < end {
        sleep(PAUSE).await;
        let started = Instant::now();
        assert_eq!(caller.post("mixed/small", "", "{}").await.0, 200);
        latencies.push(started.elapsed());
    }
    latencies.sort_unstable();
    latencies[latencies.len() * 99 / 100]
}
