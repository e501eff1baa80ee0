//! The host's source keeps to the naming habits in CONTRIBUTING.md.

use std::collections::BTreeMap;

#[test]
fn a_type_name_means_one_thing_in_the_whole_host() {
    let declaration = regex::Regex::new(r"(?m)^(?:pub(?:\(\w+\))? )?(?:struct|enum|trait|type) (\w+)").unwrap();
    let mut files_by_name = BTreeMap::<_, Vec<_>>::new();
    for entry in walkdir::WalkDir::new(concat!(env!("CARGO_MANIFEST_DIR"), "/host")) {
        let path = entry.unwrap().into_path();
        if path.to_str().is_some_and(|path| {
            path.ends_with(".rs") && !path.ends_with("tests.rs") && !path.ends_with("os/windows.rs")
        }) {
            for found in declaration.captures_iter(&std::fs::read_to_string(&path).unwrap()) {
                files_by_name.entry(found[1].to_owned()).or_default().push(path.clone());
            }
        }
    }
    assert!(files_by_name.contains_key("Fetcher"));
    files_by_name.retain(|_, files| files.len() > 1);
    assert!(files_by_name.is_empty(), "{files_by_name:#?}");
}
