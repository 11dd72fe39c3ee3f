//! Installs a job's requirements, and runs none of their code outside the sandbox.
//!
//! pip chooses and downloads them. A wheel is only unpacked. A source package's own build runs in
//! the sandbox, where each call of the C compiler is recorded, for the host to make afterwards.

use std::collections::BTreeSet;
use std::path::Path;
use std::{fmt, fs, mem};

use mrhost_core::error::{Error, OrCannot, Result};
use mrhost_core::escape;
use mrhost_core::event::Event;
use mrhost_sandbox::bundle::{self, Files};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::base::Builder;
use super::cache::{contents, key};
use super::pins::{C_COMPILER, INTERPRETER};
use super::requirements::Requirements;
use super::tools::{read_tree, write_tree};
use super::{embedded, recipes};

pub(crate) const SITE: &str = "lib/python3.14/site-packages/";
/// A cache entry holds this list of its packages beside their files.
const MANIFEST: &str = "manifest.json";
/// Until an extension module is compiled, a file that starts with these bytes stands in for it.
pub(crate) const PLACEHOLDER: &[u8] = b"{\"recipe\":";

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Packages {
    pub list: Vec<Package>,
    /// These are the paths of the extension modules that were compiled here.
    pub compiled: BTreeSet<String>,
    #[serde(skip)]
    pub files: Files,
}

/// A package, as mrhost_fetch.py describes it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Package {
    pub name: String,
    pub version: String,
    /// These are the package's top-level modules, if the job asked for it by name.
    pub preload: Vec<String>,
    /// Only a source package has these requirements for its build.
    build_requires: Option<Vec<String>>,
    /// This says why the package's C was left out, if its build allowed that.
    #[serde(default)]
    without_c: Option<String>,
}

impl fmt::Display for Package {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.name, self.version)?;
        f.write_str(if self.without_c.is_some() {
            " (without its C)"
        } else {
            ""
        })
    }
}

impl Builder<'_> {
    /// Unless `for_job`, the packages are a build's tools, which must be wheels and are not listed.
    pub(crate) fn packages(&self, requirements: &Requirements, for_job: bool) -> Result<Packages> {
        if requirements.wanted.is_empty() {
            return Ok(Packages::default());
        }
        let install = || {
            let mut packages = self.install(requirements, for_job)?;
            let manifest = serde_json::to_vec(&packages).expect("it is plain data");
            packages.files.insert(MANIFEST.into(), manifest);
            Ok(bundle::pack(&packages.files))
        };
        let (installer, python) = (embedded::installer(), embedded::python());
        let recipes = embedded::recipes();
        let inputs = [
            &requirements.wanted,
            &requirements.constraints,
            INTERPRETER,
            C_COMPILER,
        ];
        let inputs = inputs
            .map(str::as_bytes)
            .into_iter()
            .chain(contents(&installer))
            .chain(contents(&recipes));
        let kind = if for_job { "packages" } else { "build-tools" };
        let name = key(kind, inputs.chain([&python["mrhost_wheel.py"][..]]));
        let mut files = unpack(match requirements.project {
            Some(_) => install()?,
            None => self.tools.cache.bytes(&name, install)?,
        })?;
        let packages: Packages = parse(&files.remove(MANIFEST).unwrap_or_default())?;
        if for_job {
            let names: Vec<_> = packages.list.iter().map(Package::to_string).collect();
            self.tools.announce(&format!("using {}", names.join(", ")));
        }
        for package in &packages.list {
            if let Some(reason) = &package.without_c {
                let name = &package.name;
                let message =
                    format!("{name} will use its Python code in place of its C: {reason}");
                let message = &escape::line(message.as_bytes());
                self.tools.sandbox.observe(Event::Warning { message });
            }
        }
        Ok(Packages { files, ..packages })
    }

    /// Has pip choose and download the packages, and returns the folder that mrhost_fetch.py fills.
    fn fetch(&self, requirements: &Requirements, for_job: bool) -> Result<TempDir> {
        let attempt = |wheels: &Path| {
            let scratch = self.tools.cache.scratch()?;
            let lists = [
                ("wanted.txt", requirements.wanted.clone()),
                ("constraints.txt", requirements.constraints.clone()),
                ("recipes.json", recipes::versions()),
            ];
            let lists = lists.map(|(name, text)| (name.into(), text.into()));
            write_tree(scratch.path(), &lists.into())?;
            let forms = Path::new(if for_job { "any" } else { "wheels" });
            let project = requirements.project.as_deref().unwrap_or(Path::new(""));
            let arguments = [scratch.path(), forms, project, wheels].map(Path::as_os_str);
            let fetched = self.tools.with_pip("mrhost_fetch.py", &arguments)?;
            Ok::<_, Error>(fetched.map(|()| scratch))
        };
        // No index is asked if the companion wheel has all the packages.
        if let Some(companion) = &self.tools.cache.companion
            && requirements.project.is_none()
            && let Ok(fetched) = attempt(&companion.join("wheels"))?
        {
            return Ok(fetched);
        }
        if for_job {
            self.tools.announce("downloading the requirements");
        }
        attempt(Path::new(""))?.map_err(|output| {
            let cause = output.replace("ERROR: ", "");
            Error::guest("cannot install its requirements").with_detail("cause", cause)
        })
    }

    fn install(&self, requirements: &Requirements, for_job: bool) -> Result<Packages> {
        let fetched = self.fetch(requirements, for_job)?;
        let (root, manifest) = (fetched.path(), fetched.path().join(MANIFEST));
        let mut list: Vec<Package> = parse(&fs::read(&manifest).or_cannot("read", &manifest)?)?;
        let mut packages = Packages::default();
        let recipes = recipes::all();
        let mut with_recipes: Vec<_> = (list.iter_mut())
            .filter_map(|package| Some((recipes.get(&package.name)?, package)))
            .collect();
        with_recipes.sort_by_key(|(recipe, _)| recipe.needs.len());
        for (recipe, package) in with_recipes {
            self.follow_recipe(package, recipe, &mut packages)?;
            if !package.preload.is_empty() {
                package.preload.clone_from(&recipe.modules);
            }
        }
        // Only now do a stranger's files join them, so that none reaches a recipe's build.
        let built = mem::replace(&mut packages.files, read_tree(&root.join("site"), SITE)?);
        packages.files.extend(built);
        packages.list = list;
        for package in packages
            .list
            .iter_mut()
            .filter(|package| package.build_requires.is_some())
        {
            let source = read_tree(&root.join("source").join(&package.name), "job/")?;
            let (installer, python) = (embedded::installer(), embedded::python());
            let tools = [
                &installer["mrhost_compile.py"],
                &python["mrhost_wheel.py"],
                C_COMPILER.as_bytes(),
                INTERPRETER.as_bytes(),
            ];
            let name = key("wheel", contents(&source).chain(tools));
            let built = self
                .tools
                .cache
                .bytes(&name, || self.build(package, &source));
            let context = format!("cannot build {package} from its source");
            let mut files = unpack(built.map_err(|error| error.within(context))?)?;
            package.without_c = files
                .remove("")
                .map(|bytes| String::from_utf8_lossy(&bytes).into());
            if !package.preload.is_empty() {
                package.preload = top_level_modules(&files);
            }
            for (path, content) in files {
                let path = format!("{SITE}{path}");
                if content.starts_with(b"\0asm") {
                    packages.compiled.insert(path.clone());
                }
                packages.files.insert(path, content);
            }
        }
        Ok(packages)
    }

    /// Builds and packs a wheel's files. If its C was left out, the empty path holds the reason.
    fn build(&self, package: &Package, source: &Files) -> Result<Vec<u8>> {
        self.tools
            .announce(&format!("building {package} from its source"));
        let requires = package.build_requires.iter().flatten().map(String::as_str);
        let tools = self.packages(&Requirements::of(requires, "its build")?, false)?;
        let (unstarted, source) = (self.unstarted(&tools)?, bundle::pack(source));
        let wheel = |compiler| self.run(&unstarted, &source, "wheel", compiler);
        let mut made = wheel("cc")?;
        let mut without_c = None;
        if made
            .values()
            .any(|content| content.starts_with(PLACEHOLDER))
        {
            let scratch = self.tools.cache.scratch()?;
            write_tree(scratch.path(), &made)?;
            let time = self.tools.sandbox.limits().compile_timeout;
            match (self.tools).compile(scratch.path(), &self.tools.headers()?, time)? {
                Ok(()) => made = read_tree(&scratch.path().join("wheel"), "wheel/")?,
                Err(output) if !is_source_fault(&output) => {
                    let error =
                        Error::limit("the C compiler did not finish").with_detail("cause", output);
                    return Err(
                        error.with_help("--compile-timeout and --compile-memory set its limits")
                    );
                }
                // Many packages do without their C if the compiler fails.
                Err(output) => {
                    let failed = Error::guest("its C does not compile for WebAssembly");
                    made =
                        wheel("false").map_err(|_| failed.with_detail("cause", output.clone()))?;
                    without_c = output
                        .lines()
                        .find(|line| line.contains("error"))
                        .or(Some("it does not compile"))
                        .map(Vec::from);
                }
            }
        }
        let files = made.into_iter();
        let files = files
            .filter_map(|(path, content)| Some((path.strip_prefix("wheel/")?.to_owned(), content)));
        let files = files.filter(|(path, _)| !path.is_empty());
        Ok(bundle::pack(
            &files
                .chain(without_c.map(|reason| (String::new(), reason)))
                .collect(),
        ))
    }
}

/// Whether the compiler failed for a reason that another run would meet too, and so may be cached.
fn is_source_fault(output: &str) -> bool {
    let passing = [
        "out of memory",
        "Allocation failed",
        "No space left",
        "quota exceeded",
        "Traceback",
    ];
    output.contains("error: ") && !passing.iter().any(|words| output.contains(words))
}

fn top_level_modules(wheel: &Files) -> Vec<String> {
    let modules = wheel.keys().filter_map(|path| {
        let is_module = !path.contains('/') && (path.ends_with(".py") || path.ends_with(".so"));
        let name = path
            .strip_suffix("/__init__.py")
            .or_else(|| path.split('.').next().filter(|_| is_module));
        name.filter(|name| !name.contains('/') && !name.starts_with('_'))
    });
    modules.map(String::from).collect()
}

pub(crate) fn unpack(section: Vec<u8>) -> Result<Files> {
    bundle::unpack(section)
        .map_err(|error| Error::limit(format!("cannot keep the packages: {error}")))
}

pub(crate) fn parse<'a, T: Deserialize<'a>>(json: &'a [u8]) -> Result<T> {
    serde_json::from_slice(json)
        .map_err(|error| Error::data(format!("cannot list the packages: {error}")))
}
