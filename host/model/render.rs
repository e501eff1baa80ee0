//! Holds what a request asks of the browser, and what the browser adds to a response.

use serde::{Deserialize, Serialize};

/// The choice of the pages that are read in a browser.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Render {
    #[default]
    Off,
    Always,
    /// A page is rendered if its server sends an empty shell for scripts to fill.
    Auto,
}
