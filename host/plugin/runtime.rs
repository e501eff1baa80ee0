//! This module sets up the wasmtime engine: its configuration, its clock, and all that a plugin can import.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use wasmtime::component::{Component, HasSelf, InstancePre, Linker};
use wasmtime::{Config, Engine};

use super::files;
use super::imports::bindings::AllImports;
use super::instance::Sandbox;
use super::machine_code::MachineCodeCache;

/// This is how long a busy plugin runs before other tasks get to run and its time limit is checked.
const TICK: Duration = Duration::from_millis(20);
const WASM_STACK: usize = 1 << 20;
/// Host functions run on the same stack, above the plugin's own frames.
const FIBER_STACK: usize = 8 << 20;

pub struct Runtime {
    linker: Linker<Sandbox>,
    cache: Option<MachineCodeCache>,
}

/// Returns whether `ulimit -v` leaves too little for the 4 GiB that wasmtime reserves for each instance.
fn is_address_space_scarce() -> bool {
    const AMPLE_FOR_A_CORE: u64 = 64 << 30;
    let cores = || std::thread::available_parallelism().map_or(1, usize::from) as u64;
    crate::os::address_space_limit().is_some_and(|limit| limit / AMPLE_FOR_A_CORE < cores())
}

impl Runtime {
    /// Compiled code is kept by content in `cache`, and is read from nowhere else.
    pub fn new(cache: Option<&Path>) -> Result<Self> {
        let mut config = Config::new();
        config
            .epoch_interruption(true)
            .max_wasm_stack(WASM_STACK)
            .async_stack_size(FIBER_STACK)
            .wasm_backtrace_max_frames(None)
            .generate_address_map(false)
            .native_unwind_info(crate::os::NEEDS_UNWIND_INFO);
        if is_address_space_scarce() {
            // Compiled code then checks every access, where it otherwise leaves that to unmapped pages.
            config.memory_reservation(0).memory_guard_size(64 << 10).memory_reservation_for_growth(32 << 20);
        }
        let engine = Engine::new(&config)?;

        let weak = engine.weak();
        std::thread::Builder::new().name("plugin-clock".into()).spawn(move || {
            while weak.upgrade().map(|engine| engine.increment_epoch()).is_some() {
                std::thread::sleep(TICK);
            }
        })?;

        let mut linker = Linker::<Sandbox>::new(&engine);
        wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
        files::add_to_linker(&mut linker, Sandbox::filesystem)?;
        AllImports::add_to_linker::<_, HasSelf<_>>(&mut linker, |sandbox| &mut sandbox.call)?;
        Ok(Self { linker, cache: cache.map(|cache| MachineCodeCache::new(cache, &engine)) })
    }

    /// Returns the code of the component with this hash, if it has been compiled before.
    pub fn compiled(&self, hash: blake3::Hash) -> Option<Result<InstancePre<Sandbox>>> {
        self.cache.as_ref()?.get(hash).map(|component| self.link(&component))
    }

    pub fn compile(&self, bytes: &[u8], hash: blake3::Hash) -> Result<InstancePre<Sandbox>> {
        ensure!(bytes.starts_with(b"\0asm"), "it is not a WebAssembly file");
        ensure!(
            !bytes.starts_with(b"\0asm\x01\0\0\0"),
            "it is a core module, not a component: build plugins with `wasmcrawl build`"
        );
        let component = Component::from_binary(self.linker.engine(), bytes)
            .map_err(anyhow::Error::from)
            .context("it is damaged")?;
        self.cache.iter().for_each(|cache| cache.put(hash, &component));
        self.link(&component)
    }

    fn link(&self, component: &Component) -> Result<InstancePre<Sandbox>> {
        let linked = self.linker.instantiate_pre(component).map_err(anyhow::Error::from);
        linked.context("it needs something that this version of wasmcrawl does not offer")
    }
}
