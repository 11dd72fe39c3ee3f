#![no_main]

use mrhost_fuzz::targets::tables::{Case, check};

libfuzzer_sys::fuzz_target!(|case: Case<'_>| check(case));
