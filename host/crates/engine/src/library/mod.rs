//! What a program needs to bring its own input or output format.
//!
//! Programs match on these enums, so they can never gain a variant. The crate's own batches have
//! more types, and the adapters here convert between the two.

mod batch;
mod input;
mod output;

pub use batch::{Batch, Column, Field, Kind};
pub use input::CustomInput;
pub use input::{InputFormat, RecordReader, text_format};
pub use output::CustomOutput;
pub use output::{OutputFormat, RecordWriter};
