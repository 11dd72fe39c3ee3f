//! Write mrhost jobs in Rust.
//!
//! Implement [`Mapper`], [`Reducer`] or [`Partitioner`], name them in [`export!`], and build a
//! `cdylib` for `wasm32-wasip2`. On any other target the same job runs in [`testing`].
//!
//! ```
//! use mrhost_sdk::{Context, Mapper, Result, Text, export};
//!
//! #[derive(Default)]
//! struct WordCount;
//!
//! impl Mapper for WordCount {
//!     type Input<'a> = (i64, Text<'a>);
//!     type Output<'a> = (Text<'a>, i64);
//!
//!     fn map(&mut self, (_, line): Self::Input<'_>, context: &mut Context<Self>) -> Result<()> {
//!         for word in line.split_ascii_whitespace() {
//!             context.write(word, 1);
//!         }
//!         Ok(())
//!     }
//! }
//!
//! export!(mapper: WordCount, reducer: sum);
//!
//! let output = test_job().text("a.txt", "to be or not to be").run().unwrap();
//! assert_eq!(output.text(), "be\t2\nnot\t1\nor\t1\nto\t2\n");
//! ```
//!
//! # Keys and values
//!
//! | Rust | mrhost |
//! | --- | --- |
//! | [`Text`], `&str`, `String` | text; reading the last two fails on bytes that are not UTF-8 |
//! | [`Bytes`] | bytes |
//! | `i64`, `f64` | integer, float |
//! | a tuple of 2 to 12 of those | a tuple |
//! | `()` | nothing |
//! | [`Ignored`] | as input, any of the above |

mod batch;
mod buffer;
mod context;
mod driver;
mod export;
mod field;
#[cfg(not(target_family = "wasm"))]
#[doc(hidden)]
pub mod native;
mod role;
mod task;
#[cfg(not(target_family = "wasm"))]
pub mod testing;
mod text;
mod values;
#[cfg(target_family = "wasm")]
#[doc(hidden)]
pub mod wasm;

pub use context::Context;
pub use driver::{Defaults, Driver};
pub use field::{Bytes, Ignored};
pub use role::{Mapper, Partitioner, Reducer};
pub use text::{Finder, Text};
pub use values::Values;

/// Any error. `?` makes one from a standard error, and `.into()` from a string.
pub type Error = Box<dyn std::error::Error>;

/// What a job's functions return. An error fails the task, and mrhost names the record.
pub type Result<T, E = Error> = std::result::Result<T, E>;
