//! All that keeps secrets out of sight. Nothing here sends or stores anything.
//!
//! - `names` says which names are those of secrets, and `redact` shows a URL or a table without their values.
//! - `finder` gathers the secrets of a crawl, and `scrubber` replaces each in any spelling.
//! - `argument` is a value that a spider is given only a token for, and `vault` swaps the two at the network's edge.

mod argument;
mod finder;
mod names;
mod redact;
mod scrubber;
mod vault;

pub use self::argument::SecretArgument;
pub use self::finder::Secrets;
pub use self::names::{is_secret_header, is_secret_name, is_secret_pair};
pub use self::redact::{HIDDEN, Redacted, redact_table, redacted_link, redacted_location};
pub use self::vault::Vault;
