//! What every other crate uses: errors, cancelling, costs, the jail, flags, threads and scratch
//! space.

pub mod build;
pub mod cache;
pub mod cancel;
pub mod cost;
pub mod counters;
pub mod error;
pub mod escape;
pub mod event;
pub mod flag;
pub mod hash;
pub mod jail;
pub mod login;
pub mod machine;
pub mod pages;
pub mod retry;
pub mod scratch;
pub mod separated;
pub mod start;
pub mod stream;
pub mod terminal;
pub mod threads;
pub mod warnings;
