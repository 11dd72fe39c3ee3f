//! Builds the crate, and runs its whole job in the `mrhost` binary.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt::Write;
use std::ops::Deref;
use std::path::{Component, Path, PathBuf};
use std::process::{self, Command};
use std::sync::OnceLock;
use std::{env, fs};

use serde_json::{Value, json};

use super::{Content, Input, Job, Written, typed_file};
use crate::Result;

/// The files of the main output have names that start so.
const MAIN: &str = "part";

/// What a whole job wrote and counted. It has the methods of [`Written`] too.
#[derive(Debug)]
pub struct Output {
    written: Written,
    texts: BTreeMap<String, String>,
}

impl Output {
    /// Returns the records as mrhost prints them, partition after partition.
    /// Bytes that are not UTF-8 show as U+FFFD; [`records`](Written::records) has them unchanged.
    pub fn text(&self) -> String {
        self.named(MAIN)
    }

    /// Returns a named output, printed as [`text`](Self::text) is. One with no record is empty.
    pub fn named(&self, output: &str) -> String {
        self.texts.get(output).cloned().unwrap_or_default()
    }
}

impl Deref for Output {
    type Target = Written;

    fn deref(&self) -> &Written {
        &self.written
    }
}

impl Job {
    /// Runs the job, or the steps, in the sandbox. The error is the one that `mrhost run` prints.
    ///
    /// The binary is `MRHOST_BINARY`, or else `mrhost` on the `PATH`.
    pub fn run(self) -> Result<Output> {
        let (folder, name) = self.package.ok_or(
            "only the job that a crate's library exports can run whole: \
             use its test_job(), or test one role with run_map or run_reduce",
        )?;
        static MODULE: OnceLock<Result<PathBuf, String>> = OnceLock::new();
        let build = || build(folder, name).map_err(|error| error.to_string());
        let module = MODULE.get_or_init(build).clone()?;
        let scratch = tempfile::tempdir()?;
        self.write_job_file(&module, &scratch.path().join("job"))?;

        // Only the binary prints records, so the job runs once for text and once for types.
        let report = self.run_to(scratch.path(), "text")?;
        let mut texts = BTreeMap::<_, String>::new();
        for (output, bytes) in files_in(&scratch.path().join("text"))? {
            *texts.entry(output).or_default() += &String::from_utf8_lossy(&bytes);
        }
        let same_start = ["now", "seed"].map(|flag| (flag, report[flag].as_str().unwrap_or("")));
        let again = (same_start.iter()).fold(self, |job, (flag, value)| job.set(flag, value));
        again.run_to(scratch.path(), "typed")?;
        let mut written = counted(&report);
        for (output, bytes) in files_in(&scratch.path().join("typed"))? {
            let batches = written.outputs.entry((output != MAIN).then_some(output));
            batches.or_default().extend(typed_file::decode(&bytes)?);
        }
        Ok(Output { written, texts })
    }

    /// Fills `folder` with the inputs, and with a job file that names them as the test has.
    fn write_job_file(&self, module: &Path, folder: &Path) -> Result<()> {
        let job = self
            .name
            .as_ref()
            .map_or(String::new(), |name| format!(":{name}"));
        let address = json!(format!("{}{job}", module.display()));
        let roles = self.role_flags().into_iter();
        let mut toml = String::from_iter(roles.map(|role| format!("{role} = {address}\n")));
        writeln!(
            toml,
            "file = {}",
            json!(self.side_files(&fs::read(module)?)?)
        )?;
        fs::create_dir(folder)?;
        let is_typed = |input: &Input| matches!(input.content, Content::Records(_));
        for inputs in self
            .inputs
            .chunk_by(|a, b| (&a.name, is_typed(a)) == (&b.name, is_typed(b)))
        {
            let paths = inputs.iter().map(|input| write_input(input, folder));
            writeln!(
                toml,
                "[[input]]\npath = {}",
                json!(paths.collect::<Result<Vec<_>>>()?)
            )?;
            if let Some(name) = &inputs[0].name {
                writeln!(toml, "name = {}", json!(name))?;
            }
            if is_typed(&inputs[0]) {
                toml += "input-format = 'typed'\n";
            }
        }
        Ok(fs::write(folder.join(".job.toml"), toml)?)
    }

    /// Returns the flags that name the module. As the mapper, it supplies its other roles too.
    fn role_flags(&self) -> Vec<&'static str> {
        let named = self.module.map(|module| module.job(self.name.as_deref()));
        let roles = match &named {
            None => &self.roles,
            Some(Some(job)) => &job.roles,
            Some(None) => return vec!["mapper"],
        };
        let others = [
            roles.combiner.map(|_| "combiner"),
            roles.reducer.map(|_| "reducer"),
            roles.partitioner.map(|_| "partitioner"),
        ];
        let others = Vec::from_iter(others.into_iter().flatten());
        let maps = roles.is_join || roles.reader.is_some() || !roles.mappers.is_empty();
        if maps || others.is_empty() {
            vec!["mapper"]
        } else {
            others
        }
    }

    /// Returns the files of the current folder whose names the module or the configuration spells.
    fn side_files(&self, module: &[u8]) -> Result<Vec<PathBuf>> {
        let mut files = Vec::new();
        for entry in fs::read_dir(env::current_dir()?)? {
            let (name, path) = entry.map(|entry| (entry.file_name(), entry.path()))?;
            let is_named = memchr::memmem::find(module, name.as_encoded_bytes()).is_some()
                || self.config.values().any(|value| name == **value);
            files.extend((is_named && path.is_file()).then_some(path));
        }
        Ok(files)
    }

    /// Writes the output in `format` to a folder of that name, and returns the report.
    fn run_to(&self, scratch: &Path, format: &str) -> Result<Value> {
        let mut command = binary();
        command.current_dir(scratch.join("job"));
        command.args(["run", "--job=.job.toml", "--report=../report.json"]);
        command.args([
            format!("--output=../{format}"),
            format!("--output-format={format}"),
        ]);
        command.args((format == "typed").then_some("--quiet"));
        for (flag, value) in &self.flags {
            command.arg(match (&**flag, &**value) {
                ("file", path) if !path.contains("://") => {
                    format!("--file={}", std::path::absolute(path)?.display())
                }
                _ => format!("--{flag}={value}"),
            });
        }
        command.args(
            self.config
                .iter()
                .map(|(name, value)| format!("--define={name}={value}")),
        );
        let ran = finish(&mut command)?;
        let printed = String::from_utf8_lossy(&ran.stderr);
        // The test harness shows this only for a test that fails.
        eprint!("{printed}");
        // A flag that the binary does not know leaves no report.
        let report = fs::read(scratch.join("report.json")).map_err(|_| printed.trim_end())?;
        let report: Value = serde_json::from_slice(&report)?;
        match report["failure"]["text"].as_str() {
            None if ran.status.success() => Ok(report),
            failure => Err(failure.unwrap_or(printed.trim_end()).into()),
        }
    }
}

fn binary() -> Command {
    Command::new(env::var_os("MRHOST_BINARY").unwrap_or(OsString::from("mrhost")))
}

fn finish(command: &mut Command) -> Result<process::Output> {
    Ok(command.output().map_err(|error| {
        format!("cannot start mrhost: {error}: put it on the PATH, or set MRHOST_BINARY")
    })?)
}

/// Returns the crate's module, which is built unless `MRHOST_MODULES` names a folder that has it.
fn build(folder: &str, name: &str) -> Result<PathBuf> {
    if let Some(built) = env::var_os("MRHOST_MODULES") {
        return Ok(std::path::absolute(built)?.join(format!("{name}.wasm")));
    }
    let module = env::current_exe()?.with_extension("wasm");
    let built = finish(
        binary()
            .args(["build", folder, "--lang=rust", "-o"])
            .arg(&module),
    )?;
    match built.status.success() {
        true => Ok(module),
        false => Err(String::from_utf8_lossy(&built.stderr).into()),
    }
}

/// Writes an input below `folder`, and returns its path from there.
fn write_input(input: &Input, folder: &Path) -> Result<PathBuf> {
    let parts = Path::new(&input.path).components();
    let path = PathBuf::from_iter(parts.filter(|part| matches!(part, Component::Normal(_))));
    let file = folder.join(&path);
    if file.exists() {
        return Err(format!(
            "each input needs a path of its own, and {:?} is taken",
            input.path
        )
        .into());
    }
    fs::create_dir_all(file.parent().unwrap_or(folder))?;
    match &input.content {
        Content::File(bytes) => fs::write(file, bytes)?,
        Content::Records(batches) => fs::write(file, typed_file::encode(batches))?,
    }
    Ok(path)
}

/// Returns the content of each file such as `part-r-00000`, in order, with the name of its output.
fn files_in(folder: &Path) -> Result<Vec<(String, Vec<u8>)>> {
    let names = fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name().display().to_string()));
    let mut names = names.collect::<Result<Vec<_>>>()?;
    names.sort();
    let outputs = names
        .iter()
        .filter_map(|name| Some((name.rsplitn(3, '-').nth(2)?, name)));
    outputs
        .map(|(output, name)| Ok((output.into(), fs::read(folder.join(name))?)))
        .collect()
}

fn counted(report: &Value) -> Written {
    let mut written = Written::default();
    for (group, totals) in report["counters"].as_object().into_iter().flatten() {
        for (name, total) in totals.as_object().into_iter().flatten() {
            let total = total.as_i64().unwrap_or_default().into();
            written
                .counters
                .insert((group.clone(), name.clone()), total);
        }
    }
    let mut tasks = report["tasks"].as_array().into_iter().flatten().rev();
    written.status = tasks.find_map(|task| task["message"].as_str().map(String::from));
    written
}
