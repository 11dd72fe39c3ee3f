//! Step 1: each term's share of the words in each file.
//!
//! The empty term, which sorts first, carries totals. Here it counts a file's words. In the output
//! it appears once for each file, so that the next step can count the files.

use mrhost_sdk::{Context, Ignored, Mapper, Reducer, Result, Text, Values, export};

#[derive(Default)]
struct Terms {
    lower_case: Vec<u8>,
}

impl Mapper for Terms {
    type Input<'a> = (Ignored, Text<'a>);
    /// ((file, term), count)
    type Output<'a> = ((&'a str, Text<'a>), i64);

    fn map(&mut self, (_, line): Self::Input<'_>, context: &mut Context<Self>) -> Result<()> {
        let file = context.input_path().ok_or("the input has no path")?;
        self.lower_case.clear();
        self.lower_case.extend(line.iter().map(|byte| match byte {
            byte if byte.is_ascii_punctuation() => b' ',
            byte => byte.to_ascii_lowercase(),
        }));
        let mut words = 0;
        for term in Text::new(&self.lower_case).split_ascii_whitespace() {
            context.write((&file, term), 1);
            words += 1;
        }
        if words > 0 {
            context.write((&file, Text::new("")), words);
        }
        Ok(())
    }
}

#[derive(Default)]
struct Frequencies {
    /// The words in the current file.
    words: i64,
}

impl Reducer for Frequencies {
    type Input<'a> = ((Text<'a>, Text<'a>), i64);
    /// (term, (file, frequency))
    type Output<'a> = (Text<'a>, (Text<'a>, f64));

    fn reduce(
        &mut self,
        (file, term): (Text, Text),
        counts: Values<Self>,
        context: &mut Context<Self>,
    ) -> Result<()> {
        let count = counts.sum();
        if term.is_empty() {
            self.words = count;
        }
        context.write(term, (file, count as f64 / self.words as f64));
        Ok(())
    }
}

export!(mapper: Terms, combiner: sum, reducer: Frequencies, partition_by: "1");

#[test]
fn gives_each_terms_share_of_its_file() -> Result<()> {
    let job = test_job()
        .text("a", "Tea, tea!\nTEA time")
        .text("b", "time");
    let shares = "\ta\t1.0\ntea\ta\t0.75\ntime\ta\t0.25\n\tb\t1.0\ntime\tb\t1.0\n";
    assert_eq!(job.run()?.text(), shares);
    Ok(())
}
