//! Finds the one type that `--input-schema auto` gives a column which has several.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use mrhost_batch::{CastError, DataType, DecimalType, StructField};
use mrhost_core::error::Error;

use super::matching::loosely;

/// Makes the error for a file whose columns have no such type.
pub fn no_schema(path: &Path, fault: String) -> Error {
    let path = path.display();
    Error::data(format!(
        "the input's columns get no schema at {path}: {fault}"
    ))
    .with_help(
        "name the columns that the job needs, as in --columns a,b or --input-schema a:int,b:text",
    )
}

/// Returns the fields of `a`, then those that only `b` has. A field that either lacks is optional.
pub fn join_members(a: &[StructField], b: &[StructField]) -> Result<Vec<StructField>, CastError> {
    let mut unmatched: HashMap<_, _> = b
        .iter()
        .map(|member| (&member.name, &member.kind))
        .collect();
    // The readers match names that differ only in case or outer spaces, so those are one column.
    let in_a: HashSet<_> = a.iter().map(|member| &member.name).collect();
    let others = b
        .iter()
        .map(|member| &member.name)
        .filter(|name| !in_a.contains(name));
    let alike: HashMap<_, _> = others.map(|name| (loosely(name), name)).collect();
    let mut members = Vec::new();
    for StructField { name, kind } in a {
        let other =
            (unmatched.remove(name)).or_else(|| unmatched.remove(alike.get(&loosely(name))?));
        let kind = match other {
            Some(other) => join(kind, other).map_err(|misfit| misfit.in_field(name))?,
            None => kind.clone().optional(),
        };
        let name = name.clone();
        members.push(StructField { name, kind });
    }
    let only_in_b = b
        .iter()
        .filter(|member| unmatched.contains_key(&member.name));
    members.extend(only_in_b.map(|member| StructField {
        name: member.name.clone(),
        kind: member.kind.clone().optional(),
    }));
    Ok(members)
}

/// Returns a type that the readers can give the values of both `a` and `b`.
pub fn join(a: &DataType, b: &DataType) -> Result<DataType, CastError> {
    use DataType::{Date, Decimal, Float, Integer, List, Map, Struct, Timestamp, Unknown};
    let decimal = |a: &DecimalType, whole_digits: u8, scale: u8| {
        let scale = a.scale.max(scale);
        let digits = (a.precision - a.scale).max(whole_digits) + scale;
        let precision = digits.min(DecimalType::MAX_PRECISION);
        Decimal(DecimalType { precision, scale })
    };
    let kind = match (a.required(), b.required()) {
        (a, b) if a == b => a.clone(),
        (Unknown, known) | (known, Unknown) => known.clone().optional(),
        (Integer, Float) | (Float, Integer) => Float,
        (Date, Timestamp) | (Timestamp, Date) => Timestamp,
        (Decimal(a), Decimal(b)) => decimal(a, b.precision - b.scale, b.scale),
        (Decimal(a), Integer) | (Integer, Decimal(a)) => decimal(a, 19, 0),
        (List(a), List(b)) => List(join(a, b).map_err(|misfit| misfit.inside("[]"))?.into()),
        (Map(a_key, a), Map(b_key, b)) => Map(
            (join(a_key, b_key).map_err(|misfit| misfit.inside("[key]"))?).into(),
            (join(a, b).map_err(|misfit| misfit.inside("[]"))?).into(),
        ),
        (Struct(a), Struct(b)) => Struct(join_members(a, b)?),
        (a, b) => return Err(CastError::new(format!("is both {a} and {b}"))),
    };
    let is_optional = a.is_optional() || b.is_optional();
    Ok(if is_optional { kind.optional() } else { kind })
}
