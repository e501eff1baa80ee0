//! This module implements the `elements` interface: what parsel and lxml need of a document beyond its queries.

use wasmtime::Result;

use super::answer;
use super::wit::document::Node;
use super::wit::elements::{Element, Host, Kind, Method};
use crate::document::{Found, HitKind, LxmlElement, MarkupLanguage, MarkupMethod, Selector, ValueKind};
use crate::model::HtmlTree;
use crate::plugin::call::CallState;

impl CallState {
    fn kind(&self, node: Node) -> Result<Kind> {
        Ok(match self.locate(node)? {
            Selector::Node(node) => match node.kind() {
                HitKind::Element => Kind::Element,
                HitKind::Text => Kind::Text,
                HitKind::Attribute => Kind::Attribute,
                HitKind::Comment => Kind::Comment,
                HitKind::Instruction => Kind::Instruction,
                HitKind::Other => Kind::Other,
            },
            Selector::Value(_) => match self.documents.value(node)?.0 {
                ValueKind::String => Kind::ComputedString,
                ValueKind::Number => Kind::ComputedNumber,
                ValueKind::Boolean => Kind::ComputedBoolean,
            },
        })
    }
}

impl Host for CallState {
    fn parse(&mut self, text: String, method: Method) -> Result<Node> {
        let language = match method {
            Method::Html => MarkupLanguage::Html,
            Method::Xml => MarkupLanguage::Xml,
        };
        self.documents.add(self.extractor.parse(&text, language, HtmlTree::Lxml)?)
    }

    fn css(&mut self, scope: Vec<Node>, query: String, bindings: String) -> Result<Result<Vec<Node>, String>> {
        let given = match self.bindings(&bindings) {
            Ok(given) => given,
            Err(error) => return answer(Err(error)),
        };
        self.query(scope, |extractor, scope| extractor.css_with(scope, &query, given.as_ref()).map(Found::Hits))
    }

    fn kinds(&mut self, nodes: Vec<Node>) -> Result<Vec<Kind>> {
        nodes.into_iter().map(|node| self.kind(node)).collect()
    }

    fn describe(&mut self, nodes: Vec<Node>) -> Result<Vec<Element>> {
        let (mut elements, mut bytes) = (Vec::new(), 0);
        for node in nodes {
            let described = match self.locate(node)? {
                Selector::Node(node) => self.extractor.describe(node)?,
                Selector::Value(text) => LxmlElement { text: Some(text.into()), ..LxmlElement::default() },
            };
            bytes += described.bytes();
            self.extractor.budget.fits(bytes)?;
            let LxmlElement { tag, prefix, attributes, text, tail, parent, children } = described;
            let number = |hit| self.documents.number_beside(node, hit);
            let (parent, children) = (parent.map(number), children.into_iter().map(number).collect());
            elements.push(Element { kind: self.kind(node)?, tag, prefix, attributes, text, tail, parent, children });
        }
        Ok(elements)
    }

    fn namespaces(&mut self, node: Node) -> Result<Vec<(String, String)>> {
        let Selector::Node(node) = self.locate(node)? else { return Ok(Vec::new()) };
        Ok(self.extractor.declared_namespaces(node)?)
    }

    fn markup(&mut self, nodes: Vec<Node>, method: Method) -> Result<Vec<String>> {
        let method = match method {
            Method::Html => MarkupMethod::Html,
            Method::Xml => MarkupMethod::Xml,
        };
        self.strings(nodes, |selector| self.extractor.lxml_markup(selector, method))
    }

    fn remove_namespaces(&mut self, node: Node) -> Result<()> {
        self.edit(node, |extractor, tree, hit| extractor.remove_namespaces(tree, hit))?.transpose()?;
        Ok(())
    }

    fn drop_nodes(&mut self, nodes: Vec<Node>) -> Result<Result<(), String>> {
        for node in nodes {
            match self.edit(node, |extractor, tree, hit| extractor.drop_node(tree, hit))? {
                Some(Ok(())) => {}
                Some(Err(error)) => return answer(Err(error)),
                None => return Ok(Err("a computed value cannot be dropped; select an element".into())),
            }
        }
        Ok(Ok(()))
    }
}
