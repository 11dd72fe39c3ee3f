//! Step 2: weighs each frequency by how few files have the term.

use mrhost_sdk::{Context, Reducer, Result, Text, Values, export};

#[derive(Default)]
struct Score {
    /// From the empty term, which comes first.
    files: usize,
}

impl Reducer for Score {
    /// (term, (file, frequency))
    type Input<'a> = (Text<'a>, (String, f64));
    /// ((file, score, term), ())
    type Output<'a> = ((&'a str, f64, Text<'a>), ());

    fn setup(&mut self, context: &mut Context<Self>) -> Result<()> {
        match context.task_count() {
            1 => Ok(()),
            _ => Err("this step needs one reducer, so that it sees every file".into()),
        }
    }

    fn reduce(
        &mut self,
        term: Text,
        files: Values<Self>,
        context: &mut Context<Self>,
    ) -> Result<()> {
        if term.is_empty() {
            self.files = files.count();
            return Ok(());
        }
        let files: Vec<_> = files.collect();
        let rarity = (self.files as f64 / files.len() as f64).ln();
        for (file, frequency) in &files {
            context.write((file, frequency * rarity, term), ());
        }
        Ok(())
    }
}

export!(reducer: Score);

#[test]
fn a_term_in_every_file_scores_nothing() -> Result<()> {
    let frequencies = [
        ("", ("a", 1.0)),
        ("tea", ("a", 0.75)),
        ("time", ("a", 0.25)),
        ("", ("b", 1.0)),
        ("time", ("b", 1.0)),
    ];
    let output = test_job().records("count", frequencies).run()?;
    let scores = [
        ("a", 0.75 * 2f64.ln(), "tea"),
        ("a", 0.0, "time"),
        ("b", 0.0, "time"),
    ];
    assert_eq!(output.records()?, scores.map(|key| (key, ())));
    Ok(())
}
