//! Callers in a closed loop over HTTP/1.1. They share the cores with the nodes, so they are lean.

use std::cell::RefCell;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use futures::future::join_all;
use rand::distr::{Alphanumeric, SampleString};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Workload {
    /// One request, three steps in a worker, and the reply.
    Relay,
    /// A start, and then a message that finds it and gets its document back.
    Correlate,
    /// Only the start, which leaves an instance waiting.
    Start,
}

#[derive(Default)]
pub(crate) struct Samples {
    /// One for each workflow that has completed.
    pub(crate) latencies: Vec<Duration>,
    pub(crate) overloads: u64,
}

pub(crate) struct Caller {
    stream: BufReader<TcpStream>,
    payload: String,
}

impl Caller {
    pub(crate) async fn connect(address: SocketAddr) -> Self {
        let stream = TcpStream::connect(address).await.unwrap();
        stream.set_nodelay(true).unwrap();
        Self {
            stream: BufReader::new(stream),
            payload: Alphanumeric.sample_string(&mut rand::rng(), 1024),
        }
    }

    pub(crate) async fn post(&mut self, port: &str, key: &str, body: &str) -> (u16, String) {
        let length = body.len();
        let request = format!(
            "POST /ports/{port} HTTP/1.1\r\nHost: localhost\r\nIdempotency-Key: {key}\r\nContent-Length: {length}\r\n\r\n{body}"
        );
        self.stream.write_all(request.as_bytes()).await.unwrap();
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            assert_ne!(self.stream.read_line(&mut head).await.unwrap(), 0, "the node has hung up");
        }
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
        let mut body = vec![0; length.parse().unwrap()];
        self.stream.read_exact(&mut body).await.unwrap();
        (head[9..12].parse().unwrap(), String::from_utf8(body).unwrap())
    }

    /// After a 429 it waits, and then sends the request again.
    async fn post_with_retry(
        &mut self,
        port: &str,
        key: &str,
        body: &str,
        samples: &RefCell<Samples>,
    ) -> String {
        loop {
            match self.post(port, key, body).await {
                (200 | 202, reply) => return reply,
                (429, _) => samples.borrow_mut().overloads += 1,
                (status, problem) => panic!("{status}: {problem}"),
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }

    async fn run(&mut self, workload: Workload, samples: &RefCell<Samples>) {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let (id, started) = (COUNT.fetch_add(1, Ordering::Relaxed).to_string(), Instant::now());
        let job = format!(r#"{{"id":"{id}","hops":0,"payload":"{}"}}"#, self.payload);
        if workload == Workload::Relay {
            let reply = self.post_with_retry("bench/relay", &id, &job, samples).await;
            assert!(reply.contains(r#""hops":3"#) && reply.contains(&self.payload), "{reply}");
        } else {
            self.post_with_retry("bench/start", &id, &job, samples).await;
        }
        if workload == Workload::Correlate {
            assert_eq!(
                self.post_with_retry("bench/finish", &id, &format!(r#"{{"id":"{id}"}}"#), samples)
                    .await,
                job
            );
        }
        samples.borrow_mut().latencies.push(started.elapsed());
    }
}

/// Spreads the callers over the nodes, and runs them for as long as `goes_on` says.
pub(crate) async fn drive(
    nodes: &[SocketAddr],
    workload: Workload,
    callers: usize,
    samples: &RefCell<Samples>,
    goes_on: impl Fn() -> bool,
) {
    let mut connected = Vec::new();
    for address in nodes.iter().cycle().take(callers) {
        connected.push(Caller::connect(*address).await);
    }
    let call = async |mut caller: Caller| {
        while goes_on() {
            caller.run(workload, samples).await;
        }
    };
    join_all(connected.into_iter().map(call)).await;
}
