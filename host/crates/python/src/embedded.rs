//! The sources in guest-sdk/python that the binary carries.

use std::path::Path;
use std::{env, fs};

use mrhost_sandbox::bundle::Files;

/// Paths below a folder, each with its text.
type Listing = &'static [(&'static str, &'static str)];

macro_rules! listing {
    ($folder:literal: $($path:literal),* $(,)?) => {
        &[$(($path, include_str!(concat!("../embedded/python/", $folder, $path)))),*]
    };
}

/// The package that jobs import, as `mrhost new` copies it into a project.
pub const SDK: Listing = listing!("":
    "mrhost/__init__.py",
    "mrhost/_annotation.py",
    "mrhost/_convert.py",
    "mrhost/_driver.py",
    "mrhost/_file.py",
    "mrhost/_forms.py",
    "mrhost/_job.py",
    "mrhost/_join.py",
    "mrhost/_kinds.py",
    "mrhost/_launch/__init__.py",
    "mrhost/_launch/bring/__init__.py",
    "mrhost/_launch/bring/classes.py",
    "mrhost/_launch/bring/hints.py",
    "mrhost/_launch/bring/modules.py",
    "mrhost/_launch/bring/packer.py",
    "mrhost/_launch/bring/recipe.py",
    "mrhost/_launch/bring/source.py",
    "mrhost/_launch/errors.py",
    "mrhost/_launch/inputs.py",
    "mrhost/_launch/ipc.py",
    "mrhost/_launch/output.py",
    "mrhost/_launch/process.py",
    "mrhost/_launch/progress.py",
    "mrhost/_launch/records_job.py",
    "mrhost/_launch/result.py",
    "mrhost/_launch/scratch.py",
    "mrhost/_launch/whole_job.py",
    "mrhost/_module.py",
    "mrhost/_native.py",
    "mrhost/_rebuild.py",
    "mrhost/_recorder.py",
    "mrhost/_restore.py",
    "mrhost/_row.py",
    "mrhost/_task.py",
    "mrhost/_traceback.py",
    "mrhost/_values.py",
    "mrhost/_writer.py",
    "mrhost/py.typed",
    "mrhost/testing.py",
);

/// The files of the package whose paths start so run only outside the sandbox.
const OUTSIDE: [&str; 3] = [
    "mrhost/_launch/",
    "mrhost/_recorder.py",
    "mrhost/testing.py",
];

const COMPONENT: Listing = listing!("component/":
    "guest.wit",
    "mrhost_abi.py",
    "mrhost_batches.py",
    "mrhost_columns.py",
    "mrhost_compiled/__init__.py",
    "mrhost_compiled/catalog.py",
    "mrhost_compiled/listing.py",
    "mrhost_compiled/models.py",
    "mrhost_compiled/objects.py",
    "mrhost_compiled/patterns.py",
    "mrhost_compiled/task.py",
    "mrhost_entry.py",
    "mrhost_environment.py",
    "mrhost_maxsize.py",
    "mrhost_prepare.py",
    "mrhost_program.py",
    "mrhost_random.py",
    "mrhost_state/__init__.py",
    "mrhost_state/calls.py",
    "mrhost_state/catalog.py",
    "mrhost_state/library.py",
    "mrhost_state/live.py",
    "mrhost_state/methods.py",
    "mrhost_state/model.py",
    "mrhost_state/objects.py",
    "mrhost_state/source.py",
    "mrhost_state/special.py",
    "mrhost_state/syntax.py",
    "mrhost_state/variables.py",
    "mrhost_stateless.py",
    "mrhost_table_task.py",
    "mrhost_tables.py",
    "mrhost_wheel.py",
    "mrhost_wire.py",
    "mrhost_word.py",
    "mrhost_zone.py",
);

const NATIVE: Listing = listing!("component/native/":
    "alloc.c",
    "arithmetic.c",
    "buffer.c",
    "columns.h",
    "compiled/builtins.c",
    "compiled/calls.c",
    "compiled/compare.c",
    "compiled/compiled.h",
    "compiled/constants.c",
    "compiled/convert.c",
    "compiled/csv.c",
    "compiled/decimals.c",
    "compiled/deques.c",
    "compiled/errors.c",
    "compiled/format.c",
    "compiled/input.c",
    "compiled/input.h",
    "compiled/iterators.c",
    "compiled/json.c",
    "compiled/json_text.c",
    "compiled/mappings.c",
    "compiled/matcher.c",
    "compiled/matcher.h",
    "compiled/memory.c",
    "compiled/numbers.c",
    "compiled/operators.c",
    "compiled/output.c",
    "compiled/patterns.c",
    "compiled/run.c",
    "compiled/sequences.c",
    "compiled/sets.c",
    "compiled/sorting.c",
    "compiled/strings.c",
    "compiled/tables.c",
    "compiled/time_text.c",
    "compiled/times.c",
    "compiled/times.h",
    "compiled/utf8.c",
    "compiled/value.h",
    "cpython.h",
    "decode.c",
    "descriptors.c",
    "emscripten.c",
    "encode.c",
    "files.c",
    "kept_hashes.c",
    "limits.c",
    "locale.c",
    "loop.c",
    "module.c",
    "network.c",
    "paths.c",
    "runtime.h",
    "scalars.c",
    "start.c",
    "strftime.c",
    "system.c",
    "word.c",
    "zone.c",
);

const INSTALLER: Listing = listing!("installer/":
    "mrhost_compile.py",
    "mrhost_fetch.py",
    "mrhost_headers.py",
    "mrhost_pip.py",
    "mrhost_sources.py",
    "mrhost_unpack.py",
);

const RECIPES: Listing = listing!("recipes/":
    "mrhost_recipe.py",
    "lxml/build.py",
    "lxml/recipe.toml",
    "lxml/strict_iconv.c",
    "numpy/build.py",
    "numpy/edits.py",
    "numpy/indices.c",
    "numpy/recipe.toml",
    "pandas/build.py",
    "pandas/recipe.toml",
    "pillow/build.py",
    "pillow/recipe.toml",
    "pillow/setjmp.h",
);

pub(crate) const CONTRACT: &str = include_str!("../embedded/wit/job.wit");

/// Returns the files that the guest imports from /python/sdk.
pub(crate) fn python() -> Files {
    let mut files = read("", SDK);
    files.retain(|path, _| !OUTSIDE.iter().any(|start| path.starts_with(start)));
    files.append(&mut read("component", COMPONENT));
    files
}

pub(crate) fn native() -> Files {
    read("component/native", NATIVE)
}

/// Returns the scripts that run on the host.
pub(crate) fn installer() -> Files {
    read("installer", INSTALLER)
}

pub(crate) fn recipes() -> Files {
    read("recipes", RECIPES)
}

/// Reads the files from `MRHOST_PYTHON_SDK` if it is set, so that an edit needs no rebuild.
fn read(folder: &str, listing: Listing) -> Files {
    let checkout = env::var_os("MRHOST_PYTHON_SDK");
    let file = |(path, text): &(&str, &str)| {
        let edited = (checkout.as_ref())
            .and_then(|root| fs::read(Path::new(root).join(folder).join(path)).ok());
        (
            path.to_string(),
            edited.unwrap_or_else(|| text.as_bytes().into()),
        )
    };
    listing.iter().map(file).collect()
}
