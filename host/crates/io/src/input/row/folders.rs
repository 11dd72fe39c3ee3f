//! Hive's partitions: a folder named `land=de` gives every row below it the column `land`.

use std::collections::HashMap;
use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use mrhost_batch::{Column, DataType, StructField, parse};
use mrhost_core::error::Result;
use serde::{Deserialize, Serialize};

use super::{BadValue, Decoded, Spellings};
use crate::input::json::{self, Json};

const NULL: &[u8] = b"__HIVE_DEFAULT_PARTITION__";

/// The folders of one input.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Folders {
    /// These paths are absolute and sorted. Only the folders below them give columns.
    bases: Vec<OsString>,
    /// The columns are in the order in which they were met.
    columns: Vec<FolderColumn>,
    #[serde(skip)]
    working_folder: OnceLock<PathBuf>,
}

/// What is known of a column from all its values, for when no schema gives its type.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct FolderColumn {
    name: String,
    all_integers: bool,
    all_dates: bool,
    /// This many files have a value for the column.
    count: usize,
}

impl FolderColumn {
    /// Narrows the type to one that holds `value`, and returns whether that is not null.
    fn note(&mut self, value: Option<Vec<u8>>) -> bool {
        // DuckDB has written null as `NULL`.
        let Some(text) = value.filter(|text| text != b"NULL") else {
            return false;
        };
        // `007` is not an integer here, since it would lose its zeros.
        let is_plain = |number: i64| number.to_string().as_bytes() == text;
        self.all_integers &= parse::integer(&text).is_some_and(is_plain);
        self.all_dates &= parse::date(&text).is_some();
        true
    }

    fn kind(&self) -> DataType {
        match self {
            Self { count: 0, .. } => DataType::Text,
            _ if self.all_integers => DataType::Integer,
            _ if self.all_dates => DataType::Date,
            _ => DataType::Text,
        }
    }
}

/// A folder's name, unescaped.
pub(crate) struct Partition {
    pub name: String,
    pub value: Option<Vec<u8>>,
}

impl Partition {
    pub(crate) fn of(folder: &[u8]) -> Option<Self> {
        let at = (folder.iter().position(|byte| *byte == b'=')).filter(|at| *at > 0)?;
        let unescaped = |text| percent_encoding::percent_decode(text);
        Some(Self {
            name: unescaped(&folder[..at]).decode_utf8().ok()?.into(),
            value: (&folder[at + 1..] != NULL).then(|| unescaped(&folder[at + 1..]).collect()),
        })
    }

    /// Returns a column that holds this one value.
    pub(crate) fn column(&self, kind: &DataType, spellings: &Spellings) -> Decoded<Column> {
        let mut column = Column::new(kind);
        let value = self.value.as_deref();
        match value.filter(|text| !spellings.is_null(text, true, column.required())) {
            Some(text) => spellings.push(text, column.present()),
            None if column.push_null() => Ok(()),
            None => Err(BadValue::no_value("null", &column)),
        }
        .map_err(|bad| bad.in_field(&self.name))?;
        Ok(column)
    }
}

pub fn is_partition(folder: &OsStr) -> bool {
    Partition::of(folder.as_bytes()).is_some()
}

impl Folders {
    /// Only the folders below one of `bases` count. Their columns have no types yet.
    pub(crate) fn below(bases: impl Iterator<Item = PathBuf>) -> Self {
        let mut this = Self::default();
        this.bases = bases
            .map(|base| OsString::from_vec(this.absolute(&base)))
            .collect();
        this.bases.sort();
        this.bases.dedup();
        this
    }

    /// Gives equal paths equal bytes: each name follows one slash.
    fn absolute(&self, path: &Path) -> Vec<u8> {
        let start = match path.is_absolute() || mrhost_store::is_url(path) {
            true => Path::new(""),
            false => self
                .working_folder
                .get_or_init(|| env::current_dir().unwrap_or_default()),
        };
        let both = [start, path].map(|path| path.as_os_str().as_bytes());
        let mut bytes = Vec::with_capacity(both[0].len() + both[1].len() + 2);
        for name in both
            .iter()
            .flat_map(|path| path.split(|byte| *byte == b'/'))
        {
            if !matches!(name, b"" | b".") {
                bytes.push(b'/');
                bytes.extend(name);
            }
        }
        bytes
    }

    pub fn new(bases: impl Iterator<Item = PathBuf>, files: &[&Path]) -> Self {
        let mut this = Self::below(bases);
        let mut places = HashMap::new();
        for file in files {
            for Partition { name, value } in this.partitions(file) {
                let place = *places.entry(name.clone()).or_insert_with(|| {
                    this.columns.push(FolderColumn {
                        name,
                        all_integers: true,
                        all_dates: true,
                        count: 0,
                    });
                    this.columns.len() - 1
                });
                let column = &mut this.columns[place];
                column.count += usize::from(column.note(value));
            }
        }
        if this.columns.is_empty() {
            this.bases.clear();
        }
        this
    }

    /// Lets a folder that a filter has passed over count toward the types, so that they are the
    /// same under any filter.
    pub(crate) fn note_types(&mut self, folder: &Path) {
        for Partition { name, value } in self.partitions_of(folder) {
            if let Some(column) = self.columns.iter_mut().find(|column| column.name == name) {
                column.note(value);
            }
        }
    }

    /// Returns the columns with their types. One is optional unless all `files` files have a value.
    pub fn members(&self, files: usize) -> impl Iterator<Item = StructField> {
        self.columns.iter().map(move |column| StructField {
            name: column.name.clone(),
            kind: match column.count < files {
                true => column.kind().optional(),
                false => column.kind(),
            },
        })
    }

    /// Returns the partitions above `file`, outermost first. Of two with one name, the inner wins.
    pub(crate) fn partitions(&self, file: &Path) -> Vec<Partition> {
        self.partitions_of(file.parent().unwrap_or(file))
    }

    /// Returns the partitions down to and including `folder`.
    pub(crate) fn partitions_of(&self, folder: &Path) -> Vec<Partition> {
        if !folder.as_os_str().as_bytes().contains(&b'=') {
            return Vec::new();
        }
        let folder = self.absolute(folder);
        let is_base = |end: &usize| {
            let found = self
                .bases
                .binary_search_by(|base| base.as_bytes().cmp(&folder[..*end]));
            found.is_ok()
        };
        let mut ends = memchr::memchr_iter(b'/', &folder).chain([folder.len()]);
        let below = ends.find(is_base).map_or(&[][..], |end| &folder[end..]);
        let mut partitions: Vec<Partition> = Vec::new();
        for name in below.split(|byte| *byte == b'/') {
            if let Some(partition) = Partition::of(name) {
                partitions.retain(|known| known.name != partition.name);
                partitions.push(partition);
            }
        }
        partitions
    }

    pub fn json_fields(&self, file: &Path, as_strings: bool) -> Result<JsonFields> {
        let field = |partition: Partition| {
            let known = self
                .columns
                .iter()
                .find(|known| known.name == partition.name);
            let kind = known.filter(|_| !as_strings);
            let kind = kind.map_or(DataType::Text, FolderColumn::kind).optional();
            let column = partition.column(&kind, &Spellings::default());
            let column = column.map_err(|bad| bad.into_folder_error(file))?;
            let mut text = json::label(&partition.name);
            mrhost_batch::json::field(column.get(0), &mut text);
            Ok((partition.name, text))
        };
        let fields = self.partitions(file).into_iter().map(field);
        fields.collect::<Result<_>>().map(JsonFields)
    }
}

/// The columns that a file's folders give: each name, and its `"name":value`.
#[derive(Default)]
pub struct JsonFields(pub Vec<(String, Vec<u8>)>);

impl JsonFields {
    /// Leaves out the column `name`, which the file has itself.
    pub fn remove(&mut self, name: &str) {
        self.0.retain(|(own, _)| own != name);
    }

    /// Adds the fields and the closing brace to an object that has been begun.
    #[inline]
    pub fn end_object(&self, json: &mut Json<'_>) {
        for (_, text) in &self.0 {
            json.member(text);
        }
        json.raw(b"}");
    }
}
