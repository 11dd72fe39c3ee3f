//! Whatever a guest lists, the module is valid. tests/languages compares what it computes.

use proptest::prelude::*;

use super::{MAX_LISTING, compile};

/// This is `def map(self, _, line): for word in line.split(): yield word, 1`.
const WORDS: &str = "3 4 3 1 22001f008000560250010000000000000000000000000000000000003400000000000000\
    10004608000071335e013302780080051f004b0a000009001e005201230035036901";

fn check(listing: &str) -> usize {
    let module = compile(listing).unwrap();
    wasmparser::validate(&module).unwrap();
    module.len()
}

#[test]
fn a_function_is_translated_unless_its_stack_is_too_small() {
    let (whole, refused) = (check(WORDS), check(&WORDS.replacen("4 3", "4 1", 1)));
    assert!(whole > refused + 200, "{whole} and {refused}");
    assert!(check("") < refused);
}

#[test]
fn a_bad_listing_is_refused() {
    let error = |listing: &str| compile(listing).unwrap_err();
    assert_eq!(error("0 0 0 0 2300\n1 2"), "its function 2 is malformed");
    assert_eq!(error("0 0 0 0 23é"), "its function 1 is malformed");
    assert!(error(&"\n".repeat(MAX_LISTING + 1)).contains("too long"));
}

proptest! {
    #![proptest_config(mrhost_testing::seeded(3000))]

    #[test]
    fn any_instructions_give_a_valid_module(
        counts in [0..5_u32, 0..9, 0..20, 0..2],
        words in prop::collection::vec((1..130_u8, prop_oneof![9 => 0..4_u8, 1 => any::<u8>()]), 0..12),
        table in prop::collection::vec([0..12_u32, 6..20, 6..20, 0..4, 0..2], 0..3),
    ) {
        let [parameters, variables, stack, is_generator] = counts;
        let hex = words.iter().map(|(opcode, argument)| format!("{opcode:02x}{argument:02x}"));
        // Most instructions need a few values on the stack.
        let (pushes, hex) = ("5e01".repeat(6), String::from_iter(hex));
        let table = String::from_iter(table.iter().map(|[start, end, target, depth, lasti]| {
            format!(" {},{},{},{depth},{lasti}", 2 * start, 2 * end, 2 * target)
        }));
        // A handler counts only if it starts with the instruction 0x20.
        let code = format!("{pushes}{hex}2300200069002300");
        check(&format!("{parameters} {variables} {stack} {is_generator} {code}{table}"));
    }

    #[test]
    fn a_damaged_function_gives_a_valid_module(at in 12..WORDS.len(), digit in "[0-9a-f]") {
        let mut listing = WORDS.to_owned();
        listing.replace_range(at..=at, &digit);
        check(&listing);
    }

    #[test]
    fn no_text_panics(listing in "([0-9]{1,5} ){0,5}\\PC{0,12}") {
        if let Ok(module) = compile(&listing) {
            wasmparser::validate(&module).unwrap();
        }
    }
}
