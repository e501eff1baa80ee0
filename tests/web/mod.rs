//! Sites as they really are: one file for each kind of fault.

mod bodies;
mod cache;
mod connections;
mod cookies;
mod credentials;
mod http2;
mod limits;
mod links;
mod odd_replies;
mod politeness;
mod proxies;
mod redirects;
mod tls;
