//! Where a flag applies, who may set it, and what its value means to the rest of the job.

/// Which steps a flag, or a key at the top of a job file, is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// The flag is for the job as a whole. No `[[step]]` may set it.
    Job,
    EveryStep,
    FirstStep,
    LastStep,
    /// A job of several steps must give it in a `[[step]]`.
    OneStep,
}

/// The least trusted party that may set a flag. Each may also set the flags of those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SetBy {
    /// A module's driver may set it, though that is a stranger's code.
    Driver,
    /// Whoever describes the job may set it, even without owning the machine.
    Submitter,
    /// Only the owner of the machine, its paths and its credentials may set it.
    Operator,
}

/// What the job does with the path in a flag's value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PathKind {
    /// The job reads the file, folder or glob, in any store.
    Input,
    /// The job reads the file.
    Read,
    /// The job loads the module, unless the value is one of the host's own words, such as `sum`.
    Module,
    /// The job commits the folder, in any store.
    Output,
    /// The job replaces the local file when it ends.
    Written,
    /// The job keeps files of its own in the local folder.
    WorkFolder,
    /// The job adds rows to the database. Only a `sqlite://` URL holds a path.
    Database,
}

#[derive(Clone, Copy, Debug)]
pub struct Rules {
    pub scope: Scope,
    pub set_by: SetBy,
    pub path: Option<PathKind>,
    /// Each value adds to the earlier ones, and a job file may give an array.
    pub repeats: bool,
    /// The value is a list with commas, which a job file may give as an array.
    pub is_list: bool,
    /// An `[[input]]` table may set it.
    pub is_per_input: bool,
    /// It means nothing for an earlier step's output.
    pub is_for_files: bool,
    /// It means nothing in a map-only job.
    pub needs_reducers: bool,
    /// It can change what a step writes once it has succeeded, so `--resume` compares it.
    pub affects_output: bool,
    /// These Hadoop properties act as this flag under `-D`.
    pub properties: &'static [&'static str],
}

impl Rules {
    pub const fn new(scope: Scope, set_by: SetBy) -> Self {
        Self {
            scope,
            set_by,
            path: None,
            repeats: false,
            is_list: false,
            is_per_input: false,
            is_for_files: false,
            needs_reducers: false,
            affects_output: true,
            properties: &[],
        }
    }

    pub const fn path(mut self, kind: PathKind) -> Self {
        self.path = Some(kind);
        self
    }

    pub const fn repeats(mut self) -> Self {
        self.repeats = true;
        self
    }

    pub const fn list(mut self) -> Self {
        self.is_list = true;
        self
    }

    pub const fn per_input(mut self) -> Self {
        self.is_per_input = true;
        self
    }

    pub const fn for_files(mut self) -> Self {
        self.is_for_files = true;
        self
    }

    pub const fn needs_reducers(mut self) -> Self {
        self.needs_reducers = true;
        self
    }

    pub const fn no_effect_on_output(mut self) -> Self {
        self.affects_output = false;
        self
    }

    pub const fn hadoop(mut self, properties: &'static [&'static str]) -> Self {
        self.properties = properties;
        self
    }
}
