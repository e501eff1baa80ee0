//! The DevTools protocol: JSON messages that end in NUL, over one channel for the browser and all its tabs.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use foldhash::HashMap;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_json::value::RawValue;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::sync::{mpsc, oneshot, watch};

use super::PageEvent;
use crate::os::BrowserChannel;

/// A longer message is passed over, so its command gets no answer.
const MAX_MESSAGE: u64 = 256 << 20;

/// Bodies wait to be sent while this many bytes of commands do.
const MAX_UNSENT: usize = 16 << 20;

#[derive(Debug, thiserror::Error)]
pub enum ProtocolError {
    #[error("the browser has ended")]
    Closed,
    #[error("{0}")]
    Refused(String),
}

type CommandResult = Result<Box<RawValue>, ProtocolError>;

/// Those who wait for the browser's messages.
#[derive(Default)]
struct Recipients {
    is_closed: bool,
    last_id: u64,
    callers: HashMap<u64, oneshot::Sender<CommandResult>>,
    listeners: HashMap<String, mpsc::UnboundedSender<PageEvent>>,
}

/// A session takes the commands for the browser itself, or for one of its tabs.
#[derive(Clone)]
pub struct Session {
    id: Option<String>,
    commands: mpsc::UnboundedSender<Vec<u8>>,
    unsent_bytes: watch::Sender<usize>,
    recipients: Arc<Mutex<Recipients>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct BrowserMessage<'a> {
    id: Option<u64>,
    session_id: Option<String>,
    method: Option<&'a str>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
    result: Option<Box<RawValue>>,
    error: Option<CommandError>,
}

#[derive(Deserialize)]
struct CommandError {
    message: String,
}

impl Session {
    /// Returns the browser's own session.
    pub fn over((input, mut output): BrowserChannel) -> Self {
        let (commands, mut unsent) = mpsc::unbounded_channel::<Vec<u8>>();
        let session = Self { id: None, commands, unsent_bytes: watch::Sender::new(0), recipients: Arc::default() };
        let unsent_bytes = session.unsent_bytes.clone();
        tokio::spawn(async move {
            while let Some(command) = unsent.recv().await {
                // The reader finds out that the browser has ended.
                _ = output.write_all(&command).await;
                unsent_bytes.send_modify(|bytes| *bytes -= command.len());
            }
        });
        tokio::spawn(session.clone().read(input));
        session
    }

    /// Returns the session of a tab.
    pub fn with_id(&self, id: Option<String>) -> Self {
        Self { id, ..self.clone() }
    }

    fn recipients(&self) -> MutexGuard<'_, Recipients> {
        self.recipients.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn is_closed(&self) -> bool {
        self.recipients().is_closed
    }

    async fn read(self, input: impl AsyncRead + Unpin) {
        let mut input = BufReader::with_capacity(64 << 10, input);
        loop {
            let mut message = Vec::new();
            match (&mut input).take(MAX_MESSAGE).read_until(0, &mut message).await {
                Ok(0) | Err(_) => break,
                Ok(length) => {
                    serde_json::from_slice(&message[..length - 1]).into_iter().for_each(|it| self.deliver(it))
                }
            }
        }
        *self.recipients() = Recipients { is_closed: true, ..Recipients::default() };
    }

    fn deliver(&self, BrowserMessage { id, session_id, method, params, result, error }: BrowserMessage<'_>) {
        if let Some(caller) = id.and_then(|id| self.recipients().callers.remove(&id)) {
            _ = caller
                .send(result.ok_or_else(|| ProtocolError::Refused(error.map(|it| it.message).unwrap_or_default())));
        } else if method == Some("Page.javascriptDialogOpening") {
            // A dialog would stop its tab, also between two pages.
            self.with_id(session_id).send("Page.handleJavaScriptDialog", json!({ "accept": true }));
        } else if let Some(event) = method.zip(params).and_then(|(method, params)| PageEvent::parse(method, params))
            && let Some(listener) = self.recipients().listeners.get(&session_id.unwrap_or_default())
        {
            _ = listener.send(event);
        }
    }

    /// Returns a tab's events from now on. They end if the browser does.
    pub fn listen(&self) -> mpsc::UnboundedReceiver<PageEvent> {
        let ((listener, events), mut recipients) = (mpsc::unbounded_channel(), self.recipients());
        // The commands of a tab that was closed are never answered.
        recipients.callers.retain(|_, caller| !caller.is_closed());
        recipients.listeners.retain(|_, listener| !listener.is_closed());
        if !recipients.is_closed {
            recipients.listeners.insert(self.id.clone().unwrap_or_default(), listener);
        }
        events
    }

    fn write(&self, method: &str, params: impl Serialize, caller: Option<oneshot::Sender<CommandResult>>) {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct BrowserCommand<'a, P> {
            id: u64,
            method: &'a str,
            params: P,
            #[serde(skip_serializing_if = "Option::is_none")]
            session_id: Option<&'a str>,
        }
        let mut recipients = self.recipients();
        // The browser's ids are 31 bits.
        recipients.last_id = recipients.last_id % i32::MAX as u64 + 1;
        let (id, is_open) = (recipients.last_id, !recipients.is_closed);
        recipients.callers.extend(caller.filter(|_| is_open).map(|caller| (id, caller)));
        drop(recipients);
        let command = BrowserCommand { id, method, params, session_id: self.id.as_deref() };
        let mut message = serde_json::to_vec(&command).expect("a command has only strings for keys");
        message.push(0);
        self.unsent_bytes.send_modify(|bytes| *bytes += message.len());
        _ = self.commands.send(message);
    }

    /// Waits until the browser has read most of the commands so far.
    pub async fn room_to_send(&self) {
        _ = self.unsent_bytes.subscribe().wait_for(|&bytes| bytes < MAX_UNSENT).await;
    }

    /// Sends a command whose answer does not matter.
    pub fn send(&self, method: &str, parameters: impl Serialize) {
        self.write(method, parameters, None);
    }

    pub async fn call<T: DeserializeOwned>(
        &self,
        method: &str,
        parameters: impl Serialize,
    ) -> Result<T, ProtocolError> {
        let (caller, answer) = oneshot::channel();
        self.write(method, parameters, Some(caller));
        let result = answer.await.map_err(|_| ProtocolError::Closed)??;
        serde_json::from_str(result.get()).map_err(|error| ProtocolError::Refused(format!("{method}: {error}")))
    }
}
