//! An instance is one running copy of a plugin, inside its sandbox.

use std::sync::Arc;
use std::time::Duration;

use wasmtime::component::{ComponentNamedList, InstancePre, Lift, Lower, ResourceTable, TypedFunc};
use wasmtime::{ResourceLimiter, Store, UpdateDeadline};
use wasmtime_wasi::{Deterministic, HostWallClock, WasiCtx, WasiCtxView, WasiView};

use super::bytecode::BytecodeCache;
use super::call::{CallState, PluginConfig};
use super::files::{Attachment, FileTree, Filesystem};
use super::native::NativePipelines;
use super::startup::Startup;
use crate::context::Fault;
use crate::document::Spent;
use crate::settings::Size;

const PACKAGE: &str = "wasmcrawl:plugin";
const VERSION: &str = "0.1.0";
const MAX_HANDLES: usize = 10_000;

/// A plugin's code is all that its instances are made from.
#[derive(Clone)]
pub struct PluginCode {
    pub compiled: InstancePre<Sandbox>,
    pub files: Option<Arc<PluginFiles>>,
    pub startup: Option<Arc<Startup>>,
    /// These run a Scrapy spider's item pipelines outside the sandbox.
    pub native: Option<Arc<NativePipelines>>,
}

impl std::fmt::Debug for PluginCode {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("PluginCode").finish_non_exhaustive()
    }
}

/// The files that a plugin carries, and the bytecode of those that are sources.
pub struct PluginFiles {
    pub tree: FileTree,
    pub bytecode: Option<Arc<BytecodeCache>>,
}

impl PluginCode {
    pub fn without_files(compiled: InstancePre<Sandbox>) -> Self {
        Self { compiled, files: None, startup: None, native: None }
    }

    /// Returns the same code with more files in its tree.
    pub fn with_files(self, attachments: &[(String, Attachment)]) -> Result<Self, String> {
        let Some(old) = self.files.as_ref().filter(|_| !attachments.is_empty()) else { return Ok(self) };
        let files = PluginFiles { tree: old.tree.with(attachments)?, bytecode: old.bytecode.clone() };
        Ok(Self { files: Some(Arc::new(files)), ..self })
    }

    /// Returns whether the plugin exports one of the interfaces in `wit/`.
    pub fn exports(&self, interface: &str) -> bool {
        self.compiled.component().get_export_index(None, full_name(interface)).is_some()
    }

    pub fn imports(&self, interface: &str) -> bool {
        let (any_version, component) = (format!("{PACKAGE}/{interface}@"), self.compiled.component());
        component.component_type().imports(component.engine()).any(|(name, _)| name.starts_with(&any_version))
    }
}

pub struct Sandbox {
    pub call: CallState,
    memory: MemoryLimiter,
    wasi: WasiCtx,
    handles: ResourceTable,
}

impl Sandbox {
    pub fn filesystem(&mut self) -> Filesystem<'_> {
        Filesystem { tree: self.call.files.as_deref().map(|files| &files.tree), handles: &mut self.handles }
    }
}

impl WasiView for Sandbox {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.handles }
    }
}

/// A fixed clock always tells the time of a recording.
struct FixedClock(Duration);

impl HostWallClock for FixedClock {
    fn resolution(&self) -> Duration {
        Duration::from_millis(1)
    }

    fn now(&self) -> Duration {
        self.0
    }
}

/// A memory limiter keeps one limit for all of an instance's memories and tables together.
struct MemoryLimiter {
    limit: Size,
    used: usize,
}

impl MemoryLimiter {
    fn grow(&mut self, bytes: usize) -> wasmtime::Result<bool> {
        self.used = self.used.saturating_add(bytes);
        if self.used > self.limit.0 {
            return Err(
                Fault::new(format!("it passed its memory limit of {} (PLUGIN_MEMORY_LIMIT)", self.limit)).into()
            );
        }
        Ok(true)
    }
}

impl ResourceLimiter for MemoryLimiter {
    fn memory_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        self.grow(desired.saturating_sub(current))
    }

    fn table_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        self.grow(desired.saturating_sub(current).saturating_mul(size_of::<usize>()))
    }

    fn instances(&self) -> usize {
        1000
    }

    fn tables(&self) -> usize {
        100
    }

    /// Each memory reserves gigabytes of address space, however small it is.
    fn memories(&self) -> usize {
        8
    }
}

fn full_name(interface: &str) -> String {
    format!("{PACKAGE}/{interface}@{VERSION}")
}

/// After a call that returns an error, the instance must not be called again.
pub struct Instance {
    store: Store<Sandbox>,
    instance: wasmtime::component::Instance,
}

impl Instance {
    /// Returns an instance that has had the calls of the code's startup. If there are none, the time that it takes to
    /// start counts against the first call.
    pub async fn new(code: &PluginCode, config: Arc<PluginConfig>) -> Result<Self, Fault> {
        let Some(startup) = &code.startup else { return Self::instantiate(code, config).await };
        let mut instance = match startup.take_ready() {
            Some(mut ready) => {
                ready.store.set_hostcall_fuel(config.limits.memory.0);
                ready.store.data_mut().memory.limit = config.limits.memory;
                ready.call().log.write_to(config.log.clone());
                (ready.call().config, ready.call().files) = (config, code.files.clone());
                ready
            }
            None => {
                let mut new = Self::instantiate(code, config).await?;
                for call in &startup.calls {
                    call.make(&mut new).await??;
                }
                new
            }
        };
        instance.call().begin(None, None);
        Ok(instance)
    }

    /// Returns whether the instance has half of the memory that it may have.
    pub fn is_half_full(&self) -> bool {
        let MemoryLimiter { limit, used } = self.store.data().memory;
        used > limit.0 / 2
    }

    async fn instantiate(code: &PluginCode, config: Arc<PluginConfig>) -> Result<Self, Fault> {
        let (plugin, limits) = (&code.compiled, config.limits);
        let mut call = CallState::new(config, code.files.clone());
        // No environment, arguments or input: a WASI context starts with none.
        let mut wasi = WasiCtx::builder();
        if let Some(time) = call.config.inputs.time {
            wasi.wall_clock(FixedClock(Duration::from_millis(time)));
            // The bytes go round. Their count is odd, so that reads of one size do not soon repeat.
            let mut bytes = vec![0; (1 << 16) + 1];
            call.random.fill(&mut bytes);
            wasi.secure_random(Deterministic::new(bytes));
        }
        let wasi = wasi
            .allow_tcp(false)
            .allow_udp(false)
            .allow_ip_name_lookup(false)
            .max_random_size(1 << 20)
            .stdout(call.log.clone())
            .stderr(call.log.clone())
            .build();
        let mut handles = ResourceTable::new();
        handles.set_max_capacity(MAX_HANDLES);
        let clock = call.clock.clone();
        let mut store = Store::new(
            plugin.engine(),
            Sandbox { call, memory: MemoryLimiter { limit: limits.memory, used: 0 }, wasi, handles },
        );
        store.limiter(|sandbox| &mut sandbox.memory);
        store.set_hostcall_fuel(limits.memory.0);
        store.set_epoch_deadline(1);
        store.epoch_deadline_callback(|store| {
            if store.data().call.extractor.budget.deadline().has_passed() {
                return Err(Spent::Time.into());
            }
            Ok(UpdateDeadline::YieldCustom(1, Box::pin(tokio::task::yield_now())))
        });
        let instance = clock.limit(plugin.instantiate_async(&mut store)).await.map_err(|error| limits.fault(&error))?;
        Ok(Self { store, instance })
    }

    pub fn call(&mut self) -> &mut CallState {
        &mut self.store.data_mut().call
    }

    /// Adds to a fault the traceback that the plugin gave for it.
    pub fn traced(&mut self, fault: Fault) -> Fault {
        fault.with_traceback(std::mem::take(&mut self.call().traceback))
    }

    pub fn function<P, R>(&mut self, interface: &str, name: &str) -> Result<TypedFunc<P, R>, Fault>
    where
        P: ComponentNamedList + Lower,
        R: ComponentNamedList + Lift,
    {
        let full_name = full_name(interface);
        let index = self.instance.get_export_index(&mut self.store, None, &full_name);
        let index = index.and_then(|interface| self.instance.get_export_index(&mut self.store, Some(&interface), name));
        let index = index.ok_or_else(|| Fault::new(format!("it does not export `{name}` of {full_name}")))?;
        let function = self.instance.get_typed_func(&mut self.store, index);
        function.map_err(|error| Fault::new(format!("its `{name}` does not fit {full_name}: {error:#}")))
    }

    pub async fn run<P, R>(&mut self, function: TypedFunc<P, R>, arguments: P) -> Result<R, Fault>
    where
        P: ComponentNamedList + Lower + Send + Sync,
        R: ComponentNamedList + Lift + Send + Sync + 'static,
    {
        let (clock, limits) = (self.call().clock.clone(), self.call().config.limits);
        self.store.set_epoch_deadline(1);
        let result = clock.limit(function.call_async(&mut self.store, arguments)).await;
        self.call().log.end_line();
        result.map_err(|error| limits.fault(&error))
    }
}
