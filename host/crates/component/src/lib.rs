//! Wraps core WebAssembly modules as components.
//!
//! A module is given the host's functions only after its memory exists, since they need that
//! memory. So it imports none, and calls them through a table that it exports as `host`. Python's
//! linker writes such a module, and [`wrap_go`] makes one of what the Go compiler wrote.

mod builder;
mod go;
mod types;
mod world;

pub use builder::{CoreModule, wrap};
pub use go::wrap_go;
pub use types::{table_type, type_section, value_type};
pub use world::{Item, World};
