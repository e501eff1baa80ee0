//! These tests give the reader of sections good, hostile and damaged input.

use proptest::prelude::*;

use super::tree::{Inode, TreeError};
use super::{FileTree, SectionWriter, split_sections};

const COMPONENT: &[u8] = b"\0asm\x0d\0\x01\0\0\x02\x01a";
const MEMORY: usize = 1 << 20;

fn section<'a>(files: impl IntoIterator<Item = (&'a str, &'a [u8])>) -> Vec<u8> {
    let mut writer = SectionWriter::new().unwrap();
    files.into_iter().for_each(|(path, content)| writer.add(path, content).unwrap());
    writer.finish()
}

fn named(paths: &[&str]) -> Vec<u8> {
    section(paths.iter().map(|&path| (path, &b"text"[..])))
}

fn with_body(body: &[u8]) -> Vec<u8> {
    [&[0, 16 + body.len() as u8, 15], &b"wasmcrawl-files"[..], body].concat()
}

fn tree(sections: &[u8]) -> Result<FileTree, String> {
    FileTree::new(&split_sections(&[COMPONENT, sections].concat())?.1, MEMORY)
}

fn paths(tree: &FileTree, folder: Inode, prefix: &str) -> Vec<String> {
    let entries = std::iter::successors(tree.entry_after(folder, ""), |(name, _)| tree.entry_after(folder, name));
    let under = |(name, inode)| match tree.size(inode) {
        Some(_) => vec![format!("{prefix}{name}")],
        None => paths(tree, inode, &format!("{prefix}{name}/")),
    };
    entries.flat_map(under).collect()
}

#[test]
fn a_section_in_format_1_is_read() {
    let stored = with_body(b"\x01\x03a/b\x04\x0d\x28\xb5\x2f\xfd\x20\x04\x21\0\0text");
    assert_eq!(tree(&stored).unwrap().read("a/b").unwrap(), "text");
}

#[test]
fn a_malformed_section_is_refused_with_its_fault() {
    let many: Vec<_> = (0..500).map(|number| format!("{number}{}", "/a".repeat(500))).collect();
    for (sections, fault) in [
        (named(&["../a"]), "not a plain relative path"),
        (named(&["/a"]), "not a plain relative path"),
        (named(&["a/./b"]), "not a plain relative path"),
        (named(&["a\0"]), "not a plain relative path"),
        (named(&[&"a".repeat(1025)]), "longer than 1024 bytes"),
        (named(&["a", "a/b"]), "inside a file"),
        (named(&["a/b", "a"]), "there twice"),
        (named(&["a"]).repeat(2), "there twice"),
        (named(&[]).repeat(17), "more than 16 sections"),
        (named(&many.iter().map(String::as_str).collect::<Vec<_>>()), "more than 200000 files and folders"),
        ([named(&[]), vec![1, 0]].concat(), "code follows"),
        ([named(&[]), vec![0, 9]].concat(), "cut short"),
        (with_body(b"\x02"), "a later version"),
        (with_body(b"\x01\x01a\x01\x09"), "cut short"),
        (with_body(b"\x01\x01\xff\0\0"), "not UTF-8"),
        (with_body(b"\x01\x01a\xff\xff\xff\xff\x0f\0"), "more than 512 MiB"),
    ] {
        let error = tree(&sections).err().unwrap_or_default();
        assert!(error.contains(fault), "{fault}: {error}");
    }
}

#[test]
fn no_path_leaves_the_tree_and_no_file_unpacks_past_the_limit() {
    let half = vec![0; MEMORY / 2 + 1];
    let false_size = with_body(b"\x01\x01c\x05\0");
    let tree = tree(&[section([("in/a", &half[..]), ("b", &half[..])]), false_size].concat()).unwrap();
    assert_eq!(tree.read("/../../in/./../in//a").unwrap(), half);
    assert_eq!(tree.read("in/a").unwrap(), half);
    let errors = ["b", "c", "in", "b/.", "d"].map(|path| tree.read(path).unwrap_err());
    use TreeError::*;
    assert_eq!(errors, [OverMemoryLimit, Damaged, IsAFolder, NotAFolder, NotFound]);
}

proptest! {
    #![proptest_config(crate::seeded(256))]

    #[test]
    fn what_is_written_is_read_back(
        files in prop::collection::btree_map("([a-cé ]{1,2}/){0,3}[a-c]\\.py", prop::collection::vec(any::<u8>(), 0..300), 0..20),
        in_first in 0_usize..20,
    ) {
        let pairs = || files.iter().map(|(path, content)| (path.as_str(), content.as_slice()));
        let sections = [section(pairs().take(in_first)), b"\0\x02\x01b".to_vec(), section(pairs().skip(in_first))].concat();
        let plugin = [COMPONENT, &sections].concat();
        prop_assert_eq!(split_sections(&plugin).unwrap().0, COMPONENT);
        let tree = tree(&sections).unwrap();
        let mut listed = paths(&tree, Inode::ROOT, "");
        listed.sort();
        prop_assert!(listed.iter().eq(files.keys()));
        for (path, content) in pairs() {
            prop_assert_eq!(tree.read(path).unwrap(), content);
        }
    }

    #[test]
    fn a_damaged_section_is_refused_or_gives_files_of_the_sizes_that_it_states(
        changes in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..4),
        cut in 0_usize..3,
    ) {
        let mut sections = [named(&["a/b", "a/c", "d"]), section([("e", &[7; 500][..])])].concat();
        changes.iter().for_each(|(at, byte)| *at.get_mut(&mut sections) = *byte);
        if let Ok(tree) = tree(&sections[..sections.len() - cut / 2]) {
            for path in paths(&tree, Inode::ROOT, "") {
                let inode = tree.find(Inode::ROOT, &path).unwrap();
                prop_assert!(tree.content(inode).ok().is_none_or(|content| Some(content.len()) == tree.size(inode)));
            }
        }
    }
}
