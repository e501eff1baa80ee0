//! Tells a secret by its name, be that of a parameter, a header, a field or a setting.

use percent_encoding::percent_decode_str;

const SECRET_PARTS: [&str; 10] =
    ["passw", "pwd", "secret", "token", "apikey", "session", "sessid", "signature", "credential", "csrf"];
const SECRET_WORDS: [&str; 9] = ["key", "auth", "authorization", "pass", "pin", "otp", "sig", "sid", "jwt"];

pub fn is_secret_name(name: &str) -> bool {
    let name = percent_decode_str(name).decode_utf8_lossy().to_ascii_lowercase();
    name.split(|c: char| !c.is_ascii_alphabetic()).any(|word| SECRET_WORDS.contains(&word))
        || SECRET_PARTS.iter().any(|part| name.contains(part))
}

pub fn is_secret_header(name: &str) -> bool {
    name.to_ascii_lowercase().ends_with("cookie") || is_secret_name(name)
}

/// Returns whether a query parameter holds a secret: by its name, as an OAuth code or a single sign-on ticket, or
/// as a URL that has a secret of its own.
pub fn is_secret_pair(name: &str, value: &str) -> bool {
    let inner = percent_decode_str(value).decode_utf8_lossy();
    let mut inner_names = inner.split(['?', '&', ';']).filter_map(|pair| pair.split_once('='));
    is_secret_name(name)
        || ["code", "ticket"].contains(&name) && value.len() >= 16
        || inner_names.any(|(name, _)| is_secret_name(name))
}
