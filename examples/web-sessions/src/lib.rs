//! Cuts each visitor's hits into sessions: a table in, and a table out.

use mrhost_sdk::{
    Context, Date, Decimal, Mapper, Reducer, Result, Row, Text, Timestamp, Values, export,
};

const SECOND: i64 = 1_000_000;

/// A row of the input.
#[derive(Row)]
struct Logged<'a> {
    visitor: Text<'a>,
    time: Timestamp,
    page: Text<'a>,
    referrer: Option<Text<'a>>,
    paid: Option<Decimal>,
}

#[derive(Row)]
struct Hit<'a> {
    time: Timestamp,
    page: Text<'a>,
    referrer: Option<Text<'a>>,
    paid: Option<Decimal>,
}

/// A row of the output.
#[derive(Row)]
struct Session<'a> {
    visitor: Text<'a>,
    day: Date,
    start: Timestamp,
    seconds: i64,
    pages: Vec<String>,
    referrer: Option<String>,
    bounced: bool,
    paid: Decimal,
}

impl<'a> Session<'a> {
    fn open(visitor: Text<'a>, first: &Hit) -> Self {
        Self {
            visitor,
            day: first.time.date(),
            start: first.time,
            seconds: 0,
            pages: Vec::new(),
            referrer: first.referrer.map(|referrer| referrer.to_string()),
            bounced: true,
            paid: Decimal::from(0),
        }
    }

    fn add(&mut self, hit: &Hit) {
        self.seconds = (hit.time.micros() - self.start.micros()) / SECOND;
        self.bounced = self.pages.is_empty();
        self.pages.push(hit.page.to_string());
        self.paid += hit.paid.unwrap_or_default();
    }
}

#[derive(Default)]
struct ByVisitor;

impl Mapper for ByVisitor {
    type Input<'a> = (i64, Logged<'a>);
    type Output<'a> = ((Text<'a>, Timestamp), Hit<'a>);

    fn map(&mut self, (_, row): Self::Input<'_>, context: &mut Context<Self>) -> Result<()> {
        let hit = Hit {
            time: row.time,
            page: row.page,
            referrer: row.referrer,
            paid: row.paid,
        };
        context.write((row.visitor, row.time), hit);
        Ok(())
    }
}

#[derive(Default)]
struct Sessions {
    /// In microseconds.
    gap: i64,
}

impl Reducer for Sessions {
    type Input<'a> = (Text<'a>, Hit<'a>);
    type Output<'a> = ((), Session<'a>);

    fn setup(&mut self, context: &mut Context<Self>) -> Result<()> {
        self.gap = i64::from(context.config_or("gap", 30_u32)?) * 60 * SECOND;
        Ok(())
    }

    fn reduce(
        &mut self,
        visitor: Text,
        mut hits: Values<Self>,
        context: &mut Context<Self>,
    ) -> Result<()> {
        let (mut session, mut last) = (None, 0);
        while let Some(hit) = hits.next() {
            if let Some(ended) = session.take_if(|_| hit.time.micros() - last > self.gap) {
                context.write((), ended);
            }
            last = hit.time.micros();
            let current = session.get_or_insert_with(|| Session::open(visitor, &hit));
            current.add(&hit);
        }
        if let Some(ended) = session {
            context.write((), ended);
        }
        Ok(())
    }
}

export!(
    mapper: ByVisitor,
    reducer: Sessions,
    input_schema: "visitor:text,time:timestamp,page:text,referrer:text?,paid:decimal(12,2)?",
    group_by: "1",
    output_rows: true,
    output_schema: "visitor:text,day:date,start:timestamp,seconds:int,pages:list<text>,\
                    referrer:text?,bounced:bool,paid:decimal(12,2)",
);

#[test]
fn only_a_pause_longer_than_the_gap_ends_a_session() -> Result<()> {
    let hit = |time: &str, page: &'static str, paid: Option<&str>| -> Result<(i64, Logged)> {
        let row = Logged {
            visitor: "ada".into(),
            time: time.parse()?,
            page: page.into(),
            referrer: (page == "/").then(|| "search".into()),
            paid: paid.map(str::parse).transpose()?,
        };
        Ok((0, row))
    };
    let hits = [
        hit("2024-03-02 00:50:01", "/help", None)?,
        hit("2024-03-01 23:50", "/", None)?,
        hit("2024-03-02 00:20", "/cart", Some("12.50"))?,
    ];
    let output = test_job().records("hits", hits).run()?;
    let [((), first), ((), second)] = &output.records::<(), Session>()?[..] else {
        return Err(format!("expected two sessions in {}", output.text()).into());
    };
    assert_eq!((first.day, first.seconds), ("2024-03-01".parse()?, 1800));
    assert_eq!(first.pages, ["/", "/cart"]);
    assert_eq!(first.referrer.as_deref(), Some("search"));
    assert_eq!((first.bounced, first.paid), (false, "12.5".parse()?));
    assert_eq!((second.bounced, &second.referrer), (true, &None));
    Ok(())
}
