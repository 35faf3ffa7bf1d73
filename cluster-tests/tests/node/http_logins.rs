//! The `auth`, `tls`, `proxy`, `form`, `edit` and `soap` of an `http` send port.

use std::sync::Arc;
use std::time::Duration;

use cluster_tests::Answer::{Hang, Raw, Status, WithBody};
use cluster_tests::{Authority, Node, Partner, Site};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::crypto::ring;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::rustls::{RootCertStore, ServerConfig};

use crate::{assert_holds, is_stored, listed, lists, node_with, publish, site, text, until_idle};

const SECRET: &str = "p<ss&word 4711";
const OAUTH: &str = r#"auth: { oauth2: { token_url: 'http://HOST/token', client_id: shop, client_secret: "${secret('KEY')}", scope: [a, b] } }"#;
const GRANT: &str = "grant_type=client_credentials&scope=a+b";

async fn relaying(site: &Site, partner: &Partner, options: &str) -> Node {
    let definition = format!(
        "
application: relay
messages: {{ Note: {{ format: json }}, Letter: {{ format: xml }} }}
ports:
  in: {{ receive: api }}
  out: {{ send: http, filter: true, {options} }}
"
    );
    site.write("secrets/KEY", SECRET);
    node_with(site, &definition.replace("HOST", &partner.address.to_string()), "--secrets secrets")
        .await
}

async fn send(site: &Site, bodies: impl IntoIterator<Item = impl ToString>) {
    for body in bodies {
        publish(site, "relay/in", &body.to_string()).await;
    }
    until_idle(site).await;
}

fn authorizations(partner: &Partner, body: &str) -> Vec<String> {
    partner.requests_with(body).iter().map(|it| it.header("authorization").into()).collect()
}

#[tokio::test]
async fn a_token_is_shared_and_is_renewed_once_after_a_401() {
    let (site, partner) = (site(), Partner::start().await);
    let _node = relaying(&site, &partner, &format!("url: 'http://HOST/', {OAUTH}")).await;
    let tokens = [
        r#"{"access_token":"first-token","expires_in":3600}"#,
        r#"{"access_token":"second-token","expires_in":"3600"}"#,
        r#"{"access_token":"third-token"}"#,
    ];
    partner.script(GRANT, tokens.map(|it| WithBody(200, it)));
    site.succeeds("port stop relay/out");
    for number in 0..20 {
        publish(&site, "relay/in", &number.to_string()).await;
    }
    site.succeeds("port start relay/out");
    until_idle(&site).await;
    // shop:p%3Css%26word+4711
    assert_eq!(authorizations(&partner, GRANT), ["Basic c2hvcDpwJTNDc3MlMjZ3b3JkKzQ3MTE="]);

    partner.script("20", [Status(401)]);
    partner.script("21", [Status(401), WithBody(401, "third-token is no good")]);
    send(&site, [20]).await;
    send(&site, [21]).await;
    assert_eq!(authorizations(&partner, "20"), ["Bearer first-token", "Bearer second-token"]);
    assert_eq!(authorizations(&partner, "21"), ["Bearer second-token", "Bearer third-token"]);
    let [suspended] = lists(&site, "messages").await;
    assert_holds(text(&suspended, "reason"), "the answer was 401: *** is no good");
    assert!(
        !["first-token", "second-token", "third-token", SECRET]
            .iter()
            .any(|it| is_stored(&site, it))
    );
}

#[tokio::test]
async fn a_token_that_has_ended_is_not_used_and_waiting_for_one_is_no_doubt() {
    let (site, partner) = (site(), Partner::start().await);
    let options = format!(
        "url: 'http://HOST/', delivery: at_most_once, timeout: 2s, retry: {{ interval: 1ms }}, {OAUTH}"
    );
    let _node = relaying(&site, &partner, &options).await;
    let tokens =
        [r#"{"access_token":"a","expires_in":0}"#, r#"{"access_token":"b","expires_in":0}"#];
    let busy = WithBody(400, r#"{"error":"temporarily_unavailable"}"#);
    partner.script(
        GRANT,
        [Hang, Status(503), busy].into_iter().chain(tokens.map(|it| WithBody(200, it))),
    );
    partner.script(
        GRANT,
        [WithBody(
            400,
            r#"{"error":"invalid_client","error_description":"c2hvcDpwJTNDc3MlMjZ3b3JkKzQ3MTE="}"#,
        )],
    );
    for number in 1..=3 {
        send(&site, [number]).await;
    }
    assert_eq!(
        ["1", "2", "3"].map(|it| authorizations(&partner, it).concat()),
        ["Bearer a", "Bearer b", ""]
    );
    assert_holds(
        text(&listed(&site, "messages")[0], "reason"),
        "/token: the answer was 400: invalid_client: ***",
    );
}

#[tokio::test]
async fn a_connection_that_never_opens_is_no_doubt() {
    let (site, partner) = (site(), Partner::start().await);
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = silent.local_addr().unwrap();
    let options =
        format!("url: 'https://{address}/', delivery: at_most_once, retry: {{ count: 0 }}");
    let _node = relaying(&site, &partner, &options).await;
    send(&site, [1]).await;
    assert_holds(text(&listed(&site, "messages")[0], "reason"), "DeliveryFailed");
}

#[tokio::test]
async fn a_partner_has_the_whole_timeout_to_read_a_request() {
    let (site, partner) = (site(), Partner::start().await);
    let slow = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = slow.local_addr().unwrap();
    let options = format!("url: 'http://{address}/', timeout: 2m, retry: {{ count: 0 }}");
    let _node = relaying(&site, &partner, &options).await;
    let body = format!("\"{}\"", "a".repeat(2 << 20));
    publish(&site, "relay/in", &body).await;
    let (mut stream, _) = slow.accept().await.unwrap();
    // The kernel keeps this time, and the HTTP client's own limit would be 30 s.
    tokio::time::sleep(Duration::from_secs(35)).await;
    stream.read_exact(&mut vec![0; body.len()]).await.unwrap();
    stream.write_all(b"HTTP/1.1 204 No Content\r\n\r\n").await.unwrap();
    until_idle(&site).await;
    assert!(listed(&site, "messages --state suspended").is_empty());
}

#[tokio::test]
async fn a_form_keeps_text_as_text_and_goes_through_the_proxy() {
    let (site, proxy) = (site(), Partner::start().await);
    let options = r#"url: 'http://127.0.0.1:9/pay', form: true, auth: { basic: { username: ann, password: b } },
        proxy: { url: 'http://HOST', username: bob, password: 'c%41' }"#;
    let _node = relaying(&site, &proxy, options).await;
    send(&site, [r#"{"a": "1&b=2 ü", "no": null, "tags": [1, 2], "to": {"name": "x"}}"#]).await;
    let [request] = &proxy.requests()[..] else { panic!("{:?}", proxy.requests()) };
    assert_eq!(request.target, "http://127.0.0.1:9/pay");
    assert_eq!(request.body, "a=1%26b%3D2+%C3%BC&tags=1&tags=2&to%5Bname%5D=x");
    let headers =
        ["content-type", "authorization", "proxy-authorization"].map(|it| request.header(it));
    assert_eq!(
        headers,
        ["application/x-www-form-urlencoded", "Basic YW5uOmI=", "Basic Ym9iOmMlNDE="]
    );
}

#[tokio::test]
async fn a_secret_goes_into_a_body_and_nowhere_else() {
    let (site, partner) = (site(), Partner::start().await);
    let options = r#"url: 'http://HOST/', edit: { Sender.SharedSecret: "${secret('KEY')}" }"#;
    let _node = relaying(&site, &partner, options).await;
    const SENT: &str =
        "<cXML><Sender><SharedSecret>p&lt;ss&amp;word 4711</SharedSecret></Sender></cXML>";
    partner.script(SENT, [WithBody(400, SENT)]);
    send(&site, ["<cXML><Sender><SharedSecret/></Sender></cXML>"]).await;
    assert_eq!(partner.requests_with(SENT).len(), 1);
    assert_holds(text(&listed(&site, "messages")[0], "reason"), "<SharedSecret>***</SharedSecret>");
    assert!(!is_stored(&site, "word 4711"));
}

#[tokio::test]
async fn a_soap_fault_is_tried_again_only_if_it_asks_for_that() {
    const FAULT: &[u8] = br#"<e:Envelope xmlns:e="http://schemas.xmlsoap.org/soap/envelope/"><e:Body>
        <e:Fault><faultcode>e:Server</faultcode><faultstring>busy</faultstring></e:Fault></e:Body></e:Envelope>"#;
    const SENT: &str = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<soap:Envelope \
        xmlns:soap=\"http://schemas.xmlsoap.org/soap/envelope/\"><soap:Body><Ping/></soap:Body></soap:Envelope>";
    let (site, partner) = (site(), Partner::start().await);
    let _node =
        relaying(&site, &partner, "url: 'http://HOST/', soap: true, retry: { interval: 1ms }")
            .await;
    partner.script(SENT, [Raw(503, &[("retry-after", "0")], FAULT), Raw(503, &[], FAULT)]);
    send(&site, ["<Ping/>"]).await;
    assert_eq!(partner.requests_with(SENT).len(), 2, "{:?}", partner.requests());
    assert_holds(text(&listed(&site, "messages")[0], "reason"), "SoapFault");
}

#[tokio::test]
async fn a_soap_success_that_is_cut_off_is_tried_again() {
    const CUT_OFF: &[u8] = b"HTTP/1.1 200 OK\r\nContent-Length: 200\r\n\r\n<e:Envelope";
    let (site, partner) = (site(), Partner::start().await);
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (address, behind) = (listener.local_addr().unwrap(), partner.address);
    tokio::spawn(async move {
        let (mut first, mut request) = (listener.accept().await.unwrap().0, Vec::new());
        // Closing with bytes unread would reset the connection, and the status might never arrive.
        while !request.ends_with(b"</soap:Envelope>") {
            request.push(first.read_u8().await.unwrap());
        }
        first.write_all(CUT_OFF).await.unwrap();
        drop(first);
        let mut second = listener.accept().await.unwrap().0;
        let mut onward = TcpStream::connect(behind).await.unwrap();
        tokio::io::copy_bidirectional(&mut second, &mut onward).await.ok();
    });
    let options = format!("url: 'http://{address}/', soap: true, retry: {{ interval: 1ms }}");
    let _node = relaying(&site, &partner, &options).await;
    send(&site, ["<Ping/>"]).await;
    assert_eq!((partner.requests().len(), listed(&site, "messages").len()), (1, 0));
}

/// Takes only clients with a certificate from `clients.ca`, and passes them on to the partner.
async fn guard(site: &Site, partner: &Partner) -> u16 {
    let read = |name| CertificateDer::from_pem_file(site.path(name)).unwrap();
    let mut authorities = RootCertStore::empty();
    authorities.add(read("clients.ca")).unwrap();
    #[expect(deprecated, reason = "it builds with a C compiler alone")]
    let provider = Arc::new(ring::default_provider());
    let verifier =
        WebPkiClientVerifier::builder_with_provider(authorities.into(), provider.clone())
            .build()
            .unwrap();
    let key = PrivateKeyDer::from_pem_file(site.path("server.key")).unwrap();
    let config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_client_cert_verifier(verifier)
        .with_single_cert(vec![read("server.crt")], key);
    let (acceptor, inner) = (TlsAcceptor::from(Arc::new(config.unwrap())), partner.address);
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let Ok(mut outside) = acceptor.accept(stream).await else { continue };
            let mut inside = TcpStream::connect(inner).await.unwrap();
            tokio::spawn(
                async move { tokio::io::copy_bidirectional(&mut outside, &mut inside).await },
            );
        }
    });
    port
}

#[tokio::test]
async fn a_client_certificate_is_shown_to_a_server_of_the_ports_own_authority() {
    let (site, partner) = (site(), Partner::start().await);
    Authority::new("servers").issue(&site, "server");
    Authority::new("clients").issue(&site, "clients");
    let pem = |name| std::fs::read_to_string(site.path(name)).unwrap();
    site.write("certs/ca.cer", CertificateDer::from_pem_file(site.path("server.ca")).unwrap());
    site.write("certs/own.pem", format!("\u{FEFF}{}", pem("clients.crt").replace('\n', "\r\n")));
    site.write("secrets/TLS", pem("clients.key"));
    let port = guard(&site, &partner).await;
    let options =
        |tls| format!("url: 'https://127.0.0.1:{port}/', retry: {{ count: 0 }}, tls: {{ {tls} }}");
    let identity = r#"cert: certs/own.pem, key: "${secret('TLS')}""#;
    let whole = format!("ca: certs/ca.cer, {identity}");
    for (number, tls) in [identity, "ca: certs/ca.cer", &whole].into_iter().enumerate() {
        let _node = relaying(&site, &partner, &options(tls)).await;
        send(&site, [number]).await;
    }
    assert_eq!(Vec::from_iter(partner.requests().into_iter().map(|it| it.body)), ["2"]);

    // Files that are joined with no line break, indented, or pasted on one line.
    let joined = pem("clients.ca").trim_end().to_owned() + "\u{FEFF}" + &pem("server.ca");
    site.write("certs/ca.cer", joined);
    site.write("certs/own.pem", pem("clients.crt").replace('\n', "\n  "));
    site.write("secrets/TLS", pem("clients.key").replace('\n', " "));
    let _node = relaying(&site, &partner, &options(&whole)).await;
    send(&site, [3]).await;
    assert_eq!(partner.requests().pop().unwrap().body, "3");

    let binary = PrivateKeyDer::from_pem_file(site.path("clients.key")).unwrap();
    for file in [(pem("clients.crt") + &pem("clients.key")).as_bytes(), binary.secret_der()] {
        site.write("certs/own.pem", file);
        assert_holds(&site.fails("check app.yaml"), "holds a private key");
    }
}

#[tokio::test]
async fn a_self_signed_server_is_trusted_by_its_own_certificate_name_and_dates() {
    let (site, partner) = (site(), Partner::start().await);
    Authority::new("clients").issue(&site, "clients");
    site.write("secrets/TLS", std::fs::read(site.path("clients.key")).unwrap());
    let servers = [
        ("127.0.0.1", 2999, "clients.crt"),
        ("other.example", 2999, "server.crt"),
        ("127.0.0.1", 2001, "server.crt"),
        ("127.0.0.1", 2999, "server.crt"),
    ];
    for (number, (name, last_year, ca)) in servers.into_iter().enumerate() {
        Authority::sign_itself(&site, "server", name, last_year);
        let port = guard(&site, &partner).await;
        let tls = format!(r#"ca: {ca}, cert: clients.crt, key: "${{secret('TLS')}}""#);
        let options =
            format!("url: 'https://127.0.0.1:{port}/', retry: {{ count: 0 }}, tls: {{ {tls} }}");
        let _node = relaying(&site, &partner, &options).await;
        send(&site, [number]).await;
    }
    assert_eq!(Vec::from_iter(partner.requests().into_iter().map(|it| it.body)), ["3"]);
}
