//! The conformance job, which every SDK implements with the same output.

use std::io::{BufRead, Seek, SeekFrom};

use mrhost_sdk::{
    Bytes, Context, Defaults, Driver, InputFile, Mapper, Partitioner, Reader, Reducer, Result,
    Text, Values, export,
};

type Key<'a> = (Text<'a>, i64, f64, Bytes<'a>);

fn key(word: &(impl AsRef<[u8]> + ?Sized), number: i64) -> Key<'_> {
    let word = word.as_ref();
    let head = Bytes(&word[..word.len().min(2)]);
    (word.into(), number, word.len() as f64 / 2.0, head)
}

struct Choose;

impl Driver for Choose {
    fn defaults(defaults: &mut Defaults) -> Result<()> {
        if defaults.config("mode") == Some("read") {
            defaults.set("roles", "reader");
            defaults.set("splittable", true);
            return Ok(());
        }
        defaults.set("roles", "mapper,combiner,partitioner,reducer");
        if let Some(fold) = defaults.config("fold").map(str::to_owned) {
            defaults.set("reducer", &fold);
            defaults.set("combiner", &fold);
        } else {
            defaults.set("group-by", "1");
            defaults.set("sort-by", "1,2:desc");
        }
        Ok(())
    }
}

struct Entries(InputFile);

impl Entries {
    fn line(&mut self) -> Result<Vec<u8>> {
        let mut line = Vec::new();
        self.0.read_until(b'\n', &mut line)?;
        line.pop_if(|last| *last == b'\n');
        Ok(line)
    }

    /// The lines up to the next that starts with `>`, each after a space.
    fn body(&mut self) -> Result<Vec<u8>> {
        let mut body = Vec::new();
        while !matches!(self.0.fill_buf()?.first(), None | Some(b'>')) {
            body.push(b' ');
            body.extend(self.line()?);
        }
        Ok(body)
    }
}

impl Reader for Entries {
    type Output<'a> = (i64, (String, Option<Vec<u8>>));

    fn open(file: InputFile, _: &mut Context<Self>) -> Result<Self> {
        let mut entries = Self(file);
        if let Some(before) = entries.0.split_range().start.checked_sub(1) {
            entries.0.seek(SeekFrom::Start(before))?;
            entries.line()?;
        }
        entries.body()?;
        Ok(entries)
    }

    fn next(&mut self, context: &mut Context<Self>) -> Result<Option<Self::Output<'_>>> {
        let offset = self.0.position();
        if offset >= self.0.split_range().end || self.0.fill_buf()?.is_empty() {
            return Ok(None);
        }
        let name = String::from_utf8(self.line()?)?.split_off(1);
        match &*name {
            "fail" => return Err("bad entry".into()),
            "rewind" => self.0.rewind()?,
            _ => context.increment("conformance", "entries", 1),
        }
        let body = Some(self.body()?).filter(|body| !body.is_empty());
        Ok(Some((offset as i64, (name, body))))
    }
}

#[derive(Default)]
struct Lines {
    seen: i64,
}

impl Mapper for Lines {
    type Input<'a> = (i64, Text<'a>);
    type Output<'a> = (Key<'a>, i64);

    fn setup(&mut self, context: &mut Context<Self>) -> Result<()> {
        if context.config("fail") == Some("setup") {
            return Err("bad setup".into());
        }
        let word = format!("setup:{}", context.config("tag").unwrap_or(""));
        context.write(key(&word, context.task_index().into()), 0);
        Ok(())
    }

    fn map(&mut self, (offset, line): Self::Input<'_>, context: &mut Context<Self>) -> Result<()> {
        self.seen += 1;
        match line.as_bytes() {
            b"fail" => return Err("bad record".into()),
            b"where" => {
                let (path, name) = (context.input_path().ok_or("no path")?, context.input_name());
                let tasks = i64::from(context.task_count());
                let value = (name.as_deref().unwrap_or("-"), offset, tasks);
                context.write_named("where", &*path, value);
            }
            b"side" => context.write_named("side", (), Text::new(&std::fs::read("side.txt")?)),
            line => {
                let space = line.iter().rposition(|&byte| byte == b' ');
                let (word, number) = line.split_at(space.ok_or("no space")?);
                context.write(key(word, Text::new(&number[1..]).parse()?), self.seen);
                context.increment("conformance", "lines", 1);
                context.status("mapping");
            }
        }
        Ok(())
    }

    fn cleanup(&mut self, context: &mut Context<Self>) -> Result<()> {
        eprintln!("mapper cleanup");
        context.write(key("cleanup", context.task_index().into()), self.seen);
        Ok(())
    }
}

#[derive(Default)]
struct Sum;

impl Reducer for Sum {
    type Input<'a> = (Key<'a>, i64);
    type Output<'a> = (Key<'a>, i64);

    fn reduce(
        &mut self,
        key: Key,
        values: Values<Self>,
        context: &mut Context<Self>,
    ) -> Result<()> {
        context.write(key, values.sum());
        context.increment("conformance", "combined", 1);
        Ok(())
    }
}

#[derive(Default)]
struct ByLength;

impl Partitioner for ByLength {
    type Key<'a> = Key<'a>;

    fn partition(&mut self, (word, ..): Key, partitions: u32) -> Result<u32> {
        Ok(word.len() as u32 % partitions)
    }
}

#[derive(Default)]
struct Digest {
    groups: i64,
}

impl Reducer for Digest {
    type Input<'a> = (Text<'a>, i64);
    type Output<'a> = (Text<'a>, (i64, i64, i64, i64));

    fn setup(&mut self, context: &mut Context<Self>) -> Result<()> {
        context.write("setup".into(), (context.task_index().into(), 0, 0, 0));
        Ok(())
    }

    fn reduce(
        &mut self,
        word: Text,
        mut values: Values<Self>,
        context: &mut Context<Self>,
    ) -> Result<()> {
        self.groups += 1;
        if word == "boom" {
            return Err("bad group".into());
        }
        let (mut read, mut hash, mut first, mut last) = (0, 0, 0, 0);
        while let Some(((_, number, ..), value)) = values.next_with_key::<Key>()? {
            if read == 0 {
                first = number;
            }
            (read, hash, last) = (read + 1, (hash * 31 + value) % 1_000_003, number);
            if word == "skip" {
                break;
            }
        }
        context.write(word, (read, hash, first, last));
        context.increment("conformance", "groups", 1);
        Ok(())
    }

    fn cleanup(&mut self, context: &mut Context<Self>) -> Result<()> {
        context.write("cleanup".into(), (self.groups, 0, 0, 0));
        Ok(())
    }
}

export!(
    driver: Choose,
    reader: Entries,
    mapper: Lines,
    combiner: Sum,
    partitioner: ByLength,
    reducer: Digest,
);
