//! Parses XML leniently, as real feeds and sitemaps need. A mistake costs at most the element that holds it, and
//! nothing outside the text is ever read.

mod entities;
mod namespaces;
mod repair;

use std::borrow::Cow;

use memchr::memmem;

pub use self::namespaces::{XML_NAMESPACE, declared_prefix, local_name};
pub use self::repair::after_warning;
use super::arena::InsertionPoint;
use super::html::MAX_DEPTH;
use super::names::{Name, tag};
use super::tokenizer::{CdataMode, Lexeme, Tokenizer};
use super::tree::{NO_NODE, NodeId, NodeKind, Span};
use super::{Budget, Error, Tree};
use crate::model::{HtmlTree, Media};

const FEED_ROOTS: [&str; 5] = ["rss", "feed", "RDF", "urlset", "sitemapindex"];

/// Returns whether a document is XML. Servers mislabel feeds as HTML and error pages as XML, so the first element
/// decides where it can.
pub fn is_xml(text: &str, media: Media) -> bool {
    let (page, mut tokenizer) = (text.as_bytes(), Tokenizer::default());
    let mut has_html_doctype = false;
    let declared = text.trim_start().starts_with("<?xml");
    loop {
        match tokenizer.next(page, &mut Vec::new(), CdataMode::BogusComment) {
            Lexeme::Doctype(span)
                if page[span.range()]
                    .trim_ascii_start()
                    .get(..4)
                    .is_some_and(|name| name.eq_ignore_ascii_case(b"html")) =>
            {
                has_html_doctype = true;
            }
            Lexeme::Start { name, .. } => {
                let name = local_name(&text[name.range()]);
                // A web page may start with a declaration and leave out its outer tags.
                let starts_page = |known| {
                    known == tag::HTML
                        || media == Media::Html
                            && matches!(known, tag::HEAD | tag::BODY | tag::META | tag::TITLE | tag::DIV)
                };
                let is_page = has_html_doctype || Name::known(name.as_bytes()).is_some_and(starts_page);
                return FEED_ROOTS.contains(&name) || (declared || media == Media::Xml) && !is_page;
            }
            Lexeme::Eof => return !has_html_doctype && (declared || media == Media::Xml),
            Lexeme::End { .. }
            | Lexeme::Text(_)
            | Lexeme::Cdata(_)
            | Lexeme::Comment(_)
            | Lexeme::Instruction(_)
            | Lexeme::Doctype(_) => {}
        }
    }
}

struct XmlParser {
    tree: Tree,
    /// The page is this much of the tree's source. The values of attributes are added after it as they are decoded.
    length: usize,
    open: Vec<NodeId>,
}

pub fn parse(text: &str, budget: &Budget) -> Result<Tree, Error> {
    parse_for(text, HtmlTree::Browser, budget)
}

/// Parses XML for one kind of tree. The two differ only in what `&#128;` to `&#159;` stand for.
pub fn parse_for(text: &str, html_tree: HtmlTree, budget: &Budget) -> Result<Tree, Error> {
    let tree = Tree::start(&entities::expanded(&repair::closed(text), budget)?, budget)?;
    let mut parser =
        XmlParser { length: tree.source.len(), tree: Tree { xml: true, html_tree, ..tree }, open: vec![0] };
    let mut tokenizer = Tokenizer::for_xml();
    while parser.step(&mut tokenizer) {
        budget.work(1 + parser.open.len() / 8)?;
        budget.fits(parser.tree.bytes())?;
        u32::try_from(parser.tree.source.len()).map_err(|_| super::Spent::Memory)?;
    }
    Ok(parser.tree.finish(budget)?)
}

impl XmlParser {
    /// Takes one token. Returns false at the end.
    fn step(&mut self, tokenizer: &mut Tokenizer) -> bool {
        let page = &self.tree.source[..self.length];
        match tokenizer.next(page.as_bytes(), &mut self.tree.attributes, CdataMode::Section) {
            Lexeme::Start { name, attributes, self_closing } => {
                let name = self.tree.names.intern(&page[name.range()]);
                attributes.range().for_each(|index| self.decode_attribute(index));
                self.open.truncate(MAX_DEPTH);
                let id = self.append(NodeKind::Xml, name, attributes);
                self.open.extend((!self_closing).then_some(id));
            }
            Lexeme::End { name } => {
                let (written, innermost) = (&page[name.range()], self.open.len() - 1);
                let current = self.tree.name(self.open[innermost]);
                let position = if current == written {
                    Some(innermost)
                } else {
                    let name = self.tree.names.find(written);
                    let position = self.open.iter().rposition(|&id| Some(self.tree.node(id).name) == name);
                    position.or((local_name(current) == written).then_some(innermost))
                };
                self.open.truncate(position.unwrap_or(usize::MAX));
            }
            Lexeme::Text(_) | Lexeme::Cdata(_) if self.open.len() == 1 => {}
            Lexeme::Text(span) => self.add_text(NodeKind::Text, span),
            Lexeme::Cdata(span) => self.add_text(NodeKind::RawText, span),
            Lexeme::Comment(span) => _ = self.append(NodeKind::Comment, Name::NONE, span),
            Lexeme::Instruction(span) if page[span.range()].split_ascii_whitespace().next() == Some("xml") => {}
            Lexeme::Instruction(span) => _ = self.append(NodeKind::Instruction, Name::NONE, span),
            Lexeme::Doctype(_) => {}
            Lexeme::Eof => return false,
        }
        true
    }

    fn append(&mut self, kind: NodeKind, name: Name, data: Span) -> NodeId {
        self.tree.insert(kind, name, data, InsertionPoint::last_in(self.open[self.open.len() - 1]))
    }

    fn decode_attribute(&mut self, index: usize) {
        let Tree { source, attributes, html_tree, .. } = &mut self.tree;
        let written = &source[attributes[index].value.range()];
        if memchr::memchr3(b'&', b'\t', b'\n', written.as_bytes()).is_some() {
            let value = decode(&written.replace(['\t', '\n'], " "), *html_tree).into_owned();
            source.push_str(&value);
            attributes[index].value = Span::new(source.len() - value.len(), source.len());
        }
    }

    fn add_text(&mut self, kind: NodeKind, span: Span) {
        let last = self.tree.node(self.open[self.open.len() - 1]).last_child;
        if last != NO_NODE && self.tree.node(last).is_text() {
            let written = &self.tree.source[span.range()];
            let text = if kind == NodeKind::Text { decode(written, self.tree.html_tree) } else { written.into() };
            let text = text.into_owned();
            self.tree.join_text(last, &text);
        } else if !span.is_empty() {
            self.append(kind, Name::NONE, span);
        }
    }
}

/// Decodes references. HTML's names are known too, and an `&` that starts no reference stays.
pub(super) fn decode(text: &str, html_tree: HtmlTree) -> Cow<'_, str> {
    let (mut out, mut copied) = (String::new(), 0);
    for at in memchr::memchr_iter(b'&', text.as_bytes()) {
        let length = text[at + 1..].bytes().take_while(|&byte| byte.is_ascii_alphanumeric() || byte == b'#').count();
        let Some(reference) = text.get(at..at + length + 2).filter(|reference| reference.ends_with(';')) else {
            continue;
        };
        let name = &reference[1..=length];
        let decoded: Cow<'_, str> = match name {
            "amp" => "&".into(),
            "lt" => "<".into(),
            "gt" => ">".into(),
            "quot" => "\"".into(),
            _ if let Some(control) = c1_control(name).filter(|_| html_tree == HtmlTree::Lxml) => {
                String::from(control).into()
            }
            _ if htmlize::ENTITIES.contains_key(reference.as_bytes()) || name.rfind('#') == Some(0) => {
                htmlize::unescape(reference)
            }
            _ => continue,
        };
        out.reserve(text.len() - copied);
        out.extend([&text[copied..at], &decoded]);
        copied = at + reference.len();
    }
    if copied == 0 { text.into() } else { (out + &text[copied..]).into() }
}

/// Returns the control character that a reference names, if it is one that HTML would read as Windows-1252.
fn c1_control(name: &str) -> Option<char> {
    let number = name.strip_prefix('#')?;
    let code = number.strip_prefix('x').map_or_else(|| number.parse(), |hex| u8::from_str_radix(hex, 16)).ok()?;
    (0x80..0xA0).contains(&code).then_some(code.into())
}

/// Returns where a doctype that starts at `from` ends. Its declarations hold `>`, and its strings anything.
pub(super) fn doctype_end(page: &[u8], from: usize) -> usize {
    let (mut at, mut in_subset) = (from, false);
    while let Some(&byte) = page.get(at) {
        let skip_to =
            |end: &[u8]| memmem::find(&page[at + 1..], end).map_or(page.len(), |offset| at + offset + end.len());
        match byte {
            b'"' | b'\'' => at = skip_to(&[byte]),
            b'<' if page[at..].starts_with(b"<!--") => at = skip_to(b"-->"),
            b'[' | b']' => in_subset = byte == b'[',
            b'>' if !in_subset => return at,
            _ => {}
        }
        at += 1;
    }
    page.len()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::document::Hit;

    fn rewritten(text: &str) -> String {
        parse(text, &Budget::ample()).unwrap().value(Hit::DOCUMENT, &Budget::ample()).unwrap().into()
    }

    #[test]
    fn names_keep_their_case_and_nothing_is_implied() {
        let text = "<?xml version='1.0'?>\n<_R><link>a</link><Title A='1\n2' a='&#10;'/><é><?php a > b ?><script><b/></script></é></_R>";
        assert_eq!(
            rewritten(text),
            "<_R><link>a</link><Title A=\"1 2\" a=\"\n\"/><é><?php a > b ?><script><b/></script></é></_R>"
        );
    }

    #[test]
    fn a_mistake_spares_the_rest() {
        let text =
            "<r><i>Q&A ?a=1&copy=2&reg 5&nbsp;kg &notit; 1 < 2</i><i>x<br>y</i></b><i><![CDATA[<&amp;]]>z</i><i>cut";
        let expected = "<r><i>Q&amp;A ?a=1&amp;copy=2&amp;reg 5\u{A0}kg &amp;notit; 1 &lt; 2</i><i>x<br>y</br></i><i>&lt;&amp;amp;z</i><i>cut</i></r>";
        assert_eq!(rewritten(text), expected);
    }

    #[test]
    fn what_is_left_open_ends_with_its_element() {
        let whole = "<i a=\"1>\"><!--<t></t>--><t>z</t></i>";
        for (open, closed) in [
            ("<t>x <!-- y</t>", "<t>x <!-- y--></t>"),
            ("<t><![CDATA[<b>y</t>", "<t>&lt;b&gt;y</t>"),
            ("<m url=\"/x/>", "<m url=\"/x\"/>"),
        ] {
            for after in ["", &whole.replace('z', "<![CDATA[z]]>")] {
                let expected = format!("<r><i>{closed}</i><i>2</i>{}</r>", if after.is_empty() { "" } else { whole });
                assert_eq!(rewritten(&format!("<r><i>{open}</i><i>2</i>{after}</r>")), rewritten(&expected));
            }
        }
    }

    #[test]
    fn an_end_tag_may_lack_its_prefix() {
        assert_eq!(rewritten("<r><g:a>1</a><b>2</b></r>"), "<r><g:a>1</g:a><b>2</b></r>");
    }

    #[test]
    fn only_lxmls_tree_keeps_a_reference_to_a_control_character() {
        let (text, budget) = ("<r>&#133;&#x92;</r>", Budget::ample());
        assert_eq!(rewritten(text), "<r>…’</r>");
        let tree = parse_for(text, HtmlTree::Lxml, &budget).unwrap();
        assert_eq!(tree.value(Hit::DOCUMENT, &budget).unwrap(), "<r>\u{85}\u{92}</r>");
    }

    #[test]
    fn a_warning_ahead_of_a_feed_is_passed_over() {
        for warning in ["Notice: x in a.php\n", "<br /><b>Warning</b>: x"] {
            let page = crate::document::Page::of(&format!("{warning}<rss><link><![CDATA[a]]></link></rss>"));
            assert_eq!(
                page.tree(&Budget::ample()).unwrap().value(Hit::DOCUMENT, &Budget::ample()).unwrap(),
                "<rss><link>a</link></rss>"
            );
        }
    }

    #[test]
    fn only_entities_in_the_doctype_are_expanded_and_only_so_far() {
        let doctype = "<!DOCTYPE r SYSTEM 'r.dtd' [<!-- it's ] --><!ENTITY a 'x>]'><!ENTITY b \"&a;&a;\"><!ENTITY f SYSTEM 'file:///note'>]>";
        assert_eq!(rewritten(&format!("{doctype}<r v='&a;'>&b;&f;</r>")), "<r v=\"x&gt;]\">x&gt;]x&gt;]&amp;f;</r>");
        let laughs: String =
            (1..30).map(|n| format!("<!ENTITY e{n} '{}'>", format!("&e{};", n - 1).repeat(10))).collect();
        let error =
            parse(&format!("<!DOCTYPE r [<!ENTITY e0 'ha'>{laughs}]><r>&e29;</r>"), &Budget::ample()).unwrap_err();
        assert!(error.to_string().contains("entities expand"));
    }

    #[test]
    fn an_entity_may_hold_markup_or_one_that_is_declared_later() {
        let doctype = "<!DOCTYPE r [<!-- <!ENTITY q 'no'> --><!ENTITY p \"<p a='&q;'/>\"><!ENTITY q '&#34;&#38;#60;'><!ENTITY amp '&#38;#38;'>]>";
        assert_eq!(
            rewritten(&format!("{doctype}<r b=\"&q;\">&p;&amp;<![CDATA[&p;]]></r>")),
            "<r b=\"&quot;&lt;\"><p a=\"&quot;&lt;\"/>&amp;&amp;p;</r>"
        );
        assert!(parse("<!DOCTYPE r [<!ENTITY a '&a;'>]><r>&a;</r>", &Budget::ample()).is_err());
    }

    #[test]
    fn an_instruction_that_is_left_open_spares_the_rest() {
        assert_eq!(
            rewritten("<?xml version='1.0'><r><i><?xml:namespace o /></i><i>2</i></r>"),
            "<r><i><?xml:namespace o /?></i><i>2</i></r>"
        );
    }

    #[test]
    fn a_page_that_only_mentions_a_warning_or_a_feed_is_no_feed() {
        for page in [
            "<div class=Notice><feed></feed></div>",
            "<div>Notice: <feedback-form>",
            "<b>Warning</b>: <?xml version='1.0'?><svg>",
        ] {
            assert_eq!(after_warning(page), None, "{page}");
        }
    }

    #[test]
    fn the_first_element_overrules_the_label() {
        assert!(
            is_xml("\n<!-- by a tool --><s:urlset>", Media::Html)
                && is_xml("<?xml version='1.0'?><stock>", Media::Other)
        );
        assert!(is_xml("<!DOCTYPE html><feed>", Media::Html) && !is_xml("<?xml version='1.0'?><head>", Media::Html));
        assert!(is_xml("<stock>", Media::Xml) && !is_xml("<stock>", Media::Html));
        assert!(!is_xml("<?xml version='1.0'?><!DOCTYPE html><p>", Media::Xml) && !is_xml("<HTML>", Media::Xml));
    }

    proptest! {
        #![proptest_config(crate::seeded(500))]

        #[test]
        fn whatever_is_read_reads_back_the_same(text in r#"(<a>|</a>|<b x="|<b>|</b>|<c/>|">|&amp;|&|&#65;|<!\[CDATA\[|\]\]>|<!DOCTYPE a \[|<!ENTITY|é|< | ){0,16}"#) {
            let once = rewritten(&text);
            prop_assert_eq!(rewritten(&once), once);
        }
    }
}
