//! Python projects. The library builds them, as it does a `.py` file that a job names.

use std::path::Path;

use mrhost::{Job, Result};
use mrhost_engine::build_python;
use mrhost_python::SDK as PYTHON_SDK;

use super::{Language, write};
use crate::cli::display::Display;
use crate::cli::flags::with_own_compiler;
use crate::cli::signals;

pub(super) const LANGUAGE: Language = Language {
    name: "python",
    marker: "job.py",
    files: &[
        from!("templates/python/", "job.py"),
        from!("templates/python/", "test_job.py"),
        from!("templates/python/", "requirements.txt"),
    ],
    sdk: PYTHON_SDK,
    // mrhost sees for itself whether a Python job can be spread.
    spread: None,
    test: "pytest",
    build,
};

/// `source` is a project's folder or a `.py` file.
fn build(source: &Path, output: &Path) -> Result<()> {
    let display = std::sync::Arc::new(Display::new(false));
    let observer = display.clone();
    // pip and the compiler must stop with us.
    let job = with_own_compiler(Job::new().cancel_with(&signals::watch()?))
        .on_event(move |event| observer.show(event));
    let module = build_python(&job, source);
    display.clear();
    write(output, module?)
}
