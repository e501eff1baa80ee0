//! Handles misnested formatting elements, with the list of active ones, and the adoption agency algorithm.

use std::borrow::Cow;

use super::MAX_DEPTH;
use super::builder::{OpenElement, StartTag, TreeBuilder};
use crate::document::arena::InsertionPoint;
use crate::document::names::category::{SCOPE, SPECIAL};
use crate::document::names::{Name, tag};
use crate::document::steps_for;
use crate::document::tree::{NO_NODE, NodeId, NodeKind, Span};

impl TreeBuilder {
    /// Returns the list's entries since the last marker, newest first, with their positions.
    #[inline]
    fn active(&self) -> impl Iterator<Item = (usize, NodeId)> {
        self.formatting.iter().copied().enumerate().rev().take_while(|&(_, id)| id != NO_NODE)
    }

    fn active_named(&self, name: Name) -> Option<(usize, NodeId)> {
        self.active().find(|&(_, id)| self.tree.node(id).name == name)
    }

    fn active_position(&self, wanted: NodeId) -> Option<usize> {
        self.active().find(|&(_, id)| id == wanted).map(|(position, _)| position)
    }

    pub fn clear_formatting_to_marker(&mut self) {
        while self.formatting.pop().is_some_and(|id| id != NO_NODE) {}
    }

    pub fn start_formatting(&mut self, element: StartTag) {
        if element.name == tag::A
            && let Some((_, unclosed)) = self.active_named(tag::A)
        {
            self.adoption_agency(tag::A);
            self.active_position(unclosed).map(|position| self.formatting.remove(position));
            self.stack.retain(|open| open.id != unclosed);
        }
        self.reconstruct_formatting();
        if element.name == tag::NOBR && self.in_scope(tag::NOBR).is_some() {
            self.adoption_agency(tag::NOBR);
            self.reconstruct_formatting();
        }
        let id = self.insert(element);
        if self.formatting.len() >= 3 {
            self.apply_noahs_ark_clause(element);
        }
        self.formatting.push(id);
    }

    /// Applies the "Noah's Ark clause": at most three equal elements are active.
    fn apply_noahs_ark_clause(&mut self, element: StartTag) {
        let steps = |attributes: Span| 1 + attributes.range().len() + steps_for(self.tree.written_bytes(attributes));
        let same_named = || self.active().filter(|&(_, id)| self.tree.node(id).name == element.name);
        if same_named().nth(2).is_none() {
            return;
        }
        let steps: usize = same_named().map(|(_, id)| steps(self.tree.node(id).data)).sum();
        let wanted = self.sorted_attributes(element.attributes);
        let third = same_named().filter(|&(_, id)| self.sorted_attributes(self.tree.node(id).data) == wanted).nth(2);
        self.steps += steps;
        third.map(|(position, _)| self.formatting.remove(position));
    }

    fn sorted_attributes(&self, attributes: Span) -> Vec<(Cow<'_, str>, Cow<'_, str>)> {
        let distinct = self.tree.distinct_attributes(NodeKind::Html, attributes);
        let mut pairs: Vec<_> =
            distinct.into_iter().map(|(index, name)| (name, self.tree.attribute_value(index))).collect();
        pairs.sort();
        pairs
    }

    #[inline]
    pub fn reconstruct_formatting(&mut self) {
        if self.formatting.last().is_some_and(|&id| id != NO_NODE && self.position(id).is_none()) {
            self.reopen_formatting();
        }
    }

    #[cold]
    fn reopen_formatting(&mut self) {
        let closed = self.active().take_while(|&(_, id)| self.position(id).is_none()).count();
        let first = self.formatting.len() - closed;
        self.formatting.truncate(first + MAX_DEPTH.saturating_sub(self.stack.len()));
        for position in first..self.formatting.len() {
            let node = *self.tree.node(self.formatting[position]);
            self.formatting[position] = self.insert(StartTag { attributes: node.data, ..StartTag::implied(node.name) });
        }
        self.steps += closed * self.stack.len();
    }

    fn copy_of(&mut self, id: NodeId) -> OpenElement {
        let node = *self.tree.node(id);
        OpenElement::html(self.tree.create(NodeKind::Html, node.name, node.data), node.name)
    }

    #[inline]
    pub fn adoption_agency(&mut self, name: Name) {
        let current = self.current();
        if current.name == name
            && (self.formatting.pop_if(|id| *id == current.id).is_some() || self.active_position(current.id).is_none())
        {
            self.stack.pop();
            return;
        }
        for _ in 0..8 {
            let Some((entry, element)) = self.active_named(name) else { return self.any_other_end_tag(name) };
            let Some(position) = self.position(element) else {
                self.formatting.remove(entry);
                return;
            };
            if self.stack[position..].iter().any(|open| open.is(SCOPE)) {
                return;
            }
            let Some(offset) = self.stack[position..].iter().position(|open| open.is(SPECIAL)) else {
                self.stack.truncate(position);
                self.formatting.remove(entry);
                return;
            };
            self.adopt(entry, position, position + offset);
        }
    }

    /// Runs one round of the outer loop: lifts the block at `block_position` out of the formatting
    /// element at `position`, and wraps the block's content in a copy of that element.
    #[cold]
    fn adopt(&mut self, entry: usize, position: usize, mut block_position: usize) {
        let (element, block) = (self.stack[position].id, self.stack[block_position].id);
        let mut bookmark = element;
        let mut last = block;
        for (round, at) in (position + 1..block_position).rev().enumerate() {
            match self.active_position(self.stack[at].id) {
                Some(entry) if round < 3 => {
                    let copy = self.copy_of(self.stack[at].id);
                    (self.formatting[entry], self.stack[at]) = (copy.id, copy);
                    if last == block {
                        bookmark = copy.id;
                    }
                    self.tree.detach(last);
                    self.tree.attach(last, InsertionPoint::last_in(copy.id));
                    last = copy.id;
                }
                stale => {
                    stale.map(|entry| self.formatting.remove(entry));
                    self.stack.remove(at);
                    block_position -= 1;
                }
            }
        }
        self.tree.detach(last);
        self.tree.attach(last, self.insertion_point_in(self.stack[position - 1]));

        let copy = self.copy_of(element);
        self.tree.move_children(block, copy.id);
        self.tree.attach(copy.id, InsertionPoint::last_in(block));
        self.formatting.insert(self.active_position(bookmark).unwrap_or(entry) + 1, copy.id);
        self.active_position(element).map(|entry| self.formatting.remove(entry));
        self.stack.insert(block_position + 1, copy);
        self.stack.remove(position);
        self.steps += MAX_DEPTH;
    }
}
