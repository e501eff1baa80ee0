//! Linux and macOS.

mod files;
#[allow(unsafe_code)]
mod isolation;
mod process;
mod signals;

pub use self::files::*;
pub use self::isolation::*;
pub use self::process::*;
pub use self::signals::*;
