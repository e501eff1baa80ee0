//! Expands the entities that a document declares for itself, before it is parsed.

use std::borrow::Cow;

use foldhash::HashMap;

use crate::document::tokenizer::{CdataMode, Lexeme, Tokenizer};
use crate::document::{Budget, Error, steps_for};

/// Entities may add this much text, and ten times the document's size.
const MORE_BYTES: usize = 1 << 20;
const MAX_DEPTH: usize = 40;
const PREDEFINED: [&str; 5] = ["amp", "lt", "gt", "quot", "apos"];

struct Entities<'a> {
    texts: HashMap<&'a str, String>,
    bytes_left: usize,
    budget: &'a Budget,
}

/// Returns the text with its entities expanded. Only entities whose text is in the doctype itself are known. The
/// others stay as written.
pub fn expanded<'a>(text: &'a str, budget: &Budget) -> Result<Cow<'a, str>, Error> {
    if memchr::memmem::find(text.as_bytes(), b"<!ENTITY").is_none() {
        return Ok(text.into());
    }
    let mut entities = Entities { texts: HashMap::default(), bytes_left: MORE_BYTES + 10 * text.len(), budget };
    let (mut tokenizer, mut attributes, mut out) = (Tokenizer::for_xml(), Vec::new(), String::new());
    loop {
        let start = tokenizer.position();
        let lexeme = tokenizer.next(text.as_bytes(), &mut attributes, CdataMode::Section);
        let written = &text[start..tokenizer.position()];
        attributes.clear();
        budget.work(1 + steps_for(written.len()))?;
        match lexeme {
            Lexeme::Doctype(_) => entities.declare(written),
            Lexeme::Text(_) | Lexeme::Start { .. } => entities.write(written, 0, &mut out)?,
            Lexeme::End { .. } | Lexeme::Cdata(_) | Lexeme::Comment(_) | Lexeme::Instruction(_) => {
                out.push_str(written)
            }
            Lexeme::Eof => return Ok(out.into()),
        }
    }
}

/// Returns an entity's replacement text, which is read as markup once its character references are decoded.
fn replacement(written: &str) -> String {
    let mut pieces = written.split("&#");
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (number, after) = piece.split_at(piece.find(';').map_or(0, |end| end + 1));
        text.extend([&htmlize::unescape(format!("&#{number}")), after]);
    }
    // A quote must not end the attribute that the entity stands in. Markup cannot stand in one.
    if text.contains('<') { text } else { text.replace('"', "&quot;").replace('\'', "&apos;") }
}

impl<'a> Entities<'a> {
    fn declare(&mut self, doctype: &'a str) {
        let mut rest = &doctype[1..];
        while let Some((_, declaration)) = rest.split_once("<!") {
            rest = declaration;
            if declaration.starts_with("--") {
                rest = declaration.split_once("-->").unwrap_or_default().1;
            } else if let Some(entity) = declaration.strip_prefix("ENTITY") {
                let entity = entity.trim_start();
                let (name, after) = entity.split_at(entity.find([' ', '\t', '\r', '\n', '<']).unwrap_or(entity.len()));
                if let Some((quote @ ("\"" | "'"), quoted)) = after.trim_start().split_at_checked(1) {
                    let written;
                    (written, rest) = quoted.split_once(quote).unwrap_or_default();
                    if !PREDEFINED.contains(&name) {
                        self.texts.entry(name).or_insert_with(|| replacement(written));
                    }
                }
            }
        }
    }

    fn write(&mut self, text: &str, depth: usize, out: &mut String) -> Result<(), Error> {
        let mut pieces = text.split('&');
        out.push_str(pieces.next().unwrap_or_default());
        for piece in pieces {
            self.budget.work(1 + steps_for(piece.len()))?;
            self.budget.fits(out.len())?;
            let known = piece.split_once(';').and_then(|(name, after)| Some((self.texts.get(name)?.clone(), after)));
            let Some((own, after)) = known else {
                out.extend(["&", piece]);
                continue;
            };
            let left = self.bytes_left.checked_sub(own.len()).filter(|_| depth < MAX_DEPTH);
            self.bytes_left =
                left.ok_or_else(|| Error::invalid("the document's entities expand to more than ten times its size"))?;
            self.budget.work(steps_for(own.len()))?;
            self.write(&own, depth + 1, out)?;
            out.push_str(after);
        }
        Ok(())
    }
}
