//! Cuts each user's requests in a web log into visits: a secondary sort.

mod log;

use mrhost_sdk::{Context, Mapper, Reducer, Result, Text, Values, export};

#[derive(Default)]
struct Requests;

impl Mapper for Requests {
    type Input<'a> = (i64, Text<'a>);
    /// ((user, time), page)
    type Output<'a> = ((Text<'a>, i64), Text<'a>);

    fn map(&mut self, (_offset, line): Self::Input<'_>, context: &mut Context<Self>) -> Result<()> {
        match log::parse(line) {
            Some(request) => context.write((request.user, request.time), request.page),
            None if line.trim_ascii().is_empty() => {}
            None => {
                context.increment("visits", "malformed", 1);
                context.write_named("malformed", line, ());
            }
        }
        Ok(())
    }
}

#[derive(Default)]
struct Visits {
    /// A pause of more seconds than this ends a visit.
    gap: i64,
    landing_page: Vec<u8>,
}

impl Reducer for Visits {
    type Input<'a> = (Text<'a>, Text<'a>);
    /// (user, (start, seconds, requests, landing page))
    type Output<'a> = (Text<'a>, (i64, i64, i64, Text<'a>));

    fn setup(&mut self, context: &mut Context<Self>) -> Result<()> {
        self.gap = context.config_or("gap", 1800u32)?.into();
        Ok(())
    }

    fn reduce(
        &mut self,
        user: Text,
        mut pages: Values<Self>,
        context: &mut Context<Self>,
    ) -> Result<()> {
        let (mut start, mut end, mut requests) = (0, 0, 0);
        while let Some(((_, time), page)) = pages.next_with_key::<(Text, i64)>()? {
            if requests > 0 && time - end > self.gap {
                context.write(
                    user,
                    (start, end - start, requests, Text::new(&self.landing_page)),
                );
                requests = 0;
            }
            if requests == 0 {
                start = time;
                page.as_bytes().clone_into(&mut self.landing_page);
            }
            end = time;
            requests += 1;
        }
        context.write(
            user,
            (start, end - start, requests, Text::new(&self.landing_page)),
        );
        Ok(())
    }
}

export!(
    mapper: Requests,
    reducer: Visits,
    group_by: "1",
    output_schema: "user:text,start:int,seconds:int,requests:int,landing_page:text",
);

#[cfg(test)]
mod tests {
    use super::*;

    const LOG: &str = r#"10.0.0.1 - ada [01/Jan/1970:01:00:01 +0000] "GET /late HTTP/1.1" 200 1
10.0.0.2 - - [01/Jan/1970:00:00:05 +0000] "GET /guest HTTP/1.1" 200 1
10.0.0.1 - ada [01/Jan/1970:00:30:00 +0000] "GET /second HTTP/1.1" 200 1
10.0.0.7 - - [03/Jan] "GET

10.0.0.9 - ada [01/Jan/1970:00:00:00 +0000] "GET /first HTTP/1.1" 200 1
"#;

    #[test]
    fn a_pause_longer_than_the_gap_ends_a_visit() -> Result<()> {
        let output = test_job().text("access.log", LOG).run()?;
        let visits = "10.0.0.2\t5\t0\t1\t/guest\nada\t0\t1800\t2\t/first\nada\t3601\t0\t1\t/late\n";
        assert_eq!(output.text(), visits);
        let output = test_job()
            .config("gap", "1801")
            .text("access.log", LOG)
            .run()?;
        assert!(output.text().ends_with("ada\t0\t3601\t3\t/first\n"));
        Ok(())
    }

    #[test]
    fn malformed_lines_are_set_aside() -> Result<()> {
        let output = test_job().text("access.log", LOG).run()?;
        assert_eq!(output.named("malformed"), "10.0.0.7 - - [03/Jan] \"GET\n");
        assert_eq!(output.counter("visits", "malformed"), 1);
        Ok(())
    }
}
