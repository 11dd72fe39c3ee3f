//! `--profile`: where guests spent their processor time, from samples of their stacks.

mod sampler;
mod speedscope;

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

pub(crate) use sampler::{MAX_DEPTH, Sampler, TICK};

/// These bound a profile, whose names come from guests. Time past them goes to [`OVERFLOW`].
const MAX_FRAME_BYTES: usize = 2 << 20;
const MAX_STACK_ENTRIES: usize = 1 << 20;
/// A frame and a stack count this much against those bounds, besides their names and entries.
const FRAME_OVERHEAD: usize = 32;
const STACK_OVERHEAD: usize = 16;
const OVERFLOW: &str = "[beyond the profile's size limit]";

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Frame {
    name: String,
    /// This holds the source file and line, where they are known.
    place: Option<(String, u32)>,
}

impl Frame {
    fn named(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            place: None,
        }
    }

    fn bytes(&self) -> usize {
        FRAME_OVERHEAD + self.name.len() + self.place.as_ref().map_or(0, |(file, _)| file.len())
    }
}

/// The microseconds spent in each stack. A stack's first frame is the role that was running.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(from = "Listed", into = "Listed")]
pub struct Profile {
    frames: Vec<Frame>,
    numbers: HashMap<Frame, u32>,
    /// A key lists the numbers of a stack's frames, from the outermost.
    stacks: HashMap<Vec<u32>, u64>,
    frame_bytes: usize,
    stack_entries: usize,
}

/// A profile on its way to another process.
#[derive(Serialize, Deserialize)]
struct Listed(Vec<Frame>, Vec<(Vec<u32>, u64)>);

impl Profile {
    pub fn is_empty(&self) -> bool {
        self.stacks.is_empty()
    }

    /// `role` is the host's own text, so it is kept even when there is no room for `inner`.
    fn add<'a>(&mut self, role: &Frame, inner: impl Iterator<Item = &'a Frame>, micros: u64) {
        let mut stack = vec![self.number(role)];
        for frame in inner {
            if self.frame_bytes > MAX_FRAME_BYTES && !self.numbers.contains_key(frame) {
                stack.push(self.number(&Frame::named(OVERFLOW)));
                break;
            }
            stack.push(self.number(frame));
        }
        if !self.stacks.contains_key(&stack) {
            if self.stack_entries > MAX_STACK_ENTRIES {
                stack = vec![stack[0], self.number(&Frame::named(OVERFLOW))];
            } else {
                self.stack_entries += STACK_OVERHEAD + stack.len();
            }
        }
        let total = self.stacks.entry(stack).or_default();
        *total = total.saturating_add(micros);
    }

    fn number(&mut self, frame: &Frame) -> u32 {
        if let Some(&number) = self.numbers.get(frame) {
            return number;
        }
        let number = self.frames.len() as u32;
        self.frame_bytes += frame.bytes();
        self.frames.push(frame.clone());
        self.numbers.insert(frame.clone(), number);
        number
    }

    /// Adds `other`, with `label` before the name of each of its roles.
    pub fn merge(&mut self, other: &Self, label: &str) {
        for (stack, &micros) in &other.stacks {
            let role = Frame::named(format!("{label}{}", other.frames[stack[0] as usize].name));
            let inner = stack[1..]
                .iter()
                .map(|&number| &other.frames[number as usize]);
            self.add(&role, inner, micros);
        }
    }
}

impl From<Profile> for Listed {
    fn from(profile: Profile) -> Self {
        Self(profile.frames, profile.stacks.into_iter().collect())
    }
}

impl From<Listed> for Profile {
    fn from(Listed(frames, stacks): Listed) -> Self {
        // No real sample has so large a frame, and its name would be hashed for each stack entry.
        let frames = Vec::from_iter(frames.into_iter().map(|frame| match frame.bytes() > 4096 {
            true => Frame::named(OVERFLOW),
            false => frame,
        }));
        let (mut profile, mut entries) = (Self::default(), 0);
        for (stack, micros) in stacks {
            entries += stack.len();
            if entries > 2 * MAX_STACK_ENTRIES {
                break;
            }
            let mut stack = stack
                .iter()
                .filter_map(|&number| frames.get(number as usize));
            if let Some(role) = stack.next() {
                profile.add(role, stack, micros);
            }
        }
        profile
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn endless_names_and_stacks_take_bounded_room_and_lose_no_time() {
        let (mut profile, role) = (Profile::default(), Frame::named("mapper"));
        let bits = [Frame::named("0"), Frame::named("1")];
        for sample in 0..20_000usize {
            let named = Frame::named(format!("{sample:300}"));
            let stack = (0..100).map(|depth| &bits[sample.unbounded_shr(depth) & 1]);
            profile.add(&role, std::iter::once(&named).chain(stack.clone()), 1);
            profile.add(&role, stack, 2);
        }
        assert!(profile.to_speedscope().len() < 8 << 20);
        assert!(profile.frames.iter().map(Frame::bytes).sum::<usize>() < MAX_FRAME_BYTES + 1000);
        assert!(profile.stacks.keys().map(Vec::len).sum::<usize>() < MAX_STACK_ENTRIES);
        assert_eq!(profile.stacks.values().sum::<u64>(), 60_000);
    }
}
