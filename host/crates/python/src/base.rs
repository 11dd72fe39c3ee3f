//! Builds a base: links the interpreter with the packages' extension modules, adds all their
//! files, and takes a snapshot once they are imported.

use std::cell::OnceCell;
use std::fs;
use std::path::Path;
use std::sync::Arc;

use mrhost_component::World;
use mrhost_core::error::{Error, OrCannot, Result};
use mrhost_core::escape;
use mrhost_sandbox::Sandbox;
use mrhost_sandbox::bundle::{self, Files, IMAGE, PACKAGE_LIST};
use serde_json::json;

use super::RunStep;
use super::cache::{Cache, contents, key};
use super::embedded;
use super::link::{Library, Origin, describe, link};
use super::packages::{Package, Packages, SITE};
use super::pins::{C_COMPILER, INTERPRETER, TIME_ZONES};
use super::requirements::Requirements;
use super::tools::{PINNED_TIME, Tools, failed, read_tree, write_tree};

/// Raise it when a change to the Rust code here or in `link` changes what is built.
const REVISION: &str = "3";
const LIBRARY: &str = "lib/python3.14/";
const SYSTEM: [&str; 6] = [
    "libc",
    "libmman",
    "libclocks",
    "libgetpid",
    "libsignal",
    "libpython",
];
const FOR_EXTENSIONS: [&str; 2] = ["libc++abi", "libc++"];
/// These need a screen, a terminal or the interpreter's build tree.
const UNUSABLE: [&str; 7] = [
    "config-3.14-wasm32-wasi/",
    "curses/",
    "ensurepip/",
    "idlelib/",
    "pydoc_data/",
    "tkinter/",
    "turtle",
];

pub(crate) fn base(
    sandbox: &Sandbox,
    requirements: &Requirements,
    run_step: RunStep,
) -> Result<Vec<u8>> {
    let builder = Builder::new(sandbox, run_step)?;
    if requirements.project.is_some() {
        // Such requirements name files or indexes, whose content no cache key could cover.
        return builder.base(requirements);
    }
    let sources = [
        embedded::python(),
        embedded::native(),
        embedded::installer(),
        embedded::recipes(),
    ];
    let versions = [
        REVISION,
        INTERPRETER,
        TIME_ZONES,
        C_COMPILER,
        embedded::CONTRACT,
    ];
    let inputs = versions
        .into_iter()
        .chain([&*requirements.wanted, &requirements.constraints]);
    let name = key(
        "base",
        inputs
            .map(str::as_bytes)
            .chain(sources.iter().flat_map(contents)),
    );
    (builder.tools.cache).bytes(&name, || builder.base(requirements))
}

pub(crate) struct Builder<'a> {
    pub tools: Tools<'a>,
    sandbox: OnceCell<Arc<Sandbox>>,
    pub run_step: RunStep,
}

/// A component with Python's files and the packages', which has yet to start its interpreter.
pub(crate) struct Unstarted {
    module: Vec<u8>,
    /// This section holds the linker's image of the memory.
    image: Vec<u8>,
}

impl<'a> Builder<'a> {
    pub(crate) fn new(sandbox: &'a Sandbox, run_step: RunStep) -> Result<Self> {
        let cache = Cache::open(sandbox.cancel().clone())?;
        Ok(Self {
            tools: Tools { sandbox, cache },
            sandbox: OnceCell::new(),
            run_step,
        })
    }

    fn base(&self, requirements: &Requirements) -> Result<Vec<u8>> {
        self.tools
            .announce("preparing the interpreter, once for these requirements");
        let packages = self.packages(requirements, true)?;
        let unstarted = self.with_bytecode(&packages)?;
        self.tools.announce("starting the interpreter");
        let modules = |package: &Package| format!("{package}={}\n", package.preload.join(" "));
        let modules: String = packages.list.iter().map(modules).collect();
        let mut made = self.run(&unstarted, &[], "preload", &modules)?;
        let list = packages.list.iter().map(|package| format!("{package}\n"));
        made.retain(|path, _| path == IMAGE);
        made.insert(PACKAGE_LIST.into(), list.collect::<String>().into());
        Ok([unstarted.module, bundle::pack(&made)].concat())
    }

    pub(crate) fn with_bytecode(&self, packages: &Packages) -> Result<Unstarted> {
        let mut unstarted = self.unstarted(packages)?;
        if !packages.list.is_empty() {
            let python = embedded::python();
            let name = key(
                "bytecode",
                [INTERPRETER.as_bytes(), &python["mrhost_maxsize.py"]]
                    .into_iter()
                    .chain(contents(&packages.files)),
            );
            let bytecode = self.tools.cache.bytes(&name, || {
                self.tools.announce("compiling the packages");
                self.bytecode(&unstarted, SITE)
            })?;
            unstarted.module.extend(bytecode);
        }
        Ok(unstarted)
    }

    pub(crate) fn unstarted(&self, packages: &Packages) -> Result<Unstarted> {
        let mut unstarted = self.linked(packages)?;
        let name = key(
            "library",
            [REVISION, INTERPRETER, TIME_ZONES].map(str::as_bytes),
        );
        let library = self.tools.cache.bytes(&name, || {
            // The library is compiled with no package, so that it is the same for every job.
            let mut bare = self.linked(&Packages::default())?;
            let sources = bundle::pack(&self.standard_library()?);
            bare.module.extend(&sources);
            self.tools
                .announce("compiling the interpreter and its standard library");
            Ok([sources, self.bytecode(&bare, LIBRARY)?].concat())
        })?;
        unstarted.module.extend(library);
        Ok(unstarted)
    }

    fn bytecode(&self, unstarted: &Unstarted, folder: &str) -> Result<Vec<u8>> {
        let mut made = self.run(unstarted, &[], "compile", folder.trim_end_matches('/'))?;
        made.retain(|path, _| path.starts_with(folder));
        Ok(bundle::pack(&made))
    }

    /// Runs a step of mrhost_prepare.py, with the files of the `extra` sections too.
    pub(crate) fn run(
        &self,
        unstarted: &Unstarted,
        extra: &[u8],
        step: &str,
        argument: &str,
    ) -> Result<Files> {
        let sandbox = match self.sandbox.get() {
            Some(sandbox) => sandbox,
            None => {
                let sandbox = self.tools.sandbox.for_builds()?;
                self.sandbox.get_or_init(|| sandbox)
            }
        };
        let module = [&unstarted.module, &unstarted.image, extra].concat();
        let guest = sandbox.load(Path::new("the interpreter"), module, |_| Ok(()))?;
        (self.run_step)(&guest, step, argument)
    }

    fn standard_library(&self) -> Result<Files> {
        let mut files = read_tree(&self.tools.interpreter()?.join("lib"), LIBRARY)?;
        files.retain(|path, _| {
            !UNUSABLE
                .iter()
                .any(|prefix| path[LIBRARY.len()..].starts_with(prefix))
        });
        // tzdata comes last on the path, so that a job can pin another version.
        let zones = self.tools.install(TIME_ZONES, &[])?.join("tzdata");
        files.append(&mut read_tree(&zones, "fallback/tzdata/")?);
        Ok(files)
    }

    fn linked(&self, packages: &Packages) -> Result<Unstarted> {
        let interpreter = self.tools.interpreter()?;
        let mut files = packages.files.clone();
        // Python must still find each extension's file, but the code moves into the component.
        let extensions: Vec<_> = (files.iter_mut())
            .filter(|(path, content)| path.contains(".so") && content.starts_with(b"\0asm"))
            .map(|(path, content)| (path.clone(), std::mem::take(content)))
            .collect();
        let mut system = vec![self.runtime()?];
        for name in SYSTEM
            .iter()
            .chain(FOR_EXTENSIONS.iter().filter(|_| !extensions.is_empty()))
        {
            let path = interpreter.join(format!("{name}.so"));
            system.push(fs::read(&path).or_cannot("read", &path)?);
        }
        let mut python = embedded::python();
        let wit = python.remove("guest.wit").unwrap_or_default();
        let linked = (|| {
            let world = World::parse(embedded::CONTRACT, str::from_utf8(&wit)?)?;
            python.insert("wit.json".into(), describe(&world)?.into());
            let system = system
                .iter()
                .map(|wasm| Library::parse("", "", Origin::System, wasm));
            let extensions = extensions.iter().map(|(path, wasm)| {
                let is_compiled = packages.compiled.contains(path);
                let origin = if is_compiled {
                    Origin::Source
                } else {
                    Origin::Wheel
                };
                let package = package_of(path, &packages.files);
                let path = format!("/python/{path}");
                Library::parse(&path, package, origin, wasm).map_err(|error| error.context(path))
            });
            link(
                &system
                    .chain(extensions)
                    .collect::<anyhow::Result<Vec<_>>>()?,
                &world,
            )
        })();
        let linked = linked.map_err(|error| {
            let cause = format!("{error:#}").replace(&format!("/python/{SITE}"), "");
            Error::guest("cannot link an extension module")
                .with_detail("cause", escape::excerpt(cause.as_bytes(), 600))
        })?;
        files.extend(
            python
                .into_iter()
                .map(|(path, text)| (format!("sdk/{path}"), text)),
        );
        Ok(Unstarted {
            module: [linked.component, bundle::pack(&files)].concat(),
            image: bundle::pack(&Files::from([(IMAGE.into(), linked.image)])),
        })
    }

    /// Compiles mrhost's runtime as a shared library, or takes it from the cache.
    fn runtime(&self) -> Result<Vec<u8>> {
        let (mut files, installer) = (embedded::native(), embedded::installer());
        let compiler = [C_COMPILER.as_bytes(), &installer["mrhost_compile.py"]];
        let name = key("runtime", contents(&files).chain(compiler));
        self.tools.cache.bytes(&name, || {
            let flags = ["-std=gnu23", "-fvisibility=hidden", "-msimd128"];
            let units = files.keys().filter(|path| path.ends_with(".c"));
            let units =
                units.map(|path| json!({"source": format!("/python/{path}"), "flags": flags}));
            let recipe = json!({"recipe": Vec::from_iter(units)}).to_string();
            files.insert("wheel/runtime.so".into(), recipe.into());
            let scratch = self.tools.cache.scratch()?;
            write_tree(scratch.path(), &files)?;
            let compiled = (self.tools).compile(scratch.path(), scratch.path(), PINNED_TIME)?;
            compiled.map_err(|output| failed("cannot compile mrhost's runtime", output))?;
            let path = scratch.path().join("wheel/runtime.so");
            fs::read(&path).or_cannot("read", &path)
        })
    }
}

/// Returns the folder of the outermost package that holds a file, passing over namespace packages.
/// A wheel keeps the libraries of its package `NAME` beside it, in `NAME.libs`.
fn package_of<'a>(path: &'a str, files: &Files) -> &'a str {
    let mut folders = path.match_indices('/').map(|(end, _)| &path[..end]);
    let package = folders.find_map(|folder| {
        let is_package = files.contains_key(&format!("{folder}/__init__.py"));
        folder
            .strip_suffix(".libs")
            .or(is_package.then_some(folder))
    });
    package.unwrap_or(path)
}
