//! A setting as users write it. The command line, job files and drivers share these names.
//!
//! Each flag is declared once, in the `FLAGS` table of the module that uses it. Help, job files,
//! drivers, `--resume` and docs/flags.md all read its [`Rules`].

mod rules;
mod value;

pub use rules::{PathKind, Rules, Scope, SetBy};
pub use value::{
    count, duration, escaped_bytes, fraction, one_of, path, show_duration, show_size, size,
    size_in, switch,
};

/// Why a value was refused, such as "expected a size, such as 64M".
pub type Parsed<T = ()> = Result<T, String>;

/// One flag, and how it changes the options `T` of the module that owns it.
pub struct Flag<T> {
    /// The name has no dashes in front.
    pub name: &'static str,
    /// `--help` calls the value this. It is empty for a switch, which is given "true" or "false".
    pub value: &'static str,
    /// The help is one line, which ends in `[default: …]` if there is a default.
    pub help: &'static str,
    pub rules: Rules,
    /// This is called once for each time that the flag is given.
    pub apply: fn(&mut T, &str) -> Parsed,
}

/// Stores a parsed value, as `apply: |options, text| set(&mut options.memory, size(text))`.
pub fn set<T, U: Into<T>>(field: &mut T, value: Parsed<U>) -> Parsed {
    *field = value?.into();
    Ok(())
}
