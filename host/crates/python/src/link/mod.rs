//! Links CPython, libc, mrhost's runtime and a job's extension modules into one component.
//!
//! They come as shared libraries, and are linked statically: calls between them are direct, and
//! addresses are constants. The result holds no data. Its memory comes as a separate image, so
//! that the compiled code still serves once a snapshot has taken that image's place.

mod core;
mod describe;
mod layout;
mod library;
mod rewrite;
mod symbols;

use anyhow::{Context, Result};
use mrhost_component::{CoreModule, World, wrap};

use self::core::Core;
pub(crate) use describe::describe;
use layout::Layout;
pub(crate) use library::{Library, Origin};
use symbols::{Function, Symbols};

pub(crate) struct Linked {
    pub component: Vec<u8>,
    pub image: Vec<u8>,
}

/// Of two libraries that export a name, the earlier wins. Constructors run in this order too.
pub(crate) fn link(libraries: &[Library<'_>], world: &World) -> Result<Linked> {
    let symbols = Symbols::new(libraries);
    let mut layout = Layout::new(libraries, &symbols)?;

    let mut entries = Vec::new();
    for (number, library) in libraries.iter().enumerate() {
        // An extension's constructors wait until Python opens it.
        let is_extension = library.origin != Origin::System && library.entry_points().count() > 0;
        let path = if is_extension { &*library.path } else { "" };
        let constructors = library.constructors().map(|index| ("constructors", index));
        let entry_points = library.entry_points().filter(|_| is_extension);
        for (name, index) in constructors.into_iter().chain(entry_points) {
            entries.push((path, name, symbols.at(number, index)));
        }
    }
    for (number, import) in world.imports.iter().enumerate() {
        entries.push(("wit", &import.short_name, Function::Import(number)));
    }
    layout.list(entries)?;

    let arguments = layout.address(0, "mrhost_arguments")?;
    let arguments = arguments.context("the runtime is missing")?;
    let mut core = Core::new(libraries, &symbols, &layout.globals, world, arguments);
    let module = core.encode(&layout.table)?;
    let wasi = libraries.iter().find_map(|library| library.component_type);
    let wasi = wasi.context("libc is missing")?;
    let guest = CoreModule {
        bytes: module,
        imports: core.imports,
        shared: core.shared,
    };
    Ok(Linked {
        component: wrap(world, &guest, None, wasi)?,
        image: layout.image,
    })
}
