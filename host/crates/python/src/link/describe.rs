//! Describes the functions of the guest's WIT world, for `mrhost_abi.py`.

use anyhow::{Result, bail};
use mrhost_component::{Item, World};
use serde_json::{Value, json};
use wit_parser::{Type, TypeDefKind};

/// Returns JSON with the name, parameters and result of each import and export.
pub(crate) fn describe(world: &World) -> Result<String> {
    let describe = |items: &[Item]| -> Result<Vec<Value>> {
        let describe = |item: &Item| {
            let parameters = all(
                world,
                item.function.params.iter().map(|parameter| &parameter.ty),
            )?;
            let result = optional(world, &item.function.result)?;
            Ok(json!([item.short_name, parameters, result]))
        };
        items.iter().map(describe).collect()
    };
    Ok(json!([describe(&world.imports)?, describe(&world.exports)?]).to_string())
}

fn all<'a>(world: &World, types: impl IntoIterator<Item = &'a Type>) -> Result<Vec<Value>> {
    types.into_iter().map(|ty| one(world, ty)).collect()
}

fn optional(world: &World, ty: &Option<Type>) -> Result<Value> {
    ty.as_ref().map_or(Ok(Value::Null), |ty| one(world, ty))
}

fn one(world: &World, ty: &Type) -> Result<Value> {
    let Type::Id(id) = ty else {
        return Ok(json!(format!("{ty:?}").to_lowercase()));
    };
    Ok(match &world.resolve.types[*id].kind {
        TypeDefKind::Type(ty) => one(world, ty)?,
        TypeDefKind::List(item) => json!(["list", one(world, item)?]),
        TypeDefKind::Option(item) => json!(["option", one(world, item)?]),
        TypeDefKind::Tuple(tuple) => json!(["record", all(world, &tuple.types)?]),
        TypeDefKind::Record(record) => {
            json!([
                "record",
                all(world, record.fields.iter().map(|field| &field.ty))?
            ])
        }
        TypeDefKind::Enum(cases) => {
            json!([
                "enum",
                Vec::from_iter(cases.cases.iter().map(|case| &case.name))
            ])
        }
        TypeDefKind::Result(result) => {
            let (ok, err) = (optional(world, &result.ok)?, optional(world, &result.err)?);
            json!(["variant", [["ok", ok], ["err", err]]])
        }
        TypeDefKind::Variant(variant) => {
            let cases = variant.cases.iter();
            let cases = cases.map(|case| Ok(json!([case.name, optional(world, &case.ty)?])));
            json!(["variant", cases.collect::<Result<Vec<_>>>()?])
        }
        other => bail!("a {} cannot be passed to Python", other.as_str()),
    })
}
