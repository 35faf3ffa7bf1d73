//! Puts sets into an interchange, in two steps: each is addressed, which can fail, and then several
//! are sealed under control numbers, which cannot.

use jiff::Timestamp;

use super::EdiCodec;
use super::header::{Header, Party};
use super::nesting::Role;
use super::syntax::{Level, Segment, Separators, Standard, encoding_of};
use super::verdict::{key, pair};
use super::write::segments_of;
use crate::document::encoding::Charset;
use crate::document::{Document, WriteError};

/// X12's control numbers have nine digits.
pub(crate) const CONTROL_NUMBER_MAX: u32 = 999_999_999;

/// What a send port says of an envelope. What is empty has a default.
#[derive(Default)]
pub(crate) struct Address<'a> {
    pub(crate) parties: [Party<'a>; 2],
    /// X12: the sender and the receiver of the group, and what kind it is.
    pub(crate) group_parties: [&'a str; 2],
    pub(crate) group: &'a str,
    pub(crate) version: &'a str,
    /// EDIFACT: such as `UNOC:3`, and the application reference.
    pub(crate) syntax: &'a str,
    pub(crate) application: &'a str,
    pub(crate) is_test: bool,
    pub(crate) asks_receipt: bool,
    pub(crate) has_line_breaks: bool,
}

/// The numbers that were last used between a sender and a receiver.
#[derive(Clone, Copy, Debug, Default)]
pub struct ControlNumbers {
    pub interchange: u32,
    pub group: u32,
    pub set: u32,
}

pub struct Sealed {
    pub document: Document,
    /// The control numbers of the sets from each document.
    pub sets: Vec<Vec<String>>,
    /// What an acknowledgement calls it: each kind that may come, and its key.
    pub keys: Vec<(&'static [&'static str], String)>,
}

/// What is needed to gather addressed documents.
pub struct Destination {
    /// The same for all that share control numbers.
    pub partners: String,
    /// The same for all that can share an interchange.
    pub envelope: String,
}

/// The code of the group for the sets that are most often sent.
fn usual_group(set: &str) -> Option<&'static str> {
    const GROUPS: &str = "204 SM,210 IM,214 QM,270 HS,271 HB,276 HR,277 HN,278 HI,810 IN,812 CD,820 RA,824 AG,830 PS,832 SC,834 BE,835 HP,\
        837 HC,846 IB,850 PO,852 PD,855 PR,856 SH,860 PC,864 TX,865 CA,940 OW,945 SW,990 GF,997 FA,999 FA";
    GROUPS.split(',').find_map(|it| it.strip_prefix(set)?.strip_prefix(' '))
}

/// `flags` are whether it asks for a TA1, and whether it is a test.
pub(super) fn isa(
    [sender, receiver]: [Party<'_>; 2],
    repetition: &str,
    version: &str,
    flags: (bool, bool),
    separators: &Separators,
) -> Segment {
    let ids = [sender, receiver].map(|it| (format!("{:2}", it.qualifier), format!("{:15}", it.id)));
    let (blank, [asks, usage]) =
        (" ".repeat(10), [if flags.0 { "1" } else { "0" }, if flags.1 { "T" } else { "P" }]);
    let component = separators.component.to_string();
    let values = [
        "00", &blank, "00", &blank, &ids[0].0, &ids[0].1, &ids[1].0, &ids[1].1, "", "", repetition,
        version, "1", asks, usage, &component,
    ];
    Segment::new("ISA", &values)
}

fn or<'a>(given: &'a str, default: &'a str) -> &'a str {
    if given.is_empty() { default } else { given }
}

impl EdiCodec {
    /// A document's set in the envelope for an `address`, with numbers that are yet to be set.
    pub(crate) fn address(
        &self,
        document: &Document,
        address: &Address<'_>,
        separators: Separators,
    ) -> Result<Document, WriteError> {
        let (decoded, fail) = (document.decoded()?, WriteError::Document);
        let (source, first) = self
            .opening(decoded.text())
            .and_then(|it| Some((it.0, it.1?)))
            .ok_or_else(|| fail("it holds no set".into()))?;
        let mut header = match self.options.standard {
            Standard::X12 => self.x12_header(&source, &first, address, separators),
            Standard::Edifact => edifact_header(
                address,
                Separators { decimal: source.separators.decimal, ..separators },
            ),
        }
        .map_err(fail)?;
        header.line_end =
            if address.has_line_breaks && separators.segment != '\n' { "\r\n" } else { "" };
        let (mut sets, mut count) = (String::new(), 0);
        let inner = |it: &Separators| (it.component, it.repetition);
        let segments = match self.options.guide {
            // Only the schema knows where the old separators are data.
            Some(_)
                if inner(&source.separators) != inner(&header.separators)
                    && !document.has_several_sets() =>
            {
                let segments =
                    segments_of(document.xml()?.node(0), &self.options, source.separators.decimal)?;
                Vec::from_iter(segments.into_iter().map(|it| it.0))
            }
            _ => self.set_segments(decoded.text()).map(|it| it.1).collect(),
        };
        for segment in segments {
            count += usize::from(segment.tag == header.standard.tags(Level::Set).header);
            header.write(&segment, &mut sets).map_err(fail)?;
        }
        let text = header.around(&sets, count).map_err(fail)?;
        if let Some(syntax) =
            header.interchange.as_ref().filter(|it| it.tag == "UNB").map(|it| it.value(1))
        {
            let charset = Charset::configured(encoding_of(syntax.as_bytes()).unwrap_or("us-ascii"));
            if let Some(character) = text.chars().find(|it| !charset.holds(*it)) {
                return Err(fail(format!(
                    "{syntax} has no {character:?}; replace it, or give the envelope another `syntax`, such as UNOW:4"
                )));
            } else if !text.is_ascii() && self.charset_for(&text).name() != charset.name() {
                return Err(fail(format!(
                    "its type's `encoding` is not that of {syntax}; remove it, or change the envelope's `syntax`"
                )));
            }
        }
        Ok(Document::stored(document.format().clone(), self.encode(&text)?))
    }

    fn x12_header(
        &self,
        source: &Header,
        first: &Segment,
        address: &Address<'_>,
        mut separators: Separators,
    ) -> Result<Header, String> {
        let parties = address.parties.map(|it| Party { qualifier: or(it.qualifier, "ZZ"), ..it });
        let [group_sender, group_receiver] =
            [0, 1].map(|it| or(address.group_parties[it], parties[it].id));
        for id in [parties[0].id, parties[1].id, group_sender, group_receiver] {
            expect_length(id, 15)?;
        }
        parties.iter().try_for_each(|it| expect_length(it.qualifier, 2))?;
        let (kind, own_version) = (source.kind(first), source.version(first));
        let group = or(
            address.group,
            source.group.as_ref().map(|it| it.value(1)).or(usual_group(kind)).unwrap_or_default(),
        );
        if group.is_empty() || kind == "TA1" {
            return Err(format!(
                "the envelope needs a `group`: the code that GS01 has for the set {kind}"
            ));
        }
        let version = or(address.version, or(&own_version, or(&self.options.version, "004010")));
        let control_version = version
            .get(..5)
            .ok_or_else(|| format!("{version:?} is not a version such as 004010"))?;
        separators.repetition = separators.repetition.filter(|_| control_version >= "00402");
        let repetition = separators.repetition.unwrap_or('U').to_string();
        Ok(Header {
            interchange: Some(isa(
                parties,
                &repetition,
                control_version,
                (address.asks_receipt, address.is_test),
                &separators,
            )),
            group: Some(Segment::new(
                "GS",
                &[group, group_sender, group_receiver, "", "", "1", "X", version],
            )),
            ..Header::bare(Standard::X12, separators)
        })
    }
}

fn edifact_header(address: &Address<'_>, mut separators: Separators) -> Result<Header, String> {
    let [sender, receiver] = address.parties;
    [sender, receiver].iter().try_for_each(|it| expect_length(it.id, 35))?;
    let (syntax, version) =
        or(address.syntax, "UNOC:3").split_once(':').unwrap_or((address.syntax, "3"));
    separators.repetition = separators.repetition.or(Some('*')).filter(|_| version >= "4");
    let flag = |is_set| if is_set { "1" } else { "" };
    let values = [
        "",
        "",
        "",
        "",
        "1",
        "",
        address.application,
        "",
        flag(address.asks_receipt),
        "",
        flag(address.is_test),
    ];
    let interchange = Segment::new("UNB", &values)
        .with(1, &[syntax, version])
        .with(2, &[sender.id, sender.qualifier])
        .with(3, &[receiver.id, receiver.qualifier]);
    Ok(Header {
        has_advice: true,
        interchange: Some(interchange),
        ..Header::bare(Standard::Edifact, separators)
    })
}

fn expect_length(id: &str, longest: usize) -> Result<(), String> {
    if (1..=longest).contains(&id.chars().count()) {
        return Ok(());
    }
    Err(format!(
        "the envelope has room for 1 to {longest} characters, and not for {:?}",
        crate::excerpt(id)
    ))
}

fn opening(document: &Document) -> Result<(&EdiCodec, Header), String> {
    let codec = document.format().edi().ok_or("it is not EDI")?;
    let decoded = document.decoded().map_err(|it| it.to_string())?;
    Ok((codec, codec.opening(decoded.text()).ok_or("it has no envelope")?.0))
}

/// Of a document that has been addressed.
pub fn destination(document: &Document) -> Result<Destination, String> {
    let (codec, header) = opening(document)?;
    let [sender, receiver] = header.parties();
    let envelope = format!("{:?} {}", codec.options, header.around("", 0)?);
    Ok(Destination { partners: pair(header.standard, sender.id, receiver.id), envelope })
}

/// Makes one interchange of addressed documents that have the same [`Destination`].
pub fn seal(
    documents: &[Document],
    numbers: &mut ControlNumbers,
    now: Timestamp,
) -> Result<Sealed, String> {
    let first = documents.first().ok_or("there is nothing to send")?;
    let (codec, mut header) = opening(first)?;
    let next = |number: &mut u32| {
        *number = *number % CONTROL_NUMBER_MAX + 1;
        *number
    };
    let (time, [short_date, long_date]) = (
        now.strftime("%H%M").to_string(),
        ["%y%m%d", "%Y%m%d"].map(|it| now.strftime(it).to_string()),
    );
    match (header.standard, &mut header.interchange) {
        (Standard::X12, Some(isa)) => {
            isa.set(9, &[&short_date]);
            isa.set(10, &[&time]);
            isa.set(13, &[format!("{:09}", next(&mut numbers.interchange))]);
            if let Some(group) = &mut header.group {
                group.set(4, &[if isa.value(12) < "00400" { &short_date } else { &long_date }]);
                group.set(5, &[&time]);
                group.set(6, &[next(&mut numbers.group).to_string()]);
            }
        }
        (Standard::Edifact, Some(unb)) => {
            unb.set(4, &[if unb.component(1, 2) < "4" { &short_date } else { &long_date }, &time]);
            unb.set(5, &[next(&mut numbers.interchange).to_string()]);
        }
        (_, None) => return Err("it has no envelope".into()),
    }
    let (tags, width) =
        (header.standard.tags(Level::Set), if header.standard == Standard::X12 { 4 } else { 1 });
    let (mut text, mut sets) = (String::new(), Vec::new());
    for document in documents {
        let (decoded, mut controls) =
            (document.decoded().map_err(|it| it.to_string())?, Vec::<String>::new());
        for (role, mut segment) in codec.set_segments(decoded.text()) {
            match role {
                Role::Header(_) => {
                    controls.push(format!("{:0width$}", next(&mut numbers.set)));
                    segment.set(tags.control, &controls[controls.len() - 1..]);
                }
                Role::Trailer(_) => segment.set(2, &controls[controls.len() - 1..]),
                _ => {}
            }
            header.write(&segment, &mut text)?;
        }
        sets.push(controls);
    }
    let text = header.around(&text, sets.iter().map(Vec::len).sum())?;
    let charset = first.decoded().map_err(|it| it.to_string())?.charset;
    let bytes =
        charset.marked(charset.width(' ') > 1).document(&text).map_err(|it| it.to_string())?;
    let [sender, receiver] = header.parties();
    let key =
        |level| key(&pair(header.standard, sender.id, receiver.id), level, header.control(level));
    let keys: Vec<(&[&str], _)> = match header.standard {
        Standard::X12 => {
            vec![(&["997", "999"], key(Level::Group)), (&["TA1"], key(Level::Interchange))]
        }
        Standard::Edifact => vec![(&["CONTRL"], key(Level::Interchange))],
    };
    Ok(Sealed { document: Document::stored(first.format().clone(), bytes), sets, keys })
}
