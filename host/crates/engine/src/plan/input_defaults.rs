//! Applies what a mapper's driver says of its input, where the user has not said otherwise.

use std::collections::BTreeMap;

use mrhost_io::input::row::InputSchema;

use super::steps::StepInput;

/// With this setting a driver says that its mapper takes rows. `row` stands for all the input's
/// columns. Anything else is a schema with open types, which is checked only if it is used.
pub(super) const ROW_TYPE: &str = "row-type";

/// `flags` are the driver's, and their values were checked when it gave them.
pub(super) fn adopt(source: &mut StepInput, flags: &BTreeMap<String, String>) {
    if !source.reads_files() {
        return;
    }
    let options = &mut source.options;
    let has_own_schema = options.given("input-schema").is_some();
    for name in ["input-format", "input-schema", "columns"] {
        let lapses = match name {
            "input-format" => false,
            "columns" if has_own_schema => true,
            _ => !options.input.may_have_rows(),
        };
        if let (Some(value), None, false) = (flags.get(name), options.given(name), lapses) {
            options.apply(name, value);
        }
    }
    if options.input.schema.is_none() && options.input.may_have_rows() {
        options.input.schema = flags.get(ROW_TYPE).map(|text| match &**text {
            "row" => InputSchema::Infer,
            _ => InputSchema::Open(text.clone()),
        });
    }
}

/// A job's condition is part of its logic, so the user's adds to it and does not replace it.
pub(super) fn adopt_filter(source: &mut StepInput, flags: &BTreeMap<String, String>) {
    // The user's condition is only for files.
    if !source.reads_files() {
        source.options.input.filter = None;
    }
    if let Some(condition) = flags.get("where") {
        source.options.apply("where", condition);
    }
}
