//! PostgreSQL's values. They are sent as text, which the server reads as whatever type the
//! statement needs, and come back in its binary forms.

use std::error::Error;
use std::fmt::{self, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::{Buf, Bytes, BytesMut};
use jiff::SignedDuration;
use jiff::civil::{DateTime, Time};
use postgres_protocol::types::inet_from_sql;
use serde_json::Value as Json;
use tokio_postgres::types::{Format, FromSql, IsNull, Kind, ToSql, Type, to_sql_checked};

use crate::sql::cell::Cell;

type Fallible<T> = Result<T, Box<dyn Error + Sync + Send>>;

const EPOCH: DateTime = DateTime::constant(2000, 1, 1, 0, 0, 0, 0);

/// A value that cannot be sent or read.
#[derive(Debug)]
pub(super) struct Unfit(String);

impl Error for Unfit {}

impl fmt::Display for Unfit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl ToSql for Cell {
    fn to_sql(&self, wanted: &Type, out: &mut BytesMut) -> Fallible<IsNull> {
        let text = match (self, wanted.kind()) {
            (Self::Null, _) => return Ok(IsNull::Yes),
            (_, Kind::Domain(base)) => return self.to_sql(base, out),
            (Self::Bytes(bytes), _) if *wanted == Type::BYTEA => {
                format!("\\x{}", hex::encode(bytes)).into()
            }
            // Documents hold bytes as Base64.
            (Self::Text(text), _) if *wanted == Type::BYTEA => {
                let advice = |_| {
                    Unfit("text for a bytea must be Base64; bytes() gives the text's own".into())
                };
                let bytes = BASE64_STANDARD.decode(String::from_iter(text.split_whitespace()));
                return Self::Bytes(bytes.map_err(advice)?.into()).to_sql(wanted, out);
            }
            (Self::Bytes(bytes), _) => {
                let advice = |_| {
                    Unfit(format!("these bytes are no text for a {wanted}; use base64.encode()"))
                };
                str::from_utf8(bytes).map_err(advice)?.into()
            }
            (Self::Json(_) | Self::List(_), Kind::Array(_)) => {
                array(&serde_json::from_str(&self.to_json()).map_err(|it| Unfit(it.to_string()))?)
                    .into()
            }
            _ => self.text(),
        };
        out.extend_from_slice(text.as_bytes());
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    fn encode_format(&self, _: &Type) -> Format {
        Format::Text
    }

    to_sql_checked!();
}

fn array(json: &Json) -> String {
    let quoted = |text: &str| format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""));
    match json {
        Json::Null => "NULL".into(),
        Json::Array(items) => format!("{{{}}}", Vec::from_iter(items.iter().map(array)).join(",")),
        Json::String(text) => quoted(text),
        other => quoted(&other.to_string()),
    }
}

impl<'a> FromSql<'a> for Cell {
    fn from_sql(of: &Type, mut raw: &'a [u8]) -> Fallible<Self> {
        let text = |raw: &[u8]| str::from_utf8(raw).map(String::from);
        let infinity =
            |is_past: bool| Self::Text(if is_past { "-infinity" } else { "infinity" }.into());
        Ok(match *of {
            Type::BOOL => Self::Bool(raw.try_get_u8()? != 0),
            Type::INT2 => Self::Int(raw.try_get_i16()?.into()),
            Type::INT4 => Self::Int(raw.try_get_i32()?.into()),
            Type::INT8 => Self::Int(raw.try_get_i64()?),
            Type::OID => Self::Int(raw.try_get_u32()?.into()),
            Type::FLOAT4 => Self::float(raw.try_get_f32()?),
            Type::FLOAT8 => Self::float(raw.try_get_f64()?),
            Type::NUMERIC => numeric(raw)?,
            Type::BYTEA => Self::Bytes(Bytes::copy_from_slice(raw)),
            Type::JSON => Self::Json(text(raw)?),
            // After the number of its format.
            Type::JSONB => Self::Json(text(raw.get(1..).unwrap_or_default())?),
            Type::XML => Self::Xml(text(raw)?),
            Type::UUID => Self::Text(uuid::Uuid::from_slice(raw)?.to_string()),
            Type::VOID => Self::Null,
            Type::DATE => match raw.try_get_i32()? {
                days @ (i32::MIN | i32::MAX) => infinity(days < 0),
                days => Self::Text(
                    EPOCH
                        .checked_add(SignedDuration::from_hours(24 * i64::from(days)))?
                        .date()
                        .to_string(),
                ),
            },
            Type::TIMESTAMP | Type::TIMESTAMPTZ => match raw.try_get_i64()? {
                micros @ (i64::MIN | i64::MAX) => infinity(micros < 0),
                micros => {
                    let time = EPOCH.checked_add(SignedDuration::from_micros(micros))?;
                    if *of == Type::TIMESTAMP {
                        Self::Text(time.to_string())
                    } else {
                        Self::Instant(time, 0)
                    }
                }
            },
            Type::TIME => Self::Text(time_of_day(raw.try_get_i64()?)),
            Type::TIMETZ => {
                let (time, seconds_west) = (time_of_day(raw.try_get_i64()?), raw.try_get_i32()?);
                let (sign, minutes) =
                    (if seconds_west > 0 { '-' } else { '+' }, seconds_west.abs() / 60);
                Self::Text(format!("{time}{sign}{:02}:{:02}", minutes / 60, minutes % 60))
            }
            Type::INTERVAL => {
                let (micros, days, months) =
                    (raw.try_get_i64()?, raw.try_get_i32()?, raw.try_get_i32()?);
                let (sign, whole, part) =
                    (if micros < 0 { "-" } else { "" }, micros / 1_000_000, micros % 1_000_000);
                let seconds = format!("{sign}{}.{:06}", whole.abs(), part.abs());
                Self::Text(format!(
                    "P{months}M{days}DT{}S",
                    seconds.trim_end_matches('0').trim_end_matches('.')
                ))
            }
            Type::INET | Type::CIDR => {
                let inet = inet_from_sql(raw)?;
                let is_host = *of == Type::INET
                    && inet.netmask() == if inet.addr().is_ipv4() { 32 } else { 128 };
                Self::Text(if is_host {
                    inet.addr().to_string()
                } else {
                    format!("{}/{}", inet.addr(), inet.netmask())
                })
            }
            _ => match of.kind() {
                Kind::Domain(base) => Self::from_sql(base, raw)?,
                Kind::Array(_) => Self::List(
                    Vec::from_sql(of, raw)
                        .map_err(|why| format!("{why}; put to_json() around it in the query"))?,
                ),
                Kind::Enum(_) => Self::Text(text(raw)?),
                _ if *of == Type::CHAR || <&str as FromSql>::accepts(of) => {
                    Self::Text(<&str>::from_sql(of, raw)?.into())
                }
                _ => {
                    let cast = if *of == Type::MONEY { "numeric" } else { "text" };
                    return Err(format!("its type is {of}; add ::{cast} to it in the query").into());
                }
            },
        })
    }

    fn from_sql_null(_: &Type) -> Fallible<Self> {
        Ok(Self::Null)
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}

fn time_of_day(micros: i64) -> String {
    let time = Time::midnight().checked_add(SignedDuration::from_micros(micros));
    time.map_or_else(|_| "24:00:00".into(), |it| it.to_string())
}

/// Its digits come in groups of four. `weight` is the power of 10,000 of the first group.
fn numeric(mut raw: &[u8]) -> Fallible<Cell> {
    let (count, weight) = (raw.try_get_u16()?, i32::from(raw.try_get_i16()?));
    let (sign, scale) = (raw.try_get_u16()?, usize::from(raw.try_get_u16()?));
    let groups = (0..count).map(|_| raw.try_get_u16()).collect::<Result<Vec<_>, _>>()?;
    let group = |power: i32| {
        usize::try_from(weight - power).ok().and_then(|at| groups.get(at)).map_or(0, |it| *it)
    };
    let mut text = String::from(match sign {
        0 => "",
        0x4000 => "-",
        0xD000 => return Ok(Cell::Text("Infinity".into())),
        0xF000 => return Ok(Cell::Text("-Infinity".into())),
        _ => return Ok(Cell::Text("NaN".into())),
    });
    write!(text, "{}", group(weight.max(0)))?;
    (0..weight).rev().try_for_each(|power| write!(text, "{:04}", group(power)))?;
    if scale > 0 {
        let end = text.len() + 1 + scale;
        text.push('.');
        (1..=scale.div_ceil(4))
            .try_for_each(|place| write!(text, "{:04}", group(-(place as i32))))?;
        text.truncate(end);
    }
    Ok(Cell::Number(text))
}
