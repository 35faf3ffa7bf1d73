//! How fast flat files and EDI are read into their XML, on one thread.

use std::time::Instant;

use bytes::Bytes;
use fermata_language::{Application, Limits, Source};

/// Each has a name, the options of a type, its start, the lines of an item, and its end for so many segments.
type Sample = (&'static str, &'static str, &'static str, &'static str, fn(usize) -> String);

pub(crate) const SAMPLES: [Sample; 4] = [
    (
        "positional",
        "format: flat, records: { Payment: { tag: P, fields: { Account: 16, Name: 35, Street: 35, Reference: 20, Currency: 3, \
         Amount: { width: 12, decimals: 2 } } } }",
        "",
        "PNO9386011117947 Nordic Hardware Supplies AS        Storgata 14, 0184 Oslo             INV-2030-004711     NOK000000125050\r\n",
        |_| String::new(),
    ),
    (
        "delimited",
        "format: flat, records: { Order: { tag: O, delimiter: '|', quote: '\"', fields: [Id, Customer, Day], \
         records: { Line: { tag: L, delimiter: '|', repeat: true, fields: [Item, Name, Count, Price] } } } }",
        "",
        "O|PO-004711|\"Nordic Hardware | Oslo\"|2030-01-31\r\nL|BOLT-M8-40|Hexagon bolt, zinc plated|100|4.95\r\nL|NUT-M8|Hexagon nut|100|1.25\r\n",
        |_| String::new(),
    ),
    (
        "X12",
        "format: x12, loops: { Line: [IT1, PID] }",
        "ST*810*0001~\nBIG*20300131*4711~\n",
        "IT1*1*100*EA*4.95**VP*BOLT-M8-40*UP*012345678905~\nPID*F****Hexagon bolt, zinc plated~\n",
        |count| format!("SE*{count}*0001~\n"),
    ),
    (
        "EDIFACT",
        "format: edifact, loops: { Line: [LIN, IMD, QTY, MOA, PRI] }",
        "UNH+1+INVOIC:D:96A:UN'\nBGM+380+4711'\n",
        "LIN+1++4000862141404:SRS'\nIMD+F++:::Hexagon bolt, zinc plated'\nQTY+47:100'\nMOA+203:495.00'\nPRI+AAA:4.95'\n",
        |count| format!("UNT+{count}+1'\n"),
    ),
];

pub(crate) fn speed() {
    let limits = &Limits::default();
    for (name, options, start, item, end) in SAMPLES {
        let yaml = format!("application: parsers\nmessages: {{ It: {{ {options} }} }}");
        let source =
            Source { files: [("app.yaml".into(), yaml.into())].into(), ..Source::default() };
        let (application, _) = Application::compile(&source, &[], limits).unwrap();
        let [small, large] = [3_000_000, 30_000_000].map(|size| {
            let text = String::from(start) + &item.repeat(size / item.len());
            let bytes = Bytes::from(format!("{text}{}", end(text.lines().count() + 1)));
            let mut times = [(); 7].map(|()| {
                let started = Instant::now();
                application.read_document("It", bytes.clone(), limits).unwrap();
                started.elapsed().as_secs_f64()
            });
            times.sort_by(f64::total_cmp);
            times[3]
        });
        println!(
            "{name}: {:.0} and {:.0} MB a second; 30 MB take {:.1} times as long as 3",
            3.0 / small,
            30.0 / large,
            large / small
        );
    }
}
