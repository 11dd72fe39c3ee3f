//! The Common Log Format, which Apache and nginx write.

use jiff::Timestamp;
use mrhost_sdk::Text;

pub(crate) struct Request<'a> {
    /// The signed-in user, or else the client's address.
    pub(crate) user: Text<'a>,
    /// Seconds since 1970.
    pub(crate) time: i64,
    pub(crate) page: Text<'a>,
}

/// Reads `10.0.0.7 - ada [03/Jan/2026:10:15:00 +0100] "GET /docs HTTP/1.1" 200 512`.
pub(crate) fn parse(line: Text<'_>) -> Option<Request<'_>> {
    let (client, rest) = line.split_once(b'[')?;
    let (time, rest) = rest.split_once(b']')?;
    let (_, rest) = rest.split_once(b'"')?;
    let (request, _) = rest.split_once(b'"')?;
    let mut client = client.split_ascii_whitespace();
    let (address, user) = (client.next()?, client.nth(1)?);
    let time = Timestamp::strptime("%d/%b/%Y:%H:%M:%S %z", time).ok()?;
    Some(Request {
        user: if user == "-" { address } else { user },
        time: time.as_second(),
        page: request.split_ascii_whitespace().nth(1)?,
    })
}

#[test]
fn times_honour_their_zone_and_must_exist() {
    let time = |stamp| {
        let line = format!("10.0.0.7 - - [{stamp}] \"GET / HTTP/1.1\" 200 1");
        parse(Text::new(&line)).map(|request| request.time)
    };
    assert_eq!(time("29/Feb/2024:01:30:00 +0130"), Some(1_709_164_800));
    assert_eq!(time("29/Feb/2023:01:30:00 +0130"), None);
}
