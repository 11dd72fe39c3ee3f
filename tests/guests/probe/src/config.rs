//! What `-D` gave to this instance.

use std::sync::OnceLock;

static SETTINGS: OnceLock<Vec<(String, String)>> = OnceLock::new();

pub(crate) fn remember(settings: Vec<(String, String)>) {
    SETTINGS.get_or_init(|| settings);
}

pub(crate) fn all() -> &'static [(String, String)] {
    SETTINGS.get().expect("setup runs first")
}

pub(crate) fn get(name: &str, default: &'static str) -> &'static str {
    let found = all().iter().find(|(candidate, _)| candidate == name);
    found.map_or(default, |(_, value)| value)
}
