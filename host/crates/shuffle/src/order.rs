//! How keys are sorted, grouped and partitioned, as the flags say it.

use mrhost_batch::{Compared, DataType, Schema};
use mrhost_core::error::{Error, Result};
use mrhost_core::flag::{self, Flag, Parsed, Rules, Scope, SetBy, set};
use serde::{Deserialize, Serialize};

const MAX_FIELD: u64 = 256;

/// The order that the flags ask for. Fields count from 0 here, and from 1 for users. An empty list
/// means the default.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SortOrder {
    pub(crate) sort_by: Vec<SortField>,
    pub(crate) group_by: Vec<usize>,
    pub(crate) partition_by: Vec<usize>,
    pub(crate) sort_values: bool,
    pub total_order: bool,
    /// This separator stands between the fields of a text key, in place of a tab.
    pub separator: Option<String>,
    /// These are the names of a join's sides, in order. Any other job has none.
    pub sides: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct SortField {
    pub index: usize,
    pub descending: bool,
    /// Text is compared as a decimal number.
    pub numeric: bool,
}

impl SortOrder {
    /// Returns which side of the join the input of this name is.
    pub fn side_of(&self, input: Option<&str>) -> Option<usize> {
        self.sides.iter().position(|side| Some(&**side) == input)
    }

    pub fn check(&self) -> Result<()> {
        let leads = |index: &usize| {
            self.sort_by
                .iter()
                .take(self.group_by.len())
                .any(|f| f.index == *index)
        };
        if !self.sort_by.is_empty() && !self.group_by.iter().all(leads) {
            return Err(
                Error::usage("--sort-by must begin with the fields of --group-by")
                    .about("sort-by")
                    .about("group-by")
                    .with_help(
                        "a group's records must sort together, as in --group-by 1 --sort-by 1,2",
                    ),
            );
        }
        if self.total_order && !self.partition_by.is_empty() {
            return Err(
                Error::usage("--total-order and --partition-by cannot be used together")
                    .about("total-order")
                    .about("partition-by")
                    .with_help("--total-order partitions by ranges of the grouped fields"),
            );
        }
        Ok(())
    }

    /// Refuses a key that lacks a field which the flags name.
    pub(crate) fn check_key(&self, key: &[DataType]) -> Result<()> {
        let field = self.fields_named();
        if field <= key.len() || has_text_fields(key) {
            return Ok(());
        }
        let key = Schema::describe(key);
        Err(Error::data(format!(
            "the mapper's key is {key}, which has no field {field}"
        ))
        .with_help("check the numbers in --sort-by, --group-by and --partition-by"))
    }

    pub fn compared(&self) -> Compared {
        Compared {
            keys: true,
            values: self.sort_values,
        }
    }

    /// Returns how many leading fields a key needs for the flags to make sense.
    pub fn fields_named(&self) -> usize {
        let sorted = self.sort_by.iter().map(|field| &field.index);
        sorted
            .chain(&self.group_by)
            .chain(&self.partition_by)
            .max()
            .map_or(0, |last| last + 1)
    }
}

/// Whether the key is one text, whose fields lie between tabs. A null key may yet prove to be text.
pub(crate) fn has_text_fields(key: &[DataType]) -> bool {
    matches!(key, [kind] if matches!(kind.required(), DataType::Text | DataType::Unknown))
}

fn sort_fields(text: &str) -> Parsed<Vec<SortField>> {
    let mut fields: Vec<SortField> = Vec::new();
    for field in text.split(',') {
        let mut words = field.split(':').map(str::trim);
        let number = flag::count(words.next().unwrap_or_default(), 1..=MAX_FIELD)
            .map_err(|_| format!("expected field numbers from 1 to {MAX_FIELD}, such as 1,2"))?;
        let mut field = SortField {
            index: number as usize - 1,
            ..SortField::default()
        };
        for word in words {
            match word {
                "asc" => field.descending = false,
                "desc" => field.descending = true,
                "num" => field.numeric = true,
                _ => return Err("a field may end in :asc, :desc, :num or :num:desc".into()),
            }
        }
        if fields.iter().any(|earlier| earlier.index == field.index) {
            return Err(format!("field {number} is named twice"));
        }
        fields.push(field);
    }
    Ok(fields)
}

fn plain_fields(text: &str) -> Parsed<Vec<usize>> {
    if text.contains(':') {
        return Err("only --sort-by takes :desc and :num".into());
    }
    Ok(sort_fields(text)?.iter().map(|field| field.index).collect())
}

const ORDERING: Rules = Rules::new(Scope::OneStep, SetBy::Driver).needs_reducers();

pub const FLAGS: &[Flag<SortOrder>] = &[
    Flag {
        name: "sort-by",
        value: "FIELDS",
        help: "Fields of a tuple key or of a tab-separated text key, as 1,2:desc or 2:num [default: the whole key]",
        rules: ORDERING.list(),
        apply: |order, text| set(&mut order.sort_by, sort_fields(text)),
    },
    Flag {
        name: "group-by",
        value: "FIELDS",
        help: "Fields that make one call of the reducer [default: the whole key]",
        rules: ORDERING.list(),
        apply: |order, text| set(&mut order.group_by, plain_fields(text)),
    },
    Flag {
        name: "partition-by",
        value: "FIELDS",
        help: "Fields that choose the reducer [default: as grouped]",
        rules: ORDERING.list(),
        apply: |order, text| set(&mut order.partition_by, plain_fields(text)),
    },
    Flag {
        name: "sort-values",
        value: "",
        help: "Give a key's values sorted, not in input order",
        rules: ORDERING,
        apply: |order, text| set(&mut order.sort_values, flag::switch(text)),
    },
    Flag {
        name: "total-order",
        value: "",
        help: "Partition by sampled ranges, so that part files are sorted across files",
        rules: ORDERING,
        apply: |order, text| set(&mut order.total_order, flag::switch(text)),
    },
];
