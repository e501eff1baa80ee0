//! Parses a doctype. Quirks mode changes the tree in one way: a table may then sit in a `p`.

/// A doctype's parts, from the text between `<!DOCTYPE` and `>`.
#[derive(Debug, Default)]
pub struct Doctype<'a> {
    pub name: &'a str,
    pub public: Option<&'a str>,
    pub system: Option<&'a str>,
    malformed: bool,
}

/// The owners of the public identifiers that ask for quirks, each with the starts of their titles.
const QUIRKY: &[(&str, &[&str])] = &[
    ("+//silmaril//dtd ", &["html pro v0r11 19970101//"]),
    ("-//advasoft ltd//dtd ", &["html 3.0 aswedit + extensions//"]),
    ("-//as//dtd ", &["html 3.0 aswedit + extensions//"]),
    ("-//ietf//dtd html", &["//", " 2.0", " 2.1e//", " 3.0//", " 3.2", " 3//", " level ", " strict"]),
    ("-//metrius//dtd ", &["metrius presentational//"]),
    ("-//microsoft//dtd internet explorer ", &["2.0 ", "3.0 "]),
    ("-//netscape comm. corp.//dtd ", &["html//", "strict html//"]),
    ("-//o'reilly and associates//dtd html ", &["2.0//", "extended "]),
    ("-//softquad", &[" software//dtd hotmetal pro 6.0::", "//dtd hotmetal pro 4.0::"]),
    ("-//spyglass//dtd ", &["html 2.0 extended//"]),
    ("-//sq//dtd ", &["html 2.0 hotmetal + extensions//"]),
    ("-//sun microsystems corp.//dtd hotjava ", &["html//", "strict html//"]),
    ("-//w3c//dtd html ", &["3 1995-03-24//", "3.2", "4.0 frameset//", "4.0 transitional//", "experimental "]),
    ("-//w3c//dtd ", &["w3 html//"]),
    ("-//w3o//dtd ", &["w3 html 3.0//", "w3 html strict 3.0//en//"]),
    ("-//webtechs//dtd mozilla html", &["//", " 2.0//"]),
];

impl<'a> Doctype<'a> {
    pub fn parse(text: &'a str) -> Self {
        let text = text.trim_ascii_start();
        let (name, rest) = text.split_once(|c: char| c.is_ascii_whitespace()).unwrap_or((text, ""));
        let mut doctype = Self { name, ..Self::default() };
        match rest.trim_ascii_start().split_at_checked(6) {
            Some((keyword, mut rest)) if keyword.eq_ignore_ascii_case("public") => {
                doctype.public = doctype.quoted(&mut rest);
                if !doctype.malformed && !rest.trim_ascii().is_empty() {
                    doctype.system = doctype.quoted(&mut rest);
                }
            }
            Some((keyword, mut rest)) if keyword.eq_ignore_ascii_case("system") => {
                doctype.system = doctype.quoted(&mut rest)
            }
            _ => doctype.malformed = !rest.trim_ascii().is_empty(),
        }
        doctype
    }

    fn quoted(&mut self, rest: &mut &'a str) -> Option<&'a str> {
        self.malformed = true;
        let (quote, inside) =
            rest.trim_ascii_start().split_at_checked(1).filter(|(quote, _)| ["\"", "'"].contains(quote))?;
        let Some((identifier, after)) = inside.split_once(quote) else { return Some(inside) };
        (*rest, self.malformed) = (after, false);
        Some(identifier)
    }

    pub fn asks_for_quirks(&self) -> bool {
        let public = self.public.unwrap_or_default().to_ascii_lowercase();
        let titled = |owner: &str, titles: &[&str]| {
            public.strip_prefix(owner).is_some_and(|title| titles.iter().any(|start| title.starts_with(start)))
        };
        self.malformed
            || !self.name.eq_ignore_ascii_case("html")
            || ["html", "-/w3c/dtd html 4.0 transitional/en"].contains(&public.as_str())
            || QUIRKY.iter().any(|(owner, titles)| titled(owner, titles))
            || match self.system {
                Some(system) => {
                    system.eq_ignore_ascii_case("http://www.ibm.com/data/dtd/v11/ibmxhtml1-transitional.dtd")
                }
                None => titled("-//w3c//dtd html 4.01 ", &["frameset//", "transitional//"]),
            }
    }
}
