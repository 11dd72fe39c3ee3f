//! Step 3: each file's best terms. The shuffle has sorted them, so the reducer takes the first few.

use mrhost_sdk::{Context, Reducer, Result, Text, Values, export};

#[derive(Default)]
struct Top {
    limit: u32,
}

impl Reducer for Top {
    type Input<'a> = (Text<'a>, ());
    /// (file, (term, score))
    type Output<'a> = (Text<'a>, (Text<'a>, f64));

    fn setup(&mut self, context: &mut Context<Self>) -> Result<()> {
        self.limit = context.config_or("top", 10)?;
        Ok(())
    }

    fn reduce(
        &mut self,
        file: Text,
        mut terms: Values<Self>,
        context: &mut Context<Self>,
    ) -> Result<()> {
        for _ in 0..self.limit {
            match terms.next_with_key::<(Text, f64, Text)>()? {
                Some(((_, score, term), ())) => context.write(file, (term, score)),
                None => break,
            }
        }
        Ok(())
    }
}

export!(
    reducer: Top,
    sort_by: "1,2:desc,3",
    group_by: "1",
    output_schema: "file:text,term:text,score:float",
);

#[test]
fn keeps_the_best_and_breaks_ties_by_term() -> Result<()> {
    let scores = [
        ("a", 0.1, "x"),
        ("b", 0.2, "y"),
        ("a", 0.5, "z"),
        ("a", 0.1, "w"),
    ];
    let job = test_job().config("top", "2");
    let output = job.records("score", scores.map(|key| (key, ()))).run()?;
    assert_eq!(output.text(), "a\tz\t0.5\na\tw\t0.1\nb\ty\t0.2\n");
    Ok(())
}
