//! Word count. The host adds up the ones.

use mrhost_sdk::{Context, Mapper, Result, Text, export};

#[derive(Default)]
pub struct WordCount;

impl Mapper for WordCount {
    type Input<'a> = (i64, Text<'a>);
    type Output<'a> = (Text<'a>, i64);

    fn map(&mut self, (_offset, line): Self::Input<'_>, context: &mut Context<Self>) -> Result<()> {
        for word in line.split_ascii_whitespace() {
            context.write(word, 1);
        }
        Ok(())
    }
}

export!(mapper: WordCount, reducer: sum);

#[test]
fn counts_words() -> Result<()> {
    let output = test_job().text("a.txt", "to be or\n\tnot  to be").run()?;
    assert_eq!(output.text(), "be\t2\nnot\t1\nor\t1\nto\t2\n");
    Ok(())
}
