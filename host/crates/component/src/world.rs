//! The functions of the guest's WIT world.

use anyhow::{Result, bail, ensure};
use wasmparser::{FuncType, ValType};
use wit_parser::abi::{AbiVariant, WasmType};
use wit_parser::{Function, Resolve, WorldItem};

pub struct World {
    pub resolve: Resolve,
    /// The functions of one interface are next to each other.
    pub imports: Vec<Item>,
    pub exports: Vec<Item>,
}

pub struct Item {
    /// This looks like `mrhost:job/context@1.0.0`.
    pub interface: String,
    /// This looks like `context#write`.
    pub short_name: String,
    pub function: Function,
    /// This is the function's core type, which has only integers.
    pub flat: FuncType,
}

impl Item {
    pub fn core_name(&self) -> String {
        format!("{}#{}", self.interface, self.function.name)
    }
}

impl World {
    /// `guest` has one world, which may name the interfaces of `contract`.
    pub fn parse(contract: &str, guest: &str) -> Result<Self> {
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
