//! Nulls, dates, decimals and nested types, through single roles.

use std::collections::BTreeMap;

use mrhost_sdk::testing::Job;
use mrhost_sdk::{
    Context, Date, Decimal, Ignored, Reducer, Result, Row, Text, Timestamp, TimestampTz, Values,
};
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;

#[derive(Clone, Debug, PartialEq, Row)]
struct Geo {
    country: String,
    #[mrhost(rename = "the city")]
    city: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Row)]
struct Nested {
    r#type: Option<bool>,
    geo: Option<Geo>,
    lists: Vec<Option<Vec<Geo>>>,
    prices: BTreeMap<i64, Option<Decimal>>,
    pair: Option<(Vec<u8>, Date)>,
}

#[derive(Debug, PartialEq, Row)]
struct Pair<'a, T> {
    name: Text<'a>,
    size: T,
}

fn nested() -> impl Strategy<Value = Nested> {
    use proptest::option::of;
    let geo = || (".{0,20}", of(".{0,3}")).prop_map(|(country, city)| Geo { country, city });
    let decimal = (any::<i64>(), 0..9_u8).prop_map(|(n, s)| Decimal::new(n.into(), s).unwrap());
    let date = (-719_162..=2_932_896).prop_map(|days| Date::from_days(days).unwrap());
    let lists = vec(of(vec(geo(), 0..4)), 0..4);
    let prices = btree_map(any::<i64>(), of(decimal), 0..3);
    let pair = of((vec(any::<u8>(), 0..40), date));
    (of(any::<bool>()), of(geo()), lists, prices, pair).prop_map(|it| Nested {
        r#type: it.0,
        geo: it.1,
        lists: it.2,
        prices: it.3,
        pair: it.4,
    })
}

#[derive(Default)]
struct Copy;

impl Reducer for Copy {
    type Input<'a> = (Option<i64>, Nested);
    type Output<'a> = (Option<i64>, &'a Nested);

    fn reduce(
        &mut self,
        key: Option<i64>,
        values: Values<Self>,
        context: &mut Context<Self>,
    ) -> Result<()> {
        values.for_each(|value| context.write(key, &value));
        Ok(())
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 32,
        rng_seed: proptest::test_runner::RngSeed::Fixed(13),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn nested_values_come_back_whole(
        records in vec((proptest::option::of(0..3_i64), nested()), 0..30),
        copies in prop_oneof![9 => Just(1), 1 => Just(400)],
    ) {
        let records = vec![records; copies].concat();
        let mapped = Job::default().records("in", records.clone()).run_map().unwrap();
        prop_assert!(mapped.records().unwrap() == records);
        let groups = records.chunk_by(|a, b| a.0 == b.0);
        let groups = groups.map(|group| (group[0].0, group.iter().map(|record| &record.1)));
        let output = Job::default().reducer::<Copy>().run_reduce(groups).unwrap();
        prop_assert!(output.records().unwrap() == records);
    }
}

#[test]
fn a_struct_is_read_by_name_by_position_or_as_a_map() -> Result<()> {
    #[derive(Debug, PartialEq, Row)]
    struct Wider {
        missing: Option<Date>,
        size: f64,
    }
    let pair = |size| Pair {
        name: "a".into(),
        size,
    };
    let output = Job::default().records("in", [((), pair(3))]).run_map()?;
    let wider = Wider {
        missing: None,
        size: 3.0,
    };
    assert_eq!(output.records()?, [(None::<i64>, wider)]);
    assert_eq!(output.records()?, [((), (Ignored, Decimal::from(3)))]);
    let names = BTreeMap::from([("name", Ignored), ("size", Ignored)]);
    assert_eq!(output.records()?, [((), names)]);

    let error = output.records::<(), Pair<Date>>().unwrap_err().to_string();
    let types =
        "as struct<name: text, size: date>, but was given struct<name: text, size: integer>";
    assert_eq!(
        error,
        format!("the job reads its value {types}: see the field size")
    );
    let error = output.records::<(), Geo>().unwrap_err().to_string();
    assert!(error.ends_with("see the field country"));
    Ok(())
}

#[test]
fn a_null_fails_its_record_unless_it_is_read_as_an_option() -> Result<()> {
    let sizes = |sizes: &[Option<i64>]| {
        let name = "a".into();
        let records = sizes.iter().map(|&size| ((), Pair { name, size }));
        let output = Job::default().records("in", records).run_map()?;
        output.records::<(), Pair<i64>>().map(|read| read.len())
    };
    assert_eq!(sizes(&[Some(1), Some(2)])?, 2);
    for with_null in [&[Some(1), None][..], &[None]] {
        let error = sizes(with_null).unwrap_err().to_string();
        assert!(error.starts_with("the field size is null"), "{error}");
    }
    Ok(())
}

#[test]
fn every_day_follows_the_one_before() {
    let mut days = -719_162;
    for year in 1..=9999 {
        for (month, day) in (1..=12).flat_map(|month| (1..=31).map(move |day| (month, day))) {
            if let Some(date) = Date::new(year, month, day) {
                assert_eq!(
                    (date.days(), date.year_month_day()),
                    (days, (year, month, day))
                );
                days += 1;
            }
        }
    }
    assert_eq!(Date::new(1970, 1, 1), Date::from_days(0));
    assert_eq!(Date::new(2024, 3, 1), Date::from_days(19_783));
    assert_eq!(
        (Date::from_days(days), Date::new(1900, 2, 29)),
        (None, None)
    );
    assert_eq!(Timestamp::from_micros(i64::MIN), None);
}

#[test]
fn times_parse_in_their_usual_spellings() -> Result<()> {
    for text in [
        "12:00",
        "12:00:00.0000009Z",
        "14:00+02",
        "06:30:00-0530",
        "13:00:00 +01:00",
    ] {
        let instant: TimestampTz = format!("2024-03-01 {text}").parse()?;
        assert_eq!(instant.utc().micros(), 1_709_294_400_000_000, "{text}");
        assert_eq!(instant.to_string(), "2024-03-01T12:00:00Z");
    }
    for text in [
        "",
        "2023-02-29",
        "2024-03-01T24:00",
        "2024-03-01T12:00:00.",
        "2024-03-01T12:00Z",
    ] {
        assert!(text.parse::<Timestamp>().is_err(), "{text}");
    }
    Ok(())
}

#[test]
fn decimals_are_exact() -> Result<()> {
    let [a, b]: [Decimal; 2] = ["0.1".parse()?, "-.25".parse()?];
    assert_eq!(
        format!("{} {} {}", a + b, a - b, a * b),
        "-0.15 0.35 -0.025"
    );
    assert_eq!((a.with_scale(3), b.with_scale(1)), (Some(a), None));
    let most: Decimal = "9".repeat(38).parse()?;
    assert!(-most < b && b < a && a < most && most.checked_add(1.into()).is_none());
    for text in ["", ".", "-", "1e3", "1.2.3", "--1", &"9".repeat(39)] {
        assert!(text.parse::<Decimal>().is_err(), "{text}");
    }
    Ok(())
}
