//! One request and its reply on an HTTP/2 connection.

use bytes::Bytes;
use h2::{Reason, RecvStream};
use http::HeaderMap;
use http::header::{CONNECTION, CONTENT_LENGTH, HOST, TE, UPGRADE};
use url::Position;

use super::framing::MAX_HEAD_BYTES;
use super::{BodyProgress, Setback, Stream, broken};
use crate::model::{Cause, Failure, Refusal, Request};

const STREAM_WINDOW: u32 = 2 << 20;
const CONNECTION_WINDOW: u32 = 5 << 20;
/// RFC 9113 advises servers to allow at least this many streams.
const STREAMS_AT_FIRST: usize = 100;

/// A connection, which any number of requests share. It closes when its last handle and stream are gone.
pub type Http2Connection = h2::client::SendRequest<Bytes>;

pub async fn start(stream: Stream) -> Result<Http2Connection, Failure> {
    let handshake = h2::client::Builder::new()
        .initial_window_size(STREAM_WINDOW)
        .initial_connection_window_size(CONNECTION_WINDOW)
        .initial_max_send_streams(STREAMS_AT_FIRST)
        .max_header_list_size(MAX_HEAD_BYTES as u32)
        .enable_push(false)
        .handshake(stream);
    let (handle, connection) = handshake.await.map_err(broken)?;
    tokio::spawn(connection);
    Ok(handle)
}

fn setback(error: h2::Error) -> Setback {
    let failure = broken(format_args!("HTTP/2: {error}"));
    match error.reason() {
        Some(Reason::REFUSED_STREAM) if error.is_remote() => Setback::Unread(failure),
        Some(Reason::NO_ERROR) if error.is_remote() && error.is_go_away() => Setback::Unread(failure),
        Some(
            Reason::HTTP_1_1_REQUIRED
            | Reason::PROTOCOL_ERROR
            | Reason::FRAME_SIZE_ERROR
            | Reason::FLOW_CONTROL_ERROR
            | Reason::COMPRESSION_ERROR
            | Reason::INADEQUATE_SECURITY,
        ) => Setback::NeedsHttp1(failure),
        _ if error.is_reset() => Setback::Malformed(failure),
        _ => Setback::Dropped(failure),
    }
}

/// A request that has its stream on a connection.
pub struct Sent(h2::client::ResponseFuture);

pub async fn send(handle: Http2Connection, request: &Request, headers: &HeaderMap) -> Result<Sent, Setback> {
    let (url, options) = (&request.url, &request.options);
    let target = ["https://", &url[Position::BeforeHost..Position::AfterQuery]].concat();
    let mut message = http::Request::new(());
    *message.uri_mut() = http::Uri::try_from(target)
        .map_err(|error| Setback::NeedsHttp1(Failure::new(Cause::Refused(Refusal::BadUrl), error)))?;
    *message.method_mut() = options.method.clone();
    *message.headers_mut() = headers.clone();
    // HTTP/2 forbids the headers that are about a connection.
    [CONNECTION, HOST, TE, UPGRADE].iter().for_each(|name| _ = message.headers_mut().remove(name));
    ["keep-alive", "proxy-connection"].into_iter().for_each(|name| _ = message.headers_mut().remove(name));

    let unsent = |error| Setback::Unread(broken(format_args!("HTTP/2: {error}")));
    let mut handle = handle.ready().await.map_err(unsent)?;
    let (reply, mut stream) = handle.send_request(message, options.body.is_empty()).map_err(unsent)?;
    if !options.body.is_empty() {
        // If the stream has failed, its reply says how.
        _ = stream.send_data(options.body.clone(), true);
    }
    Ok(Sent(reply))
}

impl Sent {
    /// Waits for the head of the reply.
    pub async fn reply(self) -> Result<(u16, HeaderMap, Http2Body), Setback> {
        let (head, stream) = self.0.await.map_err(setback)?.into_parts();
        let length = head.headers.get(CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse().ok());
        Ok((
            head.status.as_u16(),
            head.headers,
            Http2Body { length: length.filter(|_| !stream.is_end_stream()), stream },
        ))
    }
}

pub struct Http2Body {
    stream: RecvStream,
    pub length: Option<u64>,
}

impl Http2Body {
    /// Adds what comes next to `body`. Nothing is lost if the future is dropped.
    pub async fn read(&mut self, body: &mut Vec<u8>) -> Result<BodyProgress, Setback> {
        match self.stream.data().await {
            Some(Ok(data)) => {
                body.extend_from_slice(&data);
                _ = self.stream.flow_control().release_capacity(data.len());
                Ok(if self.stream.is_end_stream() { BodyProgress::Ended } else { BodyProgress::More })
            }
            Some(Err(error)) => Err(setback(error)),
            None => Ok(BodyProgress::Ended),
        }
    }
}
