//! Gives each library its place in memory and in the table, and does its relocations at once.
//! Every global but the stack pointer then has a value that is known.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result, bail, ensure};
use wasmparser::{ConstExpr, Operator, OperatorsReader};

use super::library::{Import, Library, Origin};
use super::symbols::{Function, Symbols};

/// The stack lies below this address, and overflows into a trap. The runtime's start.c knows it.
pub(super) const IMAGE_START: u32 = 1 << 20;
pub(super) const PAGE: u32 = 64 << 10;
const MAX_IMAGE: u32 = 1 << 30;
/// This much memory is reserved for the runtime's `mrhost_symbols` and its strings.
const SYMBOL_BYTES: u32 = 256 << 10;

/// A variable that no library has gets this address. It lies past the memory, so a read traps.
const NOWHERE: u32 = 0xfff0_0000;

/// A global's value, or none for the stack pointer.
pub(super) type Global = Option<u32>;

pub(super) struct Layout<'a> {
    libraries: &'a [Library<'a>],
    symbols: &'a Symbols<'a>,
    /// This is the memory from [`IMAGE_START`] on, in whole pages.
    pub image: Vec<u8>,
    pub table: Vec<Option<Function>>,
    pub globals: Vec<Vec<Global>>,
    /// Each library's data and table entries start at these places.
    bases: Vec<(u32, u32)>,
    slots: HashMap<Function, u32>,
    symbol_table: u32,
}

impl<'a> Layout<'a> {
    pub(super) fn new(libraries: &'a [Library<'a>], symbols: &'a Symbols<'a>) -> Result<Self> {
        // The first entries of the table stay null, as a null pointer and SIG_IGN must.
        let (mut address, mut slot) = (IMAGE_START, 2);
        let mut bases = Vec::new();
        for library in libraries {
            address = address.next_multiple_of(16 << library.needs.memory_alignment);
            bases.push((address, slot));
            address += library.needs.memory_size;
            slot += library.needs.table_size;
            ensure!(address < MAX_IMAGE && slot < 1 << 19, "they are too large");
        }
        let symbol_table = address.next_multiple_of(16);
        let end = (symbol_table + SYMBOL_BYTES + PAGE).next_multiple_of(PAGE);
        let mut layout = Self {
            libraries,
            symbols,
            image: vec![0; (end - IMAGE_START) as usize],
            table: vec![None; slot as usize],
            globals: vec![Vec::new(); libraries.len()],
            bases,
            slots: HashMap::new(),
            symbol_table,
        };
        // A function must have only one address, so all tables are filled before any relocation.
        for step in [Self::fill_table, Self::relocate] {
            for (number, library) in libraries.iter().enumerate() {
                step(&mut layout, number).with_context(|| library.path.clone())?;
            }
        }
        Ok(layout)
    }

    fn fill_table(&mut self, number: usize) -> Result<()> {
        let library = &self.libraries[number];
        let (memory_base, table_base) = self.bases[number];
        self.globals[number] = (library.global_imports.iter())
            .map(|import| match import.name {
                "__stack_pointer" => None,
                "__memory_base" => Some(memory_base),
                "__table_base" => Some(table_base),
                _ => Some(0),
            })
            .collect();
        for (offset, items) in &library.elements {
            for (slot, index) in (self.constant(number, offset)?..u32::MAX).zip(items) {
                let function = self.symbols.at(number, *index);
                self.slots.entry(function.clone()).or_insert(slot);
                let entry = self.table.get_mut(slot as usize);
                *entry.context("an element lies outside the table")? = Some(function);
            }
        }
        Ok(())
    }

    fn relocate(&mut self, number: usize) -> Result<()> {
        let library = &self.libraries[number];
        let mut missing = Vec::new();
        for (index, &Import { module, name }) in library.global_imports.iter().enumerate() {
            let found = match module {
                "GOT.mem" => self.address(number, name)?,
                "GOT.func" => (self.symbols.named(number, name)).map(|found| self.slot(found)),
                _ => continue,
            };
            missing.extend(found.is_none().then_some(name));
            let is_needed = module == "GOT.mem" && !library.weak_imports.contains(name);
            let absent = if is_needed { NOWHERE } else { 0 };
            self.globals[number][index] = Some(found.unwrap_or(absent));
        }
        for (index, import) in (0..).zip(&library.function_imports) {
            let is_missing = matches!(self.symbols.at(number, index), Function::Missing(..));
            missing.extend(is_missing.then_some(import.name));
        }
        // A C++ library that throws only for bad arguments is still of use.
        missing.retain(|name| !library.weak_imports.contains(name) && !name.starts_with("__cxa_"));
        if library.origin == Origin::Source && !missing.is_empty() {
            missing.truncate(8);
            bail!("it needs {}, which the sandbox lacks", missing.join(", "));
        }

        for initial in &library.globals {
            let value = self.constant(number, initial)?;
            self.globals[number].push(Some(value));
        }
        for (offset, bytes) in &library.data {
            let address = self.constant(number, offset)?;
            self.write(address, bytes)?;
        }
        let relocations = library.exported_functions.get("__wasm_apply_data_relocs");
        for function in library.start.iter().chain(relocations) {
            self.call(number, *function, 0)?;
        }
        Ok(())
    }

    /// Returns the address of a variable that the library `number` names.
    pub(super) fn address(&mut self, number: usize, name: &str) -> Result<Option<u32>> {
        match name {
            "mrhost_symbols" => return Ok(Some(self.symbol_table)),
            "__heap_base" => return Ok(Some(self.symbol_table + SYMBOL_BYTES)),
            "__heap_end" => return Ok(Some(IMAGE_START + self.image.len() as u32)),
            "__stack_high" => return Ok(Some(IMAGE_START)),
            "__stack_low" => return Ok(Some(0)),
            _ => {}
        }
        let libraries = self.libraries;
        let user = &libraries[number];
        // Emscripten gives all modules the first copy of a variable, and NumPy counts on that for
        // its error flags. Other packages may mean something else by the same name.
        let own = (0..libraries.len()).filter(|owner| match user.origin {
            Origin::System => false,
            Origin::Wheel => libraries[*owner].package == user.package,
            Origin::Source => *owner == number,
        });
        let found = own.chain(0..libraries.len()).find_map(|owner| {
            let library = &libraries[owner];
            let index = *library.exported_data.get(name)? as usize;
            let defined = index.checked_sub(library.global_imports.len())?;
            Some((owner, &library.globals[defined]))
        });
        let Some((owner, offset)) = found else {
            return Ok(None);
        };
        let offset = self.constant(owner, offset)?;
        Ok(Some(self.bases[owner].0.wrapping_add(offset)))
    }

    pub(super) fn slot(&mut self, function: Function) -> u32 {
        *self.slots.entry(function.clone()).or_insert_with(|| {
            self.table.push(Some(function));
            self.table.len() as u32 - 1
        })
    }

    /// Fills the runtime's `mrhost_symbols`. Each entry is a library, a name and a function.
    pub(super) fn list(&mut self, entries: Vec<(&str, &str, Function)>) -> Result<()> {
        let first_string = self.symbol_table + 12 * (entries.len() as u32 + 1);
        let (mut words, mut strings) = (Vec::new(), Vec::new());
        for (library, name, function) in entries {
            for text in [library, name] {
                words.push(first_string + strings.len() as u32);
                strings.extend(text.bytes().chain([0]));
            }
            words.push(self.slot(function));
        }
        words.extend([0; 3]);
        let bytes = [bytemuck::cast_slice(&words), &strings[..]].concat();
        ensure!(bytes.len() <= SYMBOL_BYTES as usize, "they are too many");
        self.write(self.symbol_table, &bytes)
    }

    fn write(&mut self, address: u32, bytes: &[u8]) -> Result<()> {
        let start = address.wrapping_sub(IMAGE_START) as usize;
        let place = self.image.get_mut(start..start + bytes.len());
        let place = place.context("its data lies outside its memory")?;
        place.copy_from_slice(bytes);
        Ok(())
    }

    fn constant(&mut self, number: usize, expression: &ConstExpr<'_>) -> Result<u32> {
        let value = self.evaluate(number, expression.get_operators_reader(), 1)?;
        value.context("a global has no value")
    }

    fn call(&mut self, number: usize, function: u32, depth: u32) -> Result<()> {
        let body = self.libraries[number].body(function).filter(|_| depth < 2);
        let body = body.context("its relocations call another function")?;
        self.evaluate(number, body.get_operators_reader()?, depth)?;
        Ok(())
    }

    /// Runs the straight-line code that linkers write for relocations.
    fn evaluate(
        &mut self,
        number: usize,
        code: OperatorsReader<'_>,
        depth: u32,
    ) -> Result<Option<u32>> {
        let (mut stack, mut locals) = (Vec::<u32>::new(), HashMap::new());
        let mut called = HashSet::new();
        for operator in code {
            let mut pop = || stack.pop().context("its relocations are not understood");
            let value = match operator? {
                Operator::I32Const { value } => value as u32,
                Operator::I64Const { value: 0 } => 0,
                Operator::V128Const { value } if value.i128() == 0 => 0,
                Operator::I32Add => pop()?.wrapping_add(pop()?),
                Operator::I32Sub => pop()?.wrapping_neg().wrapping_add(pop()?),
                Operator::GlobalGet { global_index } => {
                    let global = self.globals[number].get(global_index as usize);
                    (global.copied().flatten()).context("its relocations use the stack")?
                }
                Operator::LocalGet { local_index } => *locals.get(&local_index).unwrap_or(&0),
                Operator::LocalTee { local_index } => {
                    locals.insert(local_index, pop()?);
                    locals[&local_index]
                }
                other => {
                    match other {
                        Operator::LocalSet { local_index } => {
                            locals.insert(local_index, pop()?);
                        }
                        Operator::GlobalSet { global_index } => {
                            self.globals[number][global_index as usize] = Some(pop()?);
                        }
                        Operator::I32Store { memarg } => {
                            let (value, address) = (pop()?, pop()?);
                            let address = address.wrapping_add(memarg.offset as u32);
                            self.write(address, &value.to_le_bytes())?;
                        }
                        // These stores only write zeros to memory that is zero already.
                        Operator::I32Store8 { .. }
                        | Operator::I32Store16 { .. }
                        | Operator::I64Store { .. }
                        | Operator::V128Store { .. } => {
                            let (value, _address) = (pop()?, pop()?);
                            ensure!(value == 0, "its relocations are not understood");
                        }
                        Operator::MemoryFill { .. } => stack.clear(),
                        Operator::Call { function_index } if called.insert(function_index) => {
                            self.call(number, function_index, depth + 1)?;
                        }
                        Operator::Nop | Operator::End => {}
                        other => bail!("its relocations use {other:?}"),
                    }
                    continue;
                }
            };
            stack.push(value);
        }
        Ok(stack.pop())
    }
}
