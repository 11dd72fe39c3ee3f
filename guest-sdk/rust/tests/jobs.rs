//! Reading, writing and the life of a task, through the test driver.

use mrhost_sdk::native::{Column, NativeMapper, Pairs, Strings};
use mrhost_sdk::testing::Job;
use mrhost_sdk::{
    Bytes, Context, Ignored, Mapper, Partitioner, Reducer, Result, Text, Values, export,
};

#[derive(Default)]
struct Echo;

impl Mapper for Echo {
    type Input<'a> = (Ignored, Text<'a>);
    type Output<'a> = (Text<'a>, i64);

    fn map(&mut self, (_, line): Self::Input<'_>, context: &mut Context<Self>) -> Result<()> {
        match line.as_bytes() {
            b"fail" => return Err("bad record".into()),
            b"integer" => context.write_named("odd", 1, ()),
            b"float" => context.write_named("odd", 1.0, ()),
            b"most" => context.increment("g", "most", i64::MAX),
            [b'#', ..] => context.increment("g", line.to_str()?, 2),
            [b'>', ..] => context.write_named(line.to_str()?, (), line),
            _ => context.write(line, line.len() as i64),
        }
        Ok(())
    }
}

#[derive(Default)]
struct Join;

impl Reducer for Join {
    type Input<'a> = (i64, String);
    type Output<'a> = (i64, String);

    fn reduce(
        &mut self,
        key: i64,
        values: Values<Self>,
        context: &mut Context<Self>,
    ) -> Result<()> {
        let joined = match context.config_or("take", 0)? {
            0 => values.fold(String::new(), |all, value| all + &value),
            count => Vec::from_iter(values.take(count)).concat(),
        };
        context.write(key, joined);
        Ok(())
    }
}

#[derive(Default)]
struct ByKey;

impl Partitioner for ByKey {
    type Key<'a> = i64;

    fn partition(&mut self, key: i64, _partitions: u32) -> Result<u32> {
        Ok(u32::try_from(key)? % 3)
    }
}

export!(mapper: Echo, reducer: max, reducers: 0, sort_values: false,);

fn error(job: Job) -> String {
    job.run().unwrap_err().to_string()
}

#[test]
fn strings_of_every_length_survive_many_batches() -> Result<()> {
    let lengths = (0..9000).map(|n| n % 17).chain(0..700).chain([200_000, 3]);
    let line = |length| Vec::from_iter((0..length).map(|i| b'a' + ((length + i) % 26) as u8));
    let lines: Vec<_> = lengths.map(line).collect();
    let output = test_job().text("in", lines.join(&b'\n')).run()?;
    let expected = lines
        .iter()
        .map(|line| (Text::new(line), line.len() as i64));
    assert!(output.records()? == Vec::from_iter(expected));
    Ok(())
}

#[test]
fn every_type_sorts_and_prints() -> Result<()> {
    let records = [
        ((f64::NAN, Bytes(b"")), ("d", i64::MIN)),
        ((1e7, Bytes(b"\xff\0")), ("c", 0)),
        ((1e7, Bytes(b"\x01")), ("b", 0)),
        ((-0.5, Bytes(b"a")), ("a", 1)),
    ];
    let lines = "-0.5\t61\ta\t1\n1.0E7\t01\tb\t0\n1.0E7\tff 00\tc\t0\n\
                 NaN\t\td\t-9223372036854775808\n";
    assert_eq!(Job::default().records("in", records).run()?.text(), lines);
    Ok(())
}

#[test]
fn lines_and_offsets_are_hadoops() -> Result<()> {
    let job = Job::default().text("in", "\u{feff}a\r\nb\rc\nd\r\n\ne");
    assert_eq!(job.run()?.text(), "0\ta\n6\tb\n8\tc\n10\td\n13\t\n14\te\n");
    Ok(())
}

#[test]
fn values_go_on_across_batches_or_are_passed_over() -> Result<()> {
    let job = || {
        let records = (0..20).map(|n| (n % 2, (n / 2).to_string()));
        Job::default().reducer::<Join>().records("in", records)
    };
    assert_eq!(job().run()?.text(), "0\t0123456789\n1\t0123456789\n");
    assert_eq!(
        job().config("take", "4").run()?.text(),
        "0\t0123\n1\t0123\n"
    );
    assert!(error(job().config("take", "x")).contains("invalid -D take=x"));
    Ok(())
}

#[test]
fn a_string_that_is_not_utf8_fails_its_group() {
    for take in ["0", "9"] {
        let values = [&b"a"[..], b"b", b"c", b"d", b"\xff"].map(|value| (1, Text::new(value)));
        let job = Job::default().reducer::<Join>().config("take", take);
        assert!(error(job.records("in", values)).contains("is not UTF-8"));
    }
}

#[test]
fn a_mismatch_names_both_types() {
    let message = error(test_job().records("in", [(0, (1.5, Bytes(b"x")))]));
    assert!(message.ends_with("reads its value as text, but was given (float, bytes)"));
    let message = error(Job::default().reducer::<Join>().records("in", [((), "x")]));
    assert!(message.ends_with("reads its key as integer, but was given nothing"));
}

#[test]
fn a_failure_names_its_record() {
    let message = error(test_job().text("in", "ok\nfail\nok"));
    assert_eq!(message, r#"the mapper failed on "3\tfail": bad record"#);
}

#[test]
fn no_count_or_named_record_is_lost_among_many() -> Result<()> {
    let lines = String::from_iter((0..900).map(|n| format!("#{0}\n>{0}\n", n % 300)));
    let output = test_job().text("in", lines).run()?;
    for n in 0..300 {
        assert_eq!(output.counter("g", &format!("#{n}")), 6);
        assert_eq!(output.named(&format!(">{n}")), format!(">{n}\n").repeat(3));
    }
    Ok(())
}

#[test]
fn the_host_gets_to_see_an_overflow_or_a_changed_type() {
    assert!(error(test_job().text("in", "most\nmost")).contains("overflowed"));
    let message = error(test_job().text("in", "integer\nfloat"));
    assert!(message.ends_with("from (integer, nothing) to (float, nothing)"));
}

#[test]
fn flags_override_the_exported_defaults() -> Result<()> {
    let job = || test_job().set("reducers", "1").text("in", "b\naa\nb");
    assert_eq!(job().run()?.text(), "aa\t2\nb\t1\n");
    assert_eq!(job().set("reducer", "sum").run()?.text(), "aa\t2\nb\t2\n");
    Ok(())
}

#[test]
fn a_partitioner_chooses_among_the_reducers() -> Result<()> {
    let job = |reducers| {
        let job = Job::default()
            .partitioner::<ByKey>()
            .set("reducers", reducers);
        job.records("in", (0..5).map(|n| (n, ())))
    };
    assert_eq!(job("3").run()?.text(), "0\n3\n1\n4\n2\n");
    assert!(error(job("2")).contains("gave 2"));
    Ok(())
}

#[test]
fn fields_of_a_text_key_sort_and_group() -> Result<()> {
    let records = [("a\t9", 1), ("b\t-1", 2), ("a\t10x", 3), ("b", 4)];
    let job = Job::default()
        .set("sort-by", "1,2:num:desc")
        .set("group-by", "1");
    let output = job.set("reducer", "first").records("in", records).run()?;
    assert_eq!(output.text(), "a\t3\nb\t2\n");
    Ok(())
}

#[test]
fn a_native_mapper_reads_and_writes_raw_columns() -> Result<()> {
    let lines = Strings {
        data: b"abc"[..].into(),
        ends: [1, 3][..].into(),
    };
    let batch = Pairs {
        length: 2,
        keys: Vec::new(),
        values: vec![Column::Text(lines)],
    };
    let mut lengths = Vec::new();
    let mut mapper = NativeMapper::setup::<Echo>(Vec::new(), |_| {})?;
    mapper.map(&batch, |written| {
        if let [Column::Integers(numbers)] = &written.values[..] {
            lengths.extend_from_slice(numbers);
        }
    })?;
    assert_eq!(lengths, [1, 2]);
    mapper.cleanup(|_| {})
}
