//! Reads what a partner's acknowledgement says of the sets that were sent to it.

use std::collections::HashMap;

use super::header::Header;
use super::nesting::unpadded;
use super::syntax::{Level, Segment, Standard};

#[derive(Clone, Debug)]
pub struct Verdict {
    /// As [`Sealed::keys`](super::envelope::Sealed::keys) has it.
    pub key: String,
    /// By the control numbers of the sets that it lists.
    listed: HashMap<String, &'static str>,
    of_others: &'static str,
}

const ACCEPTED: &str = "accepted";
const REJECTED: &str = "rejected";
/// It has arrived, and no more is said.
const RECEIVED: &str = "received";

/// Names the two ends of a connection, from the sender of the sets to their receiver.
pub(super) fn pair(standard: Standard, sender: &str, receiver: &str) -> String {
    format!("{standard:?} {sender:?} {receiver:?}")
}

pub(super) fn key(pair: &str, level: Level, control: &str) -> String {
    format!("{pair} {level:?} {}", unpadded(control))
}

impl Verdict {
    /// `None` unless these are the segments of an acknowledgement.
    pub(super) fn read(header: &Header, segments: impl Iterator<Item = Segment>) -> Option<Self> {
        let (mut subject, mut set, mut listed, mut of_others) =
            (None, String::new(), HashMap::new(), ACCEPTED);
        let by_letter =
            |code: &str| if matches!(code, "A" | "E" | "P") { ACCEPTED } else { REJECTED };
        let by_action = |code: &str| match code {
            "7" | "1" => ACCEPTED,
            "8" => RECEIVED,
            _ => REJECTED,
        };
        for segment in segments {
            match &*segment.tag {
                "AK1" => subject = Some((Level::Group, segment.value(2).to_owned())),
                "AK2" => set = unpadded(segment.value(2)).into(),
                "AK5" | "IK5" => _ = listed.insert(set.clone(), by_letter(segment.value(1))),
                "AK9" if by_letter(segment.value(1)) == REJECTED => {
                    (listed, of_others) = (HashMap::new(), REJECTED)
                }
                // Some partners list only the sets that they accept.
                "AK9" if segment.value(1) == "P" && listed.values().all(|it| *it == ACCEPTED) => {
                    of_others = REJECTED
                }
                "TA1" | "UCI" => {
                    subject = Some((Level::Interchange, segment.value(1).into()));
                    of_others = match &*segment.tag {
                        "UCI" => by_action(segment.value(4)),
                        _ if by_letter(segment.value(4)) == ACCEPTED => RECEIVED,
                        _ => REJECTED,
                    };
                }
                "UCM" => {
                    _ = listed
                        .insert(unpadded(segment.value(1)).into(), by_action(segment.value(3)))
                }
                _ => {}
            }
        }
        let ((level, control), [sender, receiver]) = (subject?, header.parties());
        Some(Self {
            key: key(&pair(header.standard, receiver.id, sender.id), level, &control),
            listed,
            of_others,
        })
    }

    /// `accepted`, `rejected` or `received`, of the set with this control number.
    pub fn status(&self, control: &str) -> &'static str {
        self.listed.get(unpadded(control)).copied().unwrap_or(self.of_others)
    }
}
