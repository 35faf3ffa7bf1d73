//! What the engine relies on in values.

use fermata_language::{Decimal, List, Map, Value};

fn list(items: impl IntoIterator<Item = i64>) -> List {
    items.into_iter().map(Value::Int).collect()
}

#[test]
fn a_list_extends_what_it_was_added_to() {
    let first = list([0]);
    let mut latest = first.clone();
    for item in 1..200 {
        let next = latest.concat(&list([item]));
        assert!(next.extends(&latest) && next.extends(&first) && !latest.extends(&next));
        latest = next;
    }
    assert_eq!(latest, list(0..200));

    let (left, right) = (latest.concat(&list([1])), latest.concat(&list([2, 3])));
    assert!(left.extends(&latest) && right.extends(&latest));
    assert!(!right.extends(&left) && !left.extends(&right));
}

#[test]
fn a_map_keeps_its_order_and_measures_through_changes() {
    for width in [3, 40] {
        let original: Map = (0..width).map(|n| (format!("k{n}").into(), Value::Int(n))).collect();
        let mut map = original.clone();
        assert!(map.ptr_eq(&original));
        map.insert("k1".into(), list([1]).into());
        assert_eq!(Value::from(map.clone()).depth(), 2);
        map.insert("k1".into(), "text".into());
        map.remove("k0");
        map.insert("k0".into(), Value::Null);

        let keys: Vec<&str> = map.iter().map(|(key, _)| &**key).collect();
        assert_eq!((keys[0], keys[keys.len() - 1]), ("k1", "k0"));
        assert_eq!((map.get("k2"), original.get("k1")), (Some(&2.into()), Some(&1.into())));
        let rebuilt: Map = map.iter().map(|(key, value)| (key.clone(), value.clone())).collect();
        let (map, rebuilt) = (Value::from(map), Value::from(rebuilt));
        assert_eq!((map.weight(), map.depth()), (rebuilt.weight(), 1));
    }
}

#[test]
fn equal_numbers_normalize_alike_and_briefly() {
    for (written, normalized) in [
        (["42", "42.00", "4.2e1"], "42"),
        (["0", "-0.0", "0e999"], "0"),
        (["-0.050", "-5E-2", "-.05"], "-0.05"),
        (["1200", "1.2E+3", "1200.0"], "1200"),
        (["1e400", "10e399", "0.1e401"], "1e400"),
    ] {
        for text in written {
            assert_eq!(text.parse::<Decimal>().unwrap().normalized(), normalized);
        }
    }
}

#[test]
fn a_preview_stops_at_its_length() {
    let mut huge = Value::from("blåbær");
    for _ in 0..100 {
        huge = [huge.clone(), huge].into_iter().collect::<List>().into();
    }
    assert_eq!((huge.weight(), huge.depth()), (usize::MAX, 100));
    assert_eq!(huge.preview(104), format!("{}\"blå…", "[".repeat(100)));
    assert_eq!(Value::from("ab").preview(4), "\"ab\"");
}
