//! Holding an interface to its snapshot in `tests/released`: it may grow, and nothing else.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde_json::Value;

/// For each place in a schema, what is said of it.
type Facts = BTreeMap<String, BTreeSet<String>>;

/// Takes a JSON Schema for each name. One whose name ends in `output` describes what a program reads, and any other what it sends.
///
/// Panics if a program that was written against the snapshot could break, or if an addition is not yet in it.
pub fn hold(name: &str, mut schemas: BTreeMap<String, Value>) {
    schemas.values_mut().for_each(|schema| drop_prose(schema, false));
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../tests/released/{name}.json"));
    let old = fs_err::read_to_string(&file).unwrap_or_else(|_| "{}".into());
    let released: BTreeMap<String, Value> = serde_json::from_str(&old).unwrap();
    let broken = released.iter().flat_map(|(name, old)| breaks(name, old, schemas.get(name)));
    assert_eq!(Vec::from_iter(broken), [""; 0], "this breaks programs that were written against a release");

    let lines = Vec::from_iter(schemas.iter().map(|(name, schema)| format!("{name:?}: {schema}")));
    let new = format!("{{\n{}\n}}\n", lines.join(",\n"));
    if crate::is_updating() {
        jarvis_sys::fs::replace(&file, new).unwrap();
    } else {
        assert!(new == old, "the interface has grown: run `UPDATE_DOCS=1 cargo test`");
    }
}

fn drop_prose(schema: &mut Value, holds_names: bool) {
    if let Value::Object(keys) = schema {
        keys.retain(|key, _| {
            holds_names || !["description", "title", "$schema", "format"].contains(&key.as_str())
        });
        for (key, inner) in keys {
            drop_prose(inner, !holds_names && ["properties", "$defs"].contains(&key.as_str()));
        }
    } else if let Value::Array(items) = schema {
        items.iter_mut().for_each(|item| drop_prose(item, false));
    }
}

fn breaks(name: &str, old: &Value, new: Option<&Value>) -> Vec<String> {
    let Some(new) = new else { return vec![format!("{name} is gone")] };
    let [old, new] = [old, new].map(|root| {
        let mut facts = Facts::new();
        gather(root, root, "", &mut Vec::new(), &mut facts);
        facts
    });
    // A reader cannot cope with a new type, nor a sender with a new demand.
    let (harmful, harmless) =
        if name.ends_with("output") { ("type ", "never") } else { ("required ", "required ") };
    let judge = |(place, was): (&String, &BTreeSet<String>)| {
        let Some(is) = new.get(place) else { return vec![format!("{name}{place} is gone")] };
        let lost = was.difference(is).filter(|fact| !fact.starts_with(harmless));
        let added = is.difference(was).filter(|fact| fact.starts_with(harmful));
        let lost = lost.map(|fact| format!("{name}{place} has lost {fact}"));
        lost.chain(added.map(|fact| format!("{name}{place} has gained {fact}"))).collect()
    };
    old.iter().flat_map(judge).collect()
}

/// `entered` holds the references on the way here, so that a type which holds itself ends.
fn gather<'a>(
    schema: &'a Value,
    root: &'a Value,
    place: &str,
    entered: &mut Vec<&'a str>,
    facts: &mut Facts,
) {
    let list = |key: &str| match schema.get(key) {
        Some(Value::Array(items)) => items.as_slice(),
        Some(one) => std::slice::from_ref(one),
        None => &[],
    };
    let kinds = [
        ("type", "type"),
        ("enum", "value"),
        ("const", "value"),
        ("required", "required"),
        ("default", "default"),
    ];
    let said = kinds
        .into_iter()
        .flat_map(|(key, kind)| list(key).iter().map(move |value| format!("{kind} {value}")));
    facts.entry(place.into()).or_default().extend(said);
    if let Some(pointer) = schema["$ref"].as_str().filter(|pointer| !entered.contains(pointer)) {
        entered.push(pointer);
        gather(root.pointer(&pointer[1..]).unwrap(), root, place, entered, facts);
        entered.pop();
    }
    for form in ["anyOf", "oneOf", "allOf"].into_iter().flat_map(list) {
        gather(form, root, place, entered, facts);
    }
    for inner in ["items", "prefixItems", "additionalProperties"]
        .into_iter()
        .flat_map(list)
        .filter(|inner| inner.is_object())
    {
        gather(inner, root, &format!("{place}/*"), entered, facts);
    }
    for (key, inner) in schema["properties"].as_object().into_iter().flatten() {
        gather(inner, root, &format!("{place}/{key}"), entered, facts);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn growth_is_no_break_and_each_other_change_is_one() {
        let of = |field: Value, required: &[&str]| json!({"properties": {"a": {"items": {"$ref": "#/$defs/A"}}}, "$defs": {"A": field}, "required": required});
        let text = json!({"type": "string", "enum": ["x"]});
        let judged = |name, new: Value| breaks(name, &of(text.clone(), &[]), Some(&new));
        assert_eq!(judged("output", of(json!({"type": "string", "enum": ["x", "y"]}), &["a"])), [""; 0]);
        assert_eq!(judged("input", of(json!({"type": ["string", "null"], "enum": ["x"]}), &[])), [""; 0]);
        assert_eq!(
            judged("output", of(json!({"type": ["string", "null"], "enum": ["x"]}), &[])),
            [r#"output/a/* has gained type "null""#]
        );
        assert_eq!(
            judged("input", of(json!({"type": "string", "enum": ["y"]}), &[])),
            [r#"input/a/* has lost value "x""#]
        );
        assert_eq!(judged("input", of(text.clone(), &["a"])), [r#"input has gained required "a""#]);
        assert_eq!(judged("output", json!({})), ["output/a is gone", "output/a/* is gone"]);
        assert_eq!(breaks("input", &text, None), ["input is gone"]);
    }
}
