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

/// The package that jobs import.
pub const SDK: Listing = listing!("":
    "mrhost/__init__.py",
    "mrhost/_annotation.py",
    "mrhost/_convert.py",
    "mrhost/_driver.py",
    "mrhost/_file.py",
    "mrhost/_job.py",
    "mrhost/_join.py",
    "mrhost/_kinds.py",
    "mrhost/_module.py",
    "mrhost/_native.py",
    "mrhost/_pipeline.py",
    "mrhost/_print.py",
    "mrhost/_recorder.py",
    "mrhost/_restore.py",
    "mrhost/_row.py",
    "mrhost/_shuffle.py",
    "mrhost/_task.py",
    "mrhost/_traceback.py",
    "mrhost/_values.py",
    "mrhost/_writer.py",
    "mrhost/py.typed",
    "mrhost/testing.py",
);

const COMPONENT: Listing = listing!("component/":
    "guest.wit",
    "mrhost_abi.py",
    "mrhost_batches.py",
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
    "mrhost_wheel.py",
    "mrhost_word.py",
    "mrhost_zone.py",
);

const NATIVE: Listing = listing!("component/native/":
    "alloc.c",
    "arithmetic.c",
    "buffer.c",
    "columns.h",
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
