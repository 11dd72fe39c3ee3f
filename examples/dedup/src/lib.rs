//! Prints each distinct line once, in order, as `sort -u` does.

use mrhost_sdk::{Context, Ignored, Mapper, Result, Text, export};

#[derive(Default)]
struct LineAsKey;

impl Mapper for LineAsKey {
    type Input<'a> = (Ignored, Text<'a>);
    type Output<'a> = (Text<'a>, ());

    fn map(&mut self, (_, line): Self::Input<'_>, context: &mut Context<Self>) -> Result<()> {
        context.write(line, ());
        Ok(())
    }
}

export!(mapper: LineAsKey, reducer: first);

#[test]
fn keeps_one_of_each_line() -> Result<()> {
    let job = test_job().text("a.txt", "b\na\nb").text("b.txt", "c\r\na");
    assert_eq!(job.run()?.text(), "a\nb\nc\n");
    Ok(())
}
