//! Writes the component around a guest's core module, for its world and its WASI imports.

use std::borrow::Cow;
use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use wasm_encoder::{
    Alias, CanonicalFunctionSection, CanonicalOption, Component, ComponentAliasSection,
    ComponentExportKind as Kind, ComponentExportSection, ComponentImportSection,
    ComponentInstanceSection, ComponentOuterAliasKind, ComponentSectionId, ComponentTypeRef,
    ComponentTypeSection, ComponentValType, ConstExpr, CoreTypeSection, ElementSection, Elements,
    EntityType, ExportKind, ImportSection, InstanceSection, InstanceType, MemoryType, Module,
    ModuleArg, ModuleType, PrimitiveValType, RawSection, StartSection, TypeBounds,
};
use wasmparser::{BinaryReader, ComponentTypeDeclaration, FuncType, Parser, Payload};
use wit_parser::{Function, Type, TypeDefKind, TypeId};

use super::types::{table_type, type_section, value_types};
use super::world::{Item, World};

/// The first core instance is the guest, and the first core function is its allocator.
const GUEST: u32 = 0;
const GUEST_ALLOCATOR: u32 = 0;
/// Modules import WASI preview 1 under this name.
const PREVIEW1: &str = "wasi_snapshot_preview1";

/// A guest may import functions under this name. They come from a core module that the component
/// imports under the same name, which gets the guest's memory and `shared` functions as `RUNTIME`.
const COMPILED: &str = "compiled-code";
const RUNTIME: &str = "runtime";

/// A module that exports its table `host`, and a function `mrhost_start` to call once that is full.
pub struct CoreModule {
    pub bytes: Vec<u8>,
    /// These are the interface, name and type of each function that the table must hold.
    pub imports: Vec<(String, String, FuncType)>,
    /// These are the names and types of the functions that it exports for compiled code.
    pub shared: Vec<(String, FuncType)>,
}

/// The `guest` exports `memory`, `cabi_realloc` and the world's functions. An `adapter` imports
/// that memory, and serves the guest's calls of preview 1. `wasi` is a `component-type` section
/// that declares the WASI interfaces which either of them calls.
pub fn wrap(
    world: &World,
    guest: &CoreModule,
    adapter: Option<&CoreModule>,
    wasi: &[u8],
) -> Result<Vec<u8>> {
    let mut builder = Builder {
        world,
        component: Component::new(),
        defined: HashMap::new(),
        imported: HashMap::new(),
        types: 0,
        functions: 0,
        instances: 0,
        modules: 0,
        core_instances: 0,
        core_functions: 0,
    };
    builder.import_wasi(wasi)?;
    for items in world.imports.chunk_by(|a, b| a.interface == b.interface) {
        builder.import(items)?;
    }
    builder.link(guest, adapter)?;
    for items in world.exports.chunk_by(|a, b| a.interface == b.interface) {
        builder.export(items)?;
    }
    Ok(builder.component.finish())
}

struct Builder<'a> {
    world: &'a World,
    component: Component,
    defined: HashMap<TypeId, ComponentValType>,
    /// This maps each interface to the index of its instance.
    imported: HashMap<&'a str, u32>,
    /// These count the indices of each sort that are taken.
    types: u32,
    functions: u32,
    instances: u32,
    modules: u32,
    core_instances: u32,
    core_functions: u32,
}

fn next(count: &mut u32) -> u32 {
    *count += 1;
    *count - 1
}

fn options(allocator: u32) -> [CanonicalOption; 3] {
    [
        CanonicalOption::UTF8,
        CanonicalOption::Memory(0),
        CanonicalOption::Realloc(allocator),
    ]
}

/// The adapter calls one interface by an earlier version than its world declares.
fn without_version(interface: &str) -> &str {
    interface
        .split_once('@')
        .map_or(interface, |(name, _)| name)
}

impl<'a> Builder<'a> {
    fn raw(&mut self, id: ComponentSectionId, data: &[u8]) {
        let id = id.into();
        self.component.section(&RawSection { id, data });
    }

    fn alias(&mut self, alias: Alias<'_>) {
        self.component
            .section(ComponentAliasSection::new().alias(alias));
    }

    /// Copies the declarations of WASI's world, which are encoded like the items of a section.
    fn import_wasi(&mut self, component_type: &'a [u8]) -> Result<()> {
        let section = Parser::new(0)
            .parse_all(component_type)
            .find_map(|payload| match payload {
                Ok(Payload::ComponentTypeSection(section)) => Some(section.range()),
                _ => None,
            });
        let bytes = &component_type[section.context("WASI has no world")?];
        let mut reader = BinaryReader::new(bytes, 0);
        // The section has one type: a component type that declares the world and exports it.
        ensure!(
            reader.read_bytes(5)? == [1, 0x41, 2, 1, 0x41],
            "WASI has an odd world"
        );
        for _ in 0..reader.read_var_u32()? {
            let start = reader.original_position();
            let id = match reader.read()? {
                ComponentTypeDeclaration::Type(_) => ComponentSectionId::Type,
                ComponentTypeDeclaration::Alias(_) => ComponentSectionId::Alias,
                ComponentTypeDeclaration::Import(import) => {
                    let name = without_version(import.name.name);
                    self.imported.insert(name, next(&mut self.instances));
                    ComponentSectionId::Import
                }
                _ => continue,
            };
            self.types += u32::from(id != ComponentSectionId::Import);
            // The count of items takes the place of the declaration's tag.
            let item = &bytes[start + 1..reader.original_position()];
            self.raw(id, &[&[1], item].concat());
        }
        Ok(())
    }

    fn import(&mut self, items: &'a [Item]) -> Result<()> {
        let mut instance = InstanceType::new();
        for (local, item) in (0..).zip(items) {
            instance.alias(Alias::Outer {
                kind: ComponentOuterAliasKind::Type,
                count: 1,
                index: self.function_type(&item.function)?,
            });
            instance.export(item.function.name.as_str(), ComponentTypeRef::Func(local));
        }
        (self.component).section(ComponentTypeSection::new().instance(&instance));
        let ty = ComponentTypeRef::Instance(next(&mut self.types));
        let name = items[0].interface.as_str();
        (self.component).section(ComponentImportSection::new().import(name, ty));
        self.imported
            .insert(without_version(name), next(&mut self.instances));
        Ok(())
    }

    fn link(&mut self, guest: &CoreModule, adapter: Option<&CoreModule>) -> Result<()> {
        self.instantiate(&guest.bytes, &[]);
        self.core_export(GUEST, ExportKind::Memory, "memory");
        self.core_function(GUEST, "cabi_realloc");
        let mut providers = HashMap::new();
        if let Some(adapter) = adapter {
            let instance = self.instantiate(&adapter.bytes, &[("env", GUEST)]);
            let allocator = self.core_function(instance, "cabi_import_realloc");
            self.start(instance, adapter, allocator, &providers)?;
            providers.insert(PREVIEW1, instance);
        }
        if !guest.shared.is_empty() {
            providers.insert(COMPILED, self.instantiate_compiled(guest)?);
        }
        self.start(GUEST, guest, GUEST_ALLOCATOR, &providers)
    }

    fn instantiate_compiled(&mut self, guest: &CoreModule) -> Result<u32> {
        let mut module = ModuleType::new();
        let memory = MemoryType {
            minimum: 0,
            maximum: None,
            memory64: false,
            shared: false,
            page_size_log2: None,
        };
        module.import(RUNTIME, "memory", memory.into());
        let declare = |module: &mut ModuleType, ty: &FuncType| -> Result<_> {
            (module.ty()).function(value_types(ty.params())?, value_types(ty.results())?);
            Ok(EntityType::Function(module.type_count() - 1))
        };
        for (name, ty) in &guest.shared {
            let function = declare(&mut module, ty)?;
            module.import(RUNTIME, name, function);
        }
        for (_, name, ty) in guest.imports.iter().filter(|import| import.0 == COMPILED) {
            let function = declare(&mut module, ty)?;
            module.export(name, function);
        }
        let mut types = CoreTypeSection::new();
        types.ty().module(&module);
        let ty = ComponentTypeRef::Module(0);
        (self.component.section(&types))
            .section(ComponentImportSection::new().import(COMPILED, ty));
        Ok(self.instantiate_last(&[(RUNTIME, GUEST)]))
    }

    /// Each argument is a name, and the core instance that the module imports by it.
    fn instantiate(&mut self, module: &[u8], arguments: &[(&str, u32)]) -> u32 {
        self.raw(ComponentSectionId::CoreModule, module);
        self.instantiate_last(arguments)
    }

    fn instantiate_last(&mut self, arguments: &[(&str, u32)]) -> u32 {
        let arguments = (arguments.iter()).map(|&(name, index)| (name, ModuleArg::Instance(index)));
        let module = next(&mut self.modules);
        (self.component).section(InstanceSection::new().instantiate(module, arguments));
        next(&mut self.core_instances)
    }

    /// Fills the table of the module's `instance` and starts it, by way of a second module.
    /// `providers` has the core instances that serve some of its interfaces.
    fn start(
        &mut self,
        instance: u32,
        module: &CoreModule,
        allocator: u32,
        providers: &HashMap<&str, u32>,
    ) -> Result<()> {
        let mut functions = Vec::new();
        for (number, (interface, name, _)) in module.imports.iter().enumerate() {
            let index = match providers.get(interface.as_str()) {
                Some(provider) => self.core_function(*provider, name),
                None => self.lower(interface, name, allocator)?,
            };
            functions.push((number.to_string(), ExportKind::Func, index));
        }
        (self.component).section(InstanceSection::new().export_items(functions));
        let arguments = [
            ("guest", instance),
            ("host", next(&mut self.core_instances)),
        ];
        self.instantiate(&starter(&module.imports)?, &arguments);
        Ok(())
    }

    /// Makes a core function of an imported one.
    fn lower(&mut self, interface: &str, name: &str, allocator: u32) -> Result<u32> {
        let instance = self.imported.get(without_version(interface));
        let instance = *instance.with_context(|| format!("{interface} is not in the world"))?;
        let mut canonical = CanonicalFunctionSection::new();
        let (kind, name) = if let Some(resource) = name.strip_prefix("[resource-drop]") {
            canonical.resource_drop(next(&mut self.types));
            (Kind::Type, resource)
        } else {
            canonical.lower(next(&mut self.functions), options(allocator));
            (Kind::Func, name)
        };
        self.alias(Alias::InstanceExport {
            instance,
            kind,
            name,
        });
        self.component.section(&canonical);
        Ok(next(&mut self.core_functions))
    }

    fn core_export(&mut self, instance: u32, kind: ExportKind, name: &str) {
        self.alias(Alias::CoreInstanceExport {
            instance,
            kind,
            name,
        });
    }

    fn core_function(&mut self, instance: u32, name: &str) -> u32 {
        self.core_export(instance, ExportKind::Func, name);
        next(&mut self.core_functions)
    }

    fn export(&mut self, items: &[Item]) -> Result<()> {
        let mut functions = Vec::new();
        for item in items {
            let ty = self.function_type(&item.function)?;
            let core = self.core_function(GUEST, &item.core_name());
            let options = options(GUEST_ALLOCATOR);
            (self.component).section(CanonicalFunctionSection::new().lift(core, ty, options));
            functions.push((
                item.function.name.as_str(),
                Kind::Func,
                next(&mut self.functions),
            ));
        }
        (self.component).section(ComponentInstanceSection::new().export_items(functions));
        let (name, instance) = (items[0].interface.as_str(), next(&mut self.instances));
        let mut exports = ComponentExportSection::new();
        (self.component).section(exports.export(name, Kind::Instance, instance, None));
        self.instances += 1;
        Ok(())
    }

    fn function_type(&mut self, function: &Function) -> Result<u32> {
        let types = self.all(function.params.iter().map(|parameter| &parameter.ty))?;
        let names = function
            .params
            .iter()
            .map(|parameter| parameter.name.as_str());
        let result = self.optional(&function.result)?;
        let mut section = ComponentTypeSection::new();
        section.function().params(names.zip(types)).result(result);
        self.component.section(&section);
        Ok(next(&mut self.types))
    }

    fn all<'t>(&mut self, types: impl Iterator<Item = &'t Type>) -> Result<Vec<ComponentValType>> {
        types.map(|ty| self.value_type(ty)).collect()
    }

    fn optional(&mut self, ty: &Option<Type>) -> Result<Option<ComponentValType>> {
        ty.as_ref().map(|ty| self.value_type(ty)).transpose()
    }

    fn value_type(&mut self, ty: &Type) -> Result<ComponentValType> {
        Ok(ComponentValType::Primitive(match ty {
            Type::Id(id) => {
                if !self.defined.contains_key(id) {
                    let defined = self.define(&self.world.resolve.types[*id].kind)?;
                    self.defined.insert(*id, defined);
                }
                return Ok(self.defined[id]);
            }
            Type::Bool => PrimitiveValType::Bool,
            Type::U8 => PrimitiveValType::U8,
            Type::U16 => PrimitiveValType::U16,
            Type::U32 => PrimitiveValType::U32,
            Type::U64 => PrimitiveValType::U64,
            Type::S8 => PrimitiveValType::S8,
            Type::S16 => PrimitiveValType::S16,
            Type::S32 => PrimitiveValType::S32,
            Type::S64 => PrimitiveValType::S64,
            Type::F32 => PrimitiveValType::F32,
            Type::F64 => PrimitiveValType::F64,
            Type::String => PrimitiveValType::String,
            other => bail!("a {other:?} cannot be passed to a guest"),
        }))
    }

    fn define(&mut self, kind: &TypeDefKind) -> Result<ComponentValType> {
        let mut section = ComponentTypeSection::new();
        let encoder = section.defined_type();
        match kind {
            TypeDefKind::Type(ty) => return self.value_type(ty),
            TypeDefKind::List(item) => encoder.list(self.value_type(item)?),
            TypeDefKind::Option(item) => encoder.option(self.value_type(item)?),
            TypeDefKind::Tuple(tuple) => encoder.tuple(self.all(tuple.types.iter())?),
            TypeDefKind::Result(result) => {
                encoder.result(self.optional(&result.ok)?, self.optional(&result.err)?);
            }
            TypeDefKind::Enum(it) => {
                encoder.enum_type(it.cases.iter().map(|case| case.name.as_str()))
            }
            TypeDefKind::Record(record) => {
                let types = self.all(record.fields.iter().map(|field| &field.ty))?;
                encoder.record(
                    record
                        .fields
                        .iter()
                        .map(|field| field.name.as_str())
                        .zip(types),
                );
            }
            TypeDefKind::Variant(variant) => {
                let cases = variant.cases.iter();
                let cases = cases.map(|case| Ok((case.name.as_str(), self.optional(&case.ty)?)));
                encoder.variant(cases.collect::<Result<Vec<_>>>()?);
            }
            other => bail!("a {} cannot be passed to a guest", other.as_str()),
        }
        self.component.section(&section);
        let mut index = next(&mut self.types);
        // These types must have a name before a function may use them, and an import gives one.
        if let TypeDefKind::Enum(_) | TypeDefKind::Record(_) | TypeDefKind::Variant(_) = kind {
            let (name, ty) = (format!("t{index}"), TypeBounds::Eq(index));
            let mut imports = ComponentImportSection::new();
            (self.component).section(imports.import(name.as_str(), ComponentTypeRef::Type(ty)));
            index = next(&mut self.types);
        }
        Ok(ComponentValType::Type(index))
    }
}

/// Builds a module that puts the host's functions in the guest's table, and then starts the guest.
fn starter(functions: &[(String, String, FuncType)]) -> Result<Vec<u8>> {
    let count = functions.len() as u32;
    let types = functions.iter().map(|(.., ty)| ty.clone());
    let types: Vec<_> = types.chain([FuncType::new([], [])]).collect();
    let mut imports = ImportSection::new();
    for index in 0..count {
        imports.import("host", &index.to_string(), EntityType::Function(index));
    }
    imports.import("guest", "mrhost_start", EntityType::Function(count));
    imports.import("guest", "host", table_type(functions.len()));
    let mut elements = ElementSection::new();
    let all = Elements::Functions(Cow::Owned((0..count).collect()));
    elements.active(None, &ConstExpr::i32_const(0), all);
    let mut module = Module::new();
    (module.section(&type_section(&types)?))
        .section(&imports)
        .section(&StartSection {
            function_index: count,
        })
        .section(&elements);
    Ok(module.finish())
}
