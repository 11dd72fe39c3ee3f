//! Mends a leak in the runtime that componentize-py 0.25.1 puts in a component.
//!
//! Its `wit_dylib_pop_list` copies each `list<u8>` that goes to the host and never frees the copy,
//! so a task could write no more text than its memory holds. Mended, it lends the bytes themselves,
//! which the SDK keeps alive during the call. The code keeps its length, so no offset moves.

use memchr::memmem;

const NOP: u8 = 0x01;
/// Stands for a byte of a function's index, which depends on how the runtime was linked.
const ANY: u8 = 0xff;

/// `data = alloc(length, 1)`
const ALLOCATE: &[u8] = b"\x20\x00\x41\x01\x10\xff\xff\xff\xff\xff\x21\x04";
/// `source = bytes.as_bytes()`, and a check of its length.
const BORROW: &[u8] = b"\x20\x03\x41\x08\x6a\x20\x01\x10\xff\xff\xff\xff\xff\
                        \x20\x00\x20\x03\x28\x02\x0c\x22\x05\x47\x0d\x09";
/// `if length != 0 { memory.copy(data, source, length) }`
const COPY: &[u8] = b"\x02\x40\x20\x00\x45\x0d\x00\x20\x04\x20\x03\x28\x02\x08\x20\x00\
                      \xfc\x0a\x00\x00\x0b";
/// `data = source`
const LEND: &[u8] = b"\x20\x03\x28\x02\x08\x21\x04";

/// Changes nothing and gives false, unless the leaking code is there exactly once.
pub(super) fn mend(component: &mut [u8]) -> bool {
    let before_copy = [ALLOCATE, BORROW].concat();
    let is_the_leak = |start: &usize| {
        let mut bytes = before_copy.iter().zip(&component[*start..]);
        bytes.all(|(expected, found)| *expected == ANY || expected == found)
    };
    let starts: Vec<_> = memmem::find_iter(component, COPY)
        .filter_map(|copy| copy.checked_sub(before_copy.len()))
        .filter(is_the_leak)
        .collect();
    let [start] = starts[..] else { return false };
    component[start..][..ALLOCATE.len()].fill(NOP);
    let copy = &mut component[start + before_copy.len()..][..COPY.len()];
    copy.fill(NOP);
    copy[..LEND.len()].copy_from_slice(LEND);
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_one_known_sequence_is_changed() {
        let leak = [ALLOCATE, BORROW, COPY].concat();
        for other in [
            COPY.to_vec(),
            [BORROW, ALLOCATE, COPY].concat(),
            leak.repeat(2),
        ] {
            let mut code = other.clone();
            assert!(!mend(&mut code));
            assert_eq!(code, other);
        }
        let mut code = leak;
        assert!(mend(&mut code));
        code.retain(|byte| *byte != NOP);
        assert!(code.ends_with(LEND) && code.starts_with(&BORROW[..5]));
    }
}
