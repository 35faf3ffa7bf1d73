//! What HTTP's headers say of a body, in requests and responses alike: its charset and its packing.

use std::io::{self, Read};

use bytes::Bytes;
use bytesize::ByteSize;
use fermata_language::Refusal;
use flate2::bufread::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};
use reqwest::header::{CONTENT_ENCODING, CONTENT_TYPE, HeaderMap};

use crate::header::charset_in;

/// Each may unpack to the limit on a message. Nobody has a reason to use more than one.
const CODINGS_MAX: usize = 3;
/// How much is unpacked between two checks of the size.
const STEP_BYTES: u64 = 256 << 10;

pub fn charset(headers: &HeaderMap) -> Option<String> {
    charset_in(&String::from_utf8_lossy(headers.get(CONTENT_TYPE)?.as_bytes())).map(str::to_owned)
}

/// A body's `Content-Encoding`, in the order that it was applied.
pub struct Packing(Vec<Coding>);

#[derive(Clone, Copy)]
enum Coding {
    Gzip,
    Deflate,
}

impl Packing {
    /// `None` if the body is not packed.
    pub fn of(headers: &HeaderMap) -> Result<Option<Self>, Refusal> {
        let mut codings = Vec::new();
        for value in headers.get_all(CONTENT_ENCODING) {
            let value = String::from_utf8_lossy(value.as_bytes()).to_ascii_lowercase();
            for name in value.split(',').map(str::trim) {
                codings.push(match name {
                    "" | "identity" => continue,
                    _ if codings.len() == CODINGS_MAX => return Err(unsupported(&value)),
                    "gzip" | "x-gzip" => Coding::Gzip,
                    "deflate" => Coding::Deflate,
                    _ => return Err(unsupported(name)),
                });
            }
        }
        Ok((!codings.is_empty()).then_some(Self(codings)))
    }

    /// Stops as soon as the result is over `limit`, or `may_grow` refuses its size so far.
    pub fn unpack<E: From<Refusal>>(
        &self,
        packed: Bytes,
        limit: usize,
        mut may_grow: impl FnMut(usize) -> Result<(), E>,
    ) -> Result<Bytes, E> {
        self.0.iter().rev().try_fold(packed, |packed, coding| {
            let (mut rest, mut unpacked) = (&packed[..], Vec::new());
            let mut decoder = coding.decoder(&mut rest);
            while decoder.by_ref().take(STEP_BYTES).read_to_end(&mut unpacked).map_err(damaged)? > 0
            {
                if unpacked.len() > limit {
                    return Err(too_large(limit).into());
                }
                may_grow(packed.len() + unpacked.len())?;
            }
            drop(decoder);
            if !rest.is_empty() {
                return Err(damaged(io::Error::other("there are bytes after its end")).into());
            }
            unpacked.shrink_to_fit();
            Ok(unpacked.into())
        })
    }
}

impl Coding {
    fn decoder<'a>(self, packed: &'a mut &[u8]) -> Box<dyn Read + 'a> {
        // `deflate` means zlib's format, but .NET and others leave out its header (RFC 1950).
        let has_header = matches!(**packed, [method, flags, ..]
            if method & 0x0F == 8 && u16::from_be_bytes([method, flags]).is_multiple_of(31));
        match self {
            Self::Gzip => Box::new(MultiGzDecoder::new(packed)),
            Self::Deflate if has_header => Box::new(ZlibDecoder::new(packed)),
            Self::Deflate => Box::new(DeflateDecoder::new(packed)),
        }
    }
}

fn unsupported(name: &str) -> Refusal {
    let message =
        format!("the Content-Encoding \"{name:.60}\" is not supported; use gzip, deflate or none");
    Refusal { code: "UnsupportedEncoding", message, position: None }
}

fn damaged(error: io::Error) -> Refusal {
    let message = format!("the body cannot be unpacked as its Content-Encoding says: {error}");
    Refusal { code: "Malformed", message, position: None }
}

pub(super) fn too_large(limit: usize) -> Refusal {
    let limit = ByteSize(limit as u64);
    let message =
        format!("the body unpacks to over the limit of {limit} for a message (--max-message)");
    Refusal { code: "TooLarge", message, position: None }
}
