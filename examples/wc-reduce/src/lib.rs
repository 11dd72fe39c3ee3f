//! Word count as Hadoop's tutorial has it: one reducer, which is also the combiner.

use mrhost_sdk::{Context, Mapper, Reducer, Result, Text, Values, export};

#[derive(Default)]
struct Tokenize;

impl Mapper for Tokenize {
    type Input<'a> = (i64, Text<'a>);
    type Output<'a> = (Text<'a>, i64);

    fn map(&mut self, (_offset, line): Self::Input<'_>, context: &mut Context<Self>) -> Result<()> {
        for word in line.split_ascii_whitespace() {
            context.write(word, 1);
        }
        Ok(())
    }
}

#[derive(Default)]
struct Sum;

impl Reducer for Sum {
    type Input<'a> = (Text<'a>, i64);
    type Output<'a> = (Text<'a>, i64);

    fn reduce(
        &mut self,
        word: Text,
        counts: Values<Self>,
        context: &mut Context<Self>,
    ) -> Result<()> {
        context.write(word, counts.sum());
        Ok(())
    }
}

export!(mapper: Tokenize, combiner: Sum, reducer: Sum);

#[test]
fn counts_words_across_files() -> Result<()> {
    let job = test_job().text("a.txt", "b a b b b").text("b.txt", "a b");
    assert_eq!(job.run()?.text(), "a\t2\nb\t5\n");
    Ok(())
}
