//! Adds and moves nodes while a page is parsed, and puts them in order afterwards.

use super::names::Name;
use super::tree::{NO_NODE, Node, NodeId, NodeKind, Span, Tree};
use super::{Budget, Spent, steps_for};

/// A position for a node: in `parent`, ahead of `before`, or last if that is `NO_NODE`.
#[derive(Clone, Copy)]
pub struct InsertionPoint {
    pub parent: NodeId,
    pub before: NodeId,
}

impl InsertionPoint {
    #[inline]
    pub fn last_in(parent: NodeId) -> Self {
        Self { parent, before: NO_NODE }
    }
}

/// Returns a text with `\n` for each `\r\n` and each `\r`.
fn with_line_feeds(text: &str) -> String {
    let (mut out, mut copied) = (String::with_capacity(text.len()), 0);
    for at in memchr::memchr_iter(b'\r', text.as_bytes()) {
        out.push_str(&text[copied..at]);
        copied = at + 1;
        if !text[copied..].starts_with('\n') {
            out.push('\n');
        }
    }
    out + &text[copied..]
}

impl Tree {
    /// Returns a tree of the document node alone, whose source is the text with `\n` for every line break.
    pub(super) fn start(text: &str, budget: &Budget) -> Result<Self, Spent> {
        u32::try_from(text.len() + 1).map_err(|_| Spent::Memory).and_then(|_| budget.fits(text.len()))?;
        budget.work(steps_for(text.len()))?;
        let mut tree = Self { source: with_line_feeds(text), ..Self::default() };
        // Growing would copy a large tree, so its tags are counted. Each may make a node, and be followed by a text.
        let is_large = text.len() > 1 << 20;
        let nodes = if is_large { 2 * memchr::memchr_iter(b'<', text.as_bytes()).count() } else { text.len() / 24 };
        tree.nodes.reserve(nodes.min(budget.room() / size_of::<Node>()) + 8);
        tree.attributes.reserve(text.len() / 64);
        tree.create(NodeKind::Document, Name::NONE, Span::default());
        Ok(tree)
    }

    /// Puts the nodes in document order, and takes the tree's memory from the budget.
    pub(super) fn finish(mut self, budget: &Budget) -> Result<Self, Spent> {
        if !self.mark_subtrees() {
            self.renumber();
            self.mark_subtrees();
        }
        if self.nodes.capacity() > 4 * self.nodes.len() + (1 << 12) {
            self.nodes.shrink_to_fit();
        }
        self.name_digests = self.nodes.iter().map(|node| node.name.digest()).collect();
        budget.keep(self.bytes()).map(|()| self)
    }

    /// Adds to the end of a text node.
    #[cold]
    pub(super) fn join_text(&mut self, id: NodeId, more: &str) {
        if self.node(id).kind != NodeKind::JoinedText {
            let index = self.joined.len();
            self.joined.push(self.text(id).into_owned());
            self.joined_bytes += size_of::<String>() + self.joined[index].len();
            let node = self.node_mut(id);
            (node.kind, node.data) = (NodeKind::JoinedText, Span::new(index, index));
        }
        let index = self.node(id).data.start as usize;
        self.joined[index].push_str(more);
        self.joined_bytes += more.len();
    }

    #[inline]
    pub(super) fn node_mut(&mut self, id: NodeId) -> &mut Node {
        &mut self.nodes[id as usize]
    }

    #[inline]
    pub(super) fn create(&mut self, kind: NodeKind, name: Name, data: Span) -> NodeId {
        let id = self.nodes.len() as NodeId;
        self.nodes.push(Node::detached(kind, name, data));
        id
    }

    /// Makes a node at a point in the tree.
    #[inline(always)]
    pub(super) fn insert(&mut self, kind: NodeKind, name: Name, data: Span, point: InsertionPoint) -> NodeId {
        let (id, previous) = (self.nodes.len() as NodeId, self.node_before(point));
        self.nodes.push(Node {
            parent: point.parent,
            previous,
            next: point.before,
            ..Node::detached(kind, name, data)
        });
        self.link_between(point.parent, previous, point.before, (id, id));
        id
    }

    /// Returns the node that one inserted at this point would follow.
    #[inline]
    pub(super) fn node_before(&self, point: InsertionPoint) -> NodeId {
        if point.before == NO_NODE { self.node(point.parent).last_child } else { self.node(point.before).previous }
    }

    #[inline]
    pub(super) fn attach(&mut self, id: NodeId, point: InsertionPoint) {
        let previous = self.node_before(point);
        let node = self.node_mut(id);
        (node.parent, node.previous, node.next) = (point.parent, previous, point.before);
        self.link_between(point.parent, previous, point.before, (id, id));
    }

    pub(super) fn detach(&mut self, id: NodeId) {
        let Node { parent, previous, next, .. } = *self.node(id);
        if parent != NO_NODE {
            self.link_between(parent, previous, next, (next, previous));
            self.node_mut(id).parent = NO_NODE;
        }
    }

    /// Points `previous` forward and `next` back at the two given nodes.
    #[inline(always)]
    fn link_between(&mut self, parent: NodeId, previous: NodeId, next: NodeId, (forward, back): (NodeId, NodeId)) {
        if previous != NO_NODE {
            self.node_mut(previous).next = forward;
        }
        if next == NO_NODE {
            self.node_mut(parent).last_child = back;
        } else {
            self.node_mut(next).previous = back;
        }
    }

    /// Moves all the children of `from` into the childless `to`.
    pub(super) fn move_children(&mut self, from: NodeId, to: NodeId) {
        let mut child = std::mem::replace(&mut self.node_mut(from).last_child, NO_NODE);
        self.node_mut(to).last_child = child;
        while child != NO_NODE {
            self.node_mut(child).parent = to;
            child = self.node(child).previous;
        }
    }

    /// Numbers the nodes in document order and drops those that were detached.
    fn renumber(&mut self) {
        let mut order = Vec::with_capacity(self.nodes.len());
        let mut numbers = vec![NO_NODE; self.nodes.len()];
        let mut waiting = vec![0];
        while let Some(id) = waiting.pop() {
            numbers[id as usize] = order.len() as NodeId;
            order.push(*self.node(id));
            let mut child = self.node(id).last_child;
            while child != NO_NODE {
                waiting.push(child);
                child = self.node(child).previous;
            }
        }
        for node in &mut order {
            for link in [&mut node.parent, &mut node.previous, &mut node.next, &mut node.last_child] {
                *link = numbers.get(*link as usize).copied().unwrap_or(NO_NODE);
            }
        }
        self.form_owners
            .iter_mut()
            .for_each(|(control, form)| (*control, *form) = (numbers[*control as usize], numbers[*form as usize]));
        self.form_owners.retain(|&(control, form)| control != NO_NODE && form != NO_NODE);
        self.nodes = order;
    }

    /// Records where each subtree ends. Returns false if the nodes are not in document order.
    fn mark_subtrees(&mut self) -> bool {
        let mut in_order = true;
        for id in (0..self.nodes.len() as NodeId).rev() {
            let node = *self.node(id);
            let end = if node.last_child == NO_NODE { id + 1 } else { self.node(node.last_child).end };
            self.node_mut(id).end = end;
            in_order &= node.next == NO_NODE || node.next == end;
            in_order &= node.previous != NO_NODE || node.parent.wrapping_add(1) == id;
            in_order &= node.parent != NO_NODE || id == 0;
        }
        in_order
    }
}
