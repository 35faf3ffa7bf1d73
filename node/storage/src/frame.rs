//! The framing of a protobuf record in a file: its length and its bytes, each with a checksum.
//!
//! The length is checked before it is used. So garbage never sizes an allocation, and a record
//! that was cut short (`UnexpectedEof`) can be told apart from one that is damaged (`InvalidData`).

use std::io::{self, Read, Write};

use bytes::Bytes;
use prost::Message;

pub(crate) fn write_checked(mut out: impl Write, record: &impl Message) -> io::Result<()> {
    let body = record.encode_to_vec();
    let length = u32::try_from(body.len())
        .map_err(|_| io::Error::other("a record is larger than 4 GiB"))?
        .to_le_bytes();
    [&length[..], &body].into_iter().try_for_each(|part| {
        out.write_all(part)?;
        out.write_all(&crc32fast::hash(part).to_le_bytes())
    })
}

pub(crate) fn read_checked<M: Message + Default>(mut input: impl Read) -> io::Result<M> {
    let mut length = [0; 4];
    input.read_exact(&mut length)?;
    verify(&mut input, &length)?;
    let mut body = vec![0; u32::from_le_bytes(length) as usize];
    input.read_exact(&mut body)?;
    verify(input, &body)?;
    Ok(M::decode(Bytes::from(body))?)
}

fn verify(mut input: impl Read, bytes: &[u8]) -> io::Result<()> {
    let mut checksum = [0; 4];
    input.read_exact(&mut checksum)?;
    if u32::from_le_bytes(checksum) != crc32fast::hash(bytes) {
        return Err(io::Error::new(io::ErrorKind::InvalidData, "a checksum does not match"));
    }
    Ok(())
}
