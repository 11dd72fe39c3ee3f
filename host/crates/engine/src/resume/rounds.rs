//! The finished rounds of a loop. Only the last keeps its parts, so the disk does not fill.
//!
//! Round N is in `step-NAME/round-N`, and line N of `step-NAME/rounds.jsonl` is its receipt.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use mrhost_core::cost::{DiskShare, Meter};
use mrhost_core::counters::Counters;
use mrhost_core::error::{OrCannot, Result};
use mrhost_store::StoredFile;
use serde::{Deserialize, Serialize};

use super::StepStore;
use super::fingerprint::{StepFacts, digest_of_output};
use crate::step_output::StepOutput;

pub(super) const RECEIPTS: &str = "rounds.jsonl";

#[derive(Serialize, Deserialize)]
struct Receipt {
    /// The fingerprint covers the first round's input, from which all the other rounds follow.
    fingerprint: String,
    /// These digests show whether files have been touched since. `output` covers all the round's
    /// files, and `lasting` those that outlast the next round.
    output: String,
    lasting: String,
    counters: Counters,
}

pub(crate) struct KeptRounds<'a> {
    step: &'a str,
    facts: StepFacts,
    /// This says whether a file is still needed once the next round has ended.
    lasts: &'a dyn Fn(&StoredFile) -> bool,
    count: u32,
    /// This has the last round's disk charge, the lengths of its lasting files, and whether
    /// anything of it lasts.
    last: (DiskShare, Vec<u64>, bool),
}

impl<'a> KeptRounds<'a> {
    pub(crate) fn new(
        step: &'a str,
        facts: StepFacts,
        lasts: &'a dyn Fn(&StoredFile) -> bool,
    ) -> Self {
        Self {
            step,
            facts,
            lasts,
            count: 0,
            last: Default::default(),
        }
    }

    pub(crate) fn count(&self) -> u32 {
        self.count
    }

    fn name_of(&self, round: u32) -> String {
        format!("{}/round-{round}", self.step)
    }

    fn receipts(&self, store: &StepStore) -> PathBuf {
        store.folder_of(self.step).path.join(RECEIPTS)
    }

    pub(crate) fn next_folder(&self, store: &StepStore) -> PathBuf {
        store.folder_of(&self.name_of(self.count + 1)).path
    }

    /// Returns the digests of a round's whole output, and of the part that lasts.
    fn digests(&self, round: &StepOutput) -> Result<[String; 2]> {
        let skipped = round.skipped.iter().map(|file| file.clone().current());
        let skipped = skipped.collect::<Result<Vec<_>>>()?;
        let lasting = round.files.iter().filter(|file| (self.lasts)(file));
        Ok([
            digest_of_output(round.files.iter().chain(&skipped)),
            digest_of_output(lasting.chain(&skipped)),
        ])
    }

    /// Keeps the round that has just been written, in place of the one before.
    pub(crate) fn add(
        &mut self,
        store: &StepStore,
        all: &mut StepOutput,
        counters: &Counters,
        disk: DiskShare,
        meter: &Meter,
    ) -> Result<()> {
        let round = store.output_of(&self.name_of(self.count + 1))?;
        if store.lock.is_some() {
            let [output, lasting] = self.digests(&round)?;
            let receipt = Receipt {
                fingerprint: self.facts.fingerprint(counters),
                output,
                lasting,
                counters: counters.clone(),
            };
            let path = self.receipts(store);
            let line = serde_json::to_string(&receipt).or_cannot("write", &path)? + "\n";
            let file = File::options().create(true).append(true).open(&path);
            let written = file.and_then(|mut file| file.write_all(line.as_bytes()));
            written.or_cannot("write", &path)?;
        }
        let (share, staying, _) = &self.last;
        meter.release_disk(*share, staying);
        self.replace(store, all, round, disk);
        Ok(())
    }

    fn replace(
        &mut self,
        store: &StepStore,
        all: &mut StepOutput,
        round: StepOutput,
        disk: DiskShare,
    ) {
        let outdated = Vec::from_iter(all.files.extract_if(.., |file| !(self.lasts)(file)));
        match self.last {
            (.., true) => outdated.iter().for_each(|file| store.remove(file.path())),
            _ if self.count > 0 => store.remove(&store.folder_of(&self.name_of(self.count)).path),
            _ => {}
        }
        let lasting = round.files.iter().filter(|file| (self.lasts)(file));
        let lengths = Vec::from_iter(lasting.map(|file| file.version.length));
        let has_lasting = !lengths.is_empty() || !round.skipped.is_empty();
        (self.count, self.last) = (self.count + 1, (disk, lengths, has_lasting));
        all.files.extend(round.files);
        all.skipped.extend(round.skipped);
    }

    /// Returns the output and counters of the rounds that an earlier run finished, if they are
    /// still whole and this loop `goes_on` after each but the last.
    pub(crate) fn resume(
        &mut self,
        store: &StepStore,
        goes_on: impl Fn(u32, &Counters) -> bool,
    ) -> Option<(StepOutput, Vec<Counters>)> {
        let text = fs::read_to_string(self.receipts(store)).ok()?;
        // A run may have been killed as it wrote a line.
        let whole = &text[..=text.rfind('\n')?];
        let receipts = whole.lines().map(|line| serde_json::from_str(line).ok());
        let receipts: Vec<Receipt> = receipts.collect::<Option<_>>()?;
        let mut rounds = Vec::new();
        for (number, receipt) in (1..).zip(&receipts) {
            let name = self.name_of(number);
            let round = match store.folder_of(&name).path.exists() {
                true => store.output_of(&name).ok()?,
                false => StepOutput::default(),
            };
            let [output, lasting] = self.digests(&round).ok()?;
            let is_whole = match number as usize == receipts.len() {
                true => output == receipt.output,
                false => lasting == receipt.lasting && goes_on(number, &receipt.counters),
            };
            (is_whole && receipt.fingerprint == self.facts.fingerprint(&receipt.counters))
                .then(|| rounds.push(round))?;
        }
        let file = File::options().write(true).open(self.receipts(store));
        file.and_then(|file| file.set_len(whole.len() as u64))
            .ok()?;
        let mut all = StepOutput::default();
        for round in rounds {
            self.replace(store, &mut all, round, DiskShare::default());
        }
        store.remove(&self.next_folder(store));
        Some((
            all,
            receipts
                .into_iter()
                .map(|receipt| receipt.counters)
                .collect(),
        ))
    }
}
