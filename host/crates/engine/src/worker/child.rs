//! The start of a worker: it takes its assignment, enters the jail, and only then does any work.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex};
use std::{env, panic, thread};

use mrhost_core::cancel::Cancel;
use mrhost_core::cost::CostLimits;
use mrhost_core::error::{OrCannot, Result};
use mrhost_core::event::Observer;
use mrhost_core::jail::{self, Grants};
use mrhost_core::threads::{self, lock};
use mrhost_sandbox::bundle::Files;
use mrhost_sandbox::{Guest, InstanceSpec, Sandbox};
use mrhost_store::Stores;

use super::connection::receive;
use super::messages::{Assignment, Done, GuestMessage, Request, Work};
use super::parent::Parent;
use super::{remote, step};
use crate::plan::driver_settings;
use crate::runner::remote::outcome::ErrorRecord;

pub(super) const SUBCOMMAND: &str = "--worker";

type Shipped = (GuestMessage, Vec<u8>, Vec<File>);

/// Each round has connections of its own, so nothing that is left of one can reach the next.
struct Current(Mutex<Arc<Parent>>);

impl Current {
    fn parent(&self) -> Arc<Parent> {
        Arc::clone(&lock(&self.0))
    }

    /// The parent does not answer this, but closes the connections.
    fn report(&self, done: Result<Done>) {
        let done = done.map_err(|error| ErrorRecord::of(&error));
        drop(self.parent().tell(Request::Done(done.into())));
    }
}

/// Does a worker's work if this process was started as one.
pub fn serve_worker() -> Option<ExitCode> {
    env::args_os().nth(1).filter(|first| first == SUBCOMMAND)?;
    panic::set_hook(Box::new(|panic| eprintln!("mrhost {panic}")));
    let (control, assignment, shipped, parent) = match receive_assignment() {
        Ok(received) => received,
        Err(error) => {
            eprintln!("cannot receive the assignment: {error}");
            return Some(ExitCode::FAILURE);
        }
    };
    let current = Arc::new(Current(Mutex::new(parent.into())));
    let done = enter_jail(&assignment, &shipped)
        .and_then(|()| work(control, assignment, shipped, &current));
    current.report(done);
    Some(ExitCode::SUCCESS)
}

fn receive_assignment() -> io::Result<(UnixStream, Assignment, Vec<Shipped>, Parent)> {
    jail::begin_child()?;
    let control = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let first = UnixStream::from(io::stdout().as_fd().try_clone_to_owned()?);
    let (assignment, ..): (Assignment, _, _) = receive(&control)?;
    let mut shipped = Vec::new();
    for _ in 0..assignment.guests {
        let (guest, files, _): (GuestMessage, _, _) = receive(&control)?;
        let code = (0..guest.code_files()).map(|_| receive_file(&control).map(File::from));
        let code = code.collect::<io::Result<_>>()?;
        shipped.push((guest, files, code));
    }
    let parent = connect(&control, vec![first], assignment.connections)?;
    Ok((control, assignment, shipped, parent))
}

fn receive_file(control: &UnixStream) -> io::Result<OwnedFd> {
    let ((), _, file) = receive(control)?;
    file.ok_or_else(lost)
}

fn lost() -> io::Error {
    io::Error::other("a file did not arrive; raise ulimit -n")
}

/// Receives connections until there are `count`.
fn connect(control: &UnixStream, mut sockets: Vec<UnixStream>, count: usize) -> io::Result<Parent> {
    while sockets.len() < count {
        sockets.push(receive_file(control)?.into());
    }
    Ok(Parent::new(sockets))
}

/// Gives the connections of each later round, and uses `stop` once the parent has closed `control`.
fn listen(control: UnixStream, connections: usize, stop: Cancel) -> Result<Receiver<Parent>> {
    let (sender, rounds) = mpsc::channel();
    let listening = thread::Builder::new().spawn(move || {
        while let Ok(parent) = connect(&control, Vec::new(), connections) {
            drop(sender.send(parent));
        }
        stop.cancel();
    });
    listening.map(|_| rounds).map_err(threads::refused)
}

fn enter_jail(assignment: &Assignment, shipped: &[Shipped]) -> Result<()> {
    if !assignment.limits.is_jailed {
        return Ok(());
    }
    let open = |path: &Path| File::open(path).or_cannot("open", path);
    let mut grants = Grants::default();
    for code in shipped.iter().flat_map(|(.., code)| code) {
        (grants.readable).push(
            code.try_clone()
                .or_cannot("hold", Path::new("compiled code"))?,
        );
    }
    grants.readable.extend(
        assignment
            .side_files
            .as_ref()
            .map(|folder| open(folder.as_ref()))
            .transpose()?,
    );
    // Instances are reset more slowly without this file.
    grants.readable.extend(File::open("/proc/self/pagemap"));
    if let Work::Step(step) | Work::Remote(step, _) = &assignment.work {
        grants.scratch = Some(open(step.scratch.as_ref())?);
        // If another run has removed the folder, there is nothing to reuse.
        let entries = step
            .incremental
            .iter()
            .map(|place| File::open(&place.entries));
        grants.readable.extend(entries.flatten());
        let costs = step.costs;
        jail::limit_resources(costs.cpu, costs.disk).or_cannot("limit", Path::new("a worker"))?;
    }
    jail::enter(grants)
}

fn work(
    control: UnixStream,
    assignment: Assignment,
    shipped: Vec<Shipped>,
    current: &Arc<Current>,
) -> Result<Done> {
    let (threads, costs) = match &assignment.work {
        Work::Nothing => return Ok(Done::Nothing),
        Work::Step(step) | Work::Remote(step, _) => (step.threads, step.costs),
        _ => (1, CostLimits::default()),
    };
    let stop = Cancel::default();
    let cancel = stop.for_run(None, costs);
    let meter = Arc::clone(cancel.meter());
    meter.set_other_disk_use(assignment.disk);
    current.parent().meter.get_or_init(|| Arc::clone(&meter));
    let rounds = listen(control, assignment.connections, stop)?;
    if let Work::Inquiry(inquiry) = assignment.work {
        let parent = current.parent();
        let answer = inquiry.answer(&Stores::relayed(parent.clone(), &cancel), &cancel)?;
        return parent.deliver("", &answer).map(|()| Done::Nothing);
    }
    let events = Arc::clone(current);
    let observer: Observer = Arc::new(move |event| events.parent().observe(event));
    let sandbox = Sandbox::new(assignment.limits, threads, None, cancel, observer)?;
    let guests = shipped
        .into_iter()
        .map(|(guest, files, code)| sandbox.load_compiled(guest, files, code));
    let guests = guests.collect::<Result<Vec<_>>>()?;
    let side_files = assignment.side_files.map(PathBuf::from);
    match (assignment.work, &guests[..]) {
        (Work::Step(setup), _) => loop {
            let loaded = (Arc::clone(&sandbox), guests.clone());
            let done = step::run(&setup, loaded, side_files.clone(), &current.parent())?;
            current.report(Ok(done));
            let Ok(parent) = rounds.recv() else {
                break Ok(Done::Nothing);
            };
            meter.forget_disk_use();
            parent.meter.get_or_init(|| Arc::clone(&meter));
            *lock(&current.0) = parent.into();
        },
        (Work::Remote(setup, role), _) => {
            let loaded = (Arc::clone(&sandbox), guests);
            remote::serve(
                role,
                setup.scratch.as_ref(),
                loaded,
                side_files,
                &current.parent(),
            )
        }
        (Work::Driver { config }, [guest]) => {
            let settings = driver_settings(guest, &InstanceSpec::of_driver(config, side_files))?;
            Ok(Done::Driver(settings, sandbox.dependencies().get()))
        }
        (Work::Prepare { step, argument }, [guest]) => {
            let parent = current.parent();
            for (path, content) in prepare(guest, &step, &argument)? {
                parent.deliver(&path, &content)?;
            }
            Ok(Done::Nothing)
        }
        _ => unreachable!("such work has one guest"),
    }
}

pub(super) fn prepare(guest: &Guest, step: &str, argument: &str) -> Result<Files> {
    let made = guest.prepare(step, argument, step == "preload");
    made.map_err(|fault| fault.into_error(|| format!("the build's {step} step failed")))
}
