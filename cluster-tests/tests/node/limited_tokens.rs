//! A token that is limited to applications reaches nothing of the others.

use cluster_tests::{Node, Site};

use crate::{assert_holds, listed, lists, publish, site, text};

const TOKENS: &str = "
admin: { token: admin-0123456789, roles: [admin] }
shop:
  token: shop-01234567890
  roles: [admin]
  applications: [shop, till]
  secrets: [ERP]
  folders: [./shop/]
";

const HR: &str = "
application: hr
settings: { ceiling: 987654 }
messages: { Slip: { format: json } }
ports:
  audit: { send: worker, from: shop, filter: message.body.total > settings.ceiling }
";

async fn guarded() -> (Site, Node) {
    let mut site = site();
    site.write("tokens.yaml", TOKENS);
    site.write("hr.yaml", HR);
    site.token = Some("admin-0123456789".into());
    let node = site.start("node --tokens tokens.yaml").await;
    site.succeeds("deploy hr.yaml");
    (site, node)
}

fn write_shop(site: &Site, rest: &str) {
    let head = "application: shop\nsettings: { name: ERP }\nmessages: { Order: { format: json } }";
    site.write("shop.yaml", format!("{head}\n{rest}"));
}

#[tokio::test]
async fn it_deploys_only_what_stays_within_its_lists() {
    let (mut site, _node) = guarded().await;
    let port = |options: &str| format!("ports: {{ p: {{ {options} }} }}");
    let header = |value| {
        port(&format!("send: http, url: 'http://127.0.0.1:9', headers: {{ A: \"{value}\" }}"))
    };
    let steps = |steps: &str| format!("orchestrations: {{ o: {{ steps: [{steps}] }} }}");
    write_shop(&site, &header("${secret(settings.name)}"));
    site.succeeds("deploy shop.yaml --set name=PAYROLL");
    site.write("hr/slip.json", "{}");
    site.write("shop/order.json", "{}");
    std::os::unix::fs::symlink("../hr", site.path("shop/link")).unwrap();

    site.token = Some("shop-01234567890".into());
    for (rest, complaint) in [
        (port("send: discard, from: hr, filter: 'true'"), "the messages of hr"),
        (port("send: discard, from: '*', filter: 'true'"), "every application's messages"),
        (steps("receive: hr.Slip"), "the messages of hr"),
        (steps("receive: '*.Slip'"), "every application's messages"),
        (steps("receive: Order, { rules: hr.pay, facts: {} }"), "a policy of hr"),
        (header("${secret('PAYROLL')}"), r#"the secret "PAYROLL""#),
        (header("${secret(settings.name)}"), r#"the secret "PAYROLL""#),
        (header("${secret(message.body.name)}"), "whose name is computed"),
        (header("${['PAYROLL'].map(it, secret(it))[0]}"), "whose name is computed"),
        (header("${'PAYROLL'.secret()}"), "whose name is computed"),
        (port("receive: file, folder: hr"), r#"the folder "hr""#),
        (port("receive: file, folder: shop/../hr"), r#"the folder "hr""#),
        (port("receive: file, folder: shop/link/new"), r#"the folder "shop/link/new""#),
        (port("send: file, folder: shopping"), r#"the folder "shopping""#),
        (port("send: worker, backup: { send: file, folder: hr }"), r#"the folder "hr""#),
    ] {
        write_shop(&site, &rest);
        assert_holds(&site.fails("deploy shop.yaml"), complaint);
    }
    for rest in [
        port("send: file, folder: shop/out, from: till, filter: 'true'"),
        header("${secret('ERP')}"),
    ] {
        write_shop(&site, &rest);
        site.succeeds("deploy shop.yaml");
    }
}

#[tokio::test]
async fn no_link_leads_it_out_of_its_folders() {
    let (mut site, _node) = guarded().await;
    site.write("shop/order.json", "{}");
    let link = |name: &str, target: &str| {
        std::os::unix::fs::symlink(target, site.path(&format!("shop/{name}"))).unwrap();
    };
    link("dangling", "../hr/later");
    link("own", "later");
    // More links in a row than the system follows in one path.
    (0..41).for_each(|number| link(&format!("hop{number}"), &format!("hop{}", number + 1)));
    link("hop41", "../hr");

    site.token = Some("shop-01234567890".into());
    for (options, folder) in [
        ("receive: file, folder: shop/dangling", "shop/dangling"),
        ("send: file, folder: shop/dangling/out", "shop/dangling/out"),
        ("send: file, folder: shop, name: 'dangling/${message.id}'", "shop/dangling"),
        ("receive: file, folder: shop/hop0", "shop/hop0"),
    ] {
        write_shop(&site, &format!("ports: {{ p: {{ {options} }} }}"));
        assert_holds(&site.fails("deploy shop.yaml"), &format!("uses the folder {folder:?}"));
    }
    write_shop(&site, "ports: { p: { send: file, folder: shop/own, name: 'a/${message.id}' } }");
    site.succeeds("deploy shop.yaml");
}

#[tokio::test]
async fn it_sees_neither_the_copies_nor_the_near_misses_of_others() {
    let (mut site, _node) = guarded().await;
    write_shop(
        &site,
        "ports:
  in: { receive: api }
  routed: { receive: api, on_failure: route }
  own: { send: worker, filter: has(message.body.own) }",
    );
    site.succeeds("deploy shop.yaml");
    let missed = publish(&site, "shop/in", r#"{"total": 1}"#).await;
    publish(&site, "shop/routed", r#"{"total": 2}"#).await;
    let shared = publish(&site, "shop/in", r#"{"total": "many", "own": 1}"#).await;
    let theirs = publish(&site, "shop/in", r#"{"total": 999999}"#).await;
    site.write("edit.json", r#"{"total": "edited by hr"}"#);
    site.fermata(&format!("resume {shared} --body edit.json")).output().unwrap();
    let [miss] = lists(&site, &format!("message {missed}")).await;
    assert_holds(text(&miss, "reason"), "port hr/audit wants");

    site.token = Some("shop-01234567890".into());
    assert_eq!(listed(&site, "messages").len(), 3);
    assert_holds(&site.fails(&format!("message {theirs}")), "limited to the applications");
    assert_holds(&site.succeeds(&format!("message {shared} --body")), "many");
    let mut seen = String::new();
    for command in
        ["messages", "causes", &format!("message {missed}"), &format!("message {shared}")]
    {
        seen += &site.succeeds(&format!("{command} --json"));
    }
    seen += &format!("{:?}", site.fermata(&format!("resume {missed} --json")).output());
    seen += &format!("{:?}", site.client().get_trail(&missed).await.unwrap());
    assert_holds(&seen, "port shop/own wants");
    assert!(!seen.contains("hr/") && !seen.contains("987654"), "{seen}");
}

#[tokio::test]
async fn it_stops_and_starts_all_of_its_own_ports_and_no_others() {
    let (mut site, _node) = guarded().await;
    write_shop(&site, "ports: { in: { receive: api }, out: { send: worker } }");
    site.succeeds("deploy shop.yaml");
    assert_eq!(listed(&site, "port stop --all").len(), 3);

    site.token = Some("shop-01234567890".into());
    assert_holds(&site.fails("port start --all --app hr"), "no application");
    assert_eq!(site.succeeds("port start --all"), "started shop/out\nstarted shop/in\n");

    site.token = Some("admin-0123456789".into());
    assert_eq!(site.succeeds("port start --all"), "started hr/audit\n");
}
