//! Sites as they really are: one file for each kind of fault.

mod bodies;
mod cache;
mod cookies;
mod credentials;
mod limits;
mod links;
mod politeness;
mod proxies;
mod redirects;
mod tls;
