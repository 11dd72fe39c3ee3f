//! Core types, from the parser's form to the encoder's.

use anyhow::{Result, bail};
use wasm_encoder::{RefType, TableType, TypeSection};
use wasmparser::{FuncType, ValType};

pub fn table_type(size: usize) -> TableType {
    TableType {
        element_type: RefType::FUNCREF,
        table64: false,
        minimum: size as u64,
        maximum: Some(size as u64),
        shared: false,
    }
}

pub fn type_section(types: &[FuncType]) -> Result<TypeSection> {
    let mut section = TypeSection::new();
    for ty in types {
        (section.ty()).function(value_types(ty.params())?, value_types(ty.results())?);
    }
    Ok(section)
}

pub(crate) fn value_types(types: &[ValType]) -> Result<Vec<wasm_encoder::ValType>> {
    types.iter().copied().map(value_type).collect()
}

pub fn value_type(ty: ValType) -> Result<wasm_encoder::ValType> {
    Ok(match ty {
        ValType::I32 => wasm_encoder::ValType::I32,
        ValType::I64 => wasm_encoder::ValType::I64,
        ValType::F32 => wasm_encoder::ValType::F32,
        ValType::F64 => wasm_encoder::ValType::F64,
        ValType::V128 => wasm_encoder::ValType::V128,
        ValType::Ref(_) => bail!("it passes references, as code for JavaScript does"),
    })
}
