//! A `.wasm` file that has been read, compiled and linked, but has not run.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;

use bytes::Bytes;
use mrhost_core::error::{Error, OrCannot, Result};
use mrhost_core::escape;
use mrhost_core::event::Event;
use mrhost_core::flag::show_size;
use mrhost_core::hash::{Sha256, hex};
use mrhost_core::{pages, threads};
use mrhost_store::Location;
use serde::{Deserialize, Serialize};
use wasmtime::component::types::ComponentItem;
use wasmtime::component::{Component, InstancePre, Linker};
use wasmtime::{Engine, Module};

use super::bundle::{self, Bundle, PACKAGE_LIST, SCRIPT_MARK};
use super::instance::{Exports, check_contract};
use super::methods::{self, Methods};
use super::state::State;
use super::{Role, Sandbox, cache, clock, command, compiler, context, python_stack};

#[derive(Clone)]
pub struct Guest {
    pub path: PathBuf,
    /// The guest runs this one of the module's jobs, if one is named.
    pub job: Option<String>,
    /// The driver answered `task-on-request`, so `setup` is not told the task's index or count.
    pub asks_for_task: bool,
    pub sha256: String,
    pub(crate) sandbox: Arc<Sandbox>,
    pub(crate) program: Arc<Program>,
    bundle: Arc<Bundle>,
    /// This file holds the native code.
    code: Arc<File>,
    is_component: bool,
    /// Only a Python job has these.
    methods: Option<Arc<Methods>>,
}

/// What a worker process needs of a [`Guest`], beside its files and its native code.
#[derive(Serialize, Deserialize)]
pub struct CompiledGuest {
    path: OsString,
    job: Option<String>,
    sha256: String,
    is_component: bool,
    listing: Option<String>,
}

impl CompiledGuest {
    /// Returns how many files of native code come with it.
    pub fn code_files(&self) -> usize {
        1 + usize::from(self.listing.is_some())
    }
}

pub(crate) enum Program {
    /// The guest is a component that exports some of the contract.
    Job(InstancePre<State>, Vec<Exports>),
    Command(command::Program),
}

pub(crate) enum Compiled {
    Component(Component),
    Module(Module),
}

/// A `.wasm`, cut where the files that it carries start.
struct Parts {
    code: Bytes,
    bundle: Arc<Bundle>,
}

impl Parts {
    fn of(path: &Path, wasm: Vec<u8>) -> Result<Self> {
        let mut code = Bytes::from(wasm);
        let files = code.split_off(bundle::code_length(&code));
        let bundle = Bundle::parse(files).map_err(|error| {
            Error::guest(format!("cannot read the files in {}", path.display()))
                .with_detail("cause", describe(&error))
        })?;
        Ok(Self {
            code,
            bundle: bundle.into(),
        })
    }

    /// Returns the hashes of the code and of the whole file.
    fn hashes(&self) -> [String; 2] {
        let mut hash = Sha256::default();
        [&self.code, self.bundle.sections()].map(|bytes| {
            hash.update(bytes);
            hex(&hash.clone().finish())
        })
    }
}

/// What a `.wasm` exports and asks for. Its text is safe to show on a terminal.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Inspection {
    /// This is the hash of the file, in hexadecimal.
    pub sha256: String,
    /// The kind is `component` for a job on the contract, and `command` for a Streaming program.
    pub kind: &'static str,
    /// The module can play these roles.
    pub roles: Vec<&'static str>,
    /// The module imports these interfaces or functions.
    pub imports: Vec<String>,
    /// The module holds these Python packages, each given with its version.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub packages: Vec<String>,
    /// `FILE:NAME` can name these jobs, if the module has several.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub jobs: Vec<String>,
    /// The module runs these jobs in turn.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<String>,
    /// The module imports `context.job-name`, so its driver may list jobs.
    #[serde(skip)]
    pub may_have_jobs: bool,
    /// This is true if a job could start the module.
    pub runnable: bool,
    /// This says why the module is not runnable.
    pub problem: Option<String>,
}

impl Guest {
    pub fn sandbox(&self) -> &Sandbox {
        &self.sandbox
    }

    /// Returns the guest's name as a flag gives it: the path, and then any job's name.
    pub fn address(&self) -> PathBuf {
        let mut address = self.path.clone().into_os_string();
        address.extend(self.job.iter().map(|job| OsString::from(format!(":{job}"))));
        address.into()
    }

    /// Returns what [`Sandbox::load_compiled`] needs. The code is reopened as read-only.
    pub fn compiled(&self) -> io::Result<(CompiledGuest, &[u8], Vec<File>)> {
        let compiled = CompiledGuest {
            path: self.path.clone().into(),
            job: self.job.clone(),
            sha256: self.sha256.clone(),
            is_component: self.is_component,
            listing: self.methods.as_ref().map(|it| it.listing.clone()),
        };
        let files = [&*self.code].into_iter();
        let files = files.chain(self.methods.iter().map(|methods| &methods.code));
        let code = files.map(|file| File::open(format!("/dev/fd/{}", file.as_raw_fd())));
        Ok((
            compiled,
            self.bundle.sections(),
            code.collect::<io::Result<_>>()?,
        ))
    }

    /// Compiles the functions that the guest's driver has listed, unless the job is interpreted.
    pub fn with_methods(mut self, listing: &str) -> Result<Self> {
        let is_new = (self.methods.as_ref()).is_some_and(|methods| methods.listing != listing);
        if let Program::Job(pre, _) = &*self.program
            && is_new
            && !self.sandbox.limits().interprets
        {
            let compiled = Compiled::Component(pre.component().clone());
            self.methods = Some(Methods::compile(&self.sandbox, &self.path, listing)?);
            let linked = link(&compiled, &self.bundle, self.methods.as_ref());
            self.program = linked.map_err(|it| cannot_run(&self.path, it))?.into();
        }
        Ok(self)
    }

    pub fn is_command(&self) -> bool {
        matches!(*self.program, Program::Command(_))
    }

    /// Returns whether the guest is a component that exports `role`.
    pub fn exports(&self, role: Role) -> bool {
        matches!(&*self.program, Program::Job(_, exports) if exports.iter().any(|e| e.role == role))
    }
}

impl Sandbox {
    /// Loads the module that `path` names. `approve` sees its hash before anything is compiled.
    pub fn load(
        self: &Arc<Self>,
        path: &Path,
        wasm: Vec<u8>,
        approve: impl FnOnce(&str) -> Result<()>,
    ) -> Result<Guest> {
        let parts = Parts::of(path, wasm)?;
        let (limits, bundle) = (self.limits(), &parts.bundle);
        thread::scope(|scope| {
            // The first instance would wait for this. It also reports any failure.
            if bundle.contains(bundle::IMAGE) && !limits.uses_workers {
                drop(
                    threads::builder()
                        .spawn_scoped(scope, || drop(bundle.image(limits.guest_memory))),
                );
            }
            let [code_sha256, sha256] = parts.hashes();
            approve(&sha256)?;
            let (compiled, code) = self.compiled(path, &parts.code, &code_sha256)?;
            let methods = self.no_methods(path, &compiled)?;
            self.linked(path, sha256, &compiled, code, Arc::clone(bundle), methods)
        })
    }

    /// A Python job needs a module even while none of it is compiled.
    fn no_methods(&self, path: &Path, compiled: &Compiled) -> Result<Option<Arc<Methods>>> {
        let is_needed = matches!(compiled, Compiled::Component(it) if methods::are_imported(it));
        (is_needed.then(|| Methods::compile(self, path, ""))).transpose()
    }

    /// Loads a guest in a worker process, from what [`Guest::compiled`] returned in the parent.
    pub fn load_compiled(
        self: &Arc<Self>,
        guest: CompiledGuest,
        files: Vec<u8>,
        mut code: Vec<File>,
    ) -> Result<Guest> {
        let path = Path::new(&guest.path);
        let methods = (guest.listing).map(|it| Methods::load(self, path, it, code.remove(1)));
        let (methods, code) = (methods.transpose()?, code.remove(0));
        let compiled = deserialize(&self.runtime.engine, &code, guest.is_component);
        let loaded = compiled.and_then(|compiled| Ok((compiled, Bundle::parse(files.into())?)));
        let (compiled, bundle) = loaded.map_err(|error| cannot_load(path, &error))?;
        Ok(Guest {
            job: guest.job,
            ..self.linked(path, guest.sha256, &compiled, code, bundle.into(), methods)?
        })
    }

    fn linked(
        self: &Arc<Self>,
        path: &Path,
        sha256: String,
        compiled: &Compiled,
        code: File,
        bundle: Arc<Bundle>,
        methods: Option<Arc<Methods>>,
    ) -> Result<Guest> {
        let program = link(compiled, &bundle, methods.as_ref());
        let program = program.map_err(|problem| cannot_run(path, problem))?;
        Ok(Guest {
            methods,
            path: path.into(),
            job: None,
            asks_for_task: false,
            sha256,
            sandbox: Arc::clone(self),
            program: program.into(),
            bundle,
            code: code.into(),
            is_component: matches!(compiled, Compiled::Component(_)),
        })
    }

    pub fn inspect(&self, path: &Path, wasm: Vec<u8>) -> Result<Inspection> {
        let engine = &self.runtime.engine;
        let parts = Parts::of(path, wasm)?;
        let [code_sha256, sha256] = parts.hashes();
        let (compiled, _) = self.compiled(path, &parts.code, &code_sha256)?;
        let (imports, mut roles, is_command): (BTreeSet<String>, Vec<_>, _) = match &compiled {
            Compiled::Component(component) => (
                component
                    .component_type()
                    .imports(engine)
                    .filter(|(_, import)| !matches!(import.ty, ComponentItem::Type(_)))
                    .map(|(name, _)| name.into())
                    .collect(),
                Role::ALL
                    .into_iter()
                    .filter(|role| Exports::exist(component, *role))
                    .collect(),
                command::entry_point(component).is_some(),
            ),
            Compiled::Module(module) => (
                module
                    .imports()
                    .map(|i| format!("{}/{}", i.module(), i.name()))
                    .collect(),
                Vec::new(),
                module.get_export("_start").is_some(),
            ),
        };
        let is_command = is_command && (roles.is_empty() || parts.bundle.contains(SCRIPT_MARK));
        if is_command {
            roles = vec![Role::Mapper, Role::Combiner, Role::Reducer];
        }
        let methods = self.no_methods(path, &compiled)?;
        let problem = link(&compiled, &parts.bundle, methods.as_ref()).err();
        let packages = parts.bundle.read(PACKAGE_LIST, 1 << 20).unwrap_or_default();
        let packages = packages
            .split(|byte| *byte == b'\n')
            .filter(|line| !line.is_empty());
        Ok(Inspection {
            sha256,
            packages: packages.map(|line| escape::excerpt(line, 200)).collect(),
            kind: if is_command { "command" } else { "component" },
            roles: roles.into_iter().map(Role::name).collect(),
            imports: imports
                .iter()
                .map(|name| escape::excerpt(name.as_bytes(), 200))
                .collect(),
            jobs: Vec::new(),
            steps: Vec::new(),
            may_have_jobs: !is_command && imports_job_name(engine, &compiled),
            runnable: problem.is_none(),
            problem,
        })
    }

    pub fn read(&self, module: &Location) -> Result<Vec<u8>> {
        let path = &module.path;
        let allowed = self.budget.limits.max_module_size;
        let (file, length) = module.read("open the module")?;
        let mut wasm = Vec::new();
        if length <= allowed {
            wasm = pages::vector(length as usize + bundle::USUAL_SECTION);
            file.take(allowed.saturating_add(1))
                .read_to_end(&mut wasm)
                .or_cannot("read", path)?;
        }
        if length.max(wasm.len() as u64) > allowed {
            let message = format!("{} is larger than {}", path.display(), show_size(allowed));
            return Err(Error::limit(message).with_help("--max-module-size sets this limit"));
        }
        if !wasm.starts_with(b"\0asm") {
            return Err(
                Error::guest(format!("{} is not a WebAssembly binary", path.display()))
                    .with_help("name a .py file, or a .wasm that mrhost build has made"),
            );
        }
        Ok(wasm)
    }

    pub(crate) fn compiled(
        &self,
        path: &Path,
        wasm: &[u8],
        sha256: &str,
    ) -> Result<(Compiled, File)> {
        let engine = &self.runtime.engine;
        let is_component = compiler::is_component(wasm);
        let entry = cache::Entry::locate(engine, sha256);
        let cached = entry.as_ref().ok().and_then(cache::Entry::open);
        if let Some(code) = cached
            && let Ok(compiled) = deserialize(engine, &code, is_component)
        {
            return Ok((compiled, code));
        }
        (self.budget.observer)(Event::Phase {
            name: "compile",
            total: 0,
        });
        let code = compiler::compile(self, path, wasm)?;
        if let Err(reason) = entry.and_then(|entry| entry.store(&code).map_err(|e| e.to_string())) {
            let warning =
                format!("compiled code is not cached: {reason}; MRHOST_CACHE_DIR moves the cache");
            (self.budget.observer)(Event::Warning {
                message: &escape::line(warning.as_bytes()),
            });
        }
        let compiled = deserialize(engine, &code, is_component);
        Ok((compiled.map_err(|error| cannot_load(path, &error))?, code))
    }
}

fn imports_job_name(engine: &Engine, compiled: &Compiled) -> bool {
    let Compiled::Component(component) = compiled else {
        return false;
    };
    let component = component.component_type();
    let mut imports = component.imports(engine);
    imports.any(|(name, import)| {
        matches!(import.ty, ComponentItem::ComponentInstance(context)
            if name.starts_with("mrhost:job/context@") && context.get_export(engine, "job-name").is_some())
    })
}

fn cannot_run(path: &Path, problem: String) -> Error {
    Error::guest(format!("cannot run {}", path.display()))
        .with_detail("cause", problem)
        .with_help("mrhost inspect shows what a module exports and asks for")
}

pub(crate) fn cannot_load(path: &Path, error: &wasmtime::Error) -> Error {
    Error::limit(format!("cannot load {}", path.display())).with_detail("cause", describe(error))
}

#[expect(
    unsafe_code,
    reason = "loading compiled code is the only way to cache it"
)]
pub(crate) fn deserialize(
    engine: &Engine,
    mut code: &File,
    is_component: bool,
) -> wasmtime::Result<Compiled> {
    // Mapping the file lets instances share its pages. Naming it by its descriptor means that it
    // is still the file that was checked.
    let path = format!("/dev/fd/{}", code.as_raw_fd());
    // SAFETY: `code` is our compiler's output, either fresh in an unnamed file or from a cache
    // entry that only this user can write and whose checksum holds. Entries are replaced by
    // rename, never changed in place.
    unsafe {
        let mapped = if is_component {
            Component::deserialize_file(engine, path).map(Compiled::Component)
        } else {
            Module::deserialize_file(engine, path).map(Compiled::Module)
        };
        // A file system mounted `noexec` cannot be mapped as code.
        mapped.or_else(|_| {
            let mut bytes = Vec::new();
            code.rewind()?;
            code.read_to_end(&mut bytes)?;
            if is_component {
                Component::deserialize(engine, bytes).map(Compiled::Component)
            } else {
                Module::deserialize(engine, bytes).map(Compiled::Module)
            }
        })
    }
}

/// Checks imports and exports against what the host offers and calls.
fn link(
    compiled: &Compiled,
    bundle: &Arc<Bundle>,
    methods: Option<&Arc<Methods>>,
) -> Result<Program, String> {
    let linked = || match compiled {
        Compiled::Module(module) => {
            command::link_module(module.engine(), module).map(Program::Command)
        }
        Compiled::Component(component) => {
            check_contract(component)?;
            let engine = component.engine();
            let mut linker = Linker::new(engine);
            wasmtime_wasi::p2::add_to_linker_sync(&mut linker)?;
            clock::shadow_preview2(&mut linker)?;
            super::side_files::shadow_preview2(&mut linker)?;
            let is_python = bundle.contains(SCRIPT_MARK) && imports_job_name(engine, compiled);
            super::dependencies::shadow_preview2(&mut linker, is_python)?;
            context::add_to_linker(&mut linker)?;
            super::reader::add_to_linker(&mut linker)?;
            bundle.add_to_linker(&mut linker)?;
            python_stack::add_to_linker(&mut linker, bundle)?;
            if let Some(methods) = methods {
                methods.add_to_linker(&mut linker)?;
            }
            let pre = linker.instantiate_pre(component)?;
            let roles = Role::ALL
                .into_iter()
                .filter(|role| Exports::exist(component, *role));
            let exports: Vec<_> = roles
                .map(|role| Exports::find(&pre, role))
                .collect::<Result<_, _>>()?;
            match command::entry_point(component) {
                _ if !exports.is_empty() && !bundle.contains(SCRIPT_MARK) => {
                    Ok(Program::Job(pre, exports))
                }
                Some(run) => Ok(Program::Command(command::Program::Preview2(pre, run))),
                None => {
                    wasmtime::bail!("it exports no interface of mrhost:job@1, and no wasi:cli/run")
                }
            }
        }
    };
    linked().map_err(|error| describe(&error))
}

fn describe(error: &wasmtime::Error) -> String {
    escape::excerpt(format!("{error:#}").as_bytes(), 600)
}
