//! A file of many items in each format that a port can take in parts.

use std::io::{self, Write};

pub struct Batch {
    pub name: &'static str,
    /// The options of the file's type, and those of its port.
    format: &'static str,
    port: &'static str,
    /// The number of the item `source`.
    number: &'static str,
    head: &'static str,
    item: fn(usize, &str) -> String,
    tail: fn(usize) -> String,
}

pub const BATCHES: [Batch; 5] = [
    Batch {
        name: "flat",
        format: "format: flat, promote: { Count: body.Tail.Count }, records: { Head: { tag: H }, \
            Item: { tag: I, delimiter: '|', repeat: true, fields: [Number, Text] }, Tail: { tag: T, delimiter: '|', fields: [Count] } }",
        port: "split: body.Item, item_type: Item",
        number: "source.body.Number",
        head: "H\r\n",
        item: |number, text| format!("I|{number}|{text}\r\n"),
        tail: |count| format!("T|{count}\r\n"),
    },
    Batch {
        name: "csv",
        format: "format: csv",
        port: "split: body, item_type: Item",
        number: "source.body.Number",
        head: "Number,Text\n",
        item: |number, text| format!("{number},\"{text}\n\"\n"),
        tail: |_| String::new(),
    },
    Batch {
        name: "xml",
        format: "format: xml, promote: { Day: body.Day }",
        port: "split: body.Items.Item, item_type: Item",
        number: "source.body.Number",
        head: "<?xml version='1.0'?>\n<p:File xmlns:p='urn:p'><Day>1</Day><Items>\n",
        item: |number, text| {
            format!("<p:Item><Number>{number}</Number><Text>{text}</Text></p:Item>\n")
        },
        tail: |_| "</Items></p:File>".into(),
    },
    Batch {
        name: "x12",
        format: "format: x12",
        port: "acknowledge: acks",
        number: "source.body.BIG.BIG02",
        head: "ISA*00*          *00*          *ZZ*ACME           *ZZ*US             *300101*0900*U*00401*000000001*0*P*:~\
            GS*IN*ACME*US*20300101*0900*7*X*004010~",
        item: |number, text| {
            format!("ST*810*{number:04}~BIG**{number}~NTE**{text}~SE*4*{number:04}~")
        },
        tail: |count| format!("GE*{count}*7~IEA*1*000000001~"),
    },
    Batch {
        name: "edifact",
        format: "format: edifact",
        port: "acknowledge: acks",
        number: "source.body.BGM.BGM02",
        head: "UNA:+.? 'UNB+UNOC:3+ACME+US+300101:0900+1'",
        item: |number, text| {
            format!("UNH+{number}+INVOIC:D:96A:UN'BGM+380+{number}'FTX+{text}'UNT+4+{number}'")
        },
        tail: |count| format!("UNZ+{count}+1'"),
    },
];

impl Batch {
    /// Its port `in` has this `transport`. The number of each item is added to `out/numbers`, as a line.
    pub fn application(&self, transport: &str) -> String {
        let Self { format, port, number, .. } = self;
        format!(
            "application: large
messages: {{ File: {{ {format} }}, Item: {{ format: json }}, Line: {{ format: text }} }}
maps: {{ line: {{ type: Line, body: \"${{{}}}\\n\" }} }}
ports:
  in: {{ {transport}, settle: 10ms, type: File, {port} }}
  acks: {{ send: file, folder: acks }}
  out: {{ send: file, folder: out, name: numbers, exists: append, ordered: true, filter: 'true', map: line }}",
            number
        )
    }

    /// The items are numbered from 1, and each has a text of this `length`.
    pub fn write(&self, count: usize, length: usize, output: &mut impl Write) -> io::Result<()> {
        output.write_all(self.head.as_bytes())?;
        let text = "x".repeat(length);
        (1..=count).try_for_each(|it| output.write_all((self.item)(it, &text).as_bytes()))?;
        output.write_all((self.tail)(count).as_bytes())
    }

    pub fn file(&self, count: usize, length: usize) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.write(count, length, &mut bytes).unwrap();
        bytes
    }
}

/// What has reached `out/numbers`.
pub fn numbers(site: &crate::Site) -> Vec<usize> {
    let text = std::fs::read_to_string(site.path("out/numbers")).unwrap_or_default();
    text.lines().map(|it| it.parse().unwrap()).collect()
}
