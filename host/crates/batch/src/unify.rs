//! Finds the one type that holds the values of two. A guest without declared types infers each
//! batch's on its own, so that a field may be null in one batch and text in the next.

use std::collections::{BTreeSet, HashMap};

use super::{CastError, DataType, DecimalType, MAX_COLUMNS, MAX_MEMBERS, StructField};

/// Which of the keys and the values the shuffle sorts by. For those, a wider type must not change a
/// value's partition, or which values it equals.
#[derive(Clone, Copy, Debug, Default)]
pub struct Compared {
    pub keys: bool,
    pub values: bool,
}

/// Unifies the fields of two keys or two values. No field at all counts as one that is null.
pub(crate) fn unify_fields(
    a: &[DataType],
    b: &[DataType],
    is_compared: bool,
) -> Result<Vec<DataType>, CastError> {
    let unifier = Unifier { is_compared };
    let kinds: Vec<_> = match (a, b) {
        ([], [one]) | ([one], []) => vec![one.clone().optional()],
        _ if a.len() != b.len() => return Err(CastError::new("has another number of fields")),
        ([a], [b]) => vec![unifier.kinds(a, b, false)?],
        _ => (a.iter().zip(b).enumerate())
            .map(|(at, (a, b))| {
                unifier
                    .kinds(a, b, false)
                    .map_err(|misfit| misfit.in_place(at))
            })
            .collect::<Result<_, _>>()?,
    };
    match kinds.iter().map(DataType::column_count).sum() {
        ..=MAX_COLUMNS => Ok(kinds),
        _ => Err(CastError::new(format!("has over {MAX_COLUMNS} columns"))),
    }
}

struct Unifier {
    is_compared: bool,
}

impl Unifier {
    /// Integers give way to floats and decimals only `inside` a nested type, as in JSON.
    fn kinds(&self, a: &DataType, b: &DataType, inside: bool) -> Result<DataType, CastError> {
        use DataType::{Decimal, Float, Integer, List, Map, Tuple, Unknown};
        const ANY_INTEGER: DecimalType = DecimalType {
            precision: 19,
            scale: 0,
        };
        let mixes_numbers = inside && !self.is_compared;
        let kind = match (a.required(), b.required()) {
            (a, b) if a == b => a.clone(),
            (Unknown, known) | (known, Unknown) => known.clone(),
            (Decimal(a), Decimal(b)) => Decimal(decimals(*a, *b)),
            (Integer, Float) | (Float, Integer) if mixes_numbers => Float,
            (Integer, Decimal(it)) | (Decimal(it), Integer) if mixes_numbers => {
                Decimal(decimals(*it, ANY_INTEGER))
            }
            (List(a), List(b)) => List(self.items(a, b)?.into()),
            (Map(a_key, a), Map(b_key, b)) => {
                let key = self.kinds(a_key, b_key, false);
                let key = key.map_err(|misfit| misfit.inside("[key]"))?;
                Map(key.into(), self.items(a, b)?.into())
            }
            (Tuple(x), Tuple(y)) if x.len() == y.len() && !names_differ(a, b) => {
                Tuple(self.by_position(x, y)?)
            }
            (a, b) => self.by_name(a, b)?,
        };
        let is_optional = a.is_optional() || b.is_optional();
        Ok(if is_optional { kind.optional() } else { kind })
    }

    fn items(&self, a: &DataType, b: &DataType) -> Result<DataType, CastError> {
        self.kinds(a, b, true).map_err(|misfit| misfit.inside("[]"))
    }

    fn by_position(
        &self,
        a: &[StructField],
        b: &[StructField],
    ) -> Result<Vec<StructField>, CastError> {
        let member = |(at, (a, b)): (usize, (&StructField, &StructField))| {
            let name = (&a.name).max(&b.name).clone();
            match self.kinds(&a.kind, &b.kind, true) {
                Ok(kind) => Ok(StructField { name, kind }),
                Err(misfit) if name.is_empty() => Err(misfit.in_place(at)),
                Err(misfit) => Err(misfit.in_field(&name)),
            }
        };
        a.iter().zip(b).enumerate().map(member).collect()
    }

    /// Unifies any pair of structs, rows and maps, except two maps. It refuses every other pair.
    fn by_name(&self, a: &DataType, b: &DataType) -> Result<DataType, CastError> {
        let clash = || CastError::new(format!("was {a}, and then {b}"));
        let (members, key, value) = match (a.named_members(), b.named_members(), a, b) {
            (Some(x), Some(y), ..) if !self.is_compared => return self.structs(x, y),
            (Some(x), Some(y), ..) if !names_differ(a, b) => {
                return self.by_position(x, y).map(DataType::Struct);
            }
            (_, _, DataType::Struct(x), DataType::Struct(y)) if have_same_names(x, y) => {
                return self.structs(x, y);
            }
            (Some(_), Some(_), ..) => {
                return Err(CastError::new(
                    "is sorted, so it needs the same fields every time",
                ));
            }
            (Some(members), _, _, DataType::Map(key, value))
            | (_, Some(members), DataType::Map(key, value), _)
                if !self.is_compared =>
            {
                (members, key, value)
            }
            _ => return Err(clash()),
        };
        match **key {
            // An empty dictionary may be written as a struct or as a map.
            DataType::Unknown => self.structs(members, &[]),
            _ if members.is_empty() => Ok(DataType::Map(key.clone(), value.clone())),
            DataType::Text => self.map_of(members, value),
            _ => Err(clash()),
        }
    }

    /// Unifies two structs. The fields of `a` come first, then those that only `b` has.
    fn structs(&self, a: &[StructField], b: &[StructField]) -> Result<DataType, CastError> {
        let mut unmatched: HashMap<_, _> = b
            .iter()
            .map(|member| (&member.name, &member.kind))
            .collect();
        let lacking = |member: &StructField| StructField {
            name: member.name.clone(),
            kind: member.kind.clone().optional(),
        };
        let mut members = Vec::new();
        for member @ StructField { name, kind } in a {
            members.push(match unmatched.remove(name) {
                None => lacking(member),
                Some(other) => StructField {
                    name: name.clone(),
                    kind: (self.kinds(kind, other, true))
                        .map_err(|misfit| misfit.in_field(name))?,
                },
            });
        }
        members.extend(
            (b.iter()
                .filter(|member| unmatched.contains_key(&member.name)))
            .map(lacking),
        );
        if members.len() <= MAX_MEMBERS {
            return Ok(DataType::Struct(members));
        }
        self.map_of(&members, &DataType::Unknown).map_err(|_| {
            CastError::new(format!(
                "has over {MAX_MEMBERS} names, and its values do not have the one type of a map"
            ))
        })
    }

    fn map_of(&self, members: &[StructField], value: &DataType) -> Result<DataType, CastError> {
        let value = members
            .iter()
            .try_fold(value.clone().optional(), |value, member| {
                (self.kinds(&value, &member.kind, true))
                    .map_err(|misfit| misfit.in_field(&member.name))
            })?;
        Ok(DataType::Map(DataType::Text.into(), value.into()))
    }
}

/// Whether both have the same names, in any order.
fn have_same_names(a: &[StructField], b: &[StructField]) -> bool {
    let [a, b] =
        [a, b].map(|members| BTreeSet::from_iter(members.iter().map(|member| &member.name)));
    a == b
}

/// Whether both have names, and not the same ones in the same order.
fn names_differ(a: &DataType, b: &DataType) -> bool {
    let both = a.named_members().zip(b.named_members());
    both.is_some_and(|(a, b)| {
        a.iter()
            .map(|member| &member.name)
            .ne(b.iter().map(|member| &member.name))
    })
}

fn decimals(a: DecimalType, b: DecimalType) -> DecimalType {
    let scale = a.scale.max(b.scale);
    let whole = (a.precision - a.scale).max(b.precision - b.scale);
    let precision = (whole + scale).min(DecimalType::MAX_PRECISION);
    DecimalType { precision, scale }
}
