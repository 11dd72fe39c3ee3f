//! Writes the one core module. Only the functions that can be reached go into it.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result};
use mrhost_component::{World, table_type, type_section};
use wasm_encoder::{
    CodeSection, ConstExpr, ElementSection, Elements, ExportKind, ExportSection, FunctionSection,
    GlobalSection, GlobalType, InstructionSink, MemArg, MemorySection, MemoryType, Module, NameMap,
    NameSection, TableSection,
};
use wasmparser::{FuncType, ValType};

use super::layout::{Global, IMAGE_START, PAGE};
use super::library::{Library, Origin};
use super::rewrite::rewrite;
use super::symbols::{Function, Symbols};

pub(super) const STACK_POINTER: u32 = 0;
/// This table holds the host's functions. The component fills it once the memory exists.
const HOST_TABLE: u32 = 3;

/// C extensions often declare a method or a getter with fewer parameters than CPython passes.
/// Native code forgives that, and `call_indirect` does not. So calls with two and with three
/// pointers go through tables of their own, which hold an adapter for each such function.
pub(super) fn table_for(ty: &FuncType) -> u32 {
    match pointer_count(ty) {
        Some(2) => 1,
        Some(3) => 2,
        _ => 0,
    }
}

/// Counts the parameters of a function that takes only pointers and returns one.
fn pointer_count(ty: &FuncType) -> Option<usize> {
    let is_plain =
        ty.results() == [ValType::I32] && ty.params().iter().all(|ty| *ty == ValType::I32);
    is_plain.then_some(ty.params().len())
}

pub(super) struct Core<'a> {
    pub libraries: &'a [Library<'a>],
    pub globals: &'a [Vec<Global>],
    symbols: &'a Symbols<'a>,
    world: &'a World,
    /// This is the address of the runtime's `mrhost_arguments`.
    arguments: u32,
    functions: Numbered<Function>,
    types: Numbered<FuncType>,
    /// The imports are in the order of the host's table.
    pub imports: Vec<(String, String, FuncType)>,
    /// The runtime exports these for compiled code.
    pub shared: Vec<(String, FuncType)>,
}

/// Gives each new item the next number.
struct Numbered<T> {
    items: Vec<T>,
    numbers: HashMap<T, u32>,
}

impl<T: Clone + Eq + std::hash::Hash> Numbered<T> {
    fn new() -> Self {
        Self {
            items: Vec::new(),
            numbers: HashMap::new(),
        }
    }

    fn number(&mut self, item: &T) -> u32 {
        self.numbers.get(item).copied().unwrap_or_else(|| {
            self.numbers.insert(item.clone(), self.items.len() as u32);
            self.items.push(item.clone());
            self.items.len() as u32 - 1
        })
    }
}

impl<'a> Core<'a> {
    pub(super) fn new(
        libraries: &'a [Library<'a>],
        symbols: &'a Symbols<'a>,
        globals: &'a [Vec<Global>],
        world: &'a World,
        arguments: u32,
    ) -> Self {
        Self {
            libraries,
            globals,
            symbols,
            world,
            arguments,
            functions: Numbered::new(),
            types: Numbered::new(),
            imports: Vec::new(),
            shared: Vec::new(),
        }
    }

    pub(super) fn type_index(&mut self, ty: &FuncType) -> u32 {
        self.types.number(ty)
    }

    pub(super) fn index_at(&mut self, number: usize, caller: u32, index: u32) -> u32 {
        (self.functions).number(&self.symbols.called(number, caller, index))
    }

    pub(super) fn encode(&mut self, table: &[Option<Function>]) -> Result<Vec<u8>> {
        let mut exports = ExportSection::new();
        exports.export("memory", ExportKind::Memory, 0);
        exports.export("host", ExportKind::Table, HOST_TABLE);
        for name in ["cabi_realloc", "mrhost_start"] {
            exports.export(name, ExportKind::Func, self.runtime_function(name)?);
        }
        let runtime = &self.libraries[0];
        for (name, index) in BTreeMap::from_iter(&runtime.exported_functions) {
            if name.starts_with("rt_") {
                exports.export(name, ExportKind::Func, self.runtime_function(name)?);
                (self.shared).push((name.to_string(), runtime.type_of(*index).clone()));
            }
        }
        for (number, export) in self.world.exports.iter().enumerate() {
            let name = export.core_name();
            let function = self.symbols.exported(&name);
            let index = (self.functions).number(&function.unwrap_or(Function::Export(number)));
            exports.export(&name, ExportKind::Func, index);
        }
        let mut elements = ElementSection::new();
        for (table_index, count) in (0..).zip([None, Some(2), Some(3)]) {
            let null = Function::Missing("a null pointer".into(), FuncType::new([], []));
            let entries: Vec<_> = (table.iter().skip(1))
                .map(|entry| {
                    let adapted = self.adapted(entry.as_ref().unwrap_or(&null), count);
                    self.functions.number(&adapted)
                })
                .collect();
            let entries = Elements::Functions(Cow::Owned(entries));
            elements.active(Some(table_index), &ConstExpr::i32_const(1), entries);
        }

        let (mut functions, mut code) = (FunctionSection::new(), CodeSection::new());
        let mut names = NameMap::new();
        // The list grows as it is walked, because each body may call functions that are new to it.
        while let Some(function) = self.functions.items.get(code.len() as usize).cloned() {
            let (name, ty, body) = self.define(&function)?;
            names.append(code.len(), &name);
            functions.function(self.type_index(&ty));
            code.raw(&body);
        }

        let mut tables = TableSection::new();
        for size in [table.len(), table.len(), table.len(), self.imports.len()] {
            tables.table(table_type(size));
        }
        let mut memories = MemorySection::new();
        memories.memory(MemoryType {
            minimum: (IMAGE_START / PAGE).into(),
            maximum: None,
            memory64: false,
            shared: false,
            page_size_log2: None,
        });
        let mut globals = GlobalSection::new();
        let stack_pointer = GlobalType {
            val_type: wasm_encoder::ValType::I32,
            mutable: true,
            shared: false,
        };
        globals.global(stack_pointer, &ConstExpr::i32_const(IMAGE_START as i32));
        let mut name_section = NameSection::new();
        name_section.functions(&names);
        let mut module = Module::new();
        (module.section(&type_section(&self.types.items)?))
            .section(&functions)
            .section(&tables)
            .section(&memories)
            .section(&globals)
            .section(&exports)
            .section(&elements)
            .section(&code)
            .section(&name_section);
        Ok(module.finish())
    }

    fn runtime_function(&mut self, name: &str) -> Result<u32> {
        let function = self.symbols.exported(name);
        let function = function.with_context(|| format!("the runtime has no {name}"))?;
        Ok(self.functions.number(&function))
    }

    fn adapted(&self, function: &Function, count: Option<usize>) -> Function {
        let own = self.symbols.type_of(function).and_then(pointer_count);
        match (function, own, count) {
            (Function::Defined(number, _), Some(own @ ..=3), Some(count))
                if own != count && self.libraries[*number].origin != Origin::System =>
            {
                Function::Adapter(count, Box::new(function.clone()))
            }
            _ => function.clone(),
        }
    }

    /// Returns a function's name, type and body.
    fn define(&mut self, function: &Function) -> Result<(String, FuncType, Vec<u8>)> {
        // The first byte says that the function has no locals.
        let mut body = vec![0];
        let mut code = InstructionSink::new(&mut body);
        let (name, ty) = match function {
            Function::Defined(number, index) => {
                let library = &self.libraries[*number];
                let source = library.body(*index).context("an import is exported")?;
                let body = rewrite(self, *number, *index, source);
                let body = body.with_context(|| library.path.clone())?;
                let file = library.path.rsplit('/').next().unwrap_or_default();
                let name = library.names.get(index).copied().unwrap_or(file);
                return Ok((name.into(), library.type_of(*index).clone(), body));
            }
            Function::Host(interface, name, ty) => {
                for parameter in 0..ty.params().len() as u32 {
                    code.local_get(parameter);
                }
                code.i32_const(self.imports.len() as i32);
                code.call_indirect(HOST_TABLE, self.type_index(ty));
                (self.imports).push((interface.clone(), name.clone(), ty.clone()));
                (name.clone(), ty.clone())
            }
            Function::Missing(name, ty) => {
                code.unreachable();
                (format!("{name}, which the sandbox lacks"), ty.clone())
            }
            Function::Adapter(count, target) => {
                let taken = self.symbols.type_of(target).and_then(pointer_count);
                for parameter in 0..taken.unwrap_or(0) {
                    match parameter < *count {
                        true => code.local_get(parameter as u32),
                        false => code.i32_const(0),
                    };
                }
                code.call(self.functions.number(target));
                let ty = FuncType::new(vec![ValType::I32; *count], [ValType::I32]);
                ("adapter".into(), ty)
            }
            Function::Export(number) => self.define_export(*number, &mut code)?,
            Function::Import(number) => self.define_import(*number, &mut code),
        };
        code.end();
        Ok((name, ty, body))
    }

    fn slot(&self, index: u32) -> MemArg {
        MemArg {
            offset: (self.arguments + 8 * index).into(),
            align: 3,
            memory_index: 0,
        }
    }

    fn define_export(
        &mut self,
        number: usize,
        code: &mut InstructionSink<'_>,
    ) -> Result<(String, FuncType)> {
        let export = &self.world.exports[number];
        for (index, ty) in (0..).zip(export.flat.params()) {
            code.i32_const(0).local_get(index);
            if *ty == ValType::I32 {
                code.i64_extend_i32_u();
            }
            code.i64_store(self.slot(index));
        }
        code.i32_const(number as i32);
        code.call(self.runtime_function("mrhost_export")?);
        if export.flat.results().is_empty() {
            code.drop();
        }
        Ok((export.short_name.clone(), export.flat.clone()))
    }

    fn define_import(
        &mut self,
        number: usize,
        code: &mut InstructionSink<'_>,
    ) -> (String, FuncType) {
        let import = &self.world.imports[number];
        let (interface, name) = (import.interface.clone(), import.function.name.clone());
        code.i32_const(0);
        for (index, ty) in (0..).zip(import.flat.params()) {
            code.i32_const(0).i64_load(self.slot(index));
            if *ty == ValType::I32 {
                code.i32_wrap_i64();
            }
        }
        code.call((self.functions).number(&Function::Host(interface, name, import.flat.clone())));
        match import.flat.results() {
            [] => code.drop(),
            [ValType::I32] => code.i64_extend_i32_u().i64_store(self.slot(0)),
            _ => code.i64_store(self.slot(0)),
        };
        (import.short_name.clone(), FuncType::new([], []))
    }
}
