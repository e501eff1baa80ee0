//! This module runs the process of the user's own Python that holds a Scrapy project's item pipelines.
//!
//! That process is outside the sandbox. What it may import comes only from the [`NativeLaunch`] and the project's
//! files, and the plugin's messages are data to it. The two talk in lines, over its standard input and output. When its
//! input closes, as it does however the crawl ends, it closes the pipelines and exits.

use std::io::{self, BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{ChildStdin, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::thread;

use serde::Serialize;
use serde_json::json;
use tokio::sync::{Mutex, mpsc};

use super::Plugin;
use crate::context::Fault;
use crate::os::{self, PYTHON};

const BOOTSTRAP: &str = include_str!("bootstrap.py");
/// These are the modules of the package that the bootstrap imports.
const MODULES: [(&str, &str); 7] = [
    ("channel", include_str!("wasmcrawl_native/channel.py")),
    ("crawler", include_str!("wasmcrawl_native/crawler.py")),
    ("main", include_str!("wasmcrawl_native/main.py")),
    ("pipelines", include_str!("wasmcrawl_native/pipelines.py")),
    ("project", include_str!("wasmcrawl_native/project.py")),
    ("spider", include_str!("wasmcrawl_native/spider.py")),
    ("values", include_str!("../../../guest-sdk/python/wasmcrawl/_project/native_values.py")),
];
/// The process starts each of its messages with this, since Python may print something else as it starts.
const MARK: &str = "\x1e";

/// What the operator has chosen to run. Nothing in it may come from a plugin.
#[derive(Clone, Debug, Serialize)]
pub struct NativeLaunch {
    pub spider: String,
    /// This is the folder of the project's source.
    pub folder: PathBuf,
    /// This is the spider's file, if it is run by itself.
    pub file: Option<PathBuf>,
    /// These are the operator's settings, as `-s` gives them.
    pub settings: Vec<(String, String)>,
}

/// The pipelines of one crawl. Their process starts with the first message, and outlives an instance that traps.
pub struct NativePipelines {
    launch: NativeLaunch,
    process: Mutex<Option<NativeProcess>>,
}

enum ProcessEvent {
    Message(String),
    Exit(io::Result<ExitStatus>),
}

struct NativeProcess {
    input: ChildStdin,
    events: mpsc::UnboundedReceiver<ProcessEvent>,
    /// The next line is refused with this, if the process has ended or still owes an answer.
    fault: Option<Fault>,
}

impl Plugin {
    pub fn has_native_pipelines(&self) -> bool {
        self.code.as_ref().is_some_and(|code| code.native.is_some())
    }

    /// Returns the same Scrapy spider, which has been selected, with its item pipelines outside the sandbox.
    pub fn with_native_pipelines(mut self, launch: NativeLaunch) -> Self {
        if let Some(code) = &mut self.code {
            code.native = Some(Arc::new(NativePipelines { launch, process: Mutex::default() }));
        }
        self
    }
}

impl NativePipelines {
    /// Sends a line, and returns the one that answers it.
    pub(super) async fn exchange(&self, message: String) -> Result<String, Fault> {
        let mut process = self.process.lock().await;
        let process = match &mut *process {
            Some(process) => process,
            none => none.insert(NativeProcess::start(&self.launch).map_err(|error| {
                Fault::fatal(format!(
                    "--native-pipelines cannot start {PYTHON}: {error}; put the project's Python on PATH"
                ))
            })?),
        };
        match process.send(message).await? {
            ProcessEvent::Message(answer) => Ok(answer),
            ProcessEvent::Exit(status) => Err(process.fault.insert(died(status)).clone()),
        }
    }

    /// Lets the process end, and waits until it has. Python writes out the files that are still open only then.
    pub(super) async fn finish(&self) -> Result<(), Fault> {
        let Some(mut process) = self.process.lock().await.take() else { return Ok(()) };
        match process.send(String::new()).await? {
            ProcessEvent::Exit(Ok(status)) if status.success() => Ok(()),
            ProcessEvent::Exit(status) => Err(died(status)),
            ProcessEvent::Message(_) => Err(Fault::new("it let the native pipelines end before they were closed")),
        }
    }
}

fn died(status: io::Result<ExitStatus>) -> Fault {
    let how = status.map_or_else(|error| error.to_string(), |status| status.to_string());
    Fault::fatal(format!(
        "the {PYTHON} process that runs the item pipelines has ended ({how}); what they had not committed is lost"
    ))
}

impl NativeProcess {
    fn start(launch: &NativeLaunch) -> io::Result<Self> {
        let mut command = Command::new(PYTHON);
        command.args(["-c", BOOTSTRAP]).stdin(Stdio::piped()).stdout(Stdio::piped());
        // As in Scrapy, a pipeline's relative paths start from where the command was given.
        if !std::env::current_dir()?.canonicalize()?.starts_with(launch.folder.canonicalize()?) && launch.file.is_none()
        {
            command.current_dir(&launch.folder);
        }
        // Ctrl-C must reach only the crawl, which then closes the pipelines in good order.
        os::use_own_process_group(&mut command);
        let mut child = command.spawn()?;
        let (mut input, output) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");

        let (sender, events) = mpsc::unbounded_channel();
        let exit = sender.clone();
        // A process that a pipeline has forked may hold the output open, so its end does not tell of an exit.
        thread::Builder::new().name("native-exit".into()).spawn(move || exit.send(ProcessEvent::Exit(child.wait())))?;
        thread::Builder::new().name("native-output".into()).spawn(move || {
            let lines = BufReader::new(output).split(b'\n').map_while(Result::ok);
            let messages = lines.filter_map(|line| Some(String::from_utf8_lossy(&line).split_once(MARK)?.1.to_owned()));
            messages.map(ProcessEvent::Message).try_for_each(|message| sender.send(message))
        })?;

        let modules: serde_json::Map<_, _> =
            MODULES.iter().map(|&(name, source)| (name.into(), source.into())).collect();
        let first = format!("{}\n", json!({ "modules": modules, "launch": serde_json::to_value(launch)? }));
        // If it cannot be written to, it has exited, and the first exchange says how.
        _ = input.write_all(first.as_bytes());
        Ok(Self { input, events, fault: None })
    }

    async fn send(&mut self, mut line: String) -> Result<ProcessEvent, Fault> {
        let abandoned = || Fault::fatal("the native pipelines were interrupted in the middle of a message");
        if let Some(fault) = &self.fault {
            return Err(fault.clone());
        }
        self.fault = Some(abandoned());
        line.push('\n');
        // A thread of the process does nothing but read, so this write does not block for long.
        _ = self.input.write_all(line.as_bytes());
        let event = self.events.recv().await.ok_or_else(abandoned)?;
        self.fault = None;
        Ok(event)
    }
}
