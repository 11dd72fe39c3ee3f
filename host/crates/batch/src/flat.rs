//! Columns as a flat list of buffers: the `columns` interface of wit/job.wit, which typed files
//! share. [`rebuild`] trusts nothing in the list.

use bytemuck::{Pod, cast_slice};

use super::{
    Column, DataType, DecimalType, List, MAX_COLUMNS, MAX_DEPTH, MAX_MEMBERS, Map, Optional,
    Presence, Strings, Struct, calendar, check_ends, language,
};

/// The order is that of the contract's `kind`, and typed files store the numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tag {
    #[default]
    Unknown,
    Text,
    Bytes,
    Integer,
    Float,
    Bool,
    Date,
    Timestamp,
    TimestampTz,
    Decimal,
    List,
    Map,
    Struct,
    Tuple,
}

impl Tag {
    pub const ALL: [Self; 14] = [
        Self::Unknown,
        Self::Text,
        Self::Bytes,
        Self::Integer,
        Self::Float,
        Self::Bool,
        Self::Date,
        Self::Timestamp,
        Self::TimestampTz,
        Self::Decimal,
        Self::List,
        Self::Map,
        Self::Struct,
        Self::Tuple,
    ];
}

/// One column without its children, which follow it in the list.
#[derive(Clone, Copy, Debug, Default)]
pub struct Flat<'a> {
    pub tag: Tag,
    pub name: &'a str,
    pub precision: u8,
    pub scale: u8,
    pub nullable: bool,
    pub children: u32,
    pub length: u32,
    pub presence: &'a [u8],
    pub ends: &'a [u8],
    pub data: &'a [u8],
}

/// Flattens the fields of a key or a value, with their [`Names`](super::Names).
pub fn flatten<'a>(columns: &'a [Column], names: &'a [String]) -> Vec<Flat<'a>> {
    let mut list = Vec::with_capacity(columns.len());
    for (index, column) in columns.iter().enumerate() {
        push_flat(column, names.get(index).map_or("", |name| name), &mut list);
    }
    list
}

/// Returns the names that [`flatten`] was given, from a list that [`rebuild`] has accepted.
pub fn names_of(list: &[Flat<'_>]) -> Vec<String> {
    let (mut names, mut descendants) = (Vec::new(), 0);
    for flat in list {
        match descendants {
            0 if flat.name.is_empty() => return Vec::new(),
            0 => names.push(flat.name.into()),
            _ => descendants -= 1,
        }
        descendants += flat.children as usize;
    }
    names
}

fn push_flat<'a>(column: &'a Column, name: &'a str, list: &mut Vec<Flat<'a>>) {
    let mut flat = Flat {
        name,
        length: column.len() as u32,
        ..Flat::default()
    };
    if let Column::Optional(optional) = column {
        (flat.nullable, flat.presence) = (true, cast_slice(&optional.presence));
    }
    let mut children: Vec<(&Column, &str)> = Vec::new();
    let named = |parent: &'a Struct| {
        parent
            .fields
            .iter()
            .zip(parent.names.iter().map(String::as_str))
    };
    let (tag, ends, data): (_, &[u32], &[u8]) = match column.required() {
        Column::Text(it) => (Tag::Text, &it.ends, &it.data),
        Column::Bytes(it) => (Tag::Bytes, &it.ends, &it.data),
        Column::Integers(it) => (Tag::Integer, &[], cast_slice(it)),
        Column::Floats(it) => (Tag::Float, &[], cast_slice(it)),
        Column::Bools(it) => (Tag::Bool, &[], cast_slice(it)),
        Column::Dates(it) => (Tag::Date, &[], cast_slice(it)),
        Column::Timestamps(it) => (Tag::Timestamp, &[], cast_slice(it)),
        Column::TimestampsTz(it) => (Tag::TimestampTz, &[], cast_slice(it)),
        Column::Decimals(decimal, it) => {
            (flat.precision, flat.scale) = (decimal.precision, decimal.scale);
            (Tag::Decimal, &[], cast_slice(it))
        }
        Column::List(it) => {
            children.push((&it.items, ""));
            (Tag::List, &it.ends, &[])
        }
        Column::Map(it) => {
            children.extend([(&it.keys, ""), (&it.values, "")]);
            (Tag::Map, &it.ends, &[])
        }
        Column::Struct(it) => {
            children.extend(named(it));
            (Tag::Struct, &[], &[])
        }
        Column::Tuple(it) => {
            children.extend(named(it));
            (Tag::Tuple, &[], &[])
        }
        Column::Unknown(_) | Column::Optional(_) => (Tag::Unknown, &[], &[]),
    };
    (flat.tag, flat.ends, flat.data) = (tag, cast_slice(ends), data);
    flat.children = children.len() as u32;
    list.push(flat);
    for (child, name) in children {
        push_flat(child, name, list);
    }
}

/// Replaces `columns`, reusing their memory, with those of `list`, which must have `len` items.
/// They uphold all the invariants of [`Column`]. An error completes "key " or "value ".
pub fn rebuild(list: &[Flat], len: usize, columns: &mut Vec<Column>) -> Result<(), String> {
    if list.len() > MAX_COLUMNS {
        let count = list.len();
        return Err(format!(
            "has {count} columns, and {MAX_COLUMNS} are allowed"
        ));
    }
    let mut spares = std::mem::take(columns).into_iter();
    let mut reader = Reader { list, taken: 0 };
    while reader.taken < list.len() {
        let number = reader.taken + 1;
        let column = reader.column(1, spares.next())?;
        if column.len() != len {
            let items = column.len();
            return Err(format!(
                "column {number} has {items} items, but the batch's length is {len}"
            ));
        }
        columns.push(column);
    }
    Ok(())
}

struct Reader<'a> {
    list: &'a [Flat<'a>],
    taken: usize,
}

impl Reader<'_> {
    /// Takes the next column, which must exist, with its descendants.
    fn column(&mut self, depth: usize, spare: Option<Column>) -> Result<Column, String> {
        let flat = &self.list[self.taken];
        self.taken += 1;
        let number = self.taken;
        let blame = |fault: String| format!("column {number} {fault}");
        if depth > MAX_DEPTH {
            return Err(blame(format!("is nested over {MAX_DEPTH} deep")));
        } else if flat.children as usize > MAX_MEMBERS {
            return Err(blame(format!("has over {MAX_MEMBERS} fields")));
        }
        let (mut names, mut children) = (Vec::new(), Vec::new());
        for _ in 0..flat.children {
            let child = self.list.get(self.taken);
            names.push(child.ok_or_else(|| blame("lacks a child".into()))?.name);
            children.push(self.column(depth + 1, None)?);
        }
        (flat.values(&names, children, spare))
            .and_then(|values| flat.with_nulls(values))
            .map_err(blame)
    }
}

impl Flat<'_> {
    fn values(
        &self,
        names: &[&str],
        mut children: Vec<Column>,
        spare: Option<Column>,
    ) -> Result<Column, String> {
        self.check_sizes()?;
        let len = self.length as usize;
        let (mut strings, mut integers) = (Strings::default(), Vec::new());
        match spare {
            Some(Column::Text(spare) | Column::Bytes(spare)) => strings = spare,
            Some(Column::Integers(spare)) => integers = spare,
            _ => {}
        }
        let mut child = || children.remove(0);
        Ok(match self.tag {
            Tag::Unknown => Column::Unknown(len),
            Tag::Text => Column::Text(self.strings(strings)?),
            Tag::Bytes => Column::Bytes(self.strings(strings)?),
            Tag::Integer => Column::Integers(numbers(self.data, integers)),
            Tag::Float => Column::Floats(numbers(self.data, Vec::new())),
            Tag::Bool if self.data.iter().any(|byte| *byte > 1) => return Err(OUT_OF_RANGE.into()),
            Tag::Bool => Column::Bools(self.data.iter().map(|byte| *byte == 1).collect()),
            Tag::Date => Column::Dates(self.within(|days| calendar::DAYS.contains(&days))?),
            Tag::Timestamp => {
                Column::Timestamps(self.within(|micros| calendar::MICROS.contains(&micros))?)
            }
            Tag::TimestampTz => {
                Column::TimestampsTz(self.within(|micros| calendar::MICROS.contains(&micros))?)
            }
            Tag::Decimal => {
                let decimal = DecimalType::new(self.precision, self.scale);
                let decimal = decimal.ok_or("has a precision or a scale that is out of range")?;
                Column::Decimals(decimal, self.within(|units| decimal.holds(units))?)
            }
            Tag::List => {
                let items = child();
                let ends = self.ends_of(&items)?;
                Column::List(Box::new(List { ends, items }))
            }
            Tag::Map => {
                let (keys, values) = (child(), child());
                let key = keys.kind();
                if key.is_optional() || key.is_nested() {
                    return Err(format!("is a map whose key is {key}"));
                } else if keys.len() != values.len() {
                    return Err("is a map with unequal numbers of keys and values".into());
                }
                let ends = self.ends_of(&keys)?;
                Column::Map(Box::new(Map { ends, keys, values }))
            }
            Tag::Struct => Column::Struct(self.fields(names, children)?),
            Tag::Tuple => Column::Tuple(self.fields(names, children)?),
        })
    }

    /// Checks that the column has just the bytes and the children that its kind needs.
    fn check_sizes(&self) -> Result<(), String> {
        let len = self.length as usize;
        let (ends, data, children) = match self.tag {
            Tag::Unknown => (0, 0, 0),
            Tag::Text | Tag::Bytes => (4 * len, self.data.len(), 0),
            Tag::Bool => (0, len, 0),
            Tag::Date => (0, 4 * len, 0),
            Tag::Integer | Tag::Float | Tag::Timestamp | Tag::TimestampTz => (0, 8 * len, 0),
            Tag::Decimal => (0, 16 * len, 0),
            Tag::List => (4 * len, 0, 1),
            Tag::Map => (4 * len, 0, 2),
            Tag::Struct | Tag::Tuple => (0, 0, self.children as usize),
        };
        let presence = if self.nullable { len } else { 0 };
        for (what, has, needs) in [
            ("bytes of presence", self.presence.len(), presence),
            ("bytes of ends", self.ends.len(), ends),
            ("bytes of data", self.data.len(), data),
            ("children", self.children as usize, children),
        ] {
            if has != needs {
                return Err(format!("has {has} {what}, but needs {needs}"));
            }
        }
        Ok(())
    }

    fn strings(&self, mut strings: Strings) -> Result<Strings, String> {
        strings.ends = numbers(self.ends, strings.ends);
        check_ends(&strings.ends, self.data.len(), "bytes")?;
        self.data.clone_into(&mut strings.data);
        Ok(strings)
    }

    fn ends_of(&self, items: &Column) -> Result<Vec<u32>, String> {
        let ends = numbers(self.ends, Vec::new());
        check_ends(&ends, items.len(), "items").map(|()| ends)
    }

    fn within<T: Pod>(&self, is_valid: impl Fn(T) -> bool) -> Result<Vec<T>, String> {
        let items = numbers(self.data, Vec::new());
        match items.iter().all(|item| is_valid(*item)) {
            true => Ok(items),
            false => Err(OUT_OF_RANGE.into()),
        }
    }

    fn fields(&self, names: &[&str], fields: Vec<Column>) -> Result<Struct, String> {
        let len = self.length as usize;
        if fields.iter().any(|field| field.len() != len) {
            return Err("has a field of another length than its own".into());
        }
        if self.tag == Tag::Struct || names.iter().any(|name| !name.is_empty()) {
            let checked = language::check_names(names.iter().copied());
            checked.map_err(|fault| format!("has unfit names: {fault}"))?;
        }
        let names = names.iter().map(|name| name.to_string()).collect();
        Ok(Struct { len, names, fields })
    }

    fn with_nulls(&self, values: Column) -> Result<Column, String> {
        let is_unknown = values.has_kind(&DataType::Unknown);
        if !self.nullable {
            return Ok(values);
        }
        if (self.presence.iter()).any(|byte| *byte > 2 || (is_unknown && *byte == 1)) {
            return Err("has a presence that is out of range".into());
        }
        let presence = self.presence.iter().map(|byte| Presence::from_byte(*byte));
        let presence = presence.collect();
        Ok(Column::Optional(Box::new(Optional { presence, values })))
    }
}

const OUT_OF_RANGE: &str = "has an item that is out of its type's range";

/// Copies the numbers in `bytes`, which need not be aligned, into the memory of `items`.
fn numbers<T: Pod>(bytes: &[u8], mut items: Vec<T>) -> Vec<T> {
    items.resize(bytes.len() / size_of::<T>(), T::zeroed());
    bytemuck::cast_slice_mut(&mut items).copy_from_slice(bytes);
    items
}
