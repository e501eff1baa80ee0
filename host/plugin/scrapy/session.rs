//! This module takes one instance of a Scrapy project from its settings to a spider that is ready to crawl.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::declared::{DerivedSettings, Rights, SpiderDeclarations};
use super::{ListedSpider, ScrapyProject};
use crate::context::{Fault, Log};
use crate::plugin::Plugin;
use crate::plugin::call::{Inputs, PluginConfig};
use crate::plugin::files::Attachment;
use crate::plugin::instance::{Instance, PluginCode};
use crate::plugin::limits::Limits;
use crate::plugin::messages::to_json;
use crate::plugin::startup::{HookCall, Startup};
use crate::settings::{Layer, Resolved};

const CREATE: &str = "create";
const MAX_ANSWER_BYTES: usize = 16 << 20;

/// What a spider is created with.
#[derive(Default, Serialize)]
pub struct SpiderInputs {
    pub arguments: BTreeMap<String, String>,
    pub start_urls: Vec<String>,
    /// The spider is told this time in place of the real one, in milliseconds since the Unix epoch.
    pub time: Option<u64>,
    pub has_native_pipelines: bool,
    /// A command other than `crawl` has its options here, under its name.
    pub command: serde_json::Value,
    /// These are the files that the arguments name.
    #[serde(skip)]
    pub files: Vec<(String, Attachment)>,
}

/// Something that stands in a spider's way.
#[derive(Deserialize)]
pub struct Obstacle {
    /// This follows the spider's name in a sentence.
    pub what: String,
    pub cure: String,
    /// The spider fails, or gives other results than in Scrapy.
    pub is_certain: bool,
}

/// An instance of a project that is part of no crawl. One that traps is replaced by another in the same state.
pub struct ScrapySession {
    path: PathBuf,
    hash: String,
    rights: Rights,
    code: PluginCode,
    operators: Vec<Layer>,
    /// These are the project's own settings, as far as they are known.
    layers: Vec<Layer>,
    log: Log,
    time: Option<u64>,
    /// These calls brought the instance to its state.
    steps: Vec<HookCall>,
    instance: Option<Instance>,
}

impl Plugin {
    /// Returns whether the plugin is a Scrapy spider whose `__init__` has run.
    pub fn is_created(&self) -> bool {
        let startup = self.code.as_ref().and_then(|code| code.startup.as_ref());
        startup.and_then(|startup| startup.calls.last()).is_some_and(|last| last.hook == CREATE)
    }
}

fn rights_of(is_trusted: bool) -> Rights {
    if is_trusted { Rights::Operator } else { Rights::Spider }
}

impl ScrapySession {
    pub(super) async fn start(project: &ScrapyProject, operators: Vec<Layer>) -> Result<Self> {
        let rights = rights_of(project.launch.is_trusted);
        let mut session = Self {
            path: project.path.clone(),
            hash: project.hash.clone(),
            rights,
            code: project.code.clone(),
            operators,
            layers: vec![rights.limits()],
            log: Log::of("scrapy"),
            time: None,
            steps: Vec::new(),
            instance: None,
        };
        let configured = async {
            let settings: DerivedSettings = session.step("configure", &project.launch).await?;
            settings.into_layers(rights).map_err(Fault::new)
        };
        (session.layers, _) = configured.await.context("the project's settings cannot be read")?;
        Ok(session)
    }

    /// Goes on from where a spider was selected, or from where it was created. Any other plugin has no session.
    pub fn of_spider(spider: &Plugin, operators: Vec<Layer>) -> Option<Self> {
        let mut code = spider.code.clone()?;
        let startup = code.startup.take()?;
        Some(Self {
            path: spider.path.clone(),
            hash: spider.hash.clone(),
            rights: rights_of(spider.manifest.is_trusted),
            code,
            operators,
            layers: spider.manifest.layers.clone(),
            log: Log::of(&spider.manifest.name),
            time: None,
            steps: startup.calls.clone(),
            instance: startup.take_ready(),
        })
    }

    fn config(&self) -> Arc<PluginConfig> {
        let settings = Resolved::new(self.operators.iter().chain(&self.layers)).settings();
        let mut config = PluginConfig::bare(Limits::of(&settings), self.log.clone().down_to(settings.log_level));
        config.native = self.code.native.clone();
        config.html_tree = settings.html_tree;
        config.inputs = Arc::new(Inputs { time: self.time, ..Inputs::default() });
        Arc::new(config)
    }

    /// Returns the code whose next instance is this session's.
    fn take_code(&mut self) -> PluginCode {
        let startup = Startup::new(self.steps.clone(), self.instance.take());
        PluginCode { startup: Some(Arc::new(startup)), ..self.code.clone() }
    }

    async fn make<T: DeserializeOwned>(&mut self, call: &HookCall) -> Result<T, Fault> {
        let mut instance = Instance::new(&self.take_code(), self.config()).await?;
        let answer = call.make(&mut instance).await?;
        self.instance = Some(instance);
        let answer = Some(answer?).filter(|answer| answer.len() <= MAX_ANSWER_BYTES);
        let answer = answer.ok_or_else(|| Fault::new(format!("its answer to {} is too large", call.hook)))?;
        serde_json::from_str(&answer)
            .map_err(|error| Fault::new(format!("its answer to {} is malformed: {error}", call.hook)))
    }

    /// Calls a hook whose effect no later call depends on.
    pub async fn call<T: DeserializeOwned>(&mut self, hook: &'static str, input: &impl Serialize) -> Result<T, Fault> {
        self.make(&HookCall { hook, input: to_json(input) }).await
    }

    /// Calls a hook that an instance which replaces this one must be given too.
    async fn step<T: DeserializeOwned>(&mut self, hook: &'static str, input: &impl Serialize) -> Result<T, Fault> {
        let call = HookCall { hook, input: to_json(input) };
        let answer = self.make(&call).await?;
        self.steps.push(call);
        Ok(answer)
    }

    /// Gives up an instance that has used half of its memory, so that what it has imported fails no other module.
    pub(super) fn shed_memory(&mut self) {
        self.instance.take_if(|instance| instance.is_half_full());
    }

    /// Returns the names of a spider's callbacks that have contracts. The session can go on to another spider.
    pub async fn tested_callbacks(&mut self, listed: &ListedSpider) -> Result<Vec<String>, Fault> {
        self.shed_memory();
        self.call("contracts", listed).await
    }

    /// Imports a spider's class, and applies its settings.
    pub async fn select(mut self, listed: &ListedSpider) -> Result<Plugin> {
        listed.check_name().map_err(anyhow::Error::msg)?;
        self.shed_memory();
        self.log = Log::of(&listed.name);
        let declared = self.step("select", listed).await;
        self.into_plugin(listed, declared).with_context(|| format!("the spider {} cannot be loaded", listed.name))
    }

    /// Returns a spider as `select` would but with no code, and what stands in its way. The session can go on to another.
    pub async fn examine(&mut self, listed: &ListedSpider) -> Result<(Plugin, Vec<Obstacle>)> {
        listed.check_name().map_err(anyhow::Error::msg)?;
        self.shed_memory();
        let (declared, mut obstacles): (SpiderDeclarations, Vec<Obstacle>) = self.call("examine", listed).await?;
        let manifest = declared.into_manifest(listed, self.rights).map_err(anyhow::Error::msg)?;
        let warnings =
            manifest.notes.iter().filter(|note| note.is_warning && !note.text.starts_with("DOWNLOAD_HANDLERS "));
        obstacles.extend(warnings.map(|note| Obstacle {
            what: format!("may differ from Scrapy: {}", note.text),
            cure: "compare its items with Scrapy's".into(),
            is_certain: false,
        }));
        Ok((Plugin { manifest, ..Plugin::indexed(&self.path, &self.hash, listed) }, obstacles))
    }

    /// Creates the spider that was selected, unless it has been created from the same inputs.
    pub async fn create(mut self, spider: &Plugin, inputs: SpiderInputs) -> Result<Plugin> {
        let listed = spider.listed.as_deref().context("it is not a Scrapy spider")?;
        let earlier = self.steps.pop_if(|last| last.hook == CREATE);
        if let Some(same) = earlier.clone().filter(|earlier| earlier.input == to_json(&inputs)) {
            self.steps.push(same);
            return Ok(Plugin { code: Some(self.take_code()), ..spider.clone() });
        }
        // An instance keeps its clock, and holds only one spider.
        self.instance.take_if(|_| earlier.is_some() || inputs.time.is_some());
        self.time = inputs.time;
        self.code = self.code.with_files(&inputs.files).map_err(anyhow::Error::msg)?;
        let declared = self.step(CREATE, &inputs).await;
        self.into_plugin(listed, declared).with_context(|| format!("the spider {} could not start", listed.name))
    }

    fn into_plugin(mut self, listed: &ListedSpider, declared: Result<SpiderDeclarations, Fault>) -> Result<Plugin> {
        let manifest = declared?.into_manifest(listed, self.rights).map_err(anyhow::Error::msg)?;
        let code = Some(self.take_code());
        Ok(Plugin { path: self.path, manifest, hash: self.hash, listed: Some(Arc::new(listed.clone())), code })
    }
}
