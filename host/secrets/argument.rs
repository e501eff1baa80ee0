//! A spider's argument whose value the spider never sees.

use std::fmt;
use std::io::Read;

use url::{Origin, Url};

/// A shorter value would be in most pages by chance, and each such place would be replaced by its token.
const SHORTEST: usize = 4;
const LONGEST: usize = 16 << 10;

/// An argument for which the spider gets a token. The host puts the value in the token's place as it sends a request to
/// one of the secret's origins, and the token back wherever a reply repeats the value.
#[derive(Clone)]
pub struct SecretArgument {
    name: String,
    pub(super) value: String,
    /// The origins that the operator has named, beside those of the start URLs.
    pub(super) origins: Vec<Origin>,
}

impl SecretArgument {
    /// Returns a secret with this value. No error repeats the value.
    pub fn new(name: impl Into<String>, value: impl Into<String>) -> Result<Self, String> {
        let (name, value) = (name.into(), value.into());
        if !(SHORTEST..=LONGEST).contains(&value.len()) {
            return Err(format!("the secret {name} must have from {SHORTEST} to {LONGEST} bytes"));
        }
        Ok(Self { name, value, origins: Vec::new() })
    }

    /// Reads the value from `env:VARIABLE` or `file:PATH`. A file's byte order mark and the white space at its ends are no part of it.
    pub fn read(name: &str, source: &str) -> Result<Self, String> {
        let value = if let Some(variable) = source.strip_prefix("env:") {
            let unset = || format!("the secret {name} is to come from the variable {variable}, which is not set");
            let value = std::env::var_os(variable).ok_or_else(unset)?;
            value.into_string().map_err(|_| format!("the variable {variable} is not UTF-8"))?
        } else if let Some(path) = source.strip_prefix("file:") {
            let mut bytes = Vec::new();
            let read = std::fs::File::open(path).and_then(|file| file.take(4 * LONGEST as u64).read_to_end(&mut bytes));
            read.map_err(|error| format!("cannot read the secret {name} from {path}: {error}"))?;
            let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
            let value = (!is_malformed).then(|| text.trim().to_owned());
            value.ok_or_else(|| format!("{path} is not UTF-8 text"))?
        } else {
            return Err(format!(
                "write --secret {name}=env:VARIABLE or {name}=file:PATH; the value itself is never given"
            ));
        };
        Self::new(name, value)
    }

    /// Lets the value go to a URL's origin too.
    #[must_use]
    pub fn also_to(mut self, url: &Url) -> Self {
        self.origins.push(url.origin());
        self
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Returns what the spider is given in place of the value.
    pub fn token(&self) -> String {
        Self::token_of(&self.name)
    }

    /// Returns the token of the secret with this name. It depends on no value, so a job goes on when that changes. It is
    /// short, since forms limit their fields, and has only small letters and digits, which no escaping changes.
    pub fn token_of(name: &str) -> String {
        format!("secret{}", &blake3::hash(name.as_bytes()).to_hex()[..10])
    }
}

impl fmt::Debug for SecretArgument {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("SecretArgument").field("name", &self.name).finish_non_exhaustive()
    }
}
