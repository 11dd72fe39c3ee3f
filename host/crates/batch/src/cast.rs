//! Converts values to another type, never losing anything: to the type that a stage's batches
//! share, or to a declared schema.

use std::collections::HashMap;

use mrhost_core::escape;

use super::{
    CastError, Column, DataType, Field, Map, Presence, Struct, StructField, convert, print,
};

/// A column may gain at most this many nulls for the fields that its structs lack. A few bytes from
/// a guest could otherwise ask for any amount of memory.
const MAX_PADDING: usize = 1 << 24;

/// A conversion between two types. Whether a value fits shows only when it is converted.
pub struct Cast {
    plan: Plan,
    padding: usize,
}

struct Plan {
    how: How,
    /// The new type has this many columns, and a null may need a placeholder in each.
    width: usize,
}

enum How {
    Copy,
    /// This converts a scalar, and refuses any pair of types that no other variant handles.
    Scalar,
    List(Box<Plan>),
    Map(Box<[Plan; 2]>),
    /// This lists the old field for each new one, and then the old fields that have no place.
    Fields(Vec<(Option<usize>, Plan)>, Vec<usize>),
    /// These fields become a map's entries or a list's items, in this order.
    Spread(Vec<(usize, Plan)>),
    /// A map's entries become fields. This holds each name's index, and each field's plan.
    Gather(HashMap<Vec<u8>, usize>, Vec<Plan>),
}

impl Cast {
    pub fn new(from: &DataType, to: &DataType) -> Self {
        let plan = Plan::new(from, to);
        Self { plan, padding: 0 }
    }

    /// Adds one item. After a misfit, `to` must be truncated or dropped.
    pub fn push(&mut self, from: &Column, row: usize, to: &mut Column) -> Result<(), CastError> {
        if to.is_empty() {
            self.padding = 0;
        }
        self.plan.push(from, row, to, &mut self.padding)
    }

    /// Converts all of a column, or returns the row of a misfit.
    pub fn column(from: &Column, to: &DataType) -> Result<Column, (usize, CastError)> {
        let has_nulls = || (0..from.len()).any(|row| from.is_null(row));
        if from.required().has_kind(to.required()) {
            if to.is_optional() {
                return Ok(from.clone().into_optional());
            } else if !has_nulls() {
                return Ok(from.required().clone());
            }
        }
        let (mut cast, mut column) = (Self::new(&from.kind(), to), Column::new(to));
        if let (
            How::Fields(plans, extra),
            Column::Struct(from) | Column::Tuple(from),
            DataType::Struct(members),
        ) = (&cast.plan.how, from, to)
            && extra.is_empty()
            && plans
                .iter()
                .all(|(source, plan)| source.is_some() && matches!(plan.how, How::Copy))
        {
            // This is the usual case for a declared schema: the columns need only be put in order.
            let sources = plans.iter().flat_map(|(source, _)| *source).zip(members);
            let fields = sources.map(|(index, member)| {
                let field = Self::column(&from.fields[index], &member.kind);
                field.map_err(|(row, misfit)| (row, misfit.in_field(&member.name)))
            });
            return Ok(Column::Struct(Struct {
                len: from.len,
                names: members.iter().map(|member| member.name.clone()).collect(),
                fields: fields.collect::<Result<_, _>>()?,
            }));
        }
        for row in 0..from.len() {
            (cast.push(from, row, &mut column)).map_err(|misfit| (row, misfit))?;
        }
        Ok(column)
    }
}

impl Plan {
    fn new(from: &DataType, to: &DataType) -> Self {
        let spread = |members: &[StructField], to| -> Vec<_> {
            let plans = members.iter().map(|member| Self::new(&member.kind, to));
            plans.enumerate().collect()
        };
        let how = match (from.required(), to.required()) {
            (from, to) if from == to => How::Copy,
            (DataType::List(from), DataType::List(to)) => How::List(Self::new(from, to).into()),
            (DataType::Map(from_key, from), DataType::Map(to_key, to)) => {
                How::Map([Self::new(from_key, to_key), Self::new(from, to)].into())
            }
            (
                DataType::Struct(old) | DataType::Tuple(old),
                DataType::Struct(new) | DataType::Tuple(new),
            ) => match from.named_members().and(to.named_members()) {
                Some(_) => How::by_name(old, new),
                None if old.len() == new.len() => {
                    let plans = old
                        .iter()
                        .zip(new)
                        .map(|(a, b)| Self::new(&a.kind, &b.kind));
                    How::Fields((0..).map(Some).zip(plans).collect(), Vec::new())
                }
                None => How::Scalar,
            },
            (DataType::Struct(old) | DataType::Tuple(old), DataType::Map(_, value))
                if from.named_members().is_some() =>
            {
                // Sort by name, because the order of a struct's fields depends on other records.
                let mut fields = spread(old, value);
                fields.sort_by_key(|(index, _)| &old[*index].name);
                How::Spread(fields)
            }
            (DataType::Tuple(old), DataType::List(item)) if from.named_members().is_none() => {
                How::Spread(spread(old, item))
            }
            (DataType::Map(_, value), DataType::Struct(new) | DataType::Tuple(new)) => How::Gather(
                (new.iter().map(|member| member.name.clone().into()).zip(0..)).collect(),
                new.iter()
                    .map(|member| Self::new(value, &member.kind))
                    .collect(),
            ),
            _ => How::Scalar,
        };
        let width = to.column_count();
        Self { how, width }
    }

    fn push(
        &self,
        from: &Column,
        row: usize,
        to: &mut Column,
        padding: &mut usize,
    ) -> Result<(), CastError> {
        if from.is_null(row) {
            return self.push_missing(from.presence(row), to, padding);
        }
        let field = from.get(row);
        match &self.how {
            How::Copy => to.push(field),
            How::Scalar => convert::scalar(field, from, to)?,
            how => how.nested(field, to.present(), padding)?,
        }
        Ok(())
    }

    fn push_missing(
        &self,
        why: Presence,
        to: &mut Column,
        padding: &mut usize,
    ) -> Result<(), CastError> {
        *padding += self.width;
        if *padding > MAX_PADDING {
            return Err(CastError::new("is null or missing too often in one batch"));
        } else if to.push_missing(why) {
            return Ok(());
        }
        let state = if why == Presence::Absent {
            "missing"
        } else {
            "null"
        };
        let kind = to.kind();
        let problem = format!("is {state}, which needs {kind}? and not {kind}");
        let found = format!("it is {state}; {kind}? would allow that");
        Err(CastError::new(problem).contrasting(&kind, found))
    }
}

impl How {
    fn by_name(old: &[StructField], new: &[StructField]) -> Self {
        let mut unmatched: HashMap<_, _> = old.iter().map(|member| &member.name).zip(0..).collect();
        let source = |member: &StructField| {
            let index: Option<usize> = unmatched.remove(&member.name);
            let from = index.map_or(&DataType::Unknown, |index| &old[index].kind);
            (index, Plan::new(from, &member.kind))
        };
        let fields = new.iter().map(source).collect();
        let mut extra: Vec<_> = unmatched.into_values().collect();
        extra.sort_unstable();
        Self::Fields(fields, extra)
    }

    fn nested(
        &self,
        from: Field<'_>,
        to: &mut Column,
        padding: &mut usize,
    ) -> Result<(), CastError> {
        use Column::{List, Map, Struct, Tuple};
        match (self, from, to) {
            (Self::List(plan), Field::List(from, row), List(to)) => {
                for (index, item) in from.span(row).enumerate() {
                    let pushed = plan.push(&from.items, item, &mut to.items, padding);
                    pushed.map_err(|misfit| misfit.in_item(index))?;
                }
                to.end_item();
            }
            (Self::Map(plans), Field::Map(from, row), Map(to)) => {
                for entry in from.span(row) {
                    (plans[0].push(&from.keys, entry, &mut to.keys, padding))
                        .map_err(|misfit| misfit.inside("[key]"))?;
                    (plans[1].push(&from.values, entry, &mut to.values, padding)).map_err(
                        |misfit| {
                            misfit.inside(&format!("[{}]", print::excerpt([&from.keys], entry)))
                        },
                    )?;
                }
                to.end_item();
            }
            (
                Self::Fields(plans, extra),
                Field::Struct(from, row) | Field::Tuple(from, row),
                Struct(to) | Tuple(to),
            ) => {
                if let Some(index) = extra
                    .iter()
                    .find(|place| !from.fields[**place].is_null(row))
                {
                    return Err(CastError::new(NOT_IN_SCHEMA).in_field(&from.names[*index]));
                }
                if !from.is_named() {
                    (to.names.iter()).try_for_each(|name| count_name(name, padding))?;
                }
                for (at, ((source, plan), field)) in plans.iter().zip(&mut to.fields).enumerate() {
                    match source {
                        Some(index) => plan.push(&from.fields[*index], row, field, padding),
                        None => plan.push_missing(Presence::Absent, field, padding),
                    }
                    .map_err(|misfit| match &*to.names[at] {
                        "" => misfit.in_place(at),
                        name => misfit.in_field(name),
                    })?;
                }
                to.len += 1;
            }
            (Self::Spread(plans), Field::Struct(from, row) | Field::Tuple(from, row), Map(to)) => {
                for (index, plan) in plans {
                    let (name, field) = (&from.names[*index], &from.fields[*index]);
                    if field.presence(row) == Presence::Absent {
                        continue;
                    } else if !to.keys.push_parsed(name.as_bytes()) {
                        let problem = format!("cannot be a key of the type {}", to.keys.kind());
                        return Err(CastError::new(problem).in_field(name));
                    }
                    count_name(name, padding)?;
                    (plan.push(field, row, &mut to.values, padding))
                        .map_err(|misfit| misfit.in_field(name))?;
                }
                to.end_item();
            }
            (Self::Spread(plans), Field::Tuple(from, row), List(to)) => {
                for (index, plan) in plans {
                    let pushed = plan.push(&from.fields[*index], row, &mut to.items, padding);
                    pushed.map_err(|misfit| misfit.in_item(*index))?;
                }
                to.end_item();
            }
            (Self::Gather(places, plans), Field::Map(from, row), Struct(to) | Tuple(to)) => {
                gather(places, plans, (from, row), to, padding)?;
            }
            _ => unreachable!("a cast is used for the types that it was made for"),
        }
        Ok(())
    }
}

/// Counts a name as padding, since it was stored once and will now be stored in every item.
fn count_name(name: &str, padding: &mut usize) -> Result<(), CastError> {
    *padding += name.len() / 16;
    match *padding {
        ..=MAX_PADDING => Ok(()),
        _ => Err(CastError::new("has too many long names in one batch")),
    }
}

const NOT_IN_SCHEMA: &str = "is not in the schema";

fn gather(
    places: &HashMap<Vec<u8>, usize>,
    plans: &[Plan],
    (from, row): (&Map, usize),
    to: &mut Struct,
    padding: &mut usize,
) -> Result<(), CastError> {
    let (mut entries, mut name) = (vec![None; plans.len()], Vec::new());
    for entry in from.span(row) {
        name.clear();
        print::field(from.keys.get(entry), &mut name);
        let problem = match places.get(&name).map(|at| entries[*at].replace(entry)) {
            Some(None) => continue,
            Some(Some(_)) => "is there twice",
            None => NOT_IN_SCHEMA,
        };
        return Err(CastError::new(problem).in_field(&escape::excerpt(&name, 80)));
    }
    for (at, (plan, field)) in plans.iter().zip(&mut to.fields).enumerate() {
        match entries[at] {
            Some(entry) => plan.push(&from.values, entry, field, padding),
            None => plan.push_missing(Presence::Absent, field, padding),
        }
        .map_err(|misfit| misfit.in_field(&to.names[at]))?;
    }
    to.len += 1;
    Ok(())
}
