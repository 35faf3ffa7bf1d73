//! What a receive port makes of X12 and EDIFACT: a message of each set, and acknowledgements.
//!
//! A flaw refuses as little as it can: its set, its group, or its interchange. What is refused is a
//! document that shows the same flaw when it is read again.

use bytes::Bytes;

use crate::document::edi::EdiCodec;
use crate::document::edi::acknowledge::{self, Rejection, Report};
use crate::document::edi::cut::{Cut, CutKind, Cutter};
use crate::document::edi::header::Header;
use crate::document::edi::nesting::{Cause, Flaw, unpadded};
use crate::document::edi::syntax::Level;
use crate::document::{Charset, FormatInfo, TextStream, excerpt};
use crate::{
    Admitted, Application, Body, Document, DocumentError, Draft, Entry, Format, Interchange,
    Limits, Map, Name, Payload, Piece, ReceivePort, Refusal, Unwrapped,
};

/// The type of the acknowledgements that a port makes.
const ACKNOWLEDGEMENT: &str = "Acknowledgement";
/// Of the sets and envelopes that are published in one transaction.
const CUTS_MAX: usize = 50_000;

/// An interchange that is too large for a message comes in parts, each of which has one of these.
pub(super) struct OfLarger<'a> {
    pub(super) token: &'a str,
    /// Those of the whole, with its last part.
    pub(super) acknowledgements: &'a [String],
}

/// One document of EDI, at one port.
pub(super) struct Reader<'a> {
    pub(super) application: &'a Application,
    pub(super) port: &'a ReceivePort,
    pub(super) codec: &'a EdiCodec,
    pub(super) entry: &'a Entry,
    pub(super) context: Option<&'a Map>,
    pub(super) charset: Charset,
    pub(super) unwrapped: Unwrapped,
    pub(super) limits: &'a Limits,
}

impl Application {
    /// Whether a port must see all of its interchanges in one partition, to notice a duplicate.
    pub fn takes_interchanges(&self, port: &ReceivePort) -> bool {
        !port.is_two_way && port.types.iter().any(|it| self.types[it].format.edi().is_some())
    }

    /// The port's first type of the standard that a document starts like.
    pub(super) fn edi_format(
        &self,
        port: &ReceivePort,
        start: &[u8],
    ) -> Option<(&Format, &EdiCodec)> {
        let name = FormatInfo::sniff(start).filter(|_| !port.is_two_way)?.name;
        let format =
            port.types.iter().map(|it| &self.types[it].format).find(|it| it.name() == name)?;
        Some((format, format.edi()?))
    }

    /// `None` unless it is EDI that can be cut into sets.
    pub(super) fn read_interchanges(
        &self,
        port: &ReceivePort,
        entry: &Entry,
        payload: &Payload,
        unwrapped: Unwrapped,
        larger: Option<&OfLarger<'_>>,
        limits: &Limits,
    ) -> Option<Vec<Piece>> {
        let (format, codec) = self.edi_format(port, &payload.bytes)?;
        let bytes = payload.bytes_for(format).ok()?;
        // Bytes that are not valid in one set must not hide the others. This encoding takes any.
        let (cuts, charset, error) = match cut_all(codec, format, &bytes) {
            Some(all @ (_, _, None)) => all,
            failed => {
                cut_all(codec, codec.bytewise(), &bytes).filter(|it| it.2.is_none()).or(failed)?
            }
        };
        let context = payload.context.as_ref();
        let reader =
            Reader { application: self, port, codec, entry, context, charset, unwrapped, limits };
        let refuse =
            |bytes, refusal| entry.refused(port, (bytes, Map::default()), refusal, unwrapped);
        let sets = count_sets(&cuts);
        if (1..sets).contains(&unwrapped.sets) {
            let why = format!(
                "the body holds {sets} sets in place of {}, and the rest of the interchange has been taken; \
                 edit what `fermata message ID --body` prints",
                unwrapped.sets
            );
            return Some(vec![refuse(bytes, Refusal::new("InvalidMessage", why))]);
        }
        let is_end = |it: &Cut| it.kind == CutKind::Trailer(Level::Interchange);
        let (cuts, rest) = match error {
            None => (&cuts[..], None),
            Some(refusal) if refusal.code == "TooLarge" => {
                return Some(vec![refuse(bytes, refusal)]);
            }
            // The interchanges before the damage are sound.
            Some(refusal) => {
                let sound = &cuts[..=cuts.iter().rposition(is_end)?];
                let rest = bytes.get(reader.encode(&joined(sound)).ok()?.len()..)?;
                let rest = [&reader.encode("").ok()?, rest].concat();
                (sound, Some(refuse(rest.into(), refusal)))
            }
        };
        let is_joined = |one: &Cut, next: &Cut| {
            !is_end(one) && next.kind != CutKind::Header(Level::Interchange)
        };
        let pieces = cuts.chunk_by(is_joined).map(|it| reader.interchange(it, larger));
        let pieces = pieces.collect::<Result<Vec<_>, _>>().ok()?;
        Some(pieces.into_iter().flatten().chain(rest).collect())
    }
}

/// As far as it can be cut, and why it can be cut no further. It is decoded as `format`.
fn cut_all(
    codec: &EdiCodec,
    format: &Format,
    mut bytes: &[u8],
) -> Option<(Vec<Cut>, Charset, Option<Refusal>)> {
    let (limit, mut cuts, mut count) = (4 * bytes.len(), Vec::<Cut>::new(), 0);
    let mut cutter =
        Cutter::new(codec, TextStream::new(format, &mut bytes, limit).ok()?, usize::MAX);
    let error = loop {
        match cutter.next() {
            Ok(None) => break None,
            Err(error) => break Some(Refusal::at("Malformed", &error)),
            Ok(Some(_)) if count == CUTS_MAX => {
                let stray = cuts.iter().find(|it| it.kind == CutKind::Stray);
                let why = format!(
                    "it has over {CUTS_MAX} sets and envelopes; drop it at a file, sftp or ftp port that takes only EDI"
                );
                break Some(
                    stray
                        .and_then(|it| it.flaw.as_ref())
                        .map_or(Refusal::new("TooLarge", why), refusal),
                );
            }
            Ok(Some(cut)) => {
                count += usize::from(!matches!(cut.kind, CutKind::Trailer(_)));
                cuts.push(cut);
            }
        }
    };
    Some((cuts, cutter.stream.charset, error))
}

fn count_sets(cuts: &[Cut]) -> u32 {
    cuts.iter().filter(|it| it.kind == CutKind::Set).count() as u32
}

pub(super) fn joined(cuts: &[Cut]) -> String {
    cuts.iter().map(|it| &*it.text).collect()
}

/// The refusal for a flaw of an envelope.
pub(super) fn refusal((flaw, position): &(Flaw, (u32, u32))) -> Refusal {
    Refusal::at("Malformed", &DocumentError::new(&flaw.message).at(*position))
}

impl Reader<'_> {
    pub(super) fn encode(&self, text: &str) -> Result<Bytes, String> {
        self.charset.document(text).map_err(|error| error.to_string())
    }

    /// `cuts` are those of an interchange, or those between two.
    fn interchange(
        &self,
        cuts: &[Cut],
        larger: Option<&OfLarger<'_>>,
    ) -> Result<Vec<Piece>, String> {
        let has_envelope = cuts[0].kind == CutKind::Header(Level::Interchange);
        let (header, whole) = (&*cuts[0].header, self.encode(&joined(cuts))?);
        let is_new = has_envelope && self.unwrapped.sets == 0;
        let reject = |refusal: Refusal, cause| {
            let properties = if has_envelope { header.properties(None) } else { Map::default() };
            // A part is never acknowledged by itself.
            let sets = larger.map_or(self.unwrapped.sets, |_| count_sets(cuts));
            let unwrapped = Unwrapped { sets, ..self.unwrapped };
            let refused =
                self.entry.refused(self.port, (whole.clone(), properties), refusal, unwrapped);
            let is_answer =
                |it: &Cut| acknowledge::ACKNOWLEDGEMENTS.contains(&header.kind(&it.segment));
            let is_told = is_new
                && larger.is_none_or(|it| !it.acknowledgements.is_empty())
                && self.port.acknowledge.is_some()
                && !cuts.iter().any(|it| it.kind == CutKind::Set && is_answer(it));
            let told = is_told.then(|| {
                acknowledge::rejection(header, cause).ok().map(|it| self.acknowledgement(&it))
            });
            Vec::from_iter([refused].into_iter().chain(told.flatten()))
        };
        if let Some(flawed) = cuts
            .iter()
            .filter_map(|it| it.flaw.as_ref())
            .find(|it| it.0.level == Level::Interchange)
        {
            return Ok(reject(refusal(flawed), flawed.0.cause));
        }
        let is_single = count_sets(cuts) == 1;
        let (mut pieces, mut report) = (Vec::new(), Report::default());
        let is_joined = |one: &Cut, next: &Cut| {
            one.kind != CutKind::Trailer(Level::Group) && next.kind != CutKind::Header(Level::Group)
        };
        for group in cuts.chunk_by(is_joined) {
            let (trailer, sets) =
                (&group[group.len() - 1], group.iter().filter(|it| it.kind == CutKind::Set));
            let of_sets = |sets| Unwrapped { sets, ..self.unwrapped };
            if let Some(flaw) = trailer.flaw.as_ref().filter(|it| it.0.level == Level::Group) {
                sets.for_each(|it| report.note_set(it, None));
                let bytes = self.encode(&trailer.header.around_group(&joined(group))?)?;
                let refusal = Refusal::new("Malformed", &flaw.0.message);
                pieces.push(self.entry.refused(
                    self.port,
                    (bytes, trailer.header.properties(None)),
                    refusal,
                    of_sets(count_sets(group).max(1)),
                ));
            } else {
                for set in sets {
                    // An interchange of one set stays byte for byte as it came.
                    let text =
                        if is_single { joined(cuts) } else { set.header.around(&set.text, 1)? };
                    let bytes = if is_single { whole.clone() } else { self.encode(&text)? };
                    let (piece, rejection) = match self.admit(set, &text, bytes.clone()) {
                        Ok(admitted) => (Piece::Message(admitted), None),
                        Err((refusal, rejection)) => {
                            let properties = set.header.properties(Some(&set.segment));
                            (
                                self.entry.refused(
                                    self.port,
                                    (bytes, properties),
                                    refusal,
                                    of_sets(1),
                                ),
                                Some(rejection),
                            )
                        }
                    };
                    report.note_set(set, rejection);
                    pieces.push(piece);
                }
            }
            if trailer.kind == CutKind::Trailer(Level::Group) {
                report.note_group_trailer(trailer);
            }
        }
        if !is_new {
            return Ok(pieces);
        }
        let acknowledgements = match (larger, &self.port.acknowledge) {
            (Some(larger), _) => larger.acknowledgements.to_vec(),
            (None, Some((_, style))) => report.write(header, *style)?,
            (None, None) => Vec::new(),
        };
        pieces.extend(acknowledgements.iter().map(|it| self.acknowledgement(it)));
        let ([sender, _], control) = (header.parties(), header.control(Level::Interchange));
        let duplicate = format!(
            "the interchange {} from {} has come before; terminate it or, if it is new, resume it with --body",
            excerpt(control),
            excerpt(sender.id)
        );
        Ok(vec![Piece::Interchange(Interchange {
            key: format!(
                "{:?} {:?} {:?} {}",
                header.standard,
                sender.qualifier,
                sender.id,
                unpadded(control)
            ),
            token: larger.map(|it| it.token.into()),
            as_duplicate: reject(Refusal::new("Duplicate", duplicate), Cause::Duplicate),
            pieces,
        })])
    }

    /// `text` and `bytes` are a document of that set alone.
    pub(super) fn admit(
        &self,
        set: &Cut,
        text: &str,
        bytes: Bytes,
    ) -> Result<Admitted, (Refusal, Rejection)> {
        let (Self { application, port, limits, .. }, header) = (self, &*set.header);
        let codec = |name: &Name| application.types[name].format.edi();
        let is_for_it = |it: &EdiCodec| {
            it.options.standard == header.standard
                && it.options.expect(header, &set.segment).is_ok()
        };
        let types = Vec::from_iter(
            port.types.iter().filter(|it| codec(it).is_some_and(is_for_it)).cloned(),
        );
        let payload = Payload { bytes, charset: None, context: self.context.cloned() };
        let admitted = match &set.flaw {
            Some((flaw, _)) => Err(Refusal::new("Malformed", &flaw.message)),
            None if types.is_empty() => {
                let kind = format!(
                    "{} {}",
                    excerpt(header.kind(&set.segment)),
                    excerpt(&header.version(&set.segment))
                );
                Err(Refusal::new(
                    "Unrecognised",
                    format!("no type of the port takes {}", kind.trim_end()),
                ))
            }
            None => application.admit_payload_as(&types, &payload, limits),
        };
        admitted
            .and_then(|it| application.map_and_split(port, self.entry.arrived(port, it), limits))
            .map_err(|refusal| {
                let rejection = match &set.flaw {
                    Some((flaw, _)) => Rejection { cause: flaw.cause, problem: None },
                    None if refusal.code == "Unrecognised" => {
                        Rejection { cause: Cause::Unsupported, problem: None }
                    }
                    None => {
                        let mut codecs =
                            types.iter().filter_map(codec).filter(|_| refusal.code == "Malformed");
                        Rejection {
                            cause: Cause::Content,
                            problem: codecs.find_map(|it| it.problem(text)),
                        }
                    }
                };
                (
                    Refusal {
                        message: format!("{}: {}", describe(header, set), refusal.message),
                        ..refusal
                    },
                    rejection,
                )
            })
    }

    fn acknowledgement(&self, text: &str) -> Piece {
        let bytes = self.codec.encode(text).unwrap_or_else(|_| Charset::marked_utf8(text));
        let body = Body::new(Document::stored(self.codec.plain().clone(), bytes));
        let mut draft =
            self.entry.arrived(self.port, Draft::new(ACKNOWLEDGEMENT.into(), Map::default(), body));
        draft.properties.remove("Port");
        Piece::Acknowledgement(draft)
    }
}

/// Such as `set 0002 of the interchange 000000025`.
fn describe(header: &Header, set: &Cut) -> String {
    let own = format!(
        "{} {}",
        header.standard.noun(Level::Set),
        excerpt(header.set_control(&set.segment))
    );
    match header.control(Level::Interchange) {
        "" => own,
        control => format!("{} of the interchange {}", own.trim_end(), excerpt(control)),
    }
}
