//! Resolves prefixes to namespaces. The tree keeps names as they are written, and declarations as attributes.

use std::borrow::Cow;

use crate::document::tree::{Attribute, NodeId};
use crate::document::{Budget, Hit, Spent, Tree};

pub const XML_NAMESPACE: &str = "http://www.w3.org/XML/1998/namespace";

/// Returns the parts of a name that has a colon. A name is short, so a plain loop finds that soonest.
#[inline]
fn split_prefix(qualified: &str) -> Option<(&str, &str)> {
    qualified.bytes().position(|byte| byte == b':').map(|at| (&qualified[..at], &qualified[at + 1..]))
}

#[inline]
pub fn local_name(qualified: &str) -> &str {
    split_prefix(qualified).map_or(qualified, |(_, local)| local)
}

/// Returns the prefix that an attribute of this name declares. It is empty for the default namespace.
pub fn declared_prefix(attribute: &str) -> Option<&str> {
    attribute.strip_prefix("xmlns").and_then(|rest| rest.strip_prefix(':').or(rest.is_empty().then_some("")))
}

impl Tree {
    /// Returns the namespace of an element or an attribute, if its prefix is declared.
    pub(in crate::document) fn namespace(&self, hit: Hit, budget: &Budget) -> Option<Cow<'_, str>> {
        if !self.xml {
            return None;
        }
        let name = self.qualified_name(hit);
        let prefix = match split_prefix(&name) {
            Some(("xml", _)) => return Some(XML_NAMESPACE.into()),
            None if hit.attribute.is_some() => return None,
            parts => parts.map(|(prefix, _)| prefix),
        };
        let declares_it = |attribute: &&Attribute| {
            let rest = self.source[attribute.name.range()].strip_prefix("xmlns");
            rest.is_some_and(|rest| prefix.map_or(rest.is_empty(), |prefix| rest.strip_prefix(':') == Some(prefix)))
        };
        let declaration = |id| {
            let node = Some(self.node(id)).filter(|node| node.is_element())?;
            self.attributes[node.data.range()]
                .iter()
                .find(declares_it)
                .map(|found| self.source[found.value.range()].into())
        };
        let is_in_sight = |id: &NodeId| self.charge(*id, budget).is_ok() && !self.without_namespaces.contains(id);
        self.self_and_ancestors(hit.node).take_while(is_in_sight).find_map(declaration)
    }

    /// Returns the namespace and the local name as lxml has them, where a prefix that is not declared is part of the
    /// name.
    pub(in crate::document) fn expanded_name(&self, hit: Hit, budget: &Budget) -> (Option<Cow<'_, str>>, Cow<'_, str>) {
        match (self.namespace(hit, budget).filter(|namespace| !namespace.is_empty()), self.qualified_name(hit)) {
            (None, name) => (None, name),
            (namespace, Cow::Borrowed(name)) => (namespace, local_name(name).into()),
            (namespace, Cow::Owned(name)) => (namespace, local_name(&name).to_owned().into()),
        }
    }

    /// Returns whether an element or an attribute is in no namespace.
    #[inline]
    pub(in crate::document) fn is_unqualified(&self, hit: Hit, budget: &Budget) -> bool {
        !self.xml || self.namespace(hit, budget).is_none_or(|namespace| namespace.is_empty())
    }

    /// Returns the index and the name of each `xmlns` attribute that applies to an element, the nearest first.
    pub(in crate::document) fn declarations_in_scope(
        &self,
        id: NodeId,
        budget: &Budget,
    ) -> Result<Vec<(u32, Cow<'_, str>)>, Spent> {
        let (mut declarations, mut seen) = (Vec::new(), foldhash::HashSet::default());
        for id in self.self_and_ancestors(id).filter(|&id| self.xml && self.node(id).is_element()) {
            self.charge(id, budget)?;
            let attributes = self.distinct_attributes(self.node(id).kind, self.node(id).data).into_iter();
            declarations
                .extend(attributes.filter(|(_, name)| declared_prefix(name).is_some() && seen.insert(name.clone())));
        }
        Ok(declarations)
    }
}
