//! Tests the parser against html5ever, which serves as the oracle.

use std::borrow::Cow;
use std::cell::RefCell;
use std::rc::{Rc, Weak};

use html5ever::interface::{ElementFlags, NodeOrText, QuirksMode, TreeSink};
use html5ever::tendril::{StrTendril, TendrilSink};
use html5ever::{Attribute, QualName, ns};
use proptest::prelude::*;

use super::*;
use crate::document::Hit;

#[derive(Default)]
struct Reference {
    name: Option<QualName>,
    /// A text's characters, or how a comment or a doctype is printed.
    text: RefCell<String>,
    is_text: bool,
    holds_html: bool,
    attributes: RefCell<Vec<Attribute>>,
    parent: RefCell<Weak<Reference>>,
    children: RefCell<Vec<Rc<Reference>>>,
}

type Handle = Rc<Reference>;

#[derive(Default)]
struct Oracle(Handle);

fn text_node(text: String) -> Handle {
    Rc::new(Reference { text: text.into(), is_text: true, ..Reference::default() })
}

fn leaf(printed: String) -> Handle {
    Rc::new(Reference { text: printed.into(), ..Reference::default() })
}

fn parent_and_index(node: &Handle) -> Option<(Handle, usize)> {
    let parent = node.parent.borrow().upgrade()?;
    let position = parent.children.borrow().iter().position(|child| Rc::ptr_eq(child, node))?;
    Some((parent, position))
}

fn insert(parent: &Handle, position: usize, child: NodeOrText<Handle>) {
    let mut children = parent.children.borrow_mut();
    let child = match (child, children[..position].last()) {
        (NodeOrText::AppendText(text), Some(last)) if last.is_text => return last.text.borrow_mut().push_str(&text),
        (NodeOrText::AppendText(text), _) => text_node(text.into()),
        (NodeOrText::AppendNode(node), _) => node,
    };
    *child.parent.borrow_mut() = Rc::downgrade(parent);
    children.insert(position, child);
}

impl TreeSink for Oracle {
    type Handle = Handle;
    type Output = Handle;
    type ElemName<'a> = &'a QualName;

    fn finish(self) -> Handle {
        self.0
    }

    fn parse_error(&self, _: Cow<'static, str>) {}

    fn set_quirks_mode(&self, _: QuirksMode) {}

    fn get_document(&self) -> Handle {
        self.0.clone()
    }

    fn elem_name<'a>(&'a self, node: &'a Handle) -> &'a QualName {
        node.name.as_ref().unwrap()
    }

    fn create_element(&self, name: QualName, attributes: Vec<Attribute>, flags: ElementFlags) -> Handle {
        let holds_html = flags.mathml_annotation_xml_integration_point;
        Rc::new(Reference { name: Some(name), attributes: attributes.into(), holds_html, ..Reference::default() })
    }

    fn is_mathml_annotation_xml_integration_point(&self, node: &Handle) -> bool {
        node.holds_html
    }

    fn create_comment(&self, text: StrTendril) -> Handle {
        leaf(format!("<!-- {text} -->"))
    }

    fn create_pi(&self, _: StrTendril, _: StrTendril) -> Handle {
        unreachable!("HTML has no processing instructions")
    }

    fn append(&self, parent: &Handle, child: NodeOrText<Handle>) {
        let end = parent.children.borrow().len();
        insert(parent, end, child);
    }

    fn append_before_sibling(&self, sibling: &Handle, child: NodeOrText<Handle>) {
        let (parent, position) = parent_and_index(sibling).unwrap();
        insert(&parent, position, child);
    }

    fn append_based_on_parent_node(&self, table: &Handle, otherwise: &Handle, child: NodeOrText<Handle>) {
        if parent_and_index(table).is_some() {
            self.append_before_sibling(table, child)
        } else {
            self.append(otherwise, child)
        }
    }

    fn append_doctype_to_document(&self, name: StrTendril, public: StrTendril, system: StrTendril) {
        self.append(&self.0, NodeOrText::AppendNode(leaf(outline::doctype(&name, &public, &system))));
    }

    fn get_template_contents(&self, template: &Handle) -> Handle {
        template.clone()
    }

    fn same_node(&self, a: &Handle, b: &Handle) -> bool {
        Rc::ptr_eq(a, b)
    }

    fn add_attrs_if_missing(&self, node: &Handle, mut more: Vec<Attribute>) {
        more.retain(|new| node.attributes.borrow().iter().all(|old| old.name != new.name));
        node.attributes.borrow_mut().extend(more);
    }

    fn remove_from_parent(&self, node: &Handle) {
        parent_and_index(node).map(|(parent, position)| parent.children.borrow_mut().remove(position));
    }

    fn reparent_children(&self, from: &Handle, to: &Handle) {
        from.children.take().into_iter().for_each(|child| self.append(to, NodeOrText::AppendNode(child)));
    }
}

fn print(node: &Reference, mut depth: usize, lines: &mut String) {
    match &node.name {
        None if node.is_text => outline::line(lines, depth, &format!("\"{}\"", node.text.borrow())),
        None => outline::line(lines, depth, &node.text.borrow()),
        Some(name) => {
            let space = [(ns!(svg), "svg "), (ns!(mathml), "math ")]
                .into_iter()
                .find(|(space, _)| *space == name.ns)
                .map_or("", |found| found.1);
            let attributes = node.attributes.borrow();
            let attributes =
                attributes.iter().map(|attribute| (attribute.name.local.to_string(), attribute.value.to_string()));
            depth = outline::element(lines, depth, &format!("{space}{}", name.local), attributes.collect());
        }
    }
    node.children.borrow().iter().for_each(|child| print(child, depth, lines));
}

fn expected(page: &str) -> String {
    let mut options = html5ever::ParseOpts::default();
    options.tree_builder.scripting_enabled = false;
    let mut lines = String::new();
    let document = html5ever::parse_document(Oracle::default(), options).one(page);
    document.children.borrow().iter().for_each(|child| print(child, 0, &mut lines));
    lines
}

fn tree(page: &str) -> Tree {
    parse(page, &Budget::ample()).unwrap()
}

const NAMES: &str = "a b i nobr font p div span ul li dl dd dt h1 h2 pre form button table caption colgroup col tbody thead tr td th \
    select option optgroup input hr br img image template svg math mi annotation-xml foreignObject desc title script style textarea xmp \
    noscript head body html frameset frame noframes meta object marquee ruby rt rtc x-y B TD";
const ATTRIBUTES: &[&str] = &[
    "",
    "",
    "",
    "/",
    " a=1",
    " A='&amp;' a=2",
    " type=hidden",
    " color=\"&copy=\"",
    " viewbox",
    " encoding=text/html",
    " =x / b = c",
];
const OTHER: &[&str] = &[
    "x",
    " ",
    "\n",
    "\r\n",
    "é&amp",
    "&#32;",
    "&notit;",
    "&#x80;",
    "< ",
    "\0",
    "<!--",
    "-->",
    "--!>",
    "<!-- c -->",
    "<?p>",
    "</ x>",
    "<![CDATA[",
    "]]>",
    "<!doctype html>",
    "<!DOCTYPE html PUBLIC '-//W3C//DTD HTML 4.01 Transitional//EN'>",
    "<p a='",
    "'>",
];

fn markup() -> impl Strategy<Value = String> {
    let name = || prop::sample::select(NAMES.split(' ').collect::<Vec<_>>());
    let piece = prop_oneof![
        5 => (name(), prop::sample::select(ATTRIBUTES)).prop_map(|(name, attributes)| format!("<{name}{attributes}>")),
        3 => name().prop_map(|name| format!("</{name}>")),
        3 => prop::sample::select(OTHER).prop_map(String::from),
    ];
    prop::collection::vec(piece, 0..40).prop_map(|pieces| pieces.concat())
}

/// Returns whether html5ever may depart from the standard on a page, and so is no oracle. It does so in table parts
/// right inside a template, at a doctype amid a table's text, and in not counting the SVG and MathML elements that
/// hold HTML as special.
fn oracle_departs(page: &str) -> bool {
    let page = page.to_ascii_lowercase();
    let follows = |first: &[&str], then: &[&str]| {
        first
            .iter()
            .filter_map(|first| page.split_once(first))
            .any(|(_, rest)| then.iter().any(|then| rest.contains(then)))
    };
    follows(&["<template"], &["<thead", "<tbody", "<tr", "<td", "<th", "<caption", "<col"])
        || follows(&["<table"], &["<!doctype"])
        || follows(&["<svg"], &["<foreignobject", "<desc", "<title"])
        || follows(&["<math"], &["<annotation-xml", "<mi"])
}

proptest! {
    #![proptest_config(crate::seeded(2000))]

    #[test]
    fn broken_markup_gives_the_oracles_tree(page in markup().prop_filter("no oracle", |page| !oracle_departs(page))) {
        prop_assert_eq!(outline::of(&tree(&page)), expected(&page));
    }

    #[test]
    fn markup_at_the_depth_limit_stays_within_it(nest in prop::sample::select(vec!["<div>", "<b a>x", "<table><tr><td>", "<template>", "<svg>"]), page in markup()) {
        let tree = tree(&(nest.repeat(MAX_DEPTH / nest.matches('<').count() - 2) + &page));
        let mut depths = vec![0];
        tree.nodes[1..].iter().for_each(|node| depths.push(depths[node.parent as usize] + 1));
        prop_assert!(depths.into_iter().max() < Some(MAX_DEPTH + 40));
    }
}

#[test]
fn content_past_the_depth_limit_is_kept() {
    let tree = tree(&("<div>".repeat(20_000) + "<a href=/deep>x</a>"));
    assert_eq!(tree.nodes.len(), 20_006);
    assert_eq!(tree.link(Hit::node(20_004)).unwrap(), "/deep");
}

#[test]
fn a_page_that_multiplies_its_nodes_runs_out_of_budget() {
    let formatting: String = (0..400).map(|n| format!("<b id={n}>")).collect();
    let page = format!("<p>{formatting}{}", "<p>x".repeat(1000));
    let budget = Budget::new(Budget::ample().deadline(), 1 << 20);
    assert_eq!(parse(&page, &budget).unwrap_err(), Spent::Memory);
    assert_eq!(parse(&page, &Budget::new(std::time::Instant::now(), usize::MAX)).unwrap_err(), Spent::Time);
}

#[test]
fn where_there_is_no_oracle_the_standard_holds() {
    let markup = |page| tree(page).value(Hit::DOCUMENT, &Budget::ample()).unwrap().into_owned();
    assert!(
        markup("<template><thead><tbody><td>x")
            .contains("<thead></thead><tbody><tr><td>x</td></tr></tbody></template>")
    );
    assert!(
        markup("<i><svg><desc><b>x</b></i>y</desc><a/></svg>z")
            .contains("<i><svg><desc><b>x</b>y</desc><a></a></svg>z</i>")
    );
    assert!(markup("<math><mi><p>x</p></mi><p>y").contains("<math><mi><p>x</p></mi></math><p>y</p>"));
}
