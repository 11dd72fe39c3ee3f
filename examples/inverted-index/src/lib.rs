//! Lists the files that each word is in.

use std::rc::Rc;

use mrhost_sdk::{Context, Ignored, Mapper, Reducer, Result, Text, Values, export};
use rustc_hash::FxHashSet;

/// The mapper forgets its words past this many, and leaves their repeats to the combiner.
const MAX_SEEN: usize = 1_000_000;

/// Writes each word once for each file, as far as it can remember.
#[derive(Default)]
struct Postings {
    path: Rc<str>,
    seen: FxHashSet<Box<[u8]>>,
}

impl Mapper for Postings {
    type Input<'a> = (Ignored, Text<'a>);
    type Output<'a> = (Text<'a>, &'a str);

    fn map(&mut self, (_, line): Self::Input<'_>, context: &mut Context<Self>) -> Result<()> {
        let path = context.input_path().ok_or("the input has no path")?;
        if Text::new(&*path) != *self.path || self.seen.len() > MAX_SEEN {
            self.path = path;
            self.seen.clear();
        }
        for word in line.split_ascii_whitespace() {
            if !self.seen.contains(word.as_bytes()) {
                self.seen.insert(word.as_bytes().into());
                context.write(word, &self.path);
            }
        }
        Ok(())
    }
}

/// Drops repeats. Values arrive in input order, so those of one file are side by side.
#[derive(Default)]
struct Distinct {
    previous: Vec<u8>,
}

impl Distinct {
    fn for_each<R>(&mut self, mut paths: Values<R>, mut found: impl FnMut(Text))
    where
        R: for<'a> Reducer<Input<'a> = (Text<'a>, Text<'a>)>,
    {
        self.previous.clear();
        while let Some(path) = paths.next() {
            if path != self.previous {
                path.as_bytes().clone_into(&mut self.previous);
                found(path);
            }
        }
    }
}

impl Reducer for Distinct {
    type Input<'a> = (Text<'a>, Text<'a>);
    type Output<'a> = (Text<'a>, Text<'a>);

    fn reduce(
        &mut self,
        word: Text,
        paths: Values<Self>,
        context: &mut Context<Self>,
    ) -> Result<()> {
        self.for_each(paths, |path| context.write(word, path));
        Ok(())
    }
}

#[derive(Default)]
struct List {
    distinct: Distinct,
    list: Vec<u8>,
}

impl Reducer for List {
    type Input<'a> = (Text<'a>, Text<'a>);
    type Output<'a> = (Text<'a>, Text<'a>);

    fn reduce(
        &mut self,
        word: Text,
        paths: Values<Self>,
        context: &mut Context<Self>,
    ) -> Result<()> {
        self.list.clear();
        self.distinct.for_each(paths, |path| {
            self.list.extend_from_slice(&path);
            self.list.push(b',');
        });
        self.list.pop();
        context.write(word, Text::new(&self.list));
        Ok(())
    }
}

export!(mapper: Postings, combiner: Distinct, reducer: List);

#[test]
fn lists_each_file_once() -> Result<()> {
    let job = test_job().text("a.txt", "x y x\nx").text("b.txt", "z x x");
    assert_eq!(job.run()?.text(), "x\ta.txt,b.txt\ny\ta.txt\nz\tb.txt\n");
    Ok(())
}
