//! Lays out one function: its locals, its blocks and the jumps between them.
//!
//! Python's variables and stack are locals. The blocks are nested so that a branch reaches the
//! start of any later one. A jump backwards, and a generator that resumes, go through one table.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use wasm_encoder::ValType::{I32, I64};
use wasm_encoder::{BlockType, Function, InstructionSink, MemArg};

use super::abi::{self, Runtime, STACK_END, STACK_TOP};
use super::bytecode::{Code, Handler, Instruction, Operation};
use super::handlers;

/// A function with more variables and slots is left to the interpreter.
const MAX_LOCALS: u32 = 256;
/// Each call takes this much of the runtime's stack, so calls never nest as deep as Python allows.
const LEAST_FRAME: u32 = 64;
/// A generator has this state while it runs.
const RUNNING: i32 = -1;

/// These are the parameters: the runtime's `Function`, and the arguments or the generator.
pub(crate) const FUNCTION: u32 = 0;
const ARGUMENTS: u32 = 1;
const FRAME: u32 = 2;
pub(crate) const CONSTANTS: u32 = 3;
pub(crate) const NAMES: u32 = 4;
/// This holds the offset of the instruction to blame for a failure.
const OFFSET: u32 = 5;
const NEXT_BLOCK: u32 = 6;
const CALLER: u32 = 7;
/// This holds the address in the frame at which the arguments of a call go.
pub(crate) const SPILLED: u32 = 8;
pub(crate) const SPARE: u32 = 9;
const FIRST_VARIABLE: u32 = 10;

/// What a place on Python's stack holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Slot {
    Value,
    Null,
    /// The method of this name is to be called on the next slot.
    Method(u32),
    /// This is the exception that an `except` or `finally` block is handling.
    Handled,
    /// A method of `suppress` with these classes is to be called.
    Guard,
}

/// The methods that return an `Option` give `None` for bytecode that CPython would not make.
pub(crate) struct Translator<'a> {
    pub code: &'a Code,
    pub stack: Vec<Slot>,
    body: Vec<u8>,
    /// Each block starts at one of these offsets.
    starts: Vec<u32>,
    block: usize,
    /// These are the stacks of the blocks that some jump has reached.
    stacks: HashMap<usize, Vec<Slot>>,
    handlers: BTreeMap<u32, Handler>,
    /// These blocks start a handler, and `handler` is the one for the present instruction.
    catching: BTreeSet<u32>,
    handler: Option<Handler>,
    /// An exception would pass over its handler, so the function must not be compiled.
    misses_handler: bool,
    /// This counts the `if`s and inner blocks that are open.
    nesting: u32,
    pub is_reachable: bool,
}

pub(crate) fn at(offset: u32) -> MemArg {
    MemArg {
        offset: offset.into(),
        align: 2,
        memory_index: 0,
    }
}

pub(crate) fn translate(code: &Code) -> Function {
    let locals = code.variables + code.stack;
    let is_usual = locals <= MAX_LOCALS && code.parameters <= code.variables;
    let body = is_usual.then(|| Translator::new(code).finish()).flatten();
    let mut function = Function::new([(7, I32), (1 + locals.min(MAX_LOCALS), I64)]);
    function.raw(body.unwrap_or_default());
    let mut end = function.instructions();
    end.local_get(FUNCTION).local_get(OFFSET);
    end.call(Runtime::Blame as u32).end();
    function
}

impl<'a> Translator<'a> {
    fn new(code: &'a Code) -> Self {
        let handlers = handlers::useful(code);
        let catching = BTreeSet::from_iter(handlers.values().map(|handler| handler.target));
        let instructions = code.instructions.iter();
        let resumed = (instructions.clone()).filter(|it| it.operation == Operation::YieldValue);
        let starts = (instructions.filter_map(Instruction::target))
            .chain(resumed.map(|it| it.end))
            .chain(catching.iter().copied())
            .chain([0]);
        Self {
            code,
            handler: None,
            misses_handler: false,
            stack: Vec::new(),
            body: Vec::new(),
            starts: Vec::from_iter(BTreeSet::from_iter(starts)),
            block: 0,
            stacks: HashMap::from([(0, Vec::new())]),
            handlers,
            catching,
            nesting: 0,
            is_reachable: true,
        }
    }

    /// Returns code that ends only where the function has failed.
    fn finish(mut self) -> Option<Vec<u8>> {
        let blocks = self.starts.len() as u32;
        self.sink().block(BlockType::Empty);
        self.begin();
        self.sink().loop_(BlockType::Empty);
        for _ in 0..blocks {
            self.sink().block(BlockType::Empty);
        }
        self.dispatch();
        self.sink().end();
        let code = self.code;
        for (index, instruction) in code.instructions.iter().enumerate() {
            if self.starts.get(self.block + 1) == Some(&instruction.offset) {
                self.next_block()?;
            }
            if self.is_reachable {
                let offset = instruction.offset as i32;
                self.sink().i32_const(offset).local_set(OFFSET);
                self.handler = handlers::covering(&self.handlers, instruction.offset);
                self.translate(instruction, code.instructions.get(index + 1))?;
            }
        }
        self.sink().end().end();
        self.pop_frame();
        (self.block + 1 == self.starts.len() && !self.misses_handler).then_some(self.body)
    }

    fn begin(&mut self) {
        let code = self.code;
        let size = (abi::FRAME_HEAD + 8 * code.stack).max(LEAST_FRAME) as i32;
        let mut sink = self.sink();
        sink.global_get(STACK_END)
            .i32_load(at(abi::INNERMOST_FRAME));
        sink.local_set(CALLER)
            .global_get(STACK_TOP)
            .local_tee(FRAME);
        sink.i32_const(size).i32_add().global_set(STACK_TOP);
        sink.global_get(STACK_TOP).global_get(STACK_END);
        sink.i32_gt_u().br_if(0);
        for (local, member) in [(CALLER, abi::FRAME_CALLER), (FUNCTION, abi::FRAME_FUNCTION)] {
            sink.local_get(FRAME).local_get(local).i32_store(at(member));
        }
        sink.global_get(STACK_END).local_get(FRAME);
        sink.i32_store(at(abi::INNERMOST_FRAME)).local_get(FRAME);
        sink.i32_const(abi::FRAME_HEAD as i32).i32_add();
        sink.local_set(SPILLED);
        for (local, member) in [(CONSTANTS, abi::CONSTANTS), (NAMES, abi::NAMES)] {
            sink.local_get(FUNCTION).i32_load(at(member));
            sink.local_set(local);
        }
        let load = |sink: &mut InstructionSink<'_>, index: u32| {
            let first = if code.is_generator { abi::SLOTS } else { 0 };
            sink.local_get(ARGUMENTS).i64_load(at(first + 8 * index));
            sink.local_set(FIRST_VARIABLE + index);
        };
        (0..code.parameters).for_each(|index| load(&mut sink, index));
        for index in code.parameters..code.variables {
            sink.i64_const(abi::UNBOUND);
            sink.local_set(FIRST_VARIABLE + index);
        }
        if code.is_generator {
            sink.local_get(ARGUMENTS).i32_load(at(0));
            sink.local_tee(NEXT_BLOCK).if_(BlockType::Empty);
            (code.parameters..code.variables + code.stack).for_each(|index| load(&mut sink, index));
            sink.end().local_get(ARGUMENTS).i32_const(RUNNING);
            sink.i32_store(at(0));
        }
    }

    /// The table leads only to the blocks that need it, so that the others keep their one way in.
    fn dispatch(&mut self) {
        let entered = (self.code.instructions.iter()).filter_map(|it| match it.operation {
            Operation::JumpBackward => it.target(),
            Operation::YieldValue => Some(it.end),
            _ => None,
        });
        let entered = BTreeSet::from_iter(entered.chain([0]));
        let failure = self.starts.len() as u32 + 1;
        let label = |(block, start)| {
            if entered.contains(start) {
                block
            } else {
                failure
            }
        };
        let labels = Vec::from_iter((0..).zip(&self.starts).map(label));
        self.sink().local_get(NEXT_BLOCK).br_table(labels, failure);
    }

    fn next_block(&mut self) -> Option<()> {
        if self.is_reachable {
            self.reach(self.block + 1)?;
        }
        self.block += 1;
        self.sink().end();
        match self.stacks.get(&self.block) {
            Some(stack) => (self.stack, self.is_reachable) = (stack.clone(), true),
            None => self.fail(),
        }
        if self.is_reachable && self.catching.contains(&self.starts[self.block]) {
            let error = self.peek(1)?;
            self.sink()
                .call(Runtime::Catch as u32)
                .local_tee(error)
                .i64_eqz();
            self.fail_if();
        }
        Some(())
    }

    /// Returns the handler's block, if a branch can go there.
    fn reach_handler(&mut self, handler: Handler) -> Option<usize> {
        let block = self.starts.binary_search(&handler.target).ok()?;
        let mut stack = self.stack.get(..handler.depth)?.to_vec();
        stack.resize(handler.depth + handler.pushed, Slot::Value);
        let fits = block > self.block && stack.len() as u32 <= self.code.stack;
        (fits && *self.stacks.entry(block).or_insert_with(|| stack.clone()) == stack)
            .then_some(block)
    }

    fn reach(&mut self, block: usize) -> Option<()> {
        let stack = self.stacks.entry(block);
        (*stack.or_insert_with(|| self.stack.clone()) == self.stack).then_some(())
    }

    pub(crate) fn sink(&mut self) -> InstructionSink<'_> {
        InstructionSink::new(&mut self.body)
    }

    /// Writes an `if` on the condition that WebAssembly's stack has.
    pub(crate) fn when<T>(&mut self, then: impl FnOnce(&mut Self) -> T) -> T {
        self.sink().if_(BlockType::Empty);
        self.nested(then)
    }

    /// Writes a block, which the body of a `when` within it can leave by the label 1.
    pub(crate) fn shortcuts<T>(&mut self, body: impl FnOnce(&mut Self) -> T) -> T {
        self.sink().block(BlockType::Empty);
        self.nested(body)
    }

    fn nested<T>(&mut self, body: impl FnOnce(&mut Self) -> T) -> T {
        self.nesting += 1;
        let result = body(self);
        self.nesting -= 1;
        self.sink().end();
        self.is_reachable = true;
        result
    }

    fn loop_label(&self) -> u32 {
        (self.starts.len() - self.block - 1) as u32 + self.nesting
    }

    pub(crate) fn fail(&mut self) {
        let label = self.loop_label() + 1;
        self.sink().br(label);
        self.is_reachable = false;
    }

    pub(crate) fn fail_if(&mut self) {
        let label = self.loop_label() + 1;
        self.sink().br_if(label);
    }

    pub(crate) fn jump(&mut self, target: u32) -> Option<()> {
        let block = self.starts.binary_search(&target).ok()?;
        self.reach(block)?;
        let mut label = self.loop_label();
        if block > self.block {
            label = (block - self.block - 1) as u32 + self.nesting;
        } else {
            // A loop that may never end goes to the interpreter, which can write as it goes.
            self.note_offset();
            let (mut sink, left) = (self.sink(), at(abi::JUMPS_LEFT));
            sink.global_get(STACK_END).global_get(STACK_END);
            sink.i32_load(left).i32_const(1).i32_sub().i32_store(left);
            sink.global_get(STACK_END).i32_load(left);
            sink.i32_const(0).i32_lt_s().br_if(label + 1);
            sink.i32_const(block as i32).local_set(NEXT_BLOCK);
        }
        self.sink().br(label);
        self.is_reachable = false;
        Some(())
    }

    /// Comes before whatever may take long, so that a limit's error can name the line.
    pub(crate) fn note_offset(&mut self) {
        let mut sink = self.get(&[FRAME, OFFSET]).sink();
        sink.i32_store(at(abi::FRAME_OFFSET));
    }

    fn pop_frame(&mut self) {
        let mut sink = self.get(&[FRAME]).sink();
        sink.global_set(STACK_TOP).global_get(STACK_END);
        sink.local_get(CALLER).i32_store(at(abi::INNERMOST_FRAME));
    }

    /// Returns the value that WebAssembly's stack has.
    pub(crate) fn leave(&mut self) {
        self.pop_frame();
        self.sink().return_();
        self.is_reachable = false;
    }

    /// Gives the condition that this generator writes what it yields, and so never pauses.
    pub(crate) fn writes(&mut self) -> Option<()> {
        self.sink().local_get(ARGUMENTS).i32_load(at(abi::WRITES));
        self.code.is_generator.then_some(())
    }

    /// Saves the generator, so that it goes on at `target`.
    pub(crate) fn save(&mut self, target: u32) -> Option<()> {
        let block = self.starts.binary_search(&target).ok()?;
        self.reach(block)?;
        let live = self.code.variables + self.stack.len() as u32;
        let mut sink = self.sink();
        for index in 0..live {
            sink.local_get(ARGUMENTS).local_get(FIRST_VARIABLE + index);
            sink.i64_store(at(abi::SLOTS + 8 * index));
        }
        sink.local_get(ARGUMENTS).i32_const(block as i32);
        sink.i32_store(at(0));
        Some(())
    }

    pub(crate) fn variable(&self, index: u32) -> Option<u32> {
        (index < self.code.variables).then_some(FIRST_VARIABLE + index)
    }

    /// Returns the local of the slot at this depth, where the top is 1.
    pub(crate) fn peek(&self, depth: u32) -> Option<u32> {
        let index = (self.stack.len() as u32).checked_sub(depth);
        Some(FIRST_VARIABLE + self.code.variables + index.filter(|_| depth > 0)?)
    }

    pub(crate) fn pop(&mut self) -> Option<u32> {
        let local = self.peek(1);
        self.stack.pop().and(local)
    }

    /// Returns the locals of the top slots, the deepest first, and removes those.
    pub(crate) fn pop_all<const N: usize>(&mut self) -> Option<[u32; N]> {
        let mut locals = [0; N];
        for local in locals.iter_mut().rev() {
            *local = self.pop()?;
        }
        Some(locals)
    }

    pub(crate) fn reserve(&mut self, slot: Slot) -> Option<u32> {
        self.stack.push(slot);
        self.peek(1)
            .filter(|_| self.stack.len() as u32 <= self.code.stack)
    }

    /// Pushes the value that WebAssembly's stack has.
    pub(crate) fn push(&mut self) -> Option<()> {
        let local = self.reserve(Slot::Value)?;
        self.sink().local_set(local);
        Some(())
    }

    pub(crate) fn get(&mut self, locals: &[u32]) -> &mut Self {
        for local in locals {
            self.sink().local_get(*local);
        }
        self
    }

    /// Calls the runtime, and puts its result in a local unless that is a failure.
    pub(crate) fn call_into(&mut self, function: Runtime, local: u32) {
        self.note_offset();
        self.sink().call(function as u32).local_tee(local).i64_eqz();
        self.raise_if();
    }

    /// Goes to the handler, or else leaves the function, if a call has failed.
    pub(crate) fn raise_if(&mut self) {
        let block = self.handler.and_then(|handler| self.reach_handler(handler));
        self.misses_handler |= self.handler.is_some() && block.is_none();
        let label = |this: &Self| match block {
            Some(block) => (block - this.block - 1) as u32 + this.nesting,
            None => this.loop_label() + 1,
        };
        let slots = (FIRST_VARIABLE + self.code.variables..).zip(self.stack.windows(2));
        let pending = Vec::from_iter(slots.filter_map(|(local, pair)| match pair[0] {
            Slot::Method(name) => Some((name, local + 1)),
            _ => None,
        }));
        if pending.is_empty() {
            let label = label(self);
            self.sink().br_if(label);
            return;
        }
        // Python would have looked these methods up before the call, and might have raised there.
        self.when(|this| {
            for (name, receiver) in pending {
                let mut sink = this.name(name).get(&[receiver]).sink();
                sink.call(Runtime::ExpectMethod as u32).drop();
            }
            let label = label(this);
            this.sink().br(label);
        });
    }

    pub(crate) fn call_and_push(&mut self, function: Runtime) -> Option<()> {
        let local = self.reserve(Slot::Value)?;
        self.call_into(function, local);
        Some(())
    }
}
