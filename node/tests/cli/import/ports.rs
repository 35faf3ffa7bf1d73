//! Bindings and pipelines.

use super::Imported;
use super::files::{
    annotated_schema, bindings, filter, map, node, options, pipeline, promoting, property_schema,
    receive_port, schema, send_port, xpath,
};
use crate::sandbox::{Exits, assert_holds};

const XML_RECEIVE: &str = "Microsoft.BizTalk.DefaultPipelines.XMLReceive";
const FROM_IN: &[&[(&str, u8, &str)]] = &[&[("BTS.ReceivePortName", 0, "In")]];
const TO_BILL: &str = r#"<Transforms><Transform FullName="Shop.ToBill"/></Transforms>"#;

fn folder(address: &str) -> (&str, &str, &str) {
    ("FILE", address, "")
}

fn imported(ports: &[String], more: &[(&str, String)]) -> Imported {
    let files = [
        ("Order.xsd", promoting("Order{Id Total:int}", &["Order/Total"])),
        ("Bill.xsd", schema("Bill{Number}")),
        ("Properties.xsd", property_schema(&[("Total", "int")])),
        ("ToBill.btm", map("Order", "Bill", &[("Number", node("Id"))])),
        ("Live.xml", bindings(ports)),
    ];
    Imported::of(&[&files, more].concat())
}

#[test]
fn filters_maps_retries_and_backups() {
    let large = filter(&[
        &[("BTS.MessageType", 0, "urn:Order#Order"), ("Shop.Total", 3, "99")],
        &[("Shop.Total", 0, "7")],
    ]);
    let backup = r#"<SecondaryTransport><Address>D:\Spare\%SourceFileName%</Address><TransportType Name="FILE"/></SecondaryTransport>"#;
    let ports = [
        receive_port("In", folder(r"\\files\orders\*.xml"), XML_RECEIVE, ""),
        send_port(
            "Large",
            ("HTTP", "https://erp.example/bills", ""),
            "",
            &format!("{large}{TO_BILL}{backup}"),
        ),
    ];
    let shop = imported(&ports, &[]).all_native();
    shop.passes(
        "
- { answer: Large, with: [{ status: 200 }, { status: 503 }] }
- { publish: In, type: Order, body: { Id: A, Total: 100 } }
- { publish: In, type: Order, body: { Id: B, Total: 20 } }
- { publish: In, type: Order, body: { Id: C, Total: 7 } }
- advance: 14m
- expect:
    messages: [reason: NoSubscriber]
    sent: { Large: [{ body: { Number: A }, to: 'https://placeholder.invalid/' }, { body: { Number: C }, backup: true, at: 14m }] }",
    );
    let live = shop.read("environments/Live.yaml");
    [
        "In_folder: files/orders",
        "Large_url: https://erp.example/bills",
        "Large_backup_folder: D/Spare",
    ]
    .iter()
    .for_each(|it| assert_holds(&live, it));
}

#[test]
fn each_adapter_has_its_address_only_in_the_environment_and_its_password_nowhere() {
    let login = [
        ("UserName", "shop"),
        ("Password", "hunter2"),
        ("SharedAccessKeyName", "shop"),
        ("SharedAccessKey", "hunter2"),
    ];
    let soap = [
        ("SecurityMode", "Transport"),
        ("TransportClientCredentialType", "Basic"),
        ("StaticAction", "urn:Bill"),
    ];
    let rest = [
        ("HttpMethodAndUrl", "PUT"),
        ("HttpHeaders", "Accept: text/xml\nAuthorization: Bearer hunter2"),
    ];
    let mail =
        [("SMTPHost", "partner.example"), ("From", "a@partner.example"), ("Subject", "${Bill}")];
    let adapters: [(_, _, &[_]); 8] = [
        ("FTP", "ftp://partner.example:21/in/%MessageID%.xml", &[]),
        ("SFTP", "sftp://partner.example:22/in/%datetime%.xml", &[]),
        ("HTTP", "https://partner.example/in?code=hunter2", &[]),
        ("WCF-BasicHttp", "https://partner.example/svc", &soap),
        ("WCF-WebHttp", "https://partner.example/api", &rest),
        ("SB-Messaging", "sb://partner.example/bills", &[]),
        ("MSMQ", r"FORMATNAME:DIRECT=OS:box\private$\bills", &[]),
        ("SMTP", "b@partner.example", &mail),
    ];
    let port = |(adapter, address, own): &(&str, &str, &[(&str, &str)])| {
        send_port(adapter, (adapter, address, &options(&[&login, *own].concat())), "", "")
    };
    let shop = imported(&Vec::from_iter(adapters.iter().map(port)), &[]).all_native();
    shop.sandbox.fermata("check out/Shop --env Live").exits(0);
    let (definition, live) =
        (shop.read("app.yaml") + &shop.read("ports.yaml"), shop.read("environments/Live.yaml"));
    assert!(!definition.contains("partner.example"), "{definition}");
    assert_eq!(live.matches("partner.example").count(), 9, "{live}");
    assert!(![&definition, &live, &shop.read("REPORT.md")].iter().any(|it| it.contains("hunter2")));
    ["secret('FTP_PASSWORD')", "action: urn:Bill", "method: PUT", "subject: $${Bill}"]
        .iter()
        .for_each(|it| assert_holds(&definition, it));
}

#[test]
fn an_envelope_is_taken_apart_before_the_ports_map() {
    let body = format!("<b:recordInfo body_xpath=\"{}\"/>", xpath("Batch/Orders"));
    let envelope =
        annotated_schema("Batch{Sender=us Orders{}}", "<b:schemaInfo is_envelope=\"yes\"/>", &body);
    let wrap = pipeline("Transmit", "XmlAsmComp", &[("EnvelopeDocSpecNames", "Shop.Batch")]);
    let ports = [
        receive_port("In", folder(r"C:\In\*"), XML_RECEIVE, TO_BILL),
        send_port("Out", folder(r"C:\Out\a.xml"), "Shop.Wrap", &filter(FROM_IN)),
    ];
    let order = |id| format!("<o:Order xmlns:o=\"urn:Order\"><Id>{id}</Id></o:Order>");
    let batch = |items: String| {
        format!("<b:Batch xmlns:b=\"urn:Batch\"><Orders>{items}</Orders></b:Batch>")
    };
    imported(&ports, &[("Batch.xsd", envelope), ("Wrap.btp", wrap)]).all_native().passes(&format!(
        "
- {{ publish: In, body: '{}' }}
- {{ publish: In, body: '{}' }}
- {{ publish: In, body: '{}', refused: its root is that of none of }}
- expect:
    sent:
      Out: [body: {{ Sender: us, Orders: {{ Bill: {{ Number: A }} }} }}, body: {{ Orders: {{ Bill: {{ Number: B }} }} }}, type: Batch]",
        batch(order("A") + &order("B")),
        order("C"),
        batch("<Other><Id>D</Id></Other>".into())
    ));
}

#[test]
fn a_flat_file_is_xml_between_its_ports() {
    let row = r#"<b:recordInfo structure="delimited" child_delimiter_type="char" child_delimiter=";" child_order="infix"/>"#;
    let row = annotated_schema(
        "Row{Id Name}",
        r#"<b:schemaInfo standard="Flat File" root_reference="Row"/>"#,
        row,
    );
    let files = [
        ("Row.xsd", row),
        ("Read.btp", pipeline("Receive", "FFDasmComp", &[("DocumentSpecName", "Shop.Row")])),
        ("Write.btp", pipeline("Transmit", "FFAsmComp", &[])),
    ];
    let out =
        |name, pipeline| send_port(name, folder(r"C:\Out\%MessageID%"), pipeline, &filter(FROM_IN));
    imported(&[receive_port("In", folder(r"C:\In\*"), "Shop.Read", ""), out("Xml", ""), out("Flat", "Shop.Write")], &files).all_native().passes(
        "- { publish: In, body: 7;Ann }\n- expect: { sent: { Xml: [{ type: Row, body: { Name: Ann } }], Flat: [text: 7;Ann] } }",
    );
}

#[test]
fn only_a_pipeline_that_validates_refuses_an_invalid_message() {
    let check = pipeline(
        "Receive",
        "XmlDasmComp",
        &[("ValidateDocument", "true"), ("DocumentSpecNames", "Shop.Order")],
    );
    let ports = [
        receive_port("In", folder(r"C:\In\*"), XML_RECEIVE, ""),
        receive_port("Strict", folder(r"C:\Strict\*"), "Shop.Check", ""),
        send_port(
            "Out",
            folder(r"C:\Out\%MessageID%"),
            "",
            &filter(&[&[("BTS.MessageType", 0, "urn:Order#Order")]]),
        ),
    ];
    imported(&ports, &[("Check.btp", check)]).all_native().passes(
        "
- { publish: In, body: '<Order xmlns=\"urn:Order\"/>' }
- { publish: Strict, body: '<Order xmlns=\"urn:Order\"/>', refused: InvalidMessage }
- { publish: Strict, body: { Id: A, Total: 1 } }
- expect: { sent: { Out: 2 } }",
    );
}

#[test]
fn a_port_that_is_left_to_do_lets_nothing_through() {
    let ports = [
        receive_port("In", folder(r"C:\In\*"), XML_RECEIVE, ""),
        receive_port("Signed", folder(r"C:\Signed\*"), "Shop.Unsign", ""),
        send_port("Sap", ("WCF-SAP", "sap://erp", ""), "", &filter(FROM_IN)),
    ];
    let shop = imported(&ports, &[("Unsign.btp", pipeline("Receive", "Acme.Unsigner", &[]))]);
    for (kind, name) in [("port", "Signed"), ("port", "Sap"), ("pipeline", "Unsign")] {
        assert_eq!(shop.artifact(kind, name)["result"], "manual");
    }
    shop.passes(
        "
- { publish: Signed, body: text, refused: 'not imported: Acme.Unsigner' }
- { publish: In, type: Order, body: { Id: A } }
- expect: { sent: { Sap: 0 }, messages: [{ state: suspended, reason: WCF-SAP }] }",
    );
}

#[test]
fn a_response_that_nobody_waits_for_is_routed_by_its_type() {
    let back = format!("<ReceivePipeline Name=\"{XML_RECEIVE}\"/>");
    let orders = filter(&[&[("BTS.MessageType", 0, "urn:Order#Order")]]);
    let ask = send_port("Ask", ("HTTP", "https://erp.example/", ""), "", &(back + &orders));
    let ports = [
        receive_port("In", folder(r"C:\In\*"), XML_RECEIVE, ""),
        ask.replacen("Name=\"Ask\"", "Name=\"Ask\" IsTwoWay=\"true\"", 1),
        send_port(
            "Bills",
            folder(r"C:\Out\a.xml"),
            "",
            &filter(&[&[("BTS.MessageType", 0, "urn:Bill#Bill")]]),
        ),
    ];
    imported(&ports, &[]).all_native().passes(
        "
- { answer: Ask, with: { body: '<b:Bill xmlns:b=\"urn:Bill\"><Number>7</Number></b:Bill>' } }
- { publish: In, type: Order, body: { Id: A, Total: 1 } }
- expect: { messages: [], sent: { Bills: [body: { Number: 7 }] } }",
    );
}

#[test]
fn the_address_of_a_port_that_is_left_to_do_shows_no_key() {
    let windows = options(&[("AuthenticationScheme", "Kerberos")]);
    let shop = imported(
        &[send_port(
            "Out",
            ("HTTP", "https://erp.example/?v=1&amp;code=hunter2", &windows),
            "",
            "",
        )],
        &[],
    );
    assert_holds(&shop.read("ports.yaml"), "https://erp.example/?v=1&code=***\n");
}

#[test]
fn a_key_in_a_url_is_a_secret_and_a_placeholder_is_no_address() {
    let operation = r#"<BtsHttpUrlMapping><Operation Name="Get" Method="PUT" Url="/bills?apikey=hunter2&amp;v=2"/></BtsHttpUrlMapping>"#;
    let login = options(&[
        ("AuthenticationScheme", "Basic"),
        ("UserName", "shop"),
        ("RequestTimeout", "90"),
    ]);
    let ports = [
        send_port(
            "Rest",
            (
                "WCF-WebHttp",
                "https://erp.example/api/",
                &options(&[("HttpMethodAndUrl", operation)]),
            ),
            "",
            "",
        ),
        send_port("Later", ("HTTP", "${Url}", &login), "", ""),
    ];
    let shop = imported(&ports, &[]).all_native();
    shop.sandbox.fermata("check out/Shop --env Live").exits(0);
    let written = shop.read("ports.yaml") + &shop.read("environments/Live.yaml");
    [
        "${settings.Rest_url}/bills?apikey=${secret('REST_APIKEY')}&v=2",
        "Rest_url: https://erp.example/api\n",
        "Later_username: shop",
        "timeout: 90s",
    ]
    .iter()
    .for_each(|it| assert_holds(&written, it));
}
