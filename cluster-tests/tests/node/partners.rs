//! The `receive: http` port: its routes, `verify`, and `--partner-listen`.

use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use cluster_tests::{Node, Site};
use jiff::Timestamp;
use reqwest::{Client, RequestBuilder};
use ring::hmac;
use serde_json::{Value, json};

use crate::{assert_holds, delivered, is_stored, listed, node_with, site, text, until_idle};

const SHOP: &str = r#"
application: shop
messages:
  Event: { format: json }
  Query: { format: json }
ports:
  one: { receive: http, method: GET, path: "/orders/{id}", type: Query, two_way: true }
  newest: { receive: http, method: GET, path: /orders/newest, type: Event }
  hook:
    receive: http
    type: Event
    id: message.body.id
    verify: { hmac: sha256, header: X-Proof, prefix: "sha256=", secret: "${secret('HOOK')}" }
  stripe: { receive: http, type: Event, verify: { scheme: stripe, secret: "${secret('HOOK')}" } }
  standard: { receive: http, type: Event, verify: { scheme: standard_webhooks, secret: "${secret('WHSEC')}" } }
  basic: { receive: http, type: Event, verify: { basic: { username: ann, password: "${secret('HOOK')}" } } }
  keyed: { receive: http, type: Event, verify: { api_key: "${secret('HOOK')}", header: X-Door } }
  unset: { receive: http, type: Event, verify: { api_key: "${secret('UNSET')}" } }
  out: { send: file, folder: out, filter: message.type == 'Event' }
orchestrations:
  status:
    steps:
      - { receive: Query, as: it }
      - { construct: Query, as: answer, body: { id: "${it.http.path.id}", page: "${it.http.query.page + 1}" } }
      - { reply: answer, status: 201, headers: { X-Id: "${it.http.path.id}" } }
"#;
const SECRET: &str = "open-sesame-4711";
const ADMIN: &str = "admin-0123456789abcdefghij";

/// Also returns where partners reach the application.
async fn shop() -> (Node, Site, Site, String) {
    let (mut site, outside) = (site(), site());
    site.write("secrets/HOOK", format!("{SECRET}\r\n"));
    site.write("secrets/WHSEC", format!("whsec_{}", BASE64_STANDARD.encode(SECRET)));
    site.write("tokens.yaml", format!("root: {{ token: {ADMIN}, roles: [admin] }}"));
    site.token = Some(ADMIN.into());
    let flags =
        format!("--secrets secrets --tokens tokens.yaml --partner-listen {}", outside.address);
    let url = outside.url("/in/shop");
    (node_with(&site, SHOP, &flags).await, site, outside, url)
}

fn sign(secret: &str, bytes: impl AsRef<[u8]>) -> hmac::Tag {
    hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()), bytes.as_ref())
}

async fn status(request: RequestBuilder) -> u16 {
    request.send().await.unwrap().status().as_u16()
}

#[tokio::test]
async fn a_get_is_answered_and_needs_a_token() {
    let (_node, site, outside, url) = shop().await;
    let client = Client::new();
    for base in [url.clone(), site.url("/in/shop")] {
        let get = || client.get(format!("{base}/orders/a%0D%0AX-Evil:%201?page=2"));
        assert_eq!(status(get()).await, 401);
        let response = get().bearer_auth(ADMIN).send().await.unwrap();
        assert_eq!((response.status().as_u16(), response.headers().get("x-evil")), (201, None));
        assert_eq!(response.headers()["x-id"], "a  X-Evil: 1");
        let body: Value = serde_json::from_str(&response.text().await.unwrap()).unwrap();
        assert_eq!(body, json!({ "id": "a\r\nX-Evil: 1", "page": 3 }));
    }
    assert_eq!(status(client.get(format!("{url}/orders/newest")).bearer_auth(ADMIN)).await, 202);
    let wrong = client.delete(format!("{url}/orders/1")).bearer_auth(ADMIN).send().await.unwrap();
    assert_eq!((wrong.status().as_u16(), wrong.headers()["allow"].to_str().unwrap()), (405, "GET"));
    for unknown in ["/in/shop/nothing", "/in/nothing/orders/1"] {
        assert_eq!(status(client.get(outside.url(unknown))).await, 401);
        assert_eq!(status(client.get(outside.url(unknown)).bearer_auth(ADMIN)).await, 404);
    }
    for inner in ["/", "/metrics", "/ports/shop/hook", "/fermata.v1.ClusterService/GetStatus"] {
        assert_eq!(
            status(client.post(outside.url(inner)).bearer_auth(ADMIN).body("{}")).await,
            404
        );
    }
    until_idle(&site).await;
    assert_eq!(delivered(&site, "out"), ["{}"]);
}

#[tokio::test]
async fn a_signed_webhook_counts_once_and_follows_its_secret() {
    let (_node, site, _outside, url) = shop().await;
    let hook = |secret: &str, body: &[u8]| {
        let proof = format!("sha256={}", hex::encode(sign(secret, body)));
        Client::new().post(format!("{url}/hook")).header("x-proof", proof).body(body.to_vec())
    };
    let body = br#"{ "id": 1 }"#;
    assert_eq!([status(hook(SECRET, body)).await, status(hook(SECRET, body)).await], [202, 202]);
    assert_eq!(status(hook(SECRET, br#"{"id":1,"attempt":2}"#)).await, 202);
    assert_holds(&site.succeeds("ports"), "another body");
    assert_eq!(status(hook("guess", body)).await, 401);
    assert_eq!(
        status(Client::new().post(format!("{url}/hook")).bearer_auth(ADMIN).body("{}")).await,
        401
    );
    assert_eq!(status(hook(SECRET, b"{}")).await, 400);

    let mut packed = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    packed.write_all(br#"{"id":2}"#).unwrap();
    assert_eq!(
        status(hook(SECRET, &packed.finish().unwrap()).header("content-encoding", "gzip")).await,
        202
    );

    site.write("secrets/HOOK", "rotated");
    assert_eq!(status(hook(SECRET, br#"{"id":3}"#)).await, 401);
    assert_eq!(status(hook("rotated", br#"{"id":3}"#)).await, 202);
    until_idle(&site).await;
    assert_eq!(delivered(&site, "out"), [r#"{ "id": 1 }"#, r#"{"id":2}"#, r#"{"id":3}"#]);
}

#[tokio::test]
async fn a_signed_time_must_be_recent() {
    let (_node, site, _outside, url) = shop().await;
    let now = Timestamp::now().as_second();
    for (time, expected) in [(now, 202), (now - 1_000, 401), (now + 1_000, 401)] {
        let signature = hex::encode(sign(SECRET, format!("{time}.[1]")));
        let stripe = Client::new().post(format!("{url}/stripe")).body("[1]");
        assert_eq!(
            status(stripe.header("stripe-signature", format!("t={time},v1=00,v1={signature}")))
                .await,
            expected
        );
    }
    for (time, expected) in [(now, 202), (now - 10, 202), (now - 1_000, 401)] {
        let signature = BASE64_STANDARD.encode(sign(SECRET, format!("m1.{time}.[2]")));
        let standard =
            Client::new().post(format!("{url}/standard")).body("[2]").header("webhook-id", "m1");
        let standard = standard
            .header("webhook-timestamp", time)
            .header("webhook-signature", format!("v1,AA== v1,{signature}"));
        assert_eq!(status(standard).await, expected);
    }
    until_idle(&site).await;
    assert_eq!(delivered(&site, "out"), ["[1]", "[2]"]);
}

#[tokio::test]
async fn credentials_let_in_and_are_never_stored() {
    let (_node, site, _outside, url) = shop().await;
    site.succeeds("port stop shop/out");
    let post = |port: &str| {
        Client::new().post(format!("{url}/{port}")).header("cookie", "session=crumb-4711")
    };
    assert_eq!(status(post("basic").basic_auth("ann", Some(SECRET))).await, 202);
    assert_eq!(
        status(post("keyed").header("x-door", SECRET).header("x-note", "note-4711")).await,
        202
    );
    assert_eq!(status(post("keyed").header("x-door", "guess")).await, 401);
    let refused = post("basic").basic_auth("ann", Some("guess")).send().await.unwrap();
    assert_holds(refused.headers()["www-authenticate"].to_str().unwrap(), "Basic");
    assert!(is_stored(&site, "note-4711"));
    for hidden in [SECRET, "crumb-4711", &BASE64_STANDARD.encode(format!("ann:{SECRET}"))] {
        assert!(!is_stored(&site, hidden), "{hidden}");
    }

    assert_eq!(status(post("unset").header("x-api-key", "")).await, 503);
    let ports = listed(&site, "ports");
    assert_holds(
        text(ports.iter().find(|it| it["name"] == "unset").unwrap(), "last_failure"),
        "UNSET",
    );
    assert_holds(&site.succeeds("deploy app.yaml"), "the secret UNSET is missing on node");
}

#[tokio::test]
async fn no_file_port_reaches_the_secrets() {
    let (_node, site, _outside, _) = shop().await;
    site.write(
        "thief.yaml",
        "{ application: thief, ports: { in: { receive: file, folder: secrets } } }",
    );
    assert_holds(&site.fails("deploy thief.yaml"), "the node's --secrets folder");
}

#[test]
fn openapi_describes_the_ports() {
    let site = site();
    site.write("app.yaml", SHOP);
    let document: Value =
        serde_json::from_str(&site.succeeds("explain app.yaml --openapi")).unwrap();
    let get = &document["paths"]["/in/shop/orders/{id}"]["get"];
    assert_eq!(
        (&get["parameters"][0]["name"], &get["security"]),
        (&json!("id"), &json!([{ "token": [] }]))
    );
    assert_eq!(
        get["responses"]["201"]["content"]["application/json"]["schema"]["$ref"],
        "#/components/schemas/Query"
    );
    assert_eq!(document["components"]["securitySchemes"]["hook-verify"]["name"], "X-Proof");
}

#[tokio::test]
async fn a_credential_in_a_repeated_url_is_not_stored_and_a_query_is_not_misread() {
    let (_node, site, _outside, url) = shop().await;
    let post = |query| {
        let request = Client::new().post(format!("{url}/keyed?{query}")).header("x-door", SECRET);
        request
            .header("referer", "https://shop.example/?page=second&api_key=hidden-4712")
            .body("{}")
    };
    assert_eq!(status(post("secretary=miss-marple&passwd=hidden-4713")).await, 202);
    assert_eq!(status(post("name=M%FCller")).await, 400);
    until_idle(&site).await;
    let stored =
        ["page=second&api_key=***", "miss-marple", "hidden-471"].map(|it| is_stored(&site, it));
    assert_eq!(stored, [true, true, false]);
}

#[tokio::test]
async fn an_operator_sees_which_request_a_message_was() {
    let (_node, site, _outside, url) = shop().await;
    site.succeeds("port stop shop/out");
    assert_eq!(
        status(Client::new().get(format!("{url}/orders/newest?shop=oslo")).bearer_auth(ADMIN))
            .await,
        202
    );
    let id = text(&listed(&site, "messages")[0], "id").to_owned();
    let shown = site.succeeds(&format!("message {id}"));
    assert!(
        shown.lines().any(|it| it.split_whitespace().eq(["http.query.shop", "oslo"])),
        "{shown}"
    );
    assert_holds(&site.succeeds(&format!("message {id} --json")), r#""http.method""#);
}
