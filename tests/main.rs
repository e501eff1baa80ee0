//! The one integration-test binary. Each test drives the real `wasmcrawl` against loopback sites.

mod support;

mod checks;
mod commands;
mod engine;
mod loader;
mod output;
mod recipes;
mod sandbox;
mod scope;
mod sdk;
mod tools;
mod web;
