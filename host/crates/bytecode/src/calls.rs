//! Translates what goes by a name: globals, attributes, methods and imports, and then calls.

use super::abi::{self, NAME_SIZE, Runtime};
use super::function::{FUNCTION, NAMES, SPARE, SPILLED, Slot, Translator, at};
use super::module::COMPILED;

impl Translator<'_> {
    /// Gives the address of one of the function's names.
    pub(crate) fn name(&mut self, index: u32) -> &mut Self {
        let offset = (index * NAME_SIZE) as i32;
        self.sink().local_get(NAMES).i32_const(offset).i32_add();
        self
    }

    pub(crate) fn load_global(&mut self, argument: u32) -> Option<()> {
        let (name, local) = (argument >> 1, self.reserve(Slot::Value)?);
        let mut sink = self.name(name).sink();
        sink.i64_load(at(0)).local_tee(local).i64_eqz();
        self.when(|this| {
            this.get(&[FUNCTION]).name(name).sink().i32_const(0);
            this.call_into(Runtime::Global, local);
        });
        match argument & 1 {
            1 => self.push_null(),
            _ => Some(()),
        }
    }

    /// A record of the shape that the name was last used on has its field read at once.
    pub(crate) fn load_attribute(&mut self, name: u32) -> Option<()> {
        let owner = self.peek(1)?;
        self.shortcuts(|this| {
            this.has_kind(owner, abi::RECORD);
            this.when(|this| {
                this.get(&[owner]).sink().i32_wrap_i64().i32_load(at(0));
                let mut sink = this.name(name).sink();
                sink.i32_load(at(abi::NAME_SHAPE)).i32_ne().br_if(0);
                this.get(&[owner]).sink().i32_wrap_i64();
                let mut sink = this.name(name).sink();
                sink.i32_load(at(abi::NAME_OFFSET)).i32_add();
                sink.i64_load(at(0)).local_set(owner);
                this.fail_if_unbound(owner);
                this.sink().br(1);
            });
            (this.name(name).get(&[owner])).call_into(Runtime::Attribute, owner);
        });
        Some(())
    }

    /// The method is looked up only when it is called, unless that is sure to raise.
    pub(crate) fn load_method(&mut self, name: u32) -> Option<()> {
        let receiver = self.pop()?;
        self.get(&[receiver]).sink().i64_const(abi::NONE).i64_eq();
        self.when(|this| (this.name(name).get(&[receiver])).discard(Runtime::Attribute))?;
        self.reserve(Slot::Method(name))?;
        self.get(&[receiver]).push()
    }

    /// The stack has `super`, a class and an instance.
    pub(crate) fn load_inherited(&mut self, argument: u32) -> Option<()> {
        let operands = self.pop_all::<3>()?;
        (self.name(argument >> 2).get(&operands)).call_and_push(Runtime::Inherited)?;
        match argument & 1 {
            1 => self.push_null(),
            _ => Some(()),
        }
    }

    pub(crate) fn store_attribute(&mut self, name: u32) -> Option<()> {
        let [value, owner] = self.pop_all()?;
        (self.name(name).get(&[owner, value])).discard(Runtime::SetAttribute)
    }

    pub(crate) fn import(&mut self, name: u32) -> Option<()> {
        let operands = self.pop_all::<2>()?;
        (self.get(&[FUNCTION]).name(name).get(&operands)).call_and_push(Runtime::Import)
    }

    /// The stack has a callee, a receiver or a null, the arguments, and perhaps their keywords.
    pub(crate) fn call(&mut self, count: u32, has_keywords: bool) -> Option<()> {
        if !has_keywords {
            self.sink().i64_const(abi::NO_KEYWORDS).local_set(SPARE);
        }
        let keywords = if has_keywords { self.pop()? } else { SPARE };
        let (callee, depth) = (self.peek(count + 2)?, self.stack.len() - count as usize - 2);
        let (first, second) = (self.stack[depth], self.stack[depth + 1]);
        if first == Slot::Guard {
            self.stack.truncate(depth);
            return self.push_constant(abi::NONE);
        }
        let count = count + u32::from(second == Slot::Value);
        self.spill(count)?;
        self.stack.truncate(depth);
        self.reserve(Slot::Value)?;
        self.shortcuts(|this| {
            let function = match first {
                Slot::Method(name) => {
                    this.name(name);
                    Runtime::CallMethod
                }
                _ => {
                    if !has_keywords {
                        this.call_directly(callee, count);
                    }
                    this.get(&[callee]);
                    Runtime::Call
                }
            };
            this.get(&[SPILLED]).sink().i32_const(count as i32);
            this.get(&[keywords]).call_into(function, callee);
        });
        Some(())
    }

    /// One of the job's own functions, given just its parameters, needs no help from the runtime.
    fn call_directly(&mut self, callee: u32, count: u32) {
        self.has_kind(callee, abi::FUNCTION);
        self.when(|this| {
            this.note_offset();
            let mut sink = this.get(&[callee]).sink();
            sink.i32_wrap_i64().i32_load(at(abi::ARITY));
            sink.i32_const(count as i32).i32_ne().br_if(0);
            sink.local_get(callee).i32_wrap_i64().local_get(SPILLED);
            sink.local_get(callee)
                .i32_wrap_i64()
                .i32_load(at(abi::NUMBER));
            sink.call_indirect(0, COMPILED).local_tee(callee).i64_eqz();
            this.raise_if();
            this.sink().br(1);
        });
    }

    pub(crate) fn call_spread(&mut self) -> Option<()> {
        let [callee, _, positional, named] = self.pop_all()?;
        (self.get(&[callee, positional, named])).call_and_push(Runtime::CallSpread)
    }
}
