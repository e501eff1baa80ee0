//! The one integration-test binary. Each test drives the real `wasmcrawl` against loopback sites.

mod support;

mod commands;
mod engine;
mod loader;
mod output;
mod sandbox;
mod scope;
mod sdk;
mod web;
