//! Reads a job's stream of events, and goes on from the last one after a lost connection.

use std::io::{BufRead, BufReader};

use mrhost_core::error::Result;
use mrhost_core::escape;
use mrhost_core::event::{Event, warn};
use reqwest::Method;

use super::connection::{Outage, parse};
use super::{Client, Finished};
use crate::protocol::{JobDetail, JobEvent, Waiting};

impl Client {
    /// Shows the job's events as `run` would, and gives its failure if it has one.
    pub fn wait(&self, id: &str) -> Result<Finished> {
        Finished::of(self.wait_for_end(id)?)
    }

    pub(super) fn wait_for_end(&self, id: &str) -> Result<JobDetail> {
        (self.observer)(Event::Phase {
            name: "queued",
            total: 0,
        });
        let ended = self.read_events(id, true)?;
        Ok(ended.expect("a stream that is followed has an end"))
    }

    /// Shows the events so far, and if `follows` those to come.
    pub fn show_events(&self, id: &str, follows: bool) -> Result<()> {
        self.read_events(id, follows).map(drop)
    }

    fn read_events(&self, id: &str, follows: bool) -> Result<Option<JobDetail>> {
        let mut url = self.url(&["jobs", id, "events"]);
        url.set_query((!follows).then_some("follow=false"));
        let (mut last_id, mut done, mut outage) = (String::from("0"), 0, Outage::default());
        loop {
            let request =
                || Ok((self.request(Method::GET, url.clone())).header("last-event-id", &last_id));
            let mut stream = BufReader::new(self.send(request, &mut outage)??);
            let (mut line, mut next_id) = (String::new(), None);
            let lost = loop {
                line.clear();
                match stream.read_line(&mut line) {
                    Ok(0) if !follows => return Ok(None),
                    Ok(_) if line.ends_with('\n') => outage = Outage::default(),
                    Ok(_) => break std::io::ErrorKind::UnexpectedEof.into(),
                    Err(error) => break error,
                }
                match line.trim_end().split_once(": ") {
                    Some(("id", id)) => next_id = Some(id.to_owned()),
                    Some(("data", data)) => {
                        match parse(data.as_bytes())? {
                            JobEvent::End { job } => return Ok(Some(*job)),
                            event => self.show(event, &mut done),
                        }
                        last_id = next_id.take().unwrap_or(last_id);
                    }
                    _ => {}
                }
            };
            self.pause(&mut outage, self.lost(&lost))?;
        }
    }

    /// `shown` is how much of the phase's progress has been shown so far.
    fn show(&self, event: JobEvent, shown: &mut u64) {
        let (observe, safe) = (&self.observer, |text: String| escape::line(text.as_bytes()));
        match event {
            JobEvent::Waiting(Waiting { place, message, .. }) => {
                observe(Event::Phase {
                    name: "queued",
                    total: 0,
                });
                let message = &safe(format!("number {place} in line; {message}"));
                observe(Event::Status { message });
            }
            JobEvent::Start { attempt: 2.. } => warn(observe, "the server starts the job again"),
            JobEvent::Start { .. } => observe(Event::Phase {
                name: "starting",
                total: 0,
            }),
            JobEvent::Phase { name, total } => {
                *shown = 0;
                let name = &safe(name);
                observe(Event::Phase { name, total });
            }
            JobEvent::Progress { done } => observe(Event::Progress {
                amount: done.saturating_sub(std::mem::replace(shown, done)),
            }),
            JobEvent::Status { message } => observe(Event::Status {
                message: &safe(message),
            }),
            JobEvent::Log { line } => observe(Event::Log { line: &safe(line) }),
            JobEvent::Warning { message } => warn(observe, &message),
            JobEvent::Hint { message } => observe(Event::Hint {
                message: &safe(message),
            }),
            JobEvent::Plan { .. }
            | JobEvent::Step(_)
            | JobEvent::Tasks { .. }
            | JobEvent::End { .. }
            | JobEvent::Unknown => {}
        }
    }
}
