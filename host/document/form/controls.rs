//! Finds which controls a form has and what each one sends: the HTML standard's "entry list".

use encoding_rs::Encoding;
use foldhash::HashMap;

use super::{FormContent, FormField};
use crate::document::names::tag::{BUTTON, FIELDSET, FORM, INPUT, OPTGROUP, OPTION, SELECT, TEMPLATE, TEXTAREA};
use crate::document::tree::{NodeId, NodeKind};
use crate::document::{Budget, Spent, Tree};

pub struct Owners<'a> {
    tree: &'a Tree,
    /// The form that was open when each control was parsed, which misnesting keeps it outside of.
    parsed: HashMap<NodeId, NodeId>,
    by_id: HashMap<String, NodeId>,
}

impl<'a> Owners<'a> {
    pub fn of(tree: &'a Tree) -> Self {
        let by_id = tree
            .elements_named(FORM)
            .rev()
            .filter_map(|form| Some((tree.attribute(form, "id")?.into(), form)))
            .collect();
        Self { tree, parsed: tree.form_owners.iter().copied().collect(), by_id }
    }

    pub fn form_of(&self, id: NodeId) -> Option<NodeId> {
        match self.tree.attribute(id, "form") {
            Some(named) => self.by_id.get(&*named).copied(),
            None => self
                .parsed
                .get(&id)
                .copied()
                .or_else(|| self.tree.self_and_ancestors(id).find(|&outer| self.tree.node(outer).name == FORM)),
        }
    }

    /// Returns the form's controls that are not disabled, in document order.
    pub fn controls_of(&self, form: NodeId, budget: &Budget) -> Result<Vec<NodeId>, Spent> {
        let tree = self.tree;
        let mut controls = Vec::new();
        // What is still to be walked, the next part last.
        let mut parts = Vec::from_iter(Some(tree.subtree(0)));
        while let Some(mut part) = parts.pop() {
            while let Some(id) = part.next() {
                let node = tree.node(id);
                budget.work(1)?;
                if node.kind != NodeKind::Html {
                    continue;
                }
                if node.name == TEMPLATE || tree.name(id) == "datalist" {
                    part.start = node.end;
                } else if node.name == FIELDSET && has(tree, id, "disabled") {
                    // A disabled `fieldset` disables all that is in it but its first `legend`.
                    parts.push(node.end..part.end);
                    let legend = tree.children(id).find(|&child| tree.name(child) == "legend");
                    part = legend.map_or(0..0, |legend| tree.subtree(legend));
                } else if matches!(node.name, INPUT | BUTTON | SELECT | TEXTAREA) {
                    budget.work(tree.self_and_ancestors(id).count())?;
                    if self.form_of(id) == Some(form) && !has(tree, id, "disabled") {
                        controls.push(id);
                    }
                }
            }
        }
        Ok(controls)
    }
}

fn has(tree: &Tree, id: NodeId, name: &str) -> bool {
    tree.attribute(id, name).is_some()
}

fn kind(tree: &Tree, id: NodeId) -> String {
    let written = tree.attribute(id, "type").unwrap_or_default().to_ascii_lowercase();
    match tree.node(id).name {
        BUTTON if written != "reset" && written != "button" => "submit".into(),
        BUTTON | INPUT => written,
        _ => tree.name(id).into(),
    }
}

pub fn submits(tree: &Tree, id: NodeId) -> bool {
    matches!(kind(tree, id).as_str(), "submit" | "image")
}

pub fn fields(
    tree: &Tree,
    controls: &[NodeId],
    button: Option<NodeId>,
    encoding: &'static Encoding,
    budget: &Budget,
) -> Result<Vec<FormField>, Spent> {
    let attribute = |id, name| tree.attribute(id, name).map(String::from);
    let is_checked = |id| has(tree, id, "checked");
    // Of a group's radio buttons, the last that is checked unchecks the others.
    let radios: HashMap<_, _> = controls
        .iter()
        .filter(|&&id| kind(tree, id) == "radio" && is_checked(id))
        .map(|&id| (attribute(id, "name"), id))
        .collect();
    let mut fields = Vec::new();
    for &id in controls {
        let (kind, name, value) = (kind(tree, id), attribute(id, "name").unwrap_or_default(), attribute(id, "value"));
        let values = match kind.as_str() {
            "image" if button == Some(id) => {
                let dot = if name.is_empty() { "" } else { "." };
                fields.extend(["x", "y"].map(|axis| FormField {
                    name: format!("{name}{dot}{axis}"),
                    value: FormContent::Text("0".into()),
                }));
                continue;
            }
            _ if name.is_empty() => continue,
            "file" => {
                fields.push(FormField {
                    name,
                    value: FormContent::File { name: String::new(), media_type: String::new(), bytes: Vec::new() },
                });
                continue;
            }
            "submit" if button == Some(id) => {
                vec![value.unwrap_or_else(|| if tree.node(id).name == INPUT { "Submit" } else { "" }.into())]
            }
            "checkbox" if is_checked(id) => vec![value.unwrap_or("on".into())],
            "radio" if radios.get(&Some(name.clone())) == Some(&id) => vec![value.unwrap_or("on".into())],
            "submit" | "image" | "reset" | "button" | "checkbox" | "radio" => continue,
            "select" => chosen_options(tree, id, budget)?,
            "textarea" => vec![tree.text_within(id, budget)?.into()],
            "hidden" if name.eq_ignore_ascii_case("_charset_") => vec![encoding.name().into()],
            "hidden" => vec![value.unwrap_or_default()],
            "email" | "url" => vec![value.unwrap_or_default().replace(['\r', '\n'], "").trim_ascii().into()],
            "color" => vec![value.unwrap_or("#000000".into()).to_ascii_lowercase()],
            "range" => {
                let bound = |name, default| attribute(id, name).and_then(|text| text.parse().ok()).unwrap_or(default);
                vec![value.unwrap_or_else(|| f64::midpoint(bound("min", 0.0), bound("max", 100.0)).round().to_string())]
            }
            _ => vec![value.unwrap_or_default().replace(['\r', '\n'], "")],
        };
        for value in values {
            // Encoding may make each byte several.
            budget.keep(size_of::<FormField>() + 16 * (name.len() + value.len()))?;
            budget.work(name.len() + value.len())?;
            fields.push(FormField { name: name.clone(), value: FormContent::Text(value) });
        }
        fields.extend(
            attribute(id, "dirname")
                .filter(|name| !name.is_empty())
                .map(|name| FormField { name, value: FormContent::Text("ltr".into()) }),
        );
    }
    Ok(fields)
}

fn chosen_options(tree: &Tree, select: NodeId, budget: &Budget) -> Result<Vec<String>, Spent> {
    let is_disabled = |id| Ok::<_, Spent>(tree.charged_attribute(id, "disabled", budget)?.is_some());
    let (mut options, mut group) = (Vec::new(), (select, false));
    budget.work(tree.subtree(select).len())?;
    for id in tree.subtree(select).filter(|&id| tree.node(id).name == OPTION) {
        let parent = tree.node(id).parent;
        if parent != group.0 {
            group = (parent, tree.node(parent).name == OPTGROUP && is_disabled(parent)?);
        }
        tree.charge(id, budget)?;
        options.push((id, !group.1 && !has(tree, id, "disabled")));
    }
    let mut chosen: Vec<_> = options.iter().filter(|(id, _)| has(tree, *id, "selected")).collect();
    if !has(tree, select, "multiple") {
        let is_dropdown = tree
            .attribute(select, "size")
            .and_then(|size| size.trim().parse::<u32>().ok())
            .is_none_or(|size| size <= 1);
        let first_enabled = || options.iter().find(|(_, is_enabled)| *is_enabled).filter(|_| is_dropdown);
        chosen = chosen.pop().or_else(first_enabled).into_iter().collect();
    }
    let value = |&(id, _): &(NodeId, bool)| {
        let value = match tree.attribute(id, "value") {
            Some(value) => value.into(),
            None => tree.text_within(id, budget)?.split_ascii_whitespace().collect::<Vec<_>>().join(" "),
        };
        budget.keep(value.len()).map(|()| value)
    };
    chosen.into_iter().filter(|(_, is_enabled)| *is_enabled).map(value).collect()
}
