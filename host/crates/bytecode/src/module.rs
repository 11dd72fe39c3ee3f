//! Writes the module around the compiled functions. It exports `enter`, which calls one by number.

use std::borrow::Cow;

use wasm_encoder::ValType::{I32, I64};
use wasm_encoder::{
    CodeSection, ConstExpr, ElementSection, Elements, EntityType, ExportKind, ExportSection,
    Function, FunctionSection, GlobalSection, GlobalType, ImportSection, MemoryType, Module,
    RefType, StartSection, TableSection, TableType, TypeSection,
};

use super::abi::{IMPORTS, Runtime, STACK_END, STACK_TOP};
use super::bytecode::Code;
use super::function::translate;

/// The module imports all that it needs under this name.
const RUNTIME: &str = "runtime";

/// Each import has a type of its own number, and these three follow. So do two functions.
const ENTER: u32 = IMPORTS.len() as u32;
const START: u32 = ENTER + 1;
pub(crate) const COMPILED: u32 = ENTER + 2;

pub(crate) fn encode(codes: &[Code]) -> Vec<u8> {
    let (mut types, mut imports) = (TypeSection::new(), ImportSection::new());
    for (index, (name, parameters)) in (0..).zip(IMPORTS) {
        types.ty().function(parameters.iter().copied(), [I64]);
        // A job with nothing to compile must run even on a runtime of another version.
        if !codes.is_empty() {
            imports.import(RUNTIME, name, EntityType::Function(index));
        }
    }
    types.ty().function([I32, I32, I32], [I64]);
    types.ty().function([], []);
    types.ty().function([I32, I32], [I64]);
    let mut module = Module::new();
    module.section(&types);
    match codes {
        [] => add_nothing(&mut module),
        _ => add_functions(&mut module, imports, codes),
    }
    module.finish()
}

fn add_nothing(module: &mut Module) {
    let mut enter = Function::new([]);
    enter.instructions().unreachable().end();
    (module.section(FunctionSection::new().function(ENTER)))
        .section(ExportSection::new().export("enter", ExportKind::Func, 0))
        .section(CodeSection::new().function(&enter));
}

fn add_functions(module: &mut Module, mut imports: ImportSection, codes: &[Code]) {
    let memory = MemoryType {
        minimum: 0,
        maximum: None,
        memory64: false,
        shared: false,
        page_size_log2: None,
    };
    imports.import(RUNTIME, "memory", memory);
    let (mut functions, mut bodies) = (FunctionSection::new(), CodeSection::new());
    functions.function(ENTER).function(START);
    bodies.function(&enter()).function(&start());
    for code in codes {
        functions.function(COMPILED);
        bodies.function(&translate(code));
    }
    let table = TableType {
        element_type: RefType::FUNCREF,
        table64: false,
        minimum: codes.len() as u64,
        maximum: Some(codes.len() as u64),
        shared: false,
    };
    let (zero, mut globals) = (ConstExpr::i32_const(0), GlobalSection::new());
    let address = GlobalType {
        val_type: I32,
        mutable: true,
        shared: false,
    };
    globals.global(address, &zero).global(address, &zero);
    let all = Elements::Functions(Cow::from_iter((COMPILED..).take(codes.len())));
    (module.section(&imports))
        .section(&functions)
        .section(TableSection::new().table(table))
        .section(&globals)
        .section(ExportSection::new().export("enter", ExportKind::Func, ENTER))
        .section(&StartSection {
            function_index: START,
        })
        .section(ElementSection::new().active(None, &zero, all))
        .section(&bodies);
}

fn enter() -> Function {
    let mut function = Function::new([]);
    let mut code = function.instructions();
    code.local_get(1).local_get(2).local_get(0);
    code.call_indirect(0, COMPILED).end();
    function
}

/// The runtime gives the stack's start in the low half of a value, and its end in the high half.
fn start() -> Function {
    let mut function = Function::new([(1, I64)]);
    let mut code = function.instructions();
    code.call(Runtime::Stack as u32).local_tee(0);
    code.i32_wrap_i64().global_set(STACK_TOP);
    code.local_get(0).i64_const(32).i64_shr_u();
    code.i32_wrap_i64().global_set(STACK_END).end();
    function
}
