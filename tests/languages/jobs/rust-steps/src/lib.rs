//! The pipeline of ../python-steps/job.py.

mod meet;

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};

use mrhost_sdk::{
    Bytes, Context, Date, Decimal, Ignored, Mapper, Reducer, Result, Row, Text, TimestampTz,
    Values, export,
};

#[derive(Default)]
struct Numbers;

impl Mapper for Numbers {
    type Input<'a> = (Ignored, Text<'a>);
    type Output<'a> = (Text<'a>, i64);

    fn map(&mut self, (_, line): Self::Input<'_>, context: &mut Context<Self>) -> Result<()> {
        let (word, number) = line.split_once(b' ').ok_or("no space")?;
        context.write(word, number.parse()?);
        Ok(())
    }
}

#[derive(Default)]
struct Halve;

impl Mapper for Halve {
    type Input<'a> = (Text<'a>, i64);
    type Output<'a> = (Text<'a>, i64);

    fn map(&mut self, (word, number): Self::Input<'_>, context: &mut Context<Self>) -> Result<()> {
        if number > 9 {
            context.increment("numbers", "halved", 1);
            context.write_named("halved", word, i64::from(context.round()));
        }
        context.write(word, if number > 9 { number / 2 } else { number });
        Ok(())
    }
}

#[derive(Default)]
struct Add;

impl Mapper for Add {
    type Input<'a> = (Text<'a>, i64);
    type Output<'a> = (Text<'a>, i64);

    fn map(&mut self, (word, number): Self::Input<'_>, context: &mut Context<Self>) -> Result<()> {
        let is_fixed = context.input_name().as_deref() == Some("Numbers");
        context.write(word, number * if is_fixed { 100 } else { 1 });
        Ok(())
    }
}

#[derive(Row)]
struct Nested {
    floats: Vec<f64>,
    at: TimestampTz,
    map: BTreeMap<i64, bool>,
}

#[derive(Default)]
struct Types;

impl Reducer for Types {
    type Input<'a> = (Ignored, Ignored);
    type Output<'a> = ((&'a str, Bytes<'a>, Option<i64>), Nested);

    fn reduce(&mut self, _: Ignored, _: Values<Self>, _: &mut Context<Self>) -> Result<()> {
        Ok(())
    }

    fn cleanup(&mut self, context: &mut Context<Self>) -> Result<()> {
        let nested = Nested {
            floats: vec![1.0, 1e-7, 0.00002, 12345678.5, 1e21, f64::INFINITY],
            at: "2024-03-01T12:00:00.500Z".parse()?,
            map: [(7, true)].into(),
        };
        context.write(("\"é\n", Bytes(b"\0\xff"), None), nested);
        let (day, amount): (Date, Decimal) = ("2024-03-01".parse()?, "-0.50".parse()?);
        context.write_named("more", (), (day, amount, 1e7, 0.00099));
        Ok(())
    }
}

#[derive(Default)]
struct Show;

impl Reducer for Show {
    type Input<'a> = (Text<'a>, i64);
    type Output<'a> = (Text<'a>, String);

    fn reduce(&mut self, word: Text, all: Values<Self>, context: &mut Context<Self>) -> Result<()> {
        context.write(word, all.sum::<i64>().to_string());
        Ok(())
    }

    fn cleanup(&mut self, context: &mut Context<Self>) -> Result<()> {
        for name in ["Types", "Types.jsonl", "more", "more.jsonl"] {
            context.write(Text::new(name), std::fs::read_to_string(name)?);
        }
        Ok(())
    }
}

#[derive(Default)]
struct Reads;

impl Mapper for Reads {
    type Input<'a> = (Ignored, Text<'a>);
    type Output<'a> = (Text<'a>, String);

    fn map(&mut self, (_, line): Self::Input<'_>, context: &mut Context<Self>) -> Result<()> {
        let answer = match context.config("read") {
            Some("index") => context.task_index().to_string(),
            Some("count") => context.task_count().to_string(),
            Some("path") => context.input_path().ok_or("no path")?.to_string(),
            Some("random") => RandomState::new().hash_one(0).to_string(),
            _ => context.round().to_string(),
        };
        context.write(line, answer);
        Ok(())
    }
}

export! {
    steps: [Numbers, Halve, Add, Types, Show],
    Numbers { mapper: Numbers, reducer: sum },
    Halve { mapper: Halve, repeat_while: "numbers:halved", max_rounds: 6 },
    Add { mapper: Add, reducer: sum, rounds: 2, input: ["step://Add", "step://Numbers"] },
    Types { reducer: Types },
    Show {
        reducer: Show,
        sort_by: "1:desc",
        input: "step://Add",
        file: [
            "step://Types", "step://Types.jsonl", "step://Types/more", "step://Types/more.jsonl",
        ],
    },
    Reads { mapper: Reads },
    Meet {
        inputs: { counts: meet::Counts, words: meet::Words, line_items: meet::Items },
        join: meet::Meet,
    },
}

#[test]
fn steps_have_their_loops_named_outputs_and_counters() -> Result<()> {
    let output = test_job().text("in", "a 30\nb 3\na 10\nc 12").run()?;
    assert_eq!(output.text(), include_str!("../../steps-output.txt"));
    assert_eq!(output.named("Halve-halved"), "a\t1\nc\t1\na\t2\na\t3\n");
    assert_eq!(output.counter("numbers", "halved"), 4);
    assert_eq!(output.named("Types-more"), "");
    Ok(())
}

#[test]
fn a_loop_that_does_not_settle_fails() {
    let error = test_job().text("in", "a 1000").run().unwrap_err();
    assert!(error.to_string().contains("max-rounds"), "{error}");
}

#[test]
fn one_job_runs_by_its_name() -> Result<()> {
    let reads = || test_job().named("Reads").text("a", "x").text("b", "y");
    assert_eq!(
        reads().config("read", "index").run()?.text(),
        "x\t0\ny\t1\n"
    );
    let halve = test_job().named("Halve").records("in", [("a", 40)]);
    assert_eq!(halve.run()?.text(), "a\t5\n");
    let error = test_job().named("Nope").text("in", "").run().unwrap_err();
    assert!(error.to_string().contains("Nope"), "{error}");
    Ok(())
}

#[test]
fn records_keep_their_types_through_the_binary() -> Result<()> {
    let value = |price: &str| {
        Ok::<_, mrhost_sdk::Error>((vec![None, Some(price.parse::<Decimal>()?)], 0.5))
    };
    let records = [("b", value("1.25")?), ("a", value("-3")?)];
    let job = test_job().named("Reads").set("mapper", "identity");
    let output = job.records("/typed/in", records.clone()).run()?;
    assert_eq!(output.text(), "a\t[null,-3.00]\t0.5\nb\t[null,1.25]\t0.5\n");
    assert_eq!(output.records()?, [records[1].clone(), records[0].clone()]);
    Ok(())
}
