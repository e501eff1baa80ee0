//! Changes a finished tree, as parsel's `drop` and `remove_namespaces` do.
//!
//! Plugins hold the numbers of nodes and attributes, so no change here moves either. What is removed leaves an empty
//! place behind.

use foldhash::HashMap;

use super::names::Name;
use super::tree::{NO_NODE, Node, NodeId, NodeKind, Span};
use super::xml::declared_prefix;
use super::{Budget, Error, Hit, Spent, Tree, steps_for};

impl Tree {
    /// Removes an element, a comment or an instruction with all that is in it, and joins the texts around it.
    pub(super) fn drop_node(&mut self, hit: Hit, budget: &Budget) -> Result<(), Error> {
        let (id, node) = (hit.node, *self.node(hit.node));
        if node.kind == NodeKind::Dropped {
            return Ok(());
        } else if hit.attribute.is_some() || node.is_text() {
            return Err(Error::invalid("a text or an attribute cannot be dropped; select its element"));
        } else if matches!(node.parent, 0 | NO_NODE) {
            return Err(Error::invalid("a node that has no parent element cannot be dropped"));
        }
        self.vacate(id, budget)?;
        if [node.previous, node.next].into_iter().all(|sibling| sibling != NO_NODE && self.node(sibling).is_text()) {
            let (before, more) = (self.bytes(), self.text(node.next).into_owned());
            budget.work(steps_for(more.len()))?;
            self.join_text(node.previous, &more);
            self.vacate(node.next, budget)?;
            budget.keep(self.bytes().saturating_sub(before))?;
        }
        Ok(())
    }

    /// Unlinks a node, and empties the places of its subtree.
    fn vacate(&mut self, id: NodeId, budget: &Budget) -> Result<(), Spent> {
        let Node { parent, previous, next, .. } = *self.node(id);
        budget.work(self.subtree(id).len())?;
        self.detach(id);
        for id in self.subtree(id) {
            if self.node(id).kind == NodeKind::JoinedText {
                let index = self.node(id).data.start as usize;
                self.joined_bytes -= std::mem::take(&mut self.joined[index]).len();
            }
            *self.node_mut(id) = Node { end: id + 1, ..Node::detached(NodeKind::Dropped, Name::NONE, Span::default()) };
        }
        if previous == NO_NODE {
            // `children` looks here for the first child.
            self.node_mut(parent + 1).next = next;
        }
        Ok(())
    }

    /// Takes an element and its descendants out of their namespaces, and removes their declarations. A prefix that is
    /// not declared stays.
    pub(super) fn remove_namespaces(&mut self, hit: Hit, budget: &Budget) -> Result<(), Spent> {
        let top = self.scope_of(hit).node;
        if !self.xml || hit.attribute.is_some() {
            return Ok(());
        }
        let before = self.bytes();
        budget.work(self.subtree(top).len())?;
        // Descendants go first, while their ancestors still declare their prefixes.
        for id in self.subtree(top).rev() {
            if self.node(id).is_element() {
                self.remove_prefixes(id, budget)?;
            }
        }
        self.without_namespaces.insert(top);
        budget.keep(self.bytes() - before + 4 * size_of::<NodeId>())
    }

    fn remove_prefixes(&mut self, id: NodeId, budget: &Budget) -> Result<(), Spent> {
        self.charge(id, budget)?;
        let new_name = self.name(id).contains(':').then(|| self.expanded_name(Hit::node(id), budget).1.into_owned());
        // Where two attributes come to share a name, the last that had a prefix is kept.
        let mut kept = HashMap::default();
        for (index, name) in self.distinct_attributes(self.node(id).kind, self.node(id).data) {
            if declared_prefix(&name).is_none() {
                let (namespace, local) = self.expanded_name(Hit { node: id, attribute: Some(index) }, budget);
                let written = self.attributes[index as usize].name;
                let renamed = (index, Span { start: written.end - local.len() as u32, ..written });
                let entry = kept.entry(local).or_insert(renamed);
                if namespace.is_some() {
                    *entry = renamed;
                }
            }
        }
        budget.work(0)?;
        let (kept, all): (Vec<_>, _) = (kept.into_values().collect(), self.node(id).data.range());
        self.attributes[all].iter_mut().for_each(|attribute| attribute.name = Span::default());
        kept.into_iter().for_each(|(index, name)| self.attributes[index as usize].name = name);
        if let Some(name) = new_name {
            self.node_mut(id).name = self.names.intern(&name);
            self.name_digests[id as usize] = self.node(id).name.digest();
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::document::{Bindings, Found, MarkupLanguage, NodeRef, Queries};
    use crate::model::HtmlTree;

    fn xml(text: &str) -> Tree {
        MarkupLanguage::Xml.parse(text, HtmlTree::Lxml, &Budget::ample()).unwrap()
    }

    fn hits(tree: &Tree, query: &str) -> Vec<Hit> {
        match Queries::default().xpath(query, &Bindings::default(), tree, Hit::DOCUMENT, &Budget::ample()).unwrap() {
            Found::Hits(hits) => hits,
            Found::Value(..) => panic!("{query} gives no nodes"),
        }
    }

    fn values(tree: &Tree, query: &str) -> Vec<String> {
        hits(tree, query).into_iter().map(|hit| tree.value(hit, &Budget::ample()).unwrap().into()).collect()
    }

    #[test]
    fn a_dropped_node_leaves_its_tail_and_the_numbers_of_the_others() {
        let mut tree = xml("<p>a<b>x<b/></b>c<i>y</i>d</p>");
        let later = hits(&tree, "i")[0];
        hits(&tree, "//b").into_iter().try_for_each(|hit| tree.drop_node(hit, &Budget::ample())).unwrap();
        assert_eq!(values(&tree, "node()"), ["ac", "<i>y</i>", "d"]);
        assert_eq!(tree.value(later, &Budget::ample()).unwrap(), "<i>y</i>");
    }

    #[test]
    fn a_root_a_text_and_an_attribute_cannot_be_dropped() {
        let mut tree = xml("<p><b a='1'>x</b></p>");
        for hit in [vec![Hit::DOCUMENT], hits(&tree, ". | //@a | //text()")].concat() {
            assert!(matches!(tree.drop_node(hit, &Budget::ample()), Err(Error::Invalid(_))));
        }
    }

    const FEED: &str =
        "<r xmlns='d' xmlns:g='u'><g:e><p x='1' g:x='2' xml:lang='en'/></g:e><g:e><u:v u:w='3'/></g:e></r>";

    #[test]
    fn names_lose_the_prefixes_that_are_declared() {
        let mut tree = xml(FEED);
        tree.remove_namespaces(Hit::DOCUMENT, &Budget::ample()).unwrap();
        assert_eq!(values(&tree, "/r"), ["<r><e><p x=\"2\" lang=\"en\"/></e><e><u:v u:w=\"3\"/></e></r>"]);
        assert_eq!(values(&tree, "//p/@*"), ["2", "en"]);
        assert_eq!(NodeRef::root_of(&tree).at(Hit::node(tree.top)).attribute(""), None);
    }

    #[test]
    fn namespaces_can_be_removed_from_a_part() {
        let mut tree = xml(FEED);
        tree.remove_namespaces(hits(&tree, "*[1]")[0], &Budget::ample()).unwrap();
        assert_eq!(values(&tree, "//e/p/@x"), ["2"]);
        assert_eq!((hits(&tree, "//e").len(), hits(&tree, "/r").len()), (1, 0));
    }

    proptest! {
        #![proptest_config(crate::seeded(500))]

        #[test]
        fn a_tree_answers_after_drops_as_its_markup_does(
            text in "(<a>|</a>|<b/>|<!--c-->|x|&amp;){0,24}",
            picks in prop::collection::vec(any::<prop::sample::Index>(), 0..8),
        ) {
            let mut tree = xml(&format!("<r>{text}</r>"));
            let candidates = hits(&tree, ".//* | .//comment()");
            for pick in picks.iter().filter(|_| !candidates.is_empty()) {
                tree.drop_node(*pick.get(&candidates), &Budget::ample()).unwrap();
            }
            let again = xml(&values(&tree, ".")[0]);
            for query in ["//node()", "//*/node()[1]", "//node()[last()]", "//b/preceding::node()", "//*/following-sibling::node()"] {
                prop_assert_eq!(values(&tree, query), values(&again, query), "{}", query);
            }
        }
    }
}
