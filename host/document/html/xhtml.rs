//! Handles where XHTML differs from HTML: tags that close themselves, and the text of scripts and titles.

use super::builder::{StartTag, Token, TreeBuilder};
use crate::document::tree::NodeId;

impl TreeBuilder {
    /// Closes the element of a self-closing tag, after the token's own rules have run. `first_new` is the first
    /// node that those could have made.
    #[cold]
    pub fn close_if_self_closing(&mut self, token: Token, first_new: NodeId) {
        let current = self.current();
        if let Token::Start(StartTag { name, self_closing: true, .. }) = token
            && current.id >= first_new
            && current.name == name
        {
            self.close_current();
        }
    }

    /// Inserts an element such as `script` with its text, in which references and CDATA sections count.
    #[cold]
    pub fn insert_with_xml_text(&mut self, element: StartTag) {
        self.insert(element);
        let mut text = String::new();
        let tree = &mut self.tree;
        // An end tag inside a CDATA section is only text.
        let (mut is_open, mut in_section) = (!element.self_closing, false);
        while is_open {
            let span =
                self.tokenizer.raw_text(tree.source.as_bytes(), tree.names.text(element.name), &mut tree.attributes);
            let mut rest = &tree.source[span.range()];
            while let Some((before, after)) = rest.split_once(if in_section { "]]>" } else { "<![CDATA[" }) {
                text.push_str(&if in_section { before.into() } else { unescaped(before) });
                (rest, in_section) = (after, !in_section);
            }
            text.push_str(&if in_section { rest.into() } else { unescaped(rest) });
            let end_tag = &tree.source[span.end as usize..self.tokenizer.position()];
            is_open = in_section && !end_tag.is_empty();
            text.extend(is_open.then_some(end_tag));
        }
        self.insert_string(text);
        self.stack.pop();
    }
}

/// Decodes character references. As in an attribute, the `&copy=1` of a URL is no reference.
fn unescaped(text: &str) -> std::borrow::Cow<'_, str> {
    crate::document::tree::decode(text, htmlize::Context::Attribute)
}

#[cfg(test)]
mod tests {
    use crate::document::html::parse_xhtml;
    use crate::document::{Budget, Hit};

    fn body(markup: &str) -> String {
        let tree = parse_xhtml(&format!("<html><head/><body>{markup}</body></html>"), &Budget::ample()).unwrap();
        let whole = tree.value(Hit::DOCUMENT, &Budget::ample()).unwrap();
        whole.strip_prefix("<html><head></head><body>").unwrap().strip_suffix("</body></html>").unwrap().into()
    }

    #[test]
    fn any_element_may_close_itself() {
        assert_eq!(
            body("<script src='a'/><div><div/><a id='b'/>x<br/><textarea/><form/><i/></div><svg><g/></svg>y"),
            "<script src=\"a\"></script><div><div></div><a id=\"b\"></a>x<br><textarea></textarea><form></form><i></i></div><svg><g></g></svg>y"
        );
        assert_eq!(
            body("<table><tr><td/><td>x</td></tr></table>"),
            "<table><tbody><tr><td></td><td>x</td></tr></tbody></table>"
        );
    }

    #[test]
    fn cdata_is_text_and_a_script_has_references() {
        assert_eq!(body("<p><![CDATA[<b>&amp;]]></p>"), "<p>&lt;b&gt;&amp;amp;</p>");
        assert_eq!(
            body("<script>a &lt; b //<![CDATA[\n'&lt;</script>'//]]></script><p/>"),
            "<script>a < b //\n'&lt;</script>'//</script><p></p>"
        );
    }
}
