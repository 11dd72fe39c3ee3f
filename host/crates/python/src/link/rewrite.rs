//! Copies a library's function into the linked module, with the indices that hold there.
//!
//! Exceptions are taken out, since the engine does not run them: a `try` is a plain block, and a
//! `throw` traps.

use anyhow::{Context, Result, bail};
use mrhost_component::value_type;
use wasm_encoder::InstructionSink;
use wasmparser::{BlockType, FunctionBody, Operator};

use super::core::{Core, STACK_POINTER, table_for};

pub(super) fn rewrite(
    core: &mut Core<'_>,
    number: usize,
    function: u32,
    body: &FunctionBody<'_>,
) -> Result<Vec<u8>> {
    let (source, base) = (body.as_bytes(), body.range().start);
    let mut operators = body.get_operators_reader()?;
    let mut code = Vec::with_capacity(source.len());
    // The source before this offset has been copied or dropped.
    let mut done = 0;
    let mut depth = 0_u32;
    // This is the depth of the `try` whose handlers are being dropped.
    let mut dropping = None;
    while !operators.eof() {
        let (operator, start) = operators.read_with_offset()?;
        let (start, end) = (start - base, operators.original_position() - base);
        match operator {
            Operator::Block { .. }
            | Operator::Loop { .. }
            | Operator::If { .. }
            | Operator::Try { .. }
            | Operator::TryTable { .. } => depth += 1,
            Operator::End | Operator::Delegate { .. } => {
                if dropping.take_if(|dropped| *dropped == depth).is_some() {
                    done = start;
                }
                depth = depth.saturating_sub(1);
            }
            Operator::Catch { .. } | Operator::CatchAll if dropping.is_none() => {
                code.extend_from_slice(&source[done..start]);
                dropping = Some(depth);
            }
            _ => {}
        }
        if dropping.is_none() && is_changed(&operator) {
            code.extend_from_slice(&source[done..start]);
            done = end;
            let mut sink = InstructionSink::new(&mut code);
            replace(core, number, function, operator, &mut sink)?;
        }
    }
    code.extend_from_slice(&source[done..]);
    Ok(code)
}

fn is_changed(operator: &Operator<'_>) -> bool {
    match operator {
        Operator::Block { blockty } | Operator::Loop { blockty } | Operator::If { blockty } => {
            matches!(blockty, BlockType::FuncType(_))
        }
        Operator::Call { .. }
        | Operator::ReturnCall { .. }
        | Operator::CallIndirect { .. }
        | Operator::ReturnCallIndirect { .. }
        | Operator::RefFunc { .. }
        | Operator::GlobalGet { .. }
        | Operator::GlobalSet { .. }
        | Operator::Try { .. }
        | Operator::TryTable { .. }
        | Operator::Delegate { .. }
        | Operator::Throw { .. }
        | Operator::Rethrow { .. } => true,
        _ => false,
    }
}

fn replace(
    core: &mut Core<'_>,
    number: usize,
    function: u32,
    operator: Operator<'_>,
    code: &mut InstructionSink<'_>,
) -> Result<()> {
    let types = &core.libraries[number].types;
    let mut block = |ty| -> Result<_> {
        Ok(match ty {
            BlockType::Empty => wasm_encoder::BlockType::Empty,
            BlockType::Type(ty) => wasm_encoder::BlockType::Result(value_type(ty)?),
            BlockType::FuncType(index) => {
                wasm_encoder::BlockType::FunctionType(core.type_index(&types[index as usize]))
            }
        })
    };
    match operator {
        Operator::Block { blockty } | Operator::Try { blockty } => code.block(block(blockty)?),
        Operator::Loop { blockty } => code.loop_(block(blockty)?),
        Operator::If { blockty } => code.if_(block(blockty)?),
        Operator::Delegate { .. } => code.end(),
        Operator::Throw { .. } | Operator::Rethrow { .. } => code.unreachable(),
        Operator::Call { function_index } => {
            code.call(core.index_at(number, function, function_index))
        }
        Operator::ReturnCall { function_index } => {
            code.return_call(core.index_at(number, function, function_index))
        }
        Operator::CallIndirect { type_index, .. } => {
            let ty = &types[type_index as usize];
            code.call_indirect(table_for(ty), core.type_index(ty))
        }
        Operator::ReturnCallIndirect { type_index, .. } => {
            let ty = &types[type_index as usize];
            code.return_call_indirect(table_for(ty), core.type_index(ty))
        }
        Operator::GlobalGet { global_index } => match core.globals[number][global_index as usize] {
            Some(value) => code.i32_const(value as i32),
            None => code.global_get(STACK_POINTER),
        },
        Operator::GlobalSet { global_index } => {
            let is_stack = core.globals[number][global_index as usize].is_none();
            is_stack.then_some(()).context("it changes a global")?;
            code.global_set(STACK_POINTER)
        }
        other => bail!("it uses {other:?}"),
    };
    Ok(())
}
