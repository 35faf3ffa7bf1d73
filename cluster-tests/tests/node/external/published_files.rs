//! Files that other systems have written.

use std::fs;

use cluster_tests::files_in;

use super::messages;
use crate::{delivered, site};

/// Each file, the options of its type, an expression over its body `b`, and that one's value.
const FILES: [(&str, &str, &str, &str); 12] = [
    (
        "adyen-chargeback.json",
        "format: json",
        "b.notificationItems[0].NotificationRequestItem.amount.value",
        "1000",
    ),
    (
        "biztalk-order-utf16.xml",
        "format: xml",
        "b.OrderLine[0].Product.Description",
        "Microsoft BizTalk Server 2013 Enterprise",
    ),
    (
        "camt.053.001.02.xml",
        "format: xml",
        "b.BkToCstmrStmt.GrpHdr.MsgId",
        "CAMT053RIB000000000001",
    ),
    ("cii-example8.xml", "format: xml", "b.ExchangedDocument.ID", "1100512149"),
    ("cii-xrechnung-01.01a.xml", "format: xml", "b.ExchangedDocument.ID", "123456XX"),
    ("dataloader-bom.csv", "format: csv", "b.map(r, r.column1)", r#"["row1-1","row2-1"]"#),
    (
        "datev-bookings.csv",
        "format: csv, columns: [Konto, BU-Schlüssel], decimal: ',', encoding: windows-1252",
        "b.map(r, r['Umsatz (ohne Soll/Haben-Kz)'] * 2)",
        "[49.90,11900.00]",
    ),
    (
        "pain.001.001.03.xml",
        "format: xml",
        "sum(b.CstmrCdtTrfInitn.PmtInf.CdtTrfTxInf.Amt.InstdAmt)",
        "11500000",
    ),
    ("shopify-order.json", "format: json", "b.order.total_price", "10.00"),
    ("shopify-orders.csv", "format: csv", "size(b)", "4"),
    ("shopify-products-multiline.csv", "format: csv", "size(b)", "41"),
    ("stripe-invoice-paid.json", "format: json", "b.data.object.amount_paid", "2000"),
];

#[test]
fn each_is_read_and_passes_through_byte_for_byte() {
    let paths = files_in(&messages("other"));
    assert_eq!(paths.len(), FILES.len());
    for (path, (name, options, expression, expected)) in paths.iter().zip(FILES) {
        let site = site();
        let definition = format!(
            r#"application: read
messages: {{ In: {{ {options} }}, Out: {{ format: text }} }}
ports:
  in: {{ receive: api, type: In }}
  copy: {{ send: file, folder: copy, name: '${{message.properties.FileName}}', filter: 'true' }}
  out: {{ send: file, folder: out }}
orchestrations:
  read:
    steps:
      - {{ receive: In, as: m }}
      - set: {{ b: '${{m.body}}' }}
      - {{ construct: Out, as: out, body: "${{string({expression})}}" }}
      - {{ send: out, port: out }}"#
        );
        site.write("app.yaml", definition);
        site.succeeds(&format!("run app.yaml {} --until-idle", path.display()));
        assert_eq!(delivered(&site, "out"), [expected], "{name}");
        assert!(
            fs::read(site.path("copy").join(name)).unwrap() == fs::read(path).unwrap(),
            "{name}"
        );
    }
}
