//! Translates each instruction, as its page in the documentation of `dis` describes it.

use super::abi::{self, Runtime};
use super::bytecode::{Instruction, Operation};
use super::function::{CONSTANTS, FUNCTION, SPARE, SPILLED, Slot, Translator, at};

/// This is the argument of CALL_INTRINSIC_1 that turns a list into a tuple.
const LIST_TO_TUPLE: u32 = 6;

impl Translator<'_> {
    pub(crate) fn translate(
        &mut self,
        this: &Instruction,
        next: Option<&Instruction>,
    ) -> Option<()> {
        use Operation::*;
        let argument = u32::from(this.argument);
        let (high, low) = (argument >> 4, argument & 15);
        match this.operation {
            Nop => Some(()),
            PopTop => self.pop().map(drop),
            PushNull => self.push_null(),
            Copy => {
                let local = self.peek(argument)?;
                self.get(&[local]).push()
            }
            Swap => self.swap(argument),
            EndSend => self.swap(2).and(self.pop().map(drop)),

            LoadSmallInt => self.push_constant(abi::INT_BIAS + i64::from(argument)),
            LoadCommonConstant => self.load_constant(argument),
            LoadConst => self.load_constant(abi::COMMON_CONSTANTS + argument),
            LoadFast => self.load(argument),
            LoadFastCheck => self.load(argument).and(self.check_bound()),
            LoadFastAndClear => self.load(argument).and(self.clear(argument)),
            LoadFastLoadFast => self.load(high).and(self.load(low)),
            StoreFast => self.store(argument),
            StoreFastLoadFast => self.store(high).and(self.load(low)),
            StoreFastStoreFast => self.store(high).and(self.store(low)),
            DeleteFast => {
                let local = self.variable(argument)?;
                self.fail_if_unbound(local);
                self.clear(argument)
            }
            MakeCell | LoadDeref | StoreDeref => self.use_cell(this.operation, argument),
            CopyFreeVars => self.copy_closure(argument),
            LoadGlobal => self.load_global(argument),
            LoadAttr if argument & 1 == 1 => self.load_method(argument >> 1),
            LoadAttr => self.load_attribute(argument >> 1),
            LoadSuperAttr => self.load_inherited(argument),
            StoreAttr => self.store_attribute(argument),
            ImportName => self.import(argument),
            ImportFrom => {
                let module = self.peek(1)?;
                self.get(&[module]).push()?;
                self.load_attribute(argument)
            }
            Call => self.call(argument, false),
            CallKw => self.call(argument, true),
            CallFunctionEx => self.call_spread(),
            CallIntrinsic if argument == LIST_TO_TUPLE => self.apply::<1>(Runtime::ListToTuple),
            SetFunctionAttribute => {
                let [part, function] = self.pop_all()?;
                self.get(&[function, part])
                    .sink()
                    .i32_const(argument as i32);
                self.call_and_push(Runtime::WithPart)
            }

            BinaryOp => self.binary(argument),
            CompareOp => self.compare(argument >> 5),
            IsOp => self.apply::<2>(Runtime::Identical).and(self.flip(argument)),
            ContainsOp => self.apply::<2>(Runtime::Contains).and(self.flip(argument)),
            UnaryNot => self.flip(1),
            UnaryNegative => self.apply::<1>(Runtime::Negate),
            UnaryInvert => self.apply::<1>(Runtime::Invert),
            ToBool => self.truth(),
            FormatSimple => self.format(),
            FormatWithSpec => self.apply::<2>(Runtime::Format),
            ConvertValue => {
                let value = self.pop()?;
                self.get(&[value]).sink().i32_const(argument as i32);
                self.call_and_push(Runtime::Convert)
            }

            BuildTuple => {
                let yielded = next.filter(|it| argument == 2 && it.operation == YieldValue);
                yielded.map_or(Some(()), |it| self.write_pair(it.end))?;
                self.build(Runtime::Tuple, argument)
            }
            BuildList => self.build(Runtime::List, argument),
            BuildSet => self.build(Runtime::Set, argument),
            BuildMap => self.build(Runtime::Dict, 2 * argument),
            BuildSlice => self.build(Runtime::NewSlice, argument),
            BuildString => self.build(Runtime::Concatenate, argument),
            ListAppend => self.add_to(Runtime::Append, argument),
            SetAdd => self.add_to(Runtime::Add, argument),
            Update => self.add_to(Runtime::Update, argument),
            DictMerge => self.add_to(Runtime::AddKeywords, argument),
            MapAdd => {
                let ([key, value], dict) = (self.pop_all()?, self.peek(argument)?);
                self.get(&[value, dict, key]).discard(Runtime::SetItem)
            }
            BinarySlice => self.apply::<3>(Runtime::Slice),
            StoreSubscr => self.apply::<3>(Runtime::SetItem).and(self.pop().map(drop)),
            DeleteSubscr => (self.apply::<2>(Runtime::DeleteItem)).and(self.pop().map(drop)),
            GetLen => self.inspect(Runtime::Length),
            MatchSequence => self.inspect(Runtime::IsSequence),
            MatchMapping => self.inspect(Runtime::IsMapping),
            MatchKeys => {
                let operands = [self.peek(2)?, self.peek(1)?];
                self.get(&operands).call_and_push(Runtime::ValuesAt)
            }
            UnpackSequence => self.unpack(argument),
            UnpackEx => self.unpack_rest(argument & 255, argument >> 8),

            GetIter => self.apply::<1>(Runtime::Iterate),
            ForIter => self.take_next(this.target()?),
            Send => self.pop().and(self.take_next(this.target()?)),
            JumpForward | JumpBackward => self.jump(this.target()?),
            PopJumpIfTrue => self.jump_if(abi::YES, true, this.target()?),
            PopJumpIfFalse => self.jump_if(abi::YES, false, this.target()?),
            PopJumpIfNone => self.jump_if(abi::NONE, true, this.target()?),
            PopJumpIfNotNone => self.jump_if(abi::NONE, false, this.target()?),
            ReturnGenerator => self.push_constant(abi::NONE),
            YieldValue => self.yield_value(this.end),
            ReturnValue => self.return_value(),

            PushExcInfo => self.begin_handling(),
            CheckExcMatch => self.match_error(),
            RaiseVarargs => self.raise(argument),
            Reraise => self.raise(1),
            LoadSpecial => self.load_guard(),
            WithExceptStart => self.ask_guard(),
            CallIntrinsic | Other => {
                self.fail();
                Some(())
            }
        }
    }

    /// Replaces the top slots with what the runtime makes of them.
    pub(crate) fn apply<const N: usize>(&mut self, function: Runtime) -> Option<()> {
        let operands = self.pop_all::<N>()?;
        self.get(&operands).call_and_push(function)
    }

    pub(crate) fn discard(&mut self, function: Runtime) -> Option<()> {
        self.call_into(function, SPARE);
        Some(())
    }

    fn inspect(&mut self, function: Runtime) -> Option<()> {
        let value = self.peek(1)?;
        self.get(&[value]).call_and_push(function)
    }

    pub(crate) fn push_constant(&mut self, value: i64) -> Option<()> {
        self.sink().i64_const(value);
        self.push()
    }

    pub(crate) fn push_null(&mut self) -> Option<()> {
        let local = self.reserve(Slot::Null)?;
        self.sink().i64_const(abi::FAIL).local_set(local);
        Some(())
    }

    fn swap(&mut self, depth: u32) -> Option<()> {
        let (top, other, count) = (self.peek(1)?, self.peek(depth)?, self.stack.len());
        self.stack.swap(count - 1, count - depth as usize);
        self.get(&[top, other])
            .sink()
            .local_set(top)
            .local_set(other);
        Some(())
    }

    fn load_constant(&mut self, index: u32) -> Option<()> {
        self.sink().local_get(CONSTANTS).i64_load(at(8 * index));
        self.push()
    }

    fn load(&mut self, variable: u32) -> Option<()> {
        let local = self.variable(variable)?;
        self.get(&[local]).push()
    }

    fn store(&mut self, variable: u32) -> Option<()> {
        let (value, local) = (self.pop()?, self.variable(variable)?);
        self.sink().local_get(value).local_set(local);
        Some(())
    }

    fn clear(&mut self, variable: u32) -> Option<()> {
        let local = self.variable(variable)?;
        self.sink().i64_const(abi::UNBOUND).local_set(local);
        Some(())
    }

    pub(crate) fn fail_if_unbound(&mut self, local: u32) {
        let mut sink = self.sink();
        sink.local_get(local).i64_const(abi::UNBOUND).i64_le_u();
        self.fail_if();
    }

    fn check_bound(&mut self) -> Option<()> {
        self.peek(1).map(|local| self.fail_if_unbound(local))
    }

    fn use_cell(&mut self, operation: Operation, variable: u32) -> Option<()> {
        let cell = self.variable(variable)?;
        self.get(&[cell]);
        match operation {
            Operation::MakeCell => self.call_into(Runtime::Cell, cell),
            Operation::StoreDeref => {
                let content = self.pop()?;
                self.get(&[content]).discard(Runtime::SetCell)?;
            }
            _ => {
                self.sink().i32_wrap_i64().i64_load(at(0));
                self.push().and(self.check_bound())?;
            }
        }
        Some(())
    }

    fn copy_closure(&mut self, count: u32) -> Option<()> {
        let first = self.code.variables.checked_sub(count)?;
        for index in 0..count {
            let local = self.variable(first + index)?;
            let mut sink = self.sink();
            sink.local_get(FUNCTION).i32_load(at(abi::CLOSURE));
            sink.i64_load(at(8 * index)).local_set(local);
        }
        Some(())
    }

    /// Moves the top slots to the frame.
    pub(crate) fn spill(&mut self, count: u32) -> Option<()> {
        for index in (0..count).rev() {
            let local = self.pop()?;
            self.get(&[SPILLED, local]).sink().i64_store(at(8 * index));
        }
        Some(())
    }

    fn build(&mut self, function: Runtime, count: u32) -> Option<()> {
        self.spill(count)?;
        self.sink().local_get(SPILLED).i32_const(count as i32);
        self.call_and_push(function)
    }

    fn add_to(&mut self, function: Runtime, depth: u32) -> Option<()> {
        let (item, container) = (self.pop()?, self.peek(depth)?);
        self.get(&[container, item]).discard(function)
    }

    fn unpack(&mut self, count: u32) -> Option<()> {
        let value = self.pop()?;
        let mut sink = self.sink();
        sink.local_get(value).local_tee(SPARE);
        sink.i64_const(abi::KIND_SHIFT).i64_shr_u();
        sink.i64_const(abi::TUPLE << 16 | i64::from(count)).i64_ne();
        self.when(|this| {
            this.get(&[value]).sink().i32_const(count as i32);
            this.discard(Runtime::Unpack)
        })?;
        self.push_items(count)
    }

    fn unpack_rest(&mut self, before: u32, after: u32) -> Option<()> {
        let value = self.pop()?;
        let mut sink = self.get(&[value]).sink();
        sink.i32_const(before as i32).i32_const(after as i32);
        self.discard(Runtime::UnpackRest)?;
        self.push_items(before + 1 + after)
    }

    /// Pushes the items of the tuple in `SPARE`, the last one first.
    fn push_items(&mut self, count: u32) -> Option<()> {
        (0..count).rev().try_for_each(|index| {
            let mut sink = self.get(&[SPARE]).sink();
            sink.i32_wrap_i64().i64_load(at(8 * index));
            self.push()
        })
    }

    fn jump_if(&mut self, value: i64, is_equal: bool, target: u32) -> Option<()> {
        let top = self.pop()?;
        let mut sink = self.get(&[top]).sink();
        match is_equal {
            true => sink.i64_const(value).i64_eq(),
            false => sink.i64_const(value).i64_ne(),
        };
        self.when(|this| this.jump(target))
    }

    /// An iterator that has ended leaves None, which is also what `yield from` then gives.
    fn take_next(&mut self, target: u32) -> Option<()> {
        self.inspect(Runtime::Next)?;
        let item = self.peek(1)?;
        self.get(&[item]).sink().i64_const(abi::DONE).i64_eq();
        self.when(|this| {
            this.sink().i64_const(abi::NONE).local_set(item);
            this.jump(target)
        })
    }

    /// Spares the tuple of a `yield key, value`.
    fn write_pair(&mut self, after: u32) -> Option<()> {
        let stack = self.stack.clone();
        self.writes()?;
        self.when(|this| this.apply::<2>(Runtime::WritePair).and(this.jump(after)))?;
        self.stack = stack;
        Some(())
    }

    fn yield_value(&mut self, after: u32) -> Option<()> {
        self.writes()?;
        self.when(|this| this.apply::<1>(Runtime::Write).and(this.jump(after)))?;
        let value = self.pop()?;
        self.sink().local_get(value).local_set(SPARE);
        self.push_constant(abi::NONE)?;
        self.save(after)?;
        self.get(&[SPARE]).leave();
        Some(())
    }

    fn return_value(&mut self) -> Option<()> {
        let value = self.pop()?;
        self.get(&[value]);
        if self.code.is_generator {
            self.sink().i64_const(abi::NONE).i64_ne();
            self.fail_if();
            self.sink().i64_const(abi::DONE);
        }
        self.leave();
        Some(())
    }
}
