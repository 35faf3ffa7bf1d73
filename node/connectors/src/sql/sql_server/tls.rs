//! TLS as TDS 7.4 starts it: the client and the server agree in a PRELOGIN packet each, and then
//! shake hands inside further such packets.
//!
//! The driver's own TLS needs a second cryptography library, and takes neither a key from a secret
//! nor a self-signed server. So this does the first exchange and the handshake, and then lets the
//! driver make its own first exchange in the clear, with a pipe that replays the server's answer.

use std::io::{self, Read};

use rustls::ClientConnection;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, copy_bidirectional, duplex};

use crate::net::{Login, Stream, explain};

const PRELOGIN: u8 = 0x12;
const RESPONSE: u8 = 0x04;
const HEADER_BYTES: usize = 8;
/// Until the login, a packet has at most 4,096 bytes.
const CONTENT_BYTES_MAX: usize = 4_096 - HEADER_BYTES;
const PIPE_BYTES: usize = 64 << 10;

const ENCRYPTION: u8 = 1;
const END_OF_OPTIONS: u8 = 0xFF;
const ENCRYPT_ON: u8 = 1;
const ENCRYPT_NOT_SUPPORTED: u8 = 2;
const ENCRYPT_REQUIRED: u8 = 3;
/// Each option is its number, offset and length. Then come the version, and the wish for encryption.
const REQUEST: [u8; 18] =
    [0, 0, 11, 0, 6, ENCRYPTION, 0, 17, 0, 1, END_OF_OPTIONS, 1, 0, 0, 0, 0, 0, ENCRYPT_ON];

pub(super) async fn connect(login: &Login) -> Result<Box<dyn Stream>, String> {
    let mut server = login.tcp().await?;
    let Some((client, name)) = login.tls_client()? else { return Ok(Box::new(server)) };
    let failed = |error: io::Error| explain(&error);
    write_message(&mut server, PRELOGIN, &REQUEST).await.map_err(failed)?;
    let mut answer = read_packet(&mut server).await.map_err(failed)?;
    match encryption(&mut answer) {
        Some(choice @ &mut (ENCRYPT_ON | ENCRYPT_REQUIRED)) => *choice = ENCRYPT_NOT_SUPPORTED,
        _ => return Err(Login::lacks_tls()),
    }

    let mut session =
        ClientConnection::new(client.config().clone(), name.clone()).map_err(|it| explain(&it))?;
    shake_hands(&mut session, &mut server).await.map_err(failed)?;
    let mut server =
        client.connect_with(name, server, |unused| *unused = session).await.map_err(failed)?;

    let (for_driver, mut driver) = duplex(PIPE_BYTES);
    tokio::spawn(async move {
        read_packet(&mut driver).await?;
        write_message(&mut driver, RESPONSE, &answer).await?;
        copy_bidirectional(&mut driver, &mut server).await
    });
    Ok(Box::new(for_driver))
}

/// The byte of a PRELOGIN message that says whether there is encryption.
fn encryption(message: &mut [u8]) -> Option<&mut u8> {
    let mut options = message.chunks_exact(5).take_while(|it| it[0] != END_OF_OPTIONS);
    let offset =
        options.find(|it| it[0] == ENCRYPTION).map(|it| u16::from_be_bytes([it[1], it[2]]))?;
    message.get_mut(usize::from(offset))
}

async fn shake_hands(session: &mut ClientConnection, server: &mut impl Stream) -> io::Result<()> {
    loop {
        let mut outgoing = Vec::new();
        while session.wants_write() {
            session.write_tls(&mut outgoing)?;
        }
        write_message(server, PRELOGIN, &outgoing).await?;
        if !session.is_handshaking() {
            return Ok(());
        }
        let mut incoming = &read_packet(server).await?[..];
        while !incoming.is_empty() {
            session.read_tls(&mut incoming as &mut dyn Read)?;
            session.process_new_packets().map_err(io::Error::other)?;
        }
    }
}

async fn read_packet(from: &mut (impl AsyncRead + Unpin)) -> io::Result<Vec<u8>> {
    let mut header = [0; HEADER_BYTES];
    from.read_exact(&mut header).await?;
    let length = usize::from(u16::from_be_bytes([header[2], header[3]]));
    let mut content = vec![0; length.saturating_sub(HEADER_BYTES)];
    from.read_exact(&mut content).await.map(|_| content)
}

async fn write_message(
    to: &mut (impl AsyncWrite + Unpin),
    kind: u8,
    message: &[u8],
) -> io::Result<()> {
    let count = message.len().div_ceil(CONTENT_BYTES_MAX);
    for (number, content) in (1..).zip(message.chunks(CONTENT_BYTES_MAX)) {
        let [high, low] = ((HEADER_BYTES + content.len()) as u16).to_be_bytes();
        let header = [kind, u8::from(number == count), high, low, 0, 0, number as u8, 0];
        to.write_all(&[&header, content].concat()).await?;
    }
    Ok(())
}
