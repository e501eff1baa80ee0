//! The one integration-test binary. Each test drives the real `wasmcrawl` against loopback sites.

mod support;

mod checks;
mod commands;
mod components;
mod databases;
mod docs;
mod engine;
mod expectations;
mod failover;
mod feeds;
mod files;
mod generated;
mod jobs;
mod library;
mod loader;
mod names;
mod outages;
mod output;
mod postgres_login;
mod recipes;
mod recovery;
mod replacing;
mod resuming;
mod runner;
mod sandbox;
mod scope;
mod scripts;
mod sdk;
mod several;
mod stored;
mod tools;
mod trees;
mod url_lists;
mod web;
mod workers;
