//! Edits a core module, without decoding its code or renumbering its functions.

use std::borrow::Cow;
use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use wasm_encoder::{
    ConstExpr, Encode, ExportKind, Function, GlobalType, InstructionSink, RawSection, SectionId,
    ValType,
};
use wasmparser::{
    BinaryReader, ExternalKind, FuncType, KnownCustom, Name, Parser, Payload, TypeRef,
};

use crate::{CoreModule, table_type};

/// The binary format has its sections in this order.
const ORDER: [SectionId; 12] = {
    use SectionId::*;
    [
        Type, Import, Function, Table, Memory, Global, Export, Start, Element, DataCount, Code,
        Data,
    ]
};

#[derive(Default)]
pub(super) struct Module<'a> {
    /// Each section is a number and then its items, so an item can be appended.
    sections: BTreeMap<u8, (u32, Vec<u8>)>,
    types: Vec<FuncType>,
    /// These are the type and body of each function. An import has no body until it is defined.
    functions: Vec<(u32, Cow<'a, [u8]>)>,
    /// These are the interface and name of each of the first functions.
    pub imports: Vec<(&'a str, &'a str)>,
    /// The functions that are still the host's go in this table.
    host: Vec<(String, String, FuncType)>,
    exports: Vec<(&'a str, ExportKind, u32)>,
    pub function_names: Vec<(&'a str, u32)>,
    global_names: Vec<(&'a str, u32)>,
    /// These are the address and bytes of each data segment.
    pub data: Vec<(i32, &'a [u8])>,
    pub custom_sections: Vec<(&'a str, &'a [u8])>,
}

impl<'a> Module<'a> {
    pub(super) fn parse(bytes: &'a [u8]) -> Result<Self> {
        let mut module = Self::default();
        let mut bodies = 0;
        for payload in Parser::new(0).parse_all(bytes) {
            let payload = payload?;
            if let Some((id, range)) = payload.as_section().filter(|(id, _)| *id != 0) {
                let mut reader = BinaryReader::new(&bytes[range], 0);
                let count = reader.read_var_u32()?;
                let items = reader.read_bytes(reader.bytes_remaining())?;
                module.sections.insert(id, (count, items.into()));
            }
            if let Payload::CodeSectionEntry(body) = payload {
                let function = module.functions.get_mut(module.imports.len() + bodies);
                function.context("a body has no type")?.1 = body.as_bytes().into();
                bodies += 1;
            } else {
                module.read(payload)?;
            }
        }
        Ok(module)
    }

    fn read(&mut self, payload: Payload<'a>) -> Result<()> {
        match payload {
            Payload::TypeSection(types) => {
                self.types = types
                    .into_iter_err_on_gc_types()
                    .collect::<Result<_, _>>()?;
            }
            Payload::ImportSection(imports) => {
                self.sections.remove(&SectionId::Import.into());
                for import in imports.into_imports() {
                    let import = import?;
                    match import.ty {
                        TypeRef::Func(ty) => {
                            self.functions.push((ty, Cow::default()));
                            self.imports.push((import.module, import.name));
                        }
                        TypeRef::Memory(_) => {
                            // This is a memory with no maximum, of at least no pages.
                            let memory = Raw(&[2, 0, 0]);
                            let item: [&dyn Encode; 3] = [&import.module, &import.name, &memory];
                            self.append(SectionId::Import, &item);
                        }
                        _ => bail!("it imports {}, which is no function", import.name),
                    }
                }
            }
            Payload::FunctionSection(types) => {
                for ty in types {
                    self.functions.push((ty?, Cow::default()));
                }
            }
            Payload::ExportSection(exports) => {
                for export in exports {
                    let export = export?;
                    let kind = match export.kind {
                        ExternalKind::Func => ExportKind::Func,
                        ExternalKind::Memory => ExportKind::Memory,
                        _ => continue,
                    };
                    self.exports.push((export.name, kind, export.index));
                }
            }
            Payload::DataSection(segments) => {
                for segment in segments {
                    let segment = segment?;
                    if let wasmparser::DataKind::Active { offset_expr, .. } = segment.kind
                        && let wasmparser::Operator::I32Const { value } =
                            offset_expr.get_operators_reader().read()?
                    {
                        self.data.push((value, segment.data));
                    }
                }
            }
            Payload::CustomSection(section) => {
                self.custom_sections.push((section.name(), section.data()));
                if let KnownCustom::Name(subsections) = section.as_known() {
                    for subsection in subsections {
                        self.read_names(subsection?)?;
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn read_names(&mut self, subsection: Name<'a>) -> Result<()> {
        let (list, names) = match subsection {
            Name::Function(names) => (&mut self.function_names, names),
            Name::Global(names) => (&mut self.global_names, names),
            _ => return Ok(()),
        };
        for naming in names {
            let naming = naming?;
            list.push((naming.name, naming.index));
        }
        Ok(())
    }

    /// Adds an item that is made of `parts` to a section, and returns its index there.
    fn append(&mut self, section: SectionId, parts: &[&dyn Encode]) -> u32 {
        let (count, items) = self.sections.entry(section.into()).or_default();
        parts.iter().for_each(|part| part.encode(items));
        *count += 1;
        *count - 1
    }

    pub(super) fn function_named(&self, name: &str) -> Result<u32> {
        find(&self.function_names, name)
    }

    pub(super) fn global_named(&self, name: &str) -> Result<u32> {
        find(&self.global_names, name)
    }

    pub(super) fn exported(&self, name: &str) -> Result<u32> {
        let export = self.exports.iter().find(|export| export.0 == name);
        Ok(export.with_context(|| format!("it lacks {name}"))?.2)
    }

    /// Adds a variable that starts as 0.
    pub(super) fn add_global(&mut self, val_type: ValType) -> u32 {
        let ty = GlobalType {
            val_type,
            mutable: true,
            shared: false,
        };
        let zero = match val_type {
            ValType::I64 => ConstExpr::i64_const(0),
            _ => ConstExpr::i32_const(0),
        };
        self.append(SectionId::Global, &[&ty, &zero])
    }

    pub(super) fn define(&mut self, function: u32, write: impl FnOnce(&mut InstructionSink<'_>)) {
        let mut body = Function::new([]);
        write(&mut body.instructions());
        body.instructions().end();
        self.functions[function as usize].1 = body.into_raw_body().into();
    }

    /// Gives `function` a new body. `write` gets a function that writes a call of the old one,
    /// with the same arguments.
    pub(super) fn surround(
        &mut self,
        function: u32,
        write: impl FnOnce(&mut InstructionSink<'_>, &dyn Fn(&mut InstructionSink<'_>)),
    ) {
        let (old, count) = (self.functions.len() as u32, self.parameters(function));
        self.functions
            .push(self.functions[function as usize].clone());
        let call = |code: &mut InstructionSink<'_>| {
            pass_on(code, count).call(old);
        };
        self.define(function, |code| write(code, &call));
    }

    fn type_of(&self, function: u32) -> &FuncType {
        &self.types[self.functions[function as usize].0 as usize]
    }

    fn parameters(&self, function: u32) -> u32 {
        self.type_of(function).params().len() as u32
    }

    /// Defines each import that has no body yet as a call through the table `host`.
    pub(super) fn call_imports_through_table(&mut self) {
        let tables = self.sections.get(&SectionId::Table.into());
        let table = tables.map_or(0, |(count, _)| *count);
        for (function, (interface, name)) in (0..).zip(self.imports.clone()) {
            let (ty, body) = &self.functions[function as usize];
            if !body.is_empty() {
                continue;
            }
            let (ty, slot, count) = (*ty, self.host.len() as i32, self.parameters(function));
            self.define(function, |code| {
                pass_on(code, count)
                    .i32_const(slot)
                    .call_indirect(table, ty);
            });
            let ty = self.type_of(function).clone();
            self.host.push((interface.into(), name.into(), ty));
        }
        self.append(SectionId::Table, &[&table_type(self.host.len())]);
        self.exports.push(("host", ExportKind::Table, table));
    }

    /// `start` writes the body of `mrhost_start`.
    pub(super) fn finish(mut self, start: impl FnOnce(&mut InstructionSink<'_>)) -> CoreModule {
        // This is the type of a function with no parameter and no result.
        let ty = self.append(SectionId::Type, &[&Raw(&[0x60, 0, 0])]);
        let function = self.functions.len() as u32;
        self.functions.push((ty, Cow::default()));
        self.define(function, start);
        (self.exports).push(("mrhost_start", ExportKind::Func, function));

        for section in [SectionId::Function, SectionId::Export, SectionId::Code] {
            self.sections.remove(&section.into());
        }
        for (ty, body) in std::mem::take(&mut self.functions) {
            self.append(SectionId::Function, &[&ty]);
            self.append(SectionId::Code, &[&&*body]);
        }
        for (name, kind, index) in std::mem::take(&mut self.exports) {
            self.append(SectionId::Export, &[&name, &kind, &index]);
        }

        let mut module = wasm_encoder::Module::new();
        for id in ORDER.map(u8::from) {
            if let Some((count, items)) = self.sections.get(&id) {
                let mut data = Vec::new();
                count.encode(&mut data);
                data.extend(items);
                module.section(&RawSection { id, data: &data });
            }
        }
        // Backtraces and profiles show the functions' names.
        for (name, data) in self.custom_sections.iter().filter(|it| it.0 == "name") {
            let (name, data) = (Cow::from(*name), Cow::from(*data));
            module.section(&wasm_encoder::CustomSection { name, data });
        }
        CoreModule {
            bytes: module.finish(),
            imports: self.host,
            shared: Vec::new(),
        }
    }
}

/// Bytes that are encoded already.
struct Raw(&'static [u8]);

impl Encode for Raw {
    fn encode(&self, sink: &mut Vec<u8>) {
        sink.extend(self.0);
    }
}

fn find(names: &[(&str, u32)], name: &str) -> Result<u32> {
    let found = names.iter().find(|(other, _)| *other == name);
    Ok(found.with_context(|| format!("it lacks {name}"))?.1)
}

fn pass_on<'a, 'b>(code: &'a mut InstructionSink<'b>, count: u32) -> &'a mut InstructionSink<'b> {
    (0..count).fold(code, InstructionSink::local_get)
}
