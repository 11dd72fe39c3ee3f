use mrhost_batch::{Column, DataType, Field, StructField, language};
use proptest::prelude::*;

use super::*;

fn bound(text: &str, schema: &str) -> Predicate {
    let columns = language::parse(schema).unwrap();
    Filter::parse(text).unwrap().bind(&columns).unwrap()
}

fn may_match(text: &str, schema: &str, bounds: Bounds) -> bool {
    bound(text, schema).may_match(&|_| Some(bounds.clone()))
}

#[test]
fn bounds_rule_out_only_what_they_must() {
    let numbers = || Bounds::between(Some(Field::Integer(10)), Some(Field::Integer(20)));
    for text in [
        "n < 10",
        "n > 20",
        "n = 9.5",
        "n in (9, 21)",
        "n not between 10 and 20",
    ] {
        assert!(!may_match(text, "n:int?", numbers()), "{text}");
    }
    assert!(may_match("n is null", "n:int?", numbers()));
    assert!(!may_match(
        "n is null",
        "n:int?",
        numbers().nulls(Some(0), None)
    ));
    // As text, 100 sorts before 20 and 9 after it.
    assert!(may_match("n > '3'", "n:text", numbers()));

    let floats = || Bounds::between(Some(Field::Float(1.0)), Some(Field::Float(2.0)));
    assert!(may_match("x > 3", "x:float", floats()));
    assert!(!may_match("x > 3", "x:float", floats().without_nan()));
    assert!(!may_match("x < 1", "x:float", floats()));

    let texts = || Bounds::between(Some(Field::Text(b"ab")), Some(Field::Text(b"ab")));
    assert!(!may_match("s = 'abc'", "s:text", texts()));
    assert!(may_match("s = 'abc'", "s:text", texts().truncated()));
    assert!(!may_match("s like 'b%'", "s:text", texts().truncated()));
}

#[test]
fn a_filter_past_a_limit_is_refused() {
    let nested = |open: &str, depth| format!("{}a = 1{}", open.repeat(depth), ")".repeat(depth));
    assert!(Filter::parse(&nested("(", 30)).is_ok());
    assert!(Filter::parse(&["a = 1"; 900].join(" or ")).is_ok());
    assert!(Filter::parse(&format!("a in ({})", ["12345"; 10_000].join(","))).is_ok());
    for text in [
        nested("(", 900),
        nested("not (", 900),
        nested("cast(", 900),
        nested("f(", 900),
        nested("a in (", 900),
        "not (".repeat(19),
        "cast(".repeat(39),
        ["1"; 30_000].join("+"),
        ["1"; 1900].join("+"),
        format!("a{}", " is true".repeat(900)),
        format!("a = '{}'", "x".repeat(70_000)),
    ] {
        assert!(Filter::parse(&text).is_err(), "{}", &text[..20]);
    }
}

#[test]
fn a_condition_goes_to_the_input_that_it_names() {
    let of = |text, name| {
        let own = Filter::parse(text).unwrap().for_input(name, &["a", "b"])?;
        Parsed::Ok(own.map(|own| own.columns().join(",")))
    };
    let text = "a.x = 1 and (b.y = 2 or b.geo.z = 3) and day > 4";
    assert_eq!(of(text, "a"), Ok(Some("x,day".into())));
    assert_eq!(of(text, "b"), Ok(Some("y,geo,day".into())));
    assert_eq!(of("a.x = 1", "b"), Ok(None));
    assert!(of("a.x = b.y", "a").is_err());
}

/// This is slow, and plainly right.
fn is_like(text: &[char], pattern: &[char]) -> bool {
    match (pattern, text) {
        ([], _) => text.is_empty(),
        (['%', rest @ ..], _) => (0..=text.len()).any(|cut| is_like(&text[cut..], rest)),
        ([wanted, rest @ ..], [first, text @ ..]) => {
            (*wanted == '_' || wanted == first) && is_like(text, rest)
        }
        _ => false,
    }
}

fn condition() -> impl Strategy<Value = String> {
    let test = prop_oneof![
        "n (=|<>|<|<=|>|>=) (-?[0-4](\\.5)?|null)",
        "n (not )?in \\([0-4], [0-4](, null)?\\)",
        "n is (not )?(null|distinct from 2)",
    ];
    test.prop_recursive(3, 8, 2, |inner| {
        let joined = (
            inner.clone(),
            "and|or",
            inner,
            "(not )?",
            "( is (not )?(true|false))?",
        );
        joined.prop_map(|(a, op, b, not, is)| format!("({not}({a} {op} {b}){is})"))
    })
}

proptest! {
    #![proptest_config(mrhost_testing::seeded(500))]

    #[test]
    fn patterns_match_as_defined(text in "[abé]{0,7}", pattern in "[abé%_]{0,6}") {
        let compiled = Pattern::new(&pattern, None, false).unwrap();
        let chars = |text: &str| Vec::from_iter(text.chars());
        prop_assert_eq!(
            compiled.matches(text.as_bytes(), &mut String::new()),
            is_like(&chars(&text), &chars(&pattern))
        );
    }

    #[test]
    fn bounds_never_rule_out_a_kept_row(
        text in condition(),
        rows in prop::collection::vec(prop::option::of(-1..5_i64), 1..4),
    ) {
        let kind = DataType::Integer.optional();
        let mut column = Column::new(&kind);
        rows.iter().for_each(|row| column.push(row.map_or(Field::Null, Field::Integer)));
        let columns = [StructField { name: "n".into(), kind }];
        let predicate = Filter::parse(&text).unwrap().bind(&columns).unwrap();
        let values = rows.iter().flatten().copied();
        let nulls = (rows.len() - values.clone().count()) as u64;
        let [least, greatest] = [values.clone().min(), values.max()].map(|end| end.map(Field::Integer));
        let bounds = Bounds::between(least, greatest).nulls(Some(nulls), Some(rows.len() as u64));
        let has_kept = predicate.test(&[column], rows.len()).contains(&Verdict::Keep);
        let may_match = predicate.may_match(&|_| Some(bounds.clone()));
        // The bounds of one row say all about it.
        prop_assert!(may_match == has_kept || (may_match && rows.len() > 1));
    }
}
