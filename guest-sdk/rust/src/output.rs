//! An output is where a callback puts its items and requests.

use serde::Serialize;

use crate::imports::output;
use crate::{Callback, Error, Link, Request, Result};

/// Takes a callback's items and requests. They count only if the callback returns `Ok`.
#[derive(Debug)]
pub struct Output(pub(crate) ());

impl Output {
    /// An item is anything that serialises as an object: a struct, a map or `json!({ … })`.
    #[track_caller]
    pub fn item(&mut self, item: impl Serialize) -> Result<()> {
        Error::from_host(output::item(&serde_json::to_string(&item)?))
    }

    #[track_caller]
    pub fn request(&mut self, request: Request) -> Result<()> {
        Error::from_host(request.send())
    }

    /// Requests a link of the page. For more options, start from [`Response::follow`](crate::Response::follow).
    #[track_caller]
    pub fn follow(&mut self, link: impl Link, callback: Callback) -> Result<()> {
        self.follow_all([link], callback)
    }

    /// Requests each link of a selection, a list or an `Option`. One that is not a valid URL is
    /// counted and skipped.
    #[track_caller]
    pub fn follow_all(&mut self, links: impl IntoIterator<Item: Link>, callback: Callback) -> Result<()> {
        self.request(Request::following(links).callback(callback))
    }
}
