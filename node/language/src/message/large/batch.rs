//! A large flat file, CSV or XML at a port with `split`.

use std::sync::Arc;

use bytes::Bytes;

use super::{Content, Label, Shipper, changed, start_of, too_large};
use crate::document::{FormatInfo, Parts, Skeleton};
use crate::value::local_name;
use crate::{
    Admitted, Application, Body, Document, DocumentError, Draft, Entry, Format, Limits, Map,
    MessageType, Name, Open, PartOfBatch, ReceivePort, Refusal, Split,
};

/// How a port reads large files of one type.
struct Plan<'a> {
    message_type: &'a MessageType,
    /// The port's, except that a part may have no items.
    split: Arc<Split>,
    /// The path of the items, and the others that are read.
    items: Vec<Name>,
    kept: Vec<Vec<Name>>,
    open: Open<'a>,
    limits: &'a Limits,
}

impl<'a> Plan<'a> {
    /// Fails with the reason why a part would not give what the whole does.
    fn new(
        port: &ReceivePort,
        message_type: &'a MessageType,
        open: Open<'a>,
        limits: &'a Limits,
    ) -> Result<Self, String> {
        let (split, format) =
            (port.split.as_ref().ok_or("its port has no `split`")?, &message_type.format);
        Parts::format_of(format).ok_or_else(|| format!("{} is {format}", message_type.name))?;
        let is_table = matches!(format, Format::Csv(_));
        let source = split
            .items
            .item_source()
            .filter(|it| &*it.variable == "body" && it.path.is_empty() == is_table);
        let source = source.filter(|it| it.path.iter().all(|name| !name.starts_with(['@', '#'])));
        let items = source
            .ok_or("`split` is more than a path to the items, with any filter() and map()")?
            .path;
        let promotions = message_type.promote.iter().map(|it| &it.1);
        let others = promotions
            .chain(&message_type.when)
            .flat_map(|it| it.reads())
            .chain(split.items.reads().into_iter().skip(1));
        let kept = Vec::from_iter(others.filter(|it| &*it.variable == "body").map(|it| it.path));
        if kept.iter().any(|path| {
            path.iter().zip(&items).all(|(one, other)| local_name(one) == local_name(other))
        }) {
            return Err(format!(
                "`split`, or the `when` or `promote` of {}, reads all the items at once",
                message_type.name
            ));
        } else if !port.maps.is_empty() {
            return Err("its port has a `map`".into());
        }
        let split = Split { allows_empty: true, ..Split::clone(split) };
        Ok(Self { message_type, split: split.into(), items, kept, open, limits })
    }

    fn parts(&self) -> Parts<'_> {
        Parts {
            format: &self.message_type.format,
            open: self.open,
            items: &self.items,
            kept: &self.kept,
            limits: self.limits,
        }
    }

    /// Passes on whatever `take` fails with.
    fn each(
        &self,
        skeleton: &Skeleton,
        mut take: impl FnMut(Bytes) -> Result<(), Flaw>,
    ) -> Result<(), Refusal> {
        let mut refused = None;
        let cut = self.parts().each(skeleton, &mut |bytes| match take(bytes) {
            Ok(()) => Ok(()),
            Err(Flaw::Unreadable(error)) => Err(error),
            Err(Flaw::Refused(refusal)) => {
                Err(DocumentError::new(&refused.insert(refusal).message))
            }
        });
        cut.map_err(|error| refused.unwrap_or_else(|| Refusal::at("Malformed", &error)))
    }
}

#[derive(derive_more::From)]
enum Flaw {
    Unreadable(DocumentError),
    Refused(Refusal),
}

fn read_part(
    message_type: &MessageType,
    bytes: Bytes,
    limits: &Limits,
) -> Result<Body, DocumentError> {
    let format = Parts::format_of(&message_type.format).unwrap_or(&message_type.format).clone();
    let document = Document::read(
        format.clone(),
        bytes,
        &Limits { message_bytes: usize::MAX, ..limits.clone() },
    );
    // Only CSV's lines can be found again in the whole.
    document.map(Body::new).map_err(|error| {
        if format == Format::Xml { DocumentError::new(error.message()) } else { error }
    })
}

impl Application {
    pub(super) fn survey_batch(
        &self,
        port: &ReceivePort,
        open: Open<'_>,
        limits: &Limits,
    ) -> Result<Content, Refusal> {
        let (plan, skeleton) = self.recognise_large(port, open, limits)?;
        let (message_type, invalid) =
            (plan.message_type, |error: &DocumentError| Refusal::at("InvalidMessage", error));
        let is_table = matches!(message_type.format, Format::Csv(_));
        message_type
            .schema
            .iter()
            .filter(|_| !is_table)
            .try_for_each(|it| plan.parts().validate(it))
            .map_err(|it| invalid(&it))?;
        let mut size = 0;
        plan.each(&skeleton, |bytes| {
            let body = read_part(message_type, bytes, limits)?;
            if is_table {
                message_type.validate(&body)?;
            }
            let promoted = self.promote(message_type, (&body, None), &mut Map::default(), limits);
            promoted.map_err(|why| invalid(&DocumentError::new(why)))?;
            let mut batch = self.split(&plan.split, &body, limits)?;
            batch.part = Some(PartOfBatch { id: String::new(), size: 0, first: size });
            size += batch.size() as u64;
            Ok(self.check_items(&batch, None, limits)?)
        })?;
        if size == 0 && port.split.as_ref().is_some_and(|it| !it.allows_empty) {
            let why = "`split` selects no items; correct it, or give the port `allow_empty: true` if such a batch may be dropped";
            return Err(Refusal::new("InvalidMessage", why));
        }
        Ok(Content::Batch { type_name: message_type.name.to_string(), skeleton, size })
    }

    /// The one type that recognises the file, by its first part.
    fn recognise_large<'a>(
        &'a self,
        port: &ReceivePort,
        open: Open<'a>,
        limits: &'a Limits,
    ) -> Result<(Plan<'a>, Skeleton), Refusal> {
        let signed = FormatInfo::sniff(&start_of(open))
            .map(|it| it.name)
            .filter(|it| ["xml", "json"].contains(it));
        let mut types = self.types_named(&port.types)?;
        if types.iter().any(|it| Some(it.format.name()) == signed) {
            types.retain(|it| Some(it.format.name()) == signed);
        } else if types.iter().any(|it| !it.format.has_signature()) {
            types.retain(|it| !it.format.has_signature());
        }
        let (mut found, mut refusals) = (Vec::new(), Vec::new());
        for message_type in types {
            let plan =
                Plan::new(port, message_type, open, limits).map_err(|why| too_large(&why, limits));
            match plan.and_then(|plan| Ok((self.test_large(&plan)?, plan))) {
                Ok((skeleton, plan)) => found.push((plan, skeleton)),
                Err(refusal) => refusals.push((&message_type.name, refusal)),
            }
        }
        // As for a small file, the stricter format wins.
        found.sort_by_key(|it| matches!(it.0.message_type.format, Format::Csv(_)));
        match (&found[..], &refusals[..]) {
            ([(one, _), (other, _), ..], _)
                if one.message_type.format.name() == other.message_type.format.name() =>
            {
                let names = [one, other].map(|it| &*it.message_type.name).join(" and ");
                Err(Refusal::new(
                    "Ambiguous",
                    format!("both {names} recognise the document; give the port a `type`"),
                ))
            }
            ([], [(_, only)]) => Err(only.clone()),
            ([], _) => {
                let reasons = Vec::from_iter(
                    refusals.iter().map(|(name, it)| format!("{name}: {}", it.message)),
                );
                Err(Refusal::new(
                    "Unrecognised",
                    format!("no message type recognises the document ({})", reasons.join("; ")),
                ))
            }
            _ => Ok(found.swap_remove(0)),
        }
    }

    fn test_large(&self, plan: &Plan<'_>) -> Result<Skeleton, Refusal> {
        let (message_type, mut first) = (plan.message_type, None);
        let skeleton = plan.parts().skeleton().map_err(|error| Refusal::at("Malformed", &error))?;
        let stopped = plan.each(&skeleton, |bytes| {
            first = Some(read_part(message_type, bytes, plan.limits)?);
            Err(changed().into())
        });
        let Some(body) = first else { return stopped.map(|()| skeleton) };
        let tested = match message_type.format {
            Format::Flat(_) => self.test_when(message_type, &body, plan.limits),
            _ => self.test(message_type, &body, plan.limits),
        };
        tested.map(|()| skeleton).map_err(|why| Refusal::new("Unrecognised", why.to_string()))
    }

    pub(super) fn cut_batch(
        &self,
        port: &ReceivePort,
        (type_name, skeleton, whole): (&str, &Skeleton, PartOfBatch),
        open: Open<'_>,
        limits: &Limits,
        shipper: &mut Shipper<'_>,
    ) -> Result<(), Refusal> {
        let message_type = self.types.get(type_name).ok_or_else(changed)?;
        let plan = Plan::new(port, message_type, open, limits).map_err(|_| changed())?;
        plan.each(skeleton, |bytes| {
            let describe = |first| {
                let body = read_part(message_type, bytes.clone(), limits).map_err(|_| changed())?;
                let label = Label::Items {
                    type_name: type_name.into(),
                    part: PartOfBatch { first, ..whole.clone() },
                };
                Ok((label, self.split(&plan.split, &body, limits)?.size() as u64))
            };
            Ok(shipper.ship(bytes.clone(), describe)?)
        })
    }

    /// It has been recognised and checked with the rest of its file.
    pub(super) fn admit_part(
        &self,
        port: &ReceivePort,
        entry: &Entry,
        (type_name, part): (&str, &PartOfBatch),
        limits: &Limits,
    ) -> Result<Admitted, Refusal> {
        let (message_type, split) =
            self.types.get(type_name).zip(port.split.as_ref()).ok_or_else(changed)?;
        let body = read_part(message_type, entry.bytes.clone(), limits).map_err(|_| changed())?;
        let mut properties = Map::default();
        self.promote(message_type, (&body, None), &mut properties, limits)
            .map_err(|why| Refusal::new("InvalidMessage", why))?;
        let mut batch = self.split(split, &body, limits)?;
        batch.part = Some(part.clone());
        Ok(Admitted {
            draft: entry.arrived(port, Draft::new(message_type.name.clone(), properties, body)),
            original: None,
            batch: Some(batch),
        })
    }
}
