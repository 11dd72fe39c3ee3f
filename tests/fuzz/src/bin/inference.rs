#![no_main]

use mrhost_fuzz::targets::inference::{Case, check};

libfuzzer_sys::fuzz_target!(|case: Case<'_>| check(case));
