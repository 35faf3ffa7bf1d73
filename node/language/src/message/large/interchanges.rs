//! A large file of X12 or EDIFACT. Small interchanges in it stay whole. A large one is cut into
//! several that have its envelope, and is acknowledged with the last.

use super::{Label, Shipper, changed};
use crate::document::edi::EdiCodec;
use crate::document::edi::acknowledge::Report;
use crate::document::edi::cut::{Cut, CutKind, Cutter};
use crate::document::edi::syntax::Level;
use crate::document::{Charset, Parts, TextStream};
use crate::message::interchange::{Reader, joined, refusal};
use crate::{
    Application, DocumentError, Entry, Format, Limits, Open, ReceivePort, Refusal, Unwrapped,
};

/// How many rejected sets and groups the acknowledgements of a file may list, since they are stored
/// until its end.
const LISTED_MAX: usize = 20_000;

enum Step {
    /// An interchange, or sets that have none.
    Small(Vec<Cut>),
    /// The next of a large one.
    Large(Cut),
}

fn malformed(error: DocumentError) -> Refusal {
    Refusal::at("Malformed", &error)
}

fn walk(
    (format, codec): (&Format, &EdiCodec),
    open: Open<'_>,
    limits: &Limits,
    mut take: impl FnMut(Step, Charset) -> Result<(), Refusal>,
) -> Result<(), Refusal> {
    let (mut input, limit) = (open(), limits.message_bytes);
    let mut cutter =
        Cutter::new(codec, TextStream::new(format, &mut input, limit).map_err(malformed)?, limit);
    let (charset, mut held, mut bytes, mut is_large) =
        (cutter.stream.charset, Vec::<Cut>::new(), 0, false);
    while let Some(cut) = cutter.next().map_err(malformed)? {
        let is_end = cut.kind == CutKind::Trailer(Level::Interchange);
        let is_bare =
            held.first().unwrap_or(&cut).kind != CutKind::Header(Level::Interchange) && !is_large;
        bytes += cut.text.len();
        held.push(cut);
        if is_bare || (is_end && !is_large) {
            take(Step::Small(std::mem::take(&mut held)), charset)?;
        } else if is_large || bytes > Parts::BYTES {
            held.drain(..).try_for_each(|it| take(Step::Large(it), charset))?;
            is_large = !is_end;
        }
        bytes *= usize::from(!held.is_empty());
    }
    Ok(())
}

impl Application {
    /// Refuses the file for any flaw in an envelope that is to be cut. Returns the acknowledgements.
    pub(super) fn survey_interchanges(
        &self,
        port: &ReceivePort,
        format: (&Format, &EdiCodec),
        open: Open<'_>,
        limits: &Limits,
    ) -> Result<Vec<Vec<String>>, Refusal> {
        let (mut all, mut report, mut listed) = (Vec::new(), Report::default(), 0);
        let (entry, unwritable) =
            (&Entry::file(None, Default::default()), |why| Refusal::new("Malformed", why));
        walk(format, open, limits, |step, charset| {
            let cut = match step {
                Step::Large(cut) => cut,
                Step::Small(cuts) => {
                    let stray = cuts
                        .first()
                        .filter(|it| it.kind == CutKind::Stray)
                        .and_then(|it| it.flaw.as_ref());
                    return stray.map_or(Ok(()), |it| Err(refusal(it)));
                }
            };
            if let Some(flaw) = cut.flaw.as_ref().filter(|it| it.0.level != Level::Set) {
                return Err(refusal(flaw));
            }
            match (cut.kind, &port.acknowledge) {
                (CutKind::Set, Some(_)) => {
                    let reader = Reader {
                        application: self,
                        port,
                        codec: format.1,
                        entry,
                        context: None,
                        charset,
                        unwrapped: Unwrapped::default(),
                        limits,
                    };
                    let text = cut.header.around(&cut.text, 1).map_err(unwritable)?;
                    let admitted =
                        reader.admit(&cut, &text, reader.encode(&text).map_err(unwritable)?);
                    report.note_set(&cut, admitted.err().map(|it| it.1));
                }
                (CutKind::Trailer(Level::Group), _) => report.note_group_trailer(&cut),
                (CutKind::Trailer(_), style) => {
                    listed += report.length;
                    let report = std::mem::take(&mut report);
                    all.push(
                        style
                            .as_ref()
                            .map_or(Ok(Vec::new()), |it| report.write(&cut.header, it.1))
                            .map_err(unwritable)?,
                    );
                }
                _ => {}
            }
            if listed + report.length > LISTED_MAX {
                return Err(Refusal::new(
                    "TooLarge",
                    format!(
                        "its acknowledgements would list more than {LISTED_MAX} groups and rejected sets"
                    ),
                ));
            }
            Ok(())
        })?;
        Ok(all)
    }

    pub(super) fn cut_interchanges(
        &self,
        format: (&Format, &EdiCodec),
        (id, acknowledgements): (&str, &[Vec<String>]),
        open: Open<'_>,
        limits: &Limits,
        shipper: &mut Shipper<'_>,
    ) -> Result<(), Refusal> {
        // The cuts of whole interchanges, or else sets of the large one that has this index.
        let (mut held, mut bytes, mut large, mut index) = (Vec::<Cut>::new(), 0, false, 0);
        let mut ship = |held: &mut Vec<Cut>, large: Option<(usize, bool)>, charset: Charset| {
            let cuts = std::mem::take(held);
            let (Some(first), count) =
                (cuts.first(), cuts.iter().filter(|it| it.kind == CutKind::Set).count())
            else {
                return Ok(());
            };
            let (text, label) = match large {
                None => (Ok(joined(&cuts)), Label::Interchanges),
                Some((index, is_last)) => {
                    let acknowledgements = acknowledgements
                        .get(index)
                        .ok_or_else(changed)?
                        .iter()
                        .filter(|_| is_last)
                        .cloned()
                        .collect();
                    (
                        first.header.around(&joined(&cuts), count),
                        Label::Sets { token: format!("{id} {index}"), acknowledgements },
                    )
                }
            };
            let bytes = text.ok().and_then(|it| charset.document(&it).ok()).ok_or_else(changed)?;
            shipper.ship(bytes, |_| Ok((label, count.max(1) as u64)))
        };
        let mut last_charset = Charset::UTF_8;
        walk(format, open, limits, |step, charset| {
            last_charset = charset;
            let (cuts, is_large) = match step {
                Step::Small(cuts) => (cuts, false),
                Step::Large(cut) if cut.kind == CutKind::Set => (vec![cut], true),
                Step::Large(cut) if cut.kind == CutKind::Trailer(Level::Interchange) => {
                    index += 1;
                    return ship(&mut held, Some((index - 1, true)), charset);
                }
                Step::Large(_) => return Ok(()),
            };
            let is_other_group =
                is_large && held.first().is_some_and(|it| it.header != cuts[0].header);
            if held.is_empty() || bytes > Parts::BYTES || is_large != large || is_other_group {
                ship(&mut held, large.then_some((index, false)), charset)?;
                (bytes, large) = (0, is_large);
            }
            bytes += cuts.iter().map(|it| it.text.len()).sum::<usize>();
            held.extend(cuts);
            Ok(())
        })?;
        ship(&mut held, None, last_charset)
    }
}
