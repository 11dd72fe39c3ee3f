//! Chooses where map tasks should run, and counts how near to their blocks they ran.

use std::collections::{BTreeMap, HashMap};
use std::{env, mem};

use mrhost_core::counters::Counters;

use crate::task::{self, MapTask};

/// Each of Spark's tasks costs a process, so splits below this size share one, wherever they are.
pub(super) const LEAST_TASK_BYTES: u64 = 1 << 20;

/// The map tasks of one of Spark's tasks, in input order.
pub(super) type Bundle<'a> = Vec<&'a MapTask<'a>>;

/// Makes one bundle for each pack of `--combine-splits`. Other tasks are bundled with their
/// neighbours, in at least as many bundles as `least` gives for them.
pub(super) fn bundles<'a>(
    tasks: &'a [MapTask<'a>],
    least: impl Fn(&[MapTask<'_>]) -> u64,
) -> Vec<Bundle<'a>> {
    let (mut bundles, mut packs) = (Vec::new(), BTreeMap::<_, Bundle<'a>>::new());
    let pack_of = |task: &MapTask<'_>| Some((task.source, task.split.pack()?.number));
    for run in tasks.chunk_by(|a, b| pack_of(a) == pack_of(b)) {
        match pack_of(&run[0]) {
            Some(pack) => packs.entry(pack).or_default().extend(run),
            None => bundles.extend(task::bundles(run, least(run)).into_iter().flat_map(divide)),
        }
    }
    bundles.extend(packs.into_values());
    bundles
}

/// Cuts `tasks` into bundles, so that some machine holds all the large splits of each.
fn divide<'a>(tasks: &'a [MapTask<'a>]) -> Vec<Bundle<'a>> {
    let (mut bundles, mut bundle, mut common) = (Vec::new(), Vec::new(), Vec::new());
    for task in tasks {
        let hosts = hosts_of(task);
        if task.length() >= LEAST_TASK_BYTES && !hosts.is_empty() {
            let had_hosts = !common.is_empty();
            common.retain(|host| hosts.contains(host));
            if common.is_empty() {
                bundles.extend(had_hosts.then(|| mem::take(&mut bundle)));
                common = hosts.to_vec();
            }
        }
        bundle.push(task);
    }
    bundles.push(bundle);
    bundles
}

/// Returns no hosts if the store does not say where the split is.
fn hosts_of<'a>(task: &MapTask<'a>) -> &'a [String] {
    match task.split.racks().next() {
        Some(_) => task.split.hosts(),
        None => &[],
    }
}

/// Returns the machines that hold the most of the bundle's bytes.
pub(super) fn preferred_hosts(bundle: &Bundle<'_>) -> Vec<String> {
    if let Some(pack) = bundle[0].split.pack() {
        return pack.hosts.clone();
    }
    let mut held = BTreeMap::<&String, u64>::new();
    for task in bundle {
        for host in hosts_of(task) {
            *held.entry(host).or_default() += task.length();
        }
    }
    let most = held.values().copied().max().unwrap_or(0);
    let total: u64 = bundle.iter().map(|task| task.length()).sum();
    // Spark waits for a preferred machine, which is not worth it for a small share. A small
    // neighbour should not narrow the choice among the replicas of a block.
    held.retain(|_, bytes| *bytes * 2 >= total && *bytes >= most - most / 10);
    held.into_keys().cloned().collect()
}

/// Returns the name of the executor's machine: YARN's, the one that Spark was given, or its own.
pub(super) fn this_host() -> String {
    let given = ["NM_HOST", "SPARK_LOCAL_HOSTNAME", "SPARK_LOCAL_IP"].map(env::var);
    let own = || rustix::system::uname().nodename().to_string_lossy().into();
    given.into_iter().flatten().next().unwrap_or_else(own)
}

/// The rack of each machine that holds some of a step's input.
pub(super) struct Racks<'a>(HashMap<&'a str, &'a str>);

impl<'a> Racks<'a> {
    pub(super) fn of(tasks: &[MapTask<'a>]) -> Self {
        Self(tasks.iter().flat_map(|task| task.split.racks()).collect())
    }

    /// Counts how near to the machine `name` each task's split was, if the store says where it is.
    pub(super) fn count(&self, bundle: &Bundle<'_>, name: &str, counters: &mut Counters) {
        // A machine may know itself without its domain.
        let is_named = |host: &&str| host.split_once('.').is_some_and(|(first, _)| first == name);
        let here =
            (self.0.get_key_value(name)).or_else(|| self.0.iter().find(|host| is_named(host.0)));
        for task in bundle.iter().filter(|task| !hosts_of(task).is_empty()) {
            let places = || task.split.racks();
            let on_host = here.is_some_and(|(host, _)| places().any(|place| place.0 == *host));
            let in_rack = here.is_some_and(|(_, rack)| places().any(|place| place.1 == *rack));
            counters.add_host("DATA_LOCAL_MAPS", on_host.into());
            counters.add_host("RACK_LOCAL_MAPS", (in_rack && !on_host).into());
            counters.add_host("OTHER_LOCAL_MAPS", (!in_rack && !on_host).into());
        }
    }
}
