//! Reading, writing and the life of a task, one role at a time. jobs/rust-steps runs whole jobs.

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
    job.run_map().unwrap_err().to_string()
}

#[test]
fn strings_of_every_length_survive_many_batches() -> Result<()> {
    let lengths = (0..9000).map(|n| n % 17).chain(0..700).chain([200_000, 3]);
    let line = |length| Vec::from_iter((0..length).map(|i| b'a' + ((length + i) % 26) as u8));
    let lines: Vec<_> = lengths.map(line).collect();
    let output = test_job().text("in", lines.join(&b'\n')).run_map()?;
    let expected = lines
        .iter()
        .map(|line| (Text::new(line), line.len() as i64));
    assert!(output.records()? == Vec::from_iter(expected));
    Ok(())
}

#[test]
fn a_line_has_its_offset() -> Result<()> {
    let written = Job::default().text("in", "a\r\n\nb").run_map()?;
    assert_eq!(written.records()?, [(0_i64, "a"), (3, ""), (4, "b")]);
    Ok(())
}

#[test]
fn values_go_on_across_batches_or_are_passed_over() -> Result<()> {
    let joined = |take| {
        let groups = [0_i64, 1].map(|key| (key, (0..10).map(|digit| digit.to_string())));
        let job = Job::default().reducer::<Join>().config("take", take);
        job.run_reduce(groups)
    };
    assert_eq!(
        joined("0")?.records()?,
        [(0_i64, "0123456789"), (1, "0123456789")]
    );
    assert_eq!(joined("4")?.records()?, [(0_i64, "0123"), (1, "0123")]);
    assert!(
        joined("x")
            .unwrap_err()
            .to_string()
            .contains("invalid -D take=x")
    );
    Ok(())
}

#[test]
fn a_string_that_is_not_utf8_fails_its_group() {
    for take in ["0", "9"] {
        let values = [&b"a"[..], b"b", b"c", b"d", b"\xff"].map(Text::new);
        let job = Job::default().combiner::<Join>().config("take", take);
        let error = job.run_combine([(1_i64, values)]).unwrap_err();
        assert!(error.to_string().contains("is not UTF-8"));
    }
}

#[test]
fn a_mismatch_names_both_types() {
    let message = error(test_job().records("in", [(0, (1.5, Bytes(b"x")))]));
    assert!(message.ends_with("reads its value as text, but was given (float, bytes)"));
    let reduced = Job::default().reducer::<Join>().run_reduce([((), ["x"])]);
    let message = reduced.unwrap_err().to_string();
    assert!(message.ends_with("reads its key as integer, but was given nothing"));
}

#[test]
fn a_failure_names_its_record() {
    let message = error(test_job().text("in", "ok\nfail\nok"));
    assert_eq!(message, r#"the mapper failed on (3, "fail"): bad record"#);
}

#[test]
fn no_count_or_named_record_is_lost_among_many() -> Result<()> {
    let lines = String::from_iter((0..900).map(|n| format!("#{0}\n>{0}\n", n % 300)));
    let written = test_job().text("in", lines).run_map()?;
    for n in 0..300 {
        let name = format!(">{n}");
        assert_eq!(written.counter("g", &format!("#{n}")), 6);
        assert_eq!(written.named_records(&name)?, [((), &*name); 3]);
    }
    Ok(())
}

#[test]
fn the_driver_gives_the_exported_defaults() -> Result<()> {
    let defaults = test_job().run_defaults()?;
    assert!(defaults.contains(&("reducer".into(), "max".into())));
    assert!(defaults.contains(&("reducers".into(), "0".into())));
    Ok(())
}

#[test]
fn a_partitioner_answers_for_each_key() -> Result<()> {
    let job = || Job::default().partitioner::<ByKey>();
    assert_eq!(job().run_partition(0..5_i64, 3)?, [0, 1, 2, 0, 1]);
    assert!(job().run_partition([-1_i64], 3).is_err());
    Ok(())
}

#[test]
fn a_job_that_the_crate_does_not_export_cannot_run_whole() {
    let error = test_job().text("in", "a").run().unwrap_err();
    assert!(
        error
            .to_string()
            .starts_with("only the job that a crate's library exports")
    );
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
