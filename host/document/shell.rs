//! Tells an empty shell, which only its scripts fill, from a page that its server wrote.
//!
//! It reads tags without building a tree, and stops at the first two thousand characters of text.

use super::decode_body;
use super::tokenizer::{CdataMode, Lexeme, Tokenizer};
use super::tree::Attribute;
use crate::model::Response;

/// Lengths of text, in bytes: hardly any, a line, a paragraph, and a page's worth.
const A_WORD: usize = 20;
const A_LINE: usize = 80;
const A_PARAGRAPH: usize = 500;
const PLENTY: usize = 2000;

const RAW_TEXT: [&str; 5] = ["script", "style", "title", "textarea", "iframe"];
/// The text in these is not a page's content.
const NOT_CONTENT: [&str; 6] = ["nav", "header", "footer", "template", "svg", "select"];
const CONTAINERS: [&str; 6] = ["div", "main", "section", "article", "ul", "tbody"];
/// The ids and the tags of the elements that frameworks draw into.
const MOUNT_POINTS: [&str; 9] = ["root", "app", "__next", "__nuxt", "___gatsby", "q-app", "svelte", "app-root", "main"];

/// What a page's markup shows of how complete it is.
#[derive(Default)]
struct Survey {
    title: Option<String>,
    text: usize,
    has_script: bool,
    has_empty_mount_point: bool,
    /// The text says that something is loading, or is a template's `{{ name }}`.
    has_placeholder: bool,
    /// There is an empty container with an id, a plea for JavaScript, or a script that writes markup.
    expects_script: bool,
}

fn mentions(text: &[u8], word: &str) -> bool {
    text.windows(word.len()).any(|part| part.eq_ignore_ascii_case(word.as_bytes()))
}

fn is_one_of(names: &[&str], name: &[u8]) -> bool {
    names.iter().any(|known| name.eq_ignore_ascii_case(known.as_bytes()))
}

impl Survey {
    fn of(page: &[u8]) -> Self {
        let (mut survey, mut tokenizer, mut attributes) = (Self::default(), Tokenizer::default(), Vec::new());
        let (mut outside_content, mut is_in_noscript) = (0_usize, false);
        // This is set just after a container's start tag, to whether it is a mount point.
        let mut just_opened = None;
        while survey.text < PLENTY {
            attributes.clear();
            match tokenizer.next(page, &mut attributes, CdataMode::BogusComment) {
                Lexeme::Start { name, self_closing, .. } => {
                    let name = &page[name.range()];
                    let value = |wanted: &str| {
                        let is_wanted = |found: &&Attribute| is_one_of(&[wanted], &page[found.name.range()]);
                        attributes.iter().find(is_wanted).map(|found| &page[found.value.range()])
                    };
                    let is_mount_point =
                        [name, value("id").unwrap_or_default()].iter().any(|label| is_one_of(&MOUNT_POINTS, label));
                    let is_container = is_one_of(&CONTAINERS, name) && value("id").is_some() || name.contains(&b'-');
                    just_opened = (outside_content == 0 && (is_container || is_mount_point)).then_some(is_mount_point);
                    is_in_noscript |= is_one_of(&["noscript"], name);
                    // A menu that is never closed must not hide all that follows.
                    outside_content *= usize::from(!is_one_of(&["main", "article"], name));
                    outside_content += usize::from(!self_closing && is_one_of(&NOT_CONTENT, name));
                    let is_code = value("type").is_none_or(|kind| {
                        kind.is_empty() || ["script", "module"].iter().any(|word| mentions(kind, word))
                    });
                    if let Some(&raw) = RAW_TEXT.iter().find(|raw| is_one_of(&[raw], name)) {
                        let content = &page[tokenizer.raw_text(page, raw, &mut attributes).range()];
                        if raw == "title" && survey.title.is_none() {
                            survey.title =
                                Some(htmlize::unescape(String::from_utf8_lossy(content.trim_ascii())).into());
                        }
                        survey.has_script |= raw == "script" && is_code;
                        survey.expects_script |=
                            raw == "script" && memchr::memmem::find(content, b"document.write").is_some();
                    }
                }
                Lexeme::End { name } => {
                    is_in_noscript &= !is_one_of(&["noscript"], &page[name.range()]);
                    if let Some(is_mount_point) = just_opened.take() {
                        survey.has_empty_mount_point |= is_mount_point;
                        survey.expects_script = true;
                    }
                    outside_content =
                        outside_content.saturating_sub(is_one_of(&NOT_CONTENT, &page[name.range()]).into());
                }
                Lexeme::Text(span) => {
                    let text = page[span.range()].trim_ascii();
                    // Any other text in `noscript` is the page's content for those without scripts.
                    if is_in_noscript && mentions(text, "javascript") && text.len() < A_PARAGRAPH {
                        survey.expects_script = true;
                    } else if !text.is_empty() && outside_content == 0 {
                        just_opened = None;
                        survey.text += text.split(u8::is_ascii_whitespace).map(<[u8]>::len).sum::<usize>();
                        survey.has_placeholder |=
                            text.len() < A_LINE && (mentions(text, "loading") || mentions(text, "{{"));
                    }
                }
                Lexeme::Eof => break,
                Lexeme::Cdata(_) | Lexeme::Comment(_) | Lexeme::Instruction(_) | Lexeme::Doctype(_) => {}
            }
        }
        survey
    }

    fn is_unfilled(&self) -> bool {
        self.text < A_WORD
            || self.text < A_PARAGRAPH && self.has_placeholder
            || self.text < PLENTY && self.has_empty_mount_point
    }

    fn is_empty_shell(&self) -> bool {
        self.has_script && (self.is_unfilled() || self.text < A_LINE || self.text < A_PARAGRAPH && self.expects_script)
    }
}

/// Returns whether a web page, as its server sent it, has little to read until its scripts have run.
pub fn is_empty_shell(response: &Response) -> bool {
    Survey::of(decode_body(response).as_bytes()).is_empty_shell()
}

/// Returns whether a document whose scripts have run still seems to wait for its content.
pub fn is_unfilled(document: &str) -> bool {
    Survey::of(document.as_bytes()).is_unfilled()
}

/// Returns whether a document waits for its content, and its scripts have not so much as changed its title or added a line.
pub fn is_still_shell(sent: &Response, document: &str) -> bool {
    let [before, after] = [&decode_body(sent), document].map(|markup| Survey::of(markup.as_bytes()));
    after.is_unfilled()
        && after.title == before.title
        && (after.has_placeholder || after.text < A_LINE.min(before.text + A_WORD))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn is_shell(page: &str) -> bool {
        is_empty_shell(&crate::document::Page::of(page).response)
    }

    #[test]
    fn a_page_is_a_shell_if_it_has_a_script_and_too_little_text_for_its_signs() {
        let (line, paragraphs) = ("Some words to read. ".repeat(8), "Some words to read. ".repeat(60));
        let script = "<script src=/app.js></script>";
        for shell in [
            format!("<title>{line}</title>{script}"),
            format!("<nav>{paragraphs}</nav><footer>{paragraphs}</footer>{script}"),
            format!("{paragraphs}<DIV id=root>\n<!-- here --></div>{script}"),
            format!("{paragraphs}<app-root></app-root><script type=module>start()</script>"),
            format!("{line}<ul id=results></ul>{script}"),
            format!("{line}<p>Loading…</p>{script}"),
            format!("{line}<noscript>Please turn on JavaScript.</noscript>{script}"),
            format!("{line}<script>document.write('<p>')</script>"),
        ] {
            assert!(is_shell(&shell), "{shell}");
        }
        for whole in [
            "<p>Hello".to_owned(),
            "<div id=root></div><script type=application/ld+json>{}</script>".to_owned(),
            format!("{line}{script}"),
            format!("<div id=app></div>{script}<noscript>{}</noscript>", paragraphs.repeat(3)),
            format!("{script}<header><nav></nav><main>{line}"),
            format!("<div id=root>{line}</div>{script}"),
            format!("{paragraphs}<div id=comments></div><p>Loading…</p>{script}"),
            format!("{script}<div id=app></div>{}", paragraphs.repeat(3)),
        ] {
            assert!(!is_shell(&whole), "{whole}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(500))]
        #[test]
        fn no_markup_makes_a_shell_of_a_page_that_begins_with_plenty_of_text(
            markup in "(<|</|>|/>|script|nav|div| id=root|<!--|-->|noscript|é|\"| ){0,40}",
        ) {
            is_unfilled(&markup);
            let page = format!("<script></script>{}{markup}", "word ".repeat(PLENTY));
            prop_assert!(!is_shell(&page));
        }
    }
}
