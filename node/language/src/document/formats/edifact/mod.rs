//! The format `edifact`. What it shares with `x12` is in `document::edi`.

use super::x12::{COMPOSITES, LOOPS, SEPARATORS, VERSION};
use crate::document::codec::{FormatInfo, FormatOption, OptionShape, Structure};
pub(super) use crate::document::edi::EdiCodec;
use crate::document::encoding::ENCODING;
use crate::document::stored::Stored;

pub(super) const INFO: FormatInfo = FormatInfo {
    name: "edifact",
    title: "EDIFACT",
    extension: "edi",
    media_type: "application/edifact",
    structure: Structure::Tree,
    signatures: &["UNA", "UNB", "UNH"],
    options: &[
        FormatOption::new(
            "message",
            OptionShape::Text,
            "the kind of an EDIFACT message, such as INVOIC",
        ),
        VERSION,
        LOOPS,
        COMPOSITES,
        SEPARATORS,
        super::VALIDATE,
        ENCODING,
    ],
    compile: None,
    load: |stored| Some(EdiCodec::of(Stored::load(stored)?)),
};
