//! The functions of the guest's WIT world, and their description for `mrhost_abi.py`.

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};
use wasmparser::{FuncType, ValType};
use wit_parser::abi::{AbiVariant, WasmType};
use wit_parser::{Function, Resolve, Type, TypeDefKind, WorldItem};

pub(crate) struct World {
    pub(super) resolve: Resolve,
    /// The functions of one interface are next to each other.
    pub(super) imports: Vec<Item>,
    pub(super) exports: Vec<Item>,
}

pub(super) struct Item {
    /// This looks like `mrhost:job/context@1.0.0`.
    pub interface: String,
    /// This looks like `context#write`.
    pub short_name: String,
    pub function: Function,
    /// This is the function's core type, which has only integers.
    pub flat: FuncType,
}

impl Item {
    pub(super) fn core_name(&self) -> String {
        format!("{}#{}", self.interface, self.function.name)
    }
}

impl World {
    /// `guest` has one world, which may name the interfaces of `contract`.
    pub(crate) fn parse(contract: &str, guest: &str) -> Result<Self> {
        let mut resolve = Resolve::default();
        resolve.push_source("job.wit", contract)?;
        let package = resolve.push_source("guest.wit", guest)?;
        let world = &resolve.worlds[resolve.select_world(&[package], None)?];
        Ok(Self {
            imports: items(&resolve, world.imports.values(), AbiVariant::GuestImport)?,
            exports: items(&resolve, world.exports.values(), AbiVariant::GuestExport)?,
            resolve,
        })
    }

    /// Returns JSON with the name, parameters and result of each import and export.
    pub(crate) fn describe(&self) -> Result<String> {
        let describe = |items: &[Item]| -> Result<Vec<Value>> {
            let describe = |item: &Item| {
                let parameters =
                    self.all(item.function.params.iter().map(|parameter| &parameter.ty))?;
                let result = self.optional(&item.function.result)?;
                Ok(json!([item.short_name, parameters, result]))
            };
            items.iter().map(describe).collect()
        };
        Ok(json!([describe(&self.imports)?, describe(&self.exports)?]).to_string())
    }

    fn all<'a>(&self, types: impl IntoIterator<Item = &'a Type>) -> Result<Vec<Value>> {
        types.into_iter().map(|ty| self.one(ty)).collect()
    }

    fn optional(&self, ty: &Option<Type>) -> Result<Value> {
        ty.as_ref().map_or(Ok(Value::Null), |ty| self.one(ty))
    }

    fn one(&self, ty: &Type) -> Result<Value> {
        let Type::Id(id) = ty else {
            return Ok(json!(format!("{ty:?}").to_lowercase()));
        };
        Ok(match &self.resolve.types[*id].kind {
            TypeDefKind::Type(ty) => self.one(ty)?,
            TypeDefKind::List(item) => json!(["list", self.one(item)?]),
            TypeDefKind::Option(item) => json!(["option", self.one(item)?]),
            TypeDefKind::Tuple(tuple) => json!(["record", self.all(&tuple.types)?]),
            TypeDefKind::Record(record) => {
                json!([
                    "record",
                    self.all(record.fields.iter().map(|field| &field.ty))?
                ])
            }
            TypeDefKind::Enum(cases) => {
                json!([
                    "enum",
                    Vec::from_iter(cases.cases.iter().map(|case| &case.name))
                ])
            }
            TypeDefKind::Result(result) => {
                let (ok, err) = (self.optional(&result.ok)?, self.optional(&result.err)?);
                json!(["variant", [["ok", ok], ["err", err]]])
            }
            TypeDefKind::Variant(variant) => {
                let cases = variant.cases.iter();
                let cases = cases.map(|case| Ok(json!([case.name, self.optional(&case.ty)?])));
                json!(["variant", cases.collect::<Result<Vec<_>>>()?])
            }
            other => bail!("a {} cannot be passed to Python", other.as_str()),
        })
    }
}

fn items<'a>(
    resolve: &Resolve,
    interfaces: impl Iterator<Item = &'a WorldItem>,
    side: AbiVariant,
) -> Result<Vec<Item>> {
    let mut items = Vec::new();
    for item in interfaces {
        let WorldItem::Interface { id, .. } = item else {
            bail!("the world may hold only interfaces");
        };
        let interface = &resolve.interfaces[*id];
        for (name, function) in &interface.functions {
            let signature = resolve.wasm_signature(side, function);
            ensure!(!signature.indirect_params, "{name} has too many parameters");
            let flat = |types: &[WasmType]| -> Result<Vec<_>> {
                let flat = |ty: &WasmType| match ty {
                    WasmType::I64 | WasmType::PointerOrI64 => Ok(ValType::I64),
                    WasmType::F32 | WasmType::F64 => bail!("{name} has a float outside a list"),
                    _ => Ok(ValType::I32),
                };
                types.iter().map(flat).collect()
            };
            items.push(Item {
                interface: resolve.id_of(*id).unwrap_or_default(),
                short_name: format!("{}#{name}", interface.name.as_deref().unwrap_or_default()),
                function: function.clone(),
                flat: FuncType::new(flat(&signature.params)?, flat(&signature.results)?),
            });
        }
    }
    Ok(items)
}
