//! What to say when a name is mistyped.

/// Returns `"; did you mean X?"` for the closest of the names, or nothing if none is close.
pub fn did_you_mean<'a>(typed: &str, names: impl IntoIterator<Item = &'a str>) -> String {
    let typed: String = typed.chars().take(100).flat_map(char::to_lowercase).collect();
    let likeness = |name: &str| strsim::normalized_damerau_levenshtein(&typed, &name.to_lowercase());
    let closest = names.into_iter().map(|name| (likeness(name), name)).max_by(|a, b| a.0.total_cmp(&b.0));
    closest
        .filter(|(likeness, _)| *likeness >= 0.5)
        .map(|(_, name)| format!("; did you mean {name}?"))
        .unwrap_or_default()
}
