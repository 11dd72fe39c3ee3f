//! A plain program for Streaming. `-D map=MODE` and `-D reduce=MODE` say what it does in each
//! phase, and `-D arg=…` is the mode's argument.

use std::hint::black_box;
use std::io::{self, BufRead, BufWriter, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::time::{Duration, SystemTime};
use std::{env, fs, mem, process, thread};

fn main() -> io::Result<()> {
    let is_map = env::var("mapreduce_task_ismap").is_ok_and(|flag| flag == "true");
    let mode = env::var(if is_map { "map" } else { "reduce" }).unwrap_or("cat".into());
    let arg = env::var("arg").unwrap_or_default();
    let mut input = io::stdin().lock();
    let mut out = BufWriter::new(io::stdout().lock());
    match mode.as_str() {
        "cat" => _ = io::copy(&mut input, &mut out)?,
        "head" => writeln!(out, "{}", input.lines().next().expect("a line")?)?,
        "words" => {
            for line in input.lines() {
                for word in line?.split_ascii_whitespace() {
                    writeln!(out, "{word}\t1")?;
                }
            }
        }
        "sum" => sum(input, &mut out)?,
        "say" => write!(out, "{arg}")?,
        "log" => eprint!("{arg}"),
        "environment" => {
            env::vars().try_for_each(|(name, value)| writeln!(out, "{name}={value}"))?
        }
        "observe" => {
            let order: std::collections::HashSet<_> = (0..20).collect();
            writeln!(out, "{:?} {order:?}", SystemTime::now())?;
        }
        "read-file" => writeln!(out, "{:?}", fs::read_to_string(arg).ok())?,
        "connect" => {
            let port = arg.parse().expect("arg is a port");
            let connected = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_ok();
            writeln!(out, "connected: {connected}")?;
        }
        "sleep" => thread::sleep(Duration::from_secs(1 << 25)),
        "exit" => {
            writeln!(out, "unfinished work")?;
            out.flush()?;
            eprintln!("giving up");
            process::exit(arg.parse().expect("arg is a number"));
        }
        "panic" => panic!("exploded on purpose"),
        _ => (0..).try_for_each(|turn| misbehave(&mode, turn, &mut out))?,
    }
    out.flush()
}

/// Adds up the values of each run of equal keys.
fn sum(input: impl BufRead, out: &mut impl Write) -> io::Result<()> {
    let mut run: Option<(String, i64)> = None;
    for line in input.lines() {
        let line = line?;
        let (key, value) = line.split_once('\t').expect("a tab");
        if let Some((ended, total)) = run.take_if(|(current, _)| current != key) {
            writeln!(out, "{ended}\t{total}")?;
        }
        run.get_or_insert_with(|| (key.into(), 0)).1 += value.parse::<i64>().expect("a number");
    }
    run.map_or(Ok(()), |(key, total)| writeln!(out, "{key}\t{total}"))
}

/// One turn of a loop that never ends. Write errors are ignored, as a hostile guest would.
fn misbehave(mode: &str, turn: u64, out: &mut impl Write) -> io::Result<()> {
    match mode {
        "spin" => _ = black_box(turn),
        "hoard-memory" => mem::forget(black_box(vec![1_u8; 1 << 20])),
        "flood-output" => _ = writeln!(out, "{turn:1000}"),
        "endless-line" => _ = out.write_all(&[b'x'; 4096]),
        "flood-log" => _ = io::stderr().write_all(&[b'x'; 4096]),
        "flood-counters" => _ = writeln!(io::stderr(), "reporter:counter:probe,{turn},1"),
        _ => return Err(io::Error::other(format!("no mode is named {mode}"))),
    }
    Ok(())
}
