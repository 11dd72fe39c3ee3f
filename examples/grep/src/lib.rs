//! Prints the lines that contain a literal string.

use mrhost_sdk::{Context, Finder, Ignored, Mapper, Result, Text, export};

#[derive(Default)]
struct Grep {
    pattern: Finder,
}

impl Mapper for Grep {
    type Input<'a> = (Ignored, Text<'a>);
    type Output<'a> = (Text<'a>, ());

    fn setup(&mut self, context: &mut Context<Self>) -> Result<()> {
        let pattern = context.config("pattern");
        self.pattern = Finder::new(pattern.ok_or("say what to look for with -D pattern=TEXT")?);
        Ok(())
    }

    fn map(&mut self, (_, line): Self::Input<'_>, context: &mut Context<Self>) -> Result<()> {
        if self.pattern.find(line).is_some() {
            context.write(line, ());
        }
        Ok(())
    }
}

export!(mapper: Grep, reducers: 0);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_matching_lines_in_order() -> Result<()> {
        let job = test_job().config("pattern", "a.c");
        let output = job.text("a.txt", "z a.c\nabc\na.c a.c\n").run()?;
        assert_eq!(output.text(), "z a.c\na.c a.c\n");
        Ok(())
    }

    #[test]
    fn asks_for_a_pattern() {
        let error = test_job().text("a.txt", "a").run().unwrap_err();
        assert!(error.to_string().contains("-D pattern="));
    }
}
