//! Builds the packages whose own builds cannot run in the sandbox, or that need edits for it.
//!
//! Each has a folder in guest-sdk/python/recipes. Its build.py runs in the sandbox, and so does
//! Cython. The host then compiles the C, as for any source package.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use mrhost_core::error::{Error, Result};
use mrhost_core::event::Event;
use mrhost_core::threads;
use mrhost_sandbox::bundle::{self, Files};
use serde::{Deserialize, Serialize};

use super::base::{Builder, Unstarted};
use super::cache::{COSTLY, contents, key};
use super::embedded;
use super::packages::{PLACEHOLDER, Package, Packages, SITE, parse, unpack};
use super::pins::{C_COMPILER, INTERPRETER};
use super::requirements::Requirements;
use super::tools::{PINNED_TIME, failed, read_tree, write_tree};

/// A built package lists the modules that were compiled here in this file, one to a line.
const COMPILED: &str = "";
/// Each run of Cython takes some hundred megabytes.
const MAX_THREADS: usize = 8;

/// A recipe.toml, with the files beside it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Recipe {
    /// These are imported ahead of a job that asks for the package.
    pub modules: Vec<String>,
    /// The build takes the headers of these packages, which have recipes too.
    #[serde(default)]
    pub needs: Vec<String>,
    /// The build can import these wheels.
    #[serde(default)]
    tools: Vec<String>,
    versions: BTreeMap<String, Vec<Source>>,
    #[serde(skip)]
    files: Files,
}

/// A file that mrhost_sources.py downloads and unpacks.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Source {
    folder: String,
    file: String,
    sha256: String,
    /// Without these, the file is one of the package's own in the index.
    #[serde(default)]
    urls: Vec<String>,
    /// The paths that are unpacked start with a match of this regular expression.
    #[serde(default)]
    only: String,
}

/// A run of Cython.
#[derive(Serialize, Deserialize)]
struct Translation {
    arguments: Vec<String>,
    outputs: Vec<String>,
}

/// Returns each recipe by the name of its package.
pub(crate) fn all() -> BTreeMap<String, Recipe> {
    let files = embedded::recipes();
    let recipe = |(path, text): (&String, &Vec<u8>)| {
        let name = path.strip_suffix("/recipe.toml")?;
        let mut recipe: Recipe = toml::from_slice(text).expect("a test reads each recipe");
        let own = files.iter().filter_map(|(path, content)| {
            let (folder, file) = path.split_once('/').unwrap_or((name, path));
            (folder == name).then(|| (format!("recipe/{file}"), content.clone()))
        });
        recipe.files = own.collect();
        Some((name.to_owned(), recipe))
    };
    files.iter().filter_map(recipe).collect()
}

/// Returns the versions that each recipe suits, as JSON.
pub(crate) fn versions() -> String {
    let versions = all().into_iter();
    let versions =
        versions.map(|(name, recipe)| (name, Vec::from_iter(recipe.versions.into_keys())));
    serde_json::json!(BTreeMap::from_iter(versions)).to_string()
}

/// Returns the packages with recipes that hold any of the top-level modules `imported`.
pub(crate) fn providing(imported: &BTreeSet<String>) -> Vec<String> {
    let is_imported =
        |module: &String| imported.contains(module.split('.').next().unwrap_or(module));
    let mut found = all();
    found.retain(|_, recipe| recipe.modules.iter().any(is_imported));
    // Jobs that get the same packages then have the same requirements, and so share a base.
    let is_needed = |name| found.values().any(|recipe| recipe.needs.contains(name));
    found
        .keys()
        .filter(|name| !is_needed(name))
        .cloned()
        .collect()
}

impl Builder<'_> {
    /// Adds the files of `package` to `packages`, which has those of the recipes before it.
    pub(crate) fn follow_recipe(
        &self,
        package: &Package,
        recipe: &Recipe,
        packages: &mut Packages,
    ) -> Result<()> {
        let mut files = recipe.files.clone();
        files.extend(packages.files.iter().filter_map(|(path, content)| {
            let path = path.strip_prefix(SITE)?;
            let is_needed = (recipe.needs.iter()).any(|name| path.split('/').next() == Some(name));
            let is_header = path.ends_with(".h") || path.ends_with(".pxd");
            (is_needed && is_header).then(|| (format!("include/{path}"), content.clone()))
        }));
        // Neither the SDK nor the host's own code is among these, so an upgrade keeps the entry.
        let compiler = &embedded::installer()["mrhost_compile.py"];
        let toolchain = [&package.version, INTERPRETER, C_COMPILER].map(str::as_bytes);
        let inputs = contents(&files).chain(toolchain).chain([&compiler[..]]);
        let name = key(&format!("{COSTLY}{}", package.name), inputs);
        let built = (self.tools.cache).bytes(&name, || self.cook(package, recipe, files));
        let context = format!("cannot build {package} from its source");
        let mut files = unpack(built.map_err(|error| error.within(context))?)?;

        let compiled = files.remove(COMPILED).unwrap_or_default();
        let installed = |path: &str| format!("{SITE}{path}");
        (packages.compiled).extend(String::from_utf8_lossy(&compiled).lines().map(installed));
        let files = files.into_iter();
        (packages.files).extend(files.map(|(path, content)| (installed(&path), content)));
        Ok(())
    }

    /// Builds and packs a wheel's files. `files` are the recipe's own, and the headers it needs.
    fn cook(&self, package: &Package, recipe: &Recipe, mut files: Files) -> Result<Vec<u8>> {
        let announce = |step: &str| self.tools.announce(&format!("{package}: {step}"));
        announce("downloading its source, to build it once on this machine");
        let sources = recipe.versions.get(&package.version);
        let sources = sources.ok_or_else(|| Error::guest("no recipe suits this version"))?;
        files.append(&mut self.download(&package.name, sources)?);

        let tools = Requirements::of(recipe.tools.iter().map(String::as_str), "its recipe")?;
        let interpreter = self.with_bytecode(&self.packages(&tools, false)?)?;
        announce("preparing its source");
        files.append(&mut self.run(&interpreter, &bundle::pack(&files), "recipe", "")?);
        let translations: Vec<Translation> = parse(&files["translations.json"])?;
        if !translations.is_empty() {
            announce("translating its Cython");
            files.append(&mut self.translate(recipe, &translations, &interpreter, &files)?);
        }

        let headers = self.tools.headers()?;
        announce("compiling its C, which can take some minutes");
        let scratch = self.tools.cache.scratch()?;
        write_tree(scratch.path(), &files)?;
        let compiled = (self.tools).compile(scratch.path(), &headers, PINNED_TIME)?;
        compiled.map_err(|output| failed("the C compiler did not finish", output))?;
        let mut wheel = read_tree(&scratch.path().join("wheel"), "")?;
        let modules = files
            .iter()
            .filter(|(_, content)| content.starts_with(PLACEHOLDER));
        let modules = modules.filter_map(|(path, _)| path.strip_prefix("wheel/"));
        wheel.insert(COMPILED.into(), Vec::from_iter(modules).join("\n").into());
        Ok(bundle::pack(&wheel))
    }

    fn download(&self, project: &str, sources: &[Source]) -> Result<Files> {
        let scratch = self.tools.cache.scratch()?;
        let list = serde_json::to_vec(sources).expect("it is plain data");
        write_tree(scratch.path(), &[("sources.json".into(), list)].into())?;
        let arguments = [scratch.path().as_os_str(), project.as_ref()];
        let fetched = self.tools.with_pip("mrhost_sources.py", &arguments)?;
        fetched.map_err(|output| {
            failed("cannot download a source", output).with_help(
                "put the file in a folder that PIP_FIND_LINKS names, or install the companion wheel",
            )
        })?;
        read_tree(&scratch.path().join("files"), "")
    }

    /// Runs Cython on all cores, and returns what it writes. Each run is cached, so that a build
    /// that was interrupted goes on from there.
    fn translate(
        &self,
        recipe: &Recipe,
        translations: &[Translation],
        interpreter: &Unstarted,
        files: &Files,
    ) -> Result<Files> {
        let (sandbox, run_step) = (self.tools.sandbox, self.run_step);
        let (section, next) = (bundle::pack(files), AtomicUsize::new(0));
        sandbox.observe(Event::Phase {
            name: "python",
            total: translations.len() as u64,
        });
        let work = || {
            let (builder, mut made) = (Builder::new(sandbox, run_step)?, Files::new());
            while let Some(translation) = translations.get(next.fetch_add(1, Relaxed)) {
                let argument = serde_json::to_string(translation).expect("it is plain data");
                let read = files.iter().filter(|(path, _)| {
                    let is_included = path.ends_with(".pxd") || path.ends_with(".pxi");
                    is_included || translation.arguments.contains(path)
                });
                let inputs = recipe.tools.iter().chain([&argument]).map(String::as_bytes);
                let name = key("cython", inputs.chain(read.map(|(_, text)| &text[..])));
                let translated = builder.tools.cache.bytes(&name, || {
                    let written = builder.run(interpreter, &section, "recipe", &argument)?;
                    Ok(bundle::pack(&written))
                });
                // After a failure, the other threads start no more runs.
                let translated =
                    translated.inspect_err(|_| next.store(translations.len(), Relaxed));
                made.append(&mut unpack(translated?)?);
                sandbox.observe(Event::Progress { amount: 1 });
            }
            Ok::<_, Error>(made)
        };
        let cores = thread::available_parallelism().map_or(1, usize::from);
        thread::scope(|scope| {
            let count = cores.min(MAX_THREADS).min(translations.len());
            let start = |_| threads::builder().spawn_scoped(scope, work);
            let threads: Result<Vec<_>, _> = (0..count).map(start).collect();
            let mut made = Files::new();
            for thread in threads.map_err(threads::refused)? {
                made.append(&mut thread.join().expect("a build does not panic")?);
            }
            Ok(made)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_recipe_has_a_build_and_pins_all_that_it_takes() {
        let recipes = all();
        assert!(recipes.contains_key("pandas"));
        for (name, recipe) in &recipes {
            assert!(recipe.files.contains_key("recipe/build.py"), "{name}");
            assert!(recipe.tools.iter().all(|tool| tool.contains("--hash=")));
            let mut sources = recipe.versions.values().flatten();
            assert!(sources.all(|source| source.sha256.len() == 64), "{name}");
            // Packages are built in the order of how many others they need.
            let is_earlier = |other: &String| recipes[other].needs.len() < recipe.needs.len();
            assert!(recipe.needs.iter().all(is_earlier), "{name}");
        }
    }

    #[test]
    fn a_module_names_its_package() {
        let imported = ["json", "numpy", "pandas", "pandas_extras"].map(String::from);
        assert_eq!(providing(&imported.into()), ["pandas"]);
    }
}
