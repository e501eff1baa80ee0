//! Reads the name of a key to press in the browser, such as `Enter`, `a` or `Control+A`.

use serde::{Deserialize, Serialize};

/// The modifiers, in the order of their bits in the browser's protocol.
const MODIFIERS: [&str; 4] = ["Alt", "Control", "Meta", "Shift"];
const SHIFT: u8 = 8;

/// Each named key, with its virtual key code and the text that it types.
const NAMED: [(&str, u32, &str); 14] = [
    ("Enter", 13, "\r"),
    ("Tab", 9, ""),
    ("Space", 32, " "),
    ("Escape", 27, ""),
    ("Backspace", 8, ""),
    ("Delete", 46, ""),
    ("PageUp", 33, ""),
    ("PageDown", 34, ""),
    ("End", 35, ""),
    ("Home", 36, ""),
    ("ArrowLeft", 37, ""),
    ("ArrowUp", 38, ""),
    ("ArrowRight", 39, ""),
    ("ArrowDown", 40, ""),
];

/// A key with its modifiers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct KeyStroke {
    written: String,
    pub(crate) modifiers: u8,
    /// The values of a keyboard event's `key`, `code` and `keyCode`.
    pub(crate) key: String,
    pub(crate) code: String,
    pub(crate) key_code: u32,
    pub(crate) text: String,
}

impl TryFrom<String> for KeyStroke {
    type Error = String;

    fn try_from(written: String) -> Result<Self, String> {
        let (mut name, mut modifiers) = (written.as_str(), 0);
        while let Some((bit, rest)) = (0..)
            .zip(MODIFIERS)
            .find_map(|(bit, modifier)| Some((bit, name.strip_prefix(modifier)?.strip_prefix('+')?)))
        {
            (name, modifiers) = (rest, modifiers | 1 << bit);
        }
        let (key, code, key_code, text) = match (NAMED.iter().find(|(known, ..)| *known == name), name.parse::<char>())
        {
            (Some(&(name, key_code, text)), _) => (if text == " " { text } else { name }, name.into(), key_code, text),
            (None, Ok(digit @ '0'..='9')) => (name, format!("Digit{digit}"), digit.into(), name),
            (None, Ok(letter)) if letter.is_ascii_alphabetic() => {
                let capital = letter.to_ascii_uppercase();
                (name, format!("Key{capital}"), capital.into(), name)
            }
            (None, Ok(other)) if !other.is_control() => (name, String::new(), 0, name),
            (None, _) => {
                let names = NAMED.map(|(name, ..)| name).join(", ");
                return Err(format!("{written:?} is not a key; write one character or one of {names}"));
            }
        };
        let (key, text) = (key.to_owned(), if modifiers & !SHIFT == 0 { text.to_owned() } else { String::new() });
        Ok(Self { written, modifiers, key, code, key_code, text })
    }
}

impl From<KeyStroke> for String {
    fn from(stroke: KeyStroke) -> Self {
        stroke.written
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn modifiers_come_off_the_name_and_only_shift_leaves_the_text() {
        let read = |name: &str| KeyStroke::try_from(name.to_owned()).map(|key| (key.modifiers, key.key_code, key.text));
        assert_eq!(read("Enter"), Ok((0, 13, "\r".into())));
        assert_eq!(read("Control+Shift+a"), Ok((10, 65, String::new())));
        assert_eq!(read("Shift++"), Ok((8, 0, "+".into())));
        for name in ["", "enter", "Control+", "Hyper+a", "\n"] {
            assert!(read(name).is_err(), "{name:?}");
        }
    }
}
