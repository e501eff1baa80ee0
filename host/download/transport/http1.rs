//! One request and its reply on an HTTP/1 connection.

use std::io;

use bytes::BytesMut;
use http::Method;
use http::header::{HOST, HeaderMap};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::framing::{Framing, Head, HeadReader};
use super::{BodyProgress, Setback, Stream, broken};
use crate::model::Failure;

const BUFFER_BYTES: usize = 32 << 10;

pub struct Http1Request<'a> {
    pub method: &'a Method,
    pub target: &'a str,
    pub host: &'a str,
    pub headers: &'a HeaderMap,
    pub body: &'a [u8],
}

impl Http1Request<'_> {
    /// Returns the request's head. `Host` comes first and names are in title case, as browsers have them.
    fn head(&self) -> Vec<u8> {
        let mut out = Vec::with_capacity(512);
        let host = self.headers.get(HOST).map_or(self.host.as_bytes(), |host| host.as_bytes());
        for part in [self.method.as_str().as_bytes(), b" ", self.target.as_bytes(), b" HTTP/1.1\r\nHost: ", host] {
            out.extend_from_slice(part);
        }
        for (name, value) in self.headers.iter().filter(|(name, _)| *name != HOST) {
            out.extend_from_slice(b"\r\n");
            let mut before = b'-';
            out.extend(name.as_str().bytes().map(|byte| {
                if std::mem::replace(&mut before, byte) == b'-' { byte.to_ascii_uppercase() } else { byte }
            }));
            out.extend_from_slice(b": ");
            out.extend_from_slice(value.as_bytes());
        }
        out.extend_from_slice(b"\r\n\r\n");
        out
    }

    async fn write(&self, stream: &mut Stream) -> io::Result<()> {
        stream.write_all_buf(&mut bytes::Buf::chain(&self.head()[..], self.body)).await?;
        stream.flush().await
    }
}

/// The rest of a reply whose head has been read.
pub struct Http1Body {
    stream: Stream,
    input: BytesMut,
    framing: Framing,
    keeps_alive: bool,
}

/// Sends a request, and waits for the head of its reply.
pub async fn send(mut stream: Stream, message: Http1Request<'_>) -> Result<(Head, Http1Body), Setback> {
    // A server may refuse a body with a reply, and close before it has read it all.
    let written = message.write(&mut stream).await;
    let (mut input, mut reader, mut has_begun) = (BytesMut::with_capacity(BUFFER_BYTES), HeadReader::default(), false);
    let head = loop {
        input.reserve(BUFFER_BYTES / 4);
        let failure = match stream.read_buf(&mut input).await {
            Ok(0) => broken("the connection was closed before the headers ended"),
            Err(error) => broken(error),
            Ok(_) => {
                has_begun = true;
                match reader.take(&mut input).map_err(|malformed| Setback::Malformed(broken(malformed)))? {
                    Some(head) => break head,
                    None => continue,
                }
            }
        };
        return Err(if has_begun { Setback::Malformed(failure) } else { Setback::Dropped(failure) });
    };
    let framing = match *message.method {
        Method::HEAD | Method::CONNECT => Framing::Length(0),
        _ => head.framing().map_err(|malformed| Setback::Malformed(broken(malformed)))?,
    };
    let keeps_alive = written.is_ok() && head.keeps_alive();
    Ok((head, Http1Body { stream, input, framing, keeps_alive }))
}

impl Http1Body {
    /// Returns how many bytes are still to come, if the reply says.
    pub fn length(&self) -> Option<u64> {
        if let Framing::Length(left) = self.framing { Some(left) } else { None }
    }

    /// Adds what comes next to `body`. Nothing is lost if the future is dropped.
    pub async fn read(&mut self, body: &mut Vec<u8>) -> Result<BodyProgress, Failure> {
        let before = body.len();
        self.framing.take(&mut self.input, body).map_err(broken)?;
        if self.framing.is_whole() {
            return Ok(BodyProgress::Ended);
        } else if body.len() > before {
            return Ok(BodyProgress::More);
        }
        let read = if let Framing::Length(left) = &mut self.framing {
            body.reserve((*left).min(BUFFER_BYTES as u64) as usize);
            (&mut self.stream).take(*left).read_buf(body).await.inspect(|&count| *left -= count as u64)
        } else {
            self.input.reserve(BUFFER_BYTES / 2);
            self.stream.read_buf(&mut self.input).await
        };
        // Browsers do not ask that TLS ends before its connection does.
        match read.or_else(|error| if error.kind() == io::ErrorKind::UnexpectedEof { Ok(0) } else { Err(error) }) {
            Ok(0) if self.framing == Framing::UntilClose => Ok(BodyProgress::Closed),
            Ok(0) => Err(broken("the connection was closed before the body ended")),
            Ok(_) if self.framing.is_whole() => Ok(BodyProgress::Ended),
            Ok(_) => Ok(BodyProgress::More),
            Err(error) => Err(broken(error)),
        }
    }

    /// Returns the connection if it can take another request. An unread body that is all here is no obstacle.
    pub fn into_idle(mut self) -> Option<Stream> {
        self.framing.take(&mut self.input, &mut Vec::new()).ok()?;
        (self.keeps_alive && self.framing == Framing::Length(0) && self.input.is_empty()).then_some(self.stream)
    }

    /// Returns the connection after a proxy's consent to `CONNECT`.
    pub fn into_tunnel(self) -> Stream {
        self.stream
    }
}
