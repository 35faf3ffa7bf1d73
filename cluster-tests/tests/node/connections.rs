//! TLS, and the bounds on connections.

use cluster_tests::{Authority, PATIENCE, Site, eventually};
use fermata_client::{Client, Error};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::{assert_holds, node_with, site};

const TLS: &str = "--tls-cert api.crt --tls-key api.key";
const APPLICATION: &str = "application: a
messages: { A: { format: json } }
ports: { in: { receive: api }, out: { send: discard, filter: 'true' } }";

fn trusting(site: &Site, file: &str) -> Client {
    let client = Client::new([site.address.to_string()]).unwrap();
    client.with_tls_ca(std::fs::read(site.path(file)).unwrap()).unwrap()
}

#[tokio::test]
async fn a_certificate_is_replaced_without_a_restart() {
    let mut site = site();
    Authority::new("old").issue(&site, "api");
    std::fs::copy(site.path("api.ca"), site.path("old.ca")).unwrap();
    site.tls_ca = Some(site.path("old.ca"));
    let _node = node_with(&site, APPLICATION, TLS).await;
    let authority = reqwest::Certificate::from_pem(&std::fs::read(site.path("old.ca")).unwrap());
    let http = reqwest::Client::builder().add_root_certificate(authority.unwrap()).build().unwrap();
    let url = format!("https://{}/ports/a/in", site.address);
    assert_eq!(http.post(url).body("1").send().await.unwrap().status(), 202);
    assert!(http.get(site.url("/healthz")).send().await.is_err());

    Authority::new("new").issue(&site, "api");
    eventually("the new certificate", async || trusting(&site, "api.ca").get_status().await.ok())
        .await;
    assert!(matches!(trusting(&site, "old.ca").get_status().await, Err(Error::InvalidTls(_))));
}

#[test]
fn a_node_says_what_it_lacks_to_listen_beyond_loopback() {
    let site = site();
    Authority::new("one").issue(&site, "api");
    Authority::new("other").issue(&site, "other");
    site.write("tokens.yaml", "a: { token: 0123456789abcdef, roles: [admin] }");
    site.write("short.yaml", "a: { token: abc, roles: [admin] }");
    for (flags, cause) in [
        ("--listen 0.0.0.0:0".into(), "needs --tls-cert, --tls-key and --tokens"),
        (format!("--listen 0.0.0.0:0 {TLS}"), "needs --tokens"),
        ("--listen 0.0.0.0:0 --tokens tokens.yaml".into(), "needs --tls-cert and --tls-key"),
        ("--peer-listen 0.0.0.0:0".into(), "needs --peer-cert"),
        ("--tls-cert api.crt".into(), "--tls-cert needs --tls-key"),
        ("--tls-cert api.crt --tls-key other.key".into(), "not that of the certificate"),
        ("--tokens short.yaml".into(), "at least 16"),
    ] {
        assert_holds(&site.fails(&format!("node {flags}")), cause);
    }
    site.write("app.yaml", APPLICATION);
    site.succeeds("run app.yaml --until-idle --listen 0.0.0.0:0 --insecure");
    site.succeeds(&format!(
        "run app.yaml --until-idle --listen 0.0.0.0:0 {TLS} --tokens tokens.yaml"
    ));
}

/// All that the node says before it closes the connection.
async fn last_words(stream: &mut TcpStream) -> String {
    let mut said = Vec::new();
    tokio::time::timeout(PATIENCE, stream.read_to_end(&mut said)).await.expect("it is closed").ok();
    String::from_utf8_lossy(&said).into()
}

#[tokio::test]
async fn a_connection_that_is_silent_or_slow_is_closed() {
    let site = site();
    let _node = node_with(&site, APPLICATION, "--idle-timeout 1s").await;
    let starts = [
        ("", ""),
        ("GET /healthz HTTP/1.1\r\nHost: local", ""),
        ("GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n", "200 OK"),
        (
            "POST /ports/a/in HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n1",
            "--idle-timeout",
        ),
        ("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", ""),
    ];
    let closed = starts.map(async |(start, answer)| {
        let mut stream = TcpStream::connect(site.address).await.unwrap();
        stream.write_all(start.as_bytes()).await.unwrap();
        assert_holds(&last_words(&mut stream).await, answer);
    });
    futures::future::join_all(closed).await;
}

#[tokio::test]
async fn a_connection_over_the_limit_is_closed_at_once() {
    let site = site();
    let _node = site.start("node --max-connections 3 --idle-timeout 1h").await;
    let mut streams = Vec::new();
    for _ in 0..4 {
        streams.push(TcpStream::connect(site.address).await.unwrap());
    }
    let closed = streams.iter_mut().map(|stream| Box::pin(last_words(stream)));
    assert_eq!(futures::future::select_all(closed).await.0, "");
    drop(streams);
    site.client().get_status().await.unwrap();
}

#[tokio::test]
async fn a_caller_that_reads_slowly_gets_all_of_a_large_reply() {
    const ECHO: &str = "application: echo
messages: { Lump: { format: bytes } }
ports: { in: { receive: api, two_way: true } }
orchestrations: { echo: { steps: [{ receive: Lump, as: lump }, { reply: lump }] } }";
    const SIZE: usize = 24 << 20;
    let site = site();
    let _node = crate::node_with(&site, ECHO, "--idle-timeout 2s").await;
    let request = reqwest::Client::new().post(site.url("/ports/echo/in")).body(vec![7; SIZE]);
    let (mut response, mut read) = (request.send().await.unwrap(), 0);
    while let Some(chunk) = response.chunk().await.unwrap() {
        read += chunk.len();
        // 4 MB a second.
        tokio::time::sleep(std::time::Duration::from_nanos(250) * chunk.len() as u32).await;
    }
    assert_eq!(read, SIZE);
}
