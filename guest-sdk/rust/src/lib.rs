//! Write mrhost jobs in Rust.
//!
//! Implement [`Mapper`], [`Reducer`], [`Partitioner`] or [`Reader`], name them in [`export!`], and
//! build a `cdylib` for `wasm32-wasip2`. On any other target the same job runs in [`testing`].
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
//! let written = test_job().text("a.txt", "to be").run_map().unwrap();
//! assert_eq!(written.records().unwrap(), [("to", 1_i64), ("be", 1)]);
//! ```
//!
//! # Keys and values
//!
//! | Rust | mrhost |
//! | --- | --- |
//! | [`Text`], `&str`, `String` | text; reading the last two fails on bytes that are not UTF-8 |
//! | [`Bytes`], `Vec<u8>` | bytes |
//! | `i64`, `f64`, `bool` | integer, float, bool |
//! | [`Date`], [`Timestamp`], [`TimestampTz`], [`Decimal`] | date, timestamp, timestamptz, decimal |
//! | `Option<T>` | `T`, or null |
//! | `Vec<T>`; as output also `&[T]` | a list |
//! | `BTreeMap<K, V>`, `HashMap<K, V>` | a map |
//! | a struct that derives [`Row`] | a struct; as input also a row, by name |
//! | a tuple of 2 to 12 | a tuple; as input also a row, by position |
//! | `()` | nothing |
//! | `&T` | as output, `T` |
//! | [`Ignored`] | as input, any of the above |

mod batch;
mod buffer;
mod calendar;
mod context;
mod decimal;
mod driver;
mod export;
#[doc(hidden)]
pub mod field;
mod file;
mod join;
#[doc(hidden)]
pub mod module;
#[cfg(not(target_family = "wasm"))]
#[doc(hidden)]
pub mod native;
mod read_task;
mod role;
mod slots;
mod task;
#[cfg(not(target_family = "wasm"))]
pub mod testing;
mod text;
mod values;
#[cfg(target_family = "wasm")]
#[doc(hidden)]
pub mod wasm;

pub use calendar::{Date, Timestamp, TimestampTz};
pub use context::Context;
pub use decimal::Decimal;
pub use driver::{Defaults, Driver};
pub use field::{Bytes, Ignored};
pub use file::InputFile;
pub use join::{Join, LastSide};
/// Lets a struct with named fields be a key, a value, or a field of one.
///
/// It is written as a struct, which an output format spreads into columns. It is read by name from
/// a struct or from a row of `--input-schema`: other fields are passed over, and a missing one is
/// `None` if it is an `Option`.
///
/// ```
/// use mrhost_sdk::{Row, Text, Timestamp};
///
/// #[derive(Row)]
/// struct Hit<'a> {
///     time: Timestamp,
///     #[mrhost(rename = "Referring page")]
///     referrer: Option<Text<'a>>,
/// }
/// ```
pub use mrhost_sdk_derive::Row;
pub use role::{Mapper, Partitioner, Reader, Reducer};
pub use text::{Finder, Text};
pub use values::Values;

/// Any error. `?` makes one from a standard error, and `.into()` from a string.
pub type Error = Box<dyn std::error::Error>;

/// What a job's functions return. An error fails the task, and mrhost names the record.
pub type Result<T, E = Error> = std::result::Result<T, E>;
