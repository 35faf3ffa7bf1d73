//! The list of formats. Each is a folder here with a [`FormatInfo`] named `INFO` and a [`Codec`].

mod bytes;
mod csv;
mod edifact;
pub(crate) mod flat;
mod json;
mod multipart;
mod text;
mod x12;
mod xml;

use std::sync::Arc;

pub(crate) use self::json::to_json;
use super::codec::{Codec, FormatInfo, FormatOption, OptionShape};

const VALIDATE: FormatOption = FormatOption::new(
    "validate",
    OptionShape::Flag,
    "false to take only the shape from its `schema`, and check no message against \
     that; by default, true",
);

/// `a, b or c`
macro_rules! either {
    ($a:ident $b:ident) => { concat!(stringify!($a), " or ", stringify!($b)) };
    ($a:ident $($rest:ident)+) => { concat!(stringify!($a), ", ", either!($($rest)+)) };
}

/// A format with no options is `folder: Variant = ItsCodec`, and one whose codec holds options is
/// `folder: Variant(ItsCodec)`. The folder has the format's name.
macro_rules! formats {
    ($($folder:ident: $variant:ident $(= $codec:ident)? $(($options:ident))?,)*) => {
        /// How a body is written: a format, with the options that its message type gave it.
        #[derive(Clone, Debug, PartialEq, Eq, Hash)]
        pub enum Format {
            $($variant $((Arc<$folder::$options>))?,)*
        }

        pub(crate) const FORMATS: &[&FormatInfo] = &[$(&$folder::INFO),*];
        pub(crate) const FORMAT_NAMES: &[&str] = &[$($folder::INFO.name),*];
        pub(crate) const FORMAT_HELP: &str =
            concat!("how the body is written: ", either!($($folder)*));

        impl Format {
            pub(crate) fn info(&self) -> &'static FormatInfo {
                match self {
                    $(Self::$variant { .. } => &$folder::INFO,)*
                }
            }

            pub(crate) fn codec(&self) -> &dyn Codec {
                match self {$(
                    $(Self::$variant => &$folder::$codec,)?
                    $(Self::$variant(codec) => Arc::<$folder::$options>::as_ref(codec),)?
                )*}
            }
        }
    };
}

// Formats with no signature are tried in this order, so the strictest of them comes first.
formats! {
    xml: Xml = XmlCodec,
    json: Json = JsonCodec,
    x12: X12(EdiCodec),
    edifact: Edifact(EdiCodec),
    flat: Flat(FlatCodec),
    csv: Csv(Dialect),
    multipart: Multipart = MultipartCodec,
    text: Text(TextCodec),
    bytes: Bytes = BytesCodec,
}
