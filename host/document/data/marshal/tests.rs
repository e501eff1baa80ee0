use proptest::prelude::*;
use serde_json::Value;

use super::*;
use crate::document::Budget;

fn any_json() -> impl Strategy<Value = Value> {
    let text = "(|a|b|é|\"|\\\\|\n|\u{1}|x{300}){0,2}";
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        (any::<i64>(), 4..64).prop_map(|(number, shift)| Value::from(number >> shift)),
        (1..i32::MAX).prop_map(|number| Value::from(f64::from(number) / -64.0)),
        text.prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 200, 12, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..12).prop_map(Value::from),
            prop::collection::vec((text, inner), 0..12).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(crate::seeded(300))]

    #[test]
    fn json_comes_back_as_it_was(value in any_json()) {
        let marshalled = from_json(format!("{value:#}").as_bytes(), &Budget::ample()).unwrap().unwrap();
        prop_assert_eq!(to_json(&marshalled, JsonStyle::Compact, &Budget::ample()), Ok(Some(value.to_string())));
    }

    #[test]
    fn damaged_input_gives_json_or_nothing(value in any_json(), at in any::<prop::sample::Index>(), byte in any::<u8>()) {
        let mut marshalled = from_json(value.to_string().as_bytes(), &Budget::ample()).unwrap().unwrap();
        *at.get_mut(&mut marshalled) = byte;
        if let Some(json) = to_json(&marshalled, JsonStyle::Compact, &Budget::ample()).unwrap() {
            prop_assert!(serde_json::from_str::<serde::de::IgnoredAny>(&json).is_ok(), "{json}");
        }
    }
}

#[test]
fn what_python_reads_in_its_own_way_is_left_to_it() {
    let deep = "[".repeat(200) + &"]".repeat(200);
    for json in ["", "NaN", "[1] 2", r#""\ud83d""#, "\u{FEFF}1", "123456789012345678901234567890", &deep] {
        assert_eq!(from_json(json.as_bytes(), &Budget::ample()), Ok(None), "{json}");
    }
}

#[test]
fn references_can_neither_loop_nor_grow_without_bound() {
    assert_eq!(to_json(b"\xA9\x01r\0\0\0\0", JsonStyle::Compact, &Budget::ample()), Ok(None));
    let doubled = (0..60).flat_map(|number| [0xA9, 2, b'r', number, 0, 0, 0, b'r', number, 0, 0, 0]);
    let source: Vec<_> = b")\x3D\xA9\0".iter().copied().chain(doubled).collect();
    assert_eq!(to_json(&source, JsonStyle::Compact, &Budget::ample()), Ok(None));
    assert_eq!(
        to_json(&[b")\x02", &source[2..16]].concat(), JsonStyle::Compact, &Budget::ample()),
        Ok(Some("[[],[[],[]]]".into()))
    );
}
