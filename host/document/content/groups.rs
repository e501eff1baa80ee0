//! Finds what repeats on a page: blocks with the same text or style, and rows of like elements, such as cards or posts.

use foldhash::HashMap;

use super::blocks::{Layout, digest};
use super::words;

/// A group has its first member, its number of members and their length.
#[derive(Clone, Copy)]
pub struct Group {
    pub first: usize,
    pub count: f32,
    pub length: f32,
}

/// A grouping puts the members that have the same key together.
pub struct Grouping {
    pub group_of: Vec<usize>,
    /// This says how many of its group come before each member.
    pub ranks: Vec<f32>,
    pub groups: Vec<Group>,
}

impl Grouping {
    /// Each member is a key and a length.
    fn of(members: impl ExactSizeIterator<Item = (u64, u32)>) -> Self {
        let mut numbers = HashMap::default();
        numbers.reserve(members.len());
        let mut grouping = Self { group_of: Vec::new(), ranks: Vec::new(), groups: Vec::new() };
        for (first, (key, length)) in members.enumerate() {
            let number = *numbers.entry(key).or_insert(grouping.groups.len());
            grouping.groups.resize(grouping.groups.len().max(number + 1), Group { first, count: 0.0, length: 0.0 });
            let group = &mut grouping.groups[number];
            grouping.group_of.push(number);
            grouping.ranks.push(group.count);
            (group.count, group.length) = (group.count + 1.0, group.length + length as f32);
        }
        grouping
    }

    pub fn group(&self, member: usize) -> Group {
        self.groups[self.group_of[member]]
    }

    /// Returns the total of a quantity over each group.
    pub fn totals(&self, values: impl Iterator<Item = f32>) -> Vec<f32> {
        let mut totals = vec![0.0; self.groups.len()];
        values.zip(&self.group_of).for_each(|(value, &group)| totals[group] += value);
        totals
    }
}

pub struct Repeats {
    /// These two group blocks.
    pub same_text: Grouping,
    pub same_style: Grouping,
    /// This groups the containers that have one parent, one tag and one first class.
    pub twins: Grouping,
    /// This has the nearest record that each container is or is in, or else the document. A record is a container of
    /// several blocks that has twins.
    pub record_of: Vec<usize>,
}

impl Repeats {
    pub fn of(layout: &Layout<'_>, length_of: impl Fn(usize) -> u32) -> Self {
        let Layout { tree, blocks, containers, .. } = layout;
        // A container has the digests of the tags from the root down, and of its own first class.
        let mut styles = vec![(0_u64, 0)];
        for container in &containers[1..] {
            let path = digest(tree.name(container.node).as_bytes()) ^ styles[container.parent].0.rotate_left(5);
            let mut classes = words::written(tree, container.node, "class").split(|b| *b == b' ' || b.is_ascii_digit());
            styles.push((path, digest(classes.next().unwrap_or_default())));
        }
        let style = |container: usize| styles[container].0 ^ styles[container].1;
        let family = |index: usize| style(index).wrapping_add(containers[index].parent as u64);
        let twins = Grouping::of((0..containers.len()).map(|index| (family(index), length_of(index))));
        let mut record_of = vec![0];
        for (index, container) in containers.iter().enumerate().skip(1) {
            let is_record = container.blocks.len() > 1 && twins.group(index).count > 2.0;
            record_of.push(if is_record { index } else { record_of[container.parent] });
        }
        Self {
            same_text: Grouping::of(blocks.iter().map(|block| (block.digest, block.length))),
            same_style: Grouping::of(blocks.iter().map(|block| (style(block.owner), block.length))),
            twins,
            record_of,
        }
    }
}
