//! Translates operators. Small ints and floats take a shortcut, and the runtime does the rest.

use super::abi::{self, FLOAT_BIAS, INT_BIAS, Runtime};
use super::function::{SPARE, Translator, at};

/// These are the arguments of BINARY_OP. The form in place of each follows all the others.
const ADD: u32 = 0;
const FLOOR_DIVIDE: u32 = 2;
const MULTIPLY: u32 = 5;
const REMAINDER: u32 = 6;
const SUBTRACT: u32 = 10;
const IN_PLACE: u32 = 13;
const SUBSCRIPT: u32 = 26;

impl Translator<'_> {
    /// Gives the condition that the local is from `least` to below `least + span`.
    fn is_within(&mut self, local: u32, least: i64, span: i64) {
        let mut sink = self.sink();
        sink.local_get(local).i64_const(least).i64_sub();
        sink.i64_const(span).i64_lt_u();
    }

    fn are_within(&mut self, [a, b]: [u32; 2], least: i64, span: i64) {
        self.is_within(a, least, span);
        self.is_within(b, least, span);
        self.sink().i32_and();
    }

    fn are_ints(&mut self, operands: [u32; 2]) {
        self.are_within(operands, abi::INT << abi::TAG_SHIFT, 1 << abi::TAG_SHIFT);
    }

    pub(crate) fn binary(&mut self, argument: u32) -> Option<()> {
        if argument >= SUBSCRIPT {
            return self.subscript();
        }
        let operands @ [result, _] = [self.peek(2)?, self.pop()?];
        self.shortcuts(|this| {
            this.int_shortcut(argument % IN_PLACE, operands);
            this.float_shortcut(argument % IN_PLACE, operands);
            this.sink().i32_const(argument as i32);
            this.get(&operands).call_into(Runtime::Binary, result);
        });
        Some(())
    }

    /// Gives the condition that the local has one of the kinds under the tag 0.
    pub(crate) fn has_kind(&mut self, local: u32, kind: i64) {
        self.is_within(local, kind << abi::KIND_SHIFT, 1 << abi::KIND_SHIFT);
    }

    fn subscript(&mut self) -> Option<()> {
        let operands @ [container, index] = [self.peek(2)?, self.pop()?];
        // Takes the count from WebAssembly's stack, and reads the item if the index is below it.
        let read = |this: &mut Self, is_list: bool| {
            let mut sink = this.get(&[index]).sink();
            sink.i64_const(INT_BIAS).i64_sub().i64_le_u().br_if(0);
            sink.local_get(container).i32_wrap_i64();
            if is_list {
                sink.i32_load(at(abi::ITEMS));
            }
            sink.local_get(index).i32_wrap_i64().i32_const(3).i32_shl();
            sink.i32_add().i64_load(at(0)).local_set(container).br(1);
        };
        self.shortcuts(|this| {
            this.has_kind(container, abi::LIST);
            this.when(|this| {
                let mut sink = this.get(&[container]).sink();
                sink.i32_wrap_i64().i64_load32_u(at(abi::COUNT));
                read(this, true);
            });
            this.is_within(container, abi::NO_KEYWORDS, 1 << abi::TAG_SHIFT);
            this.when(|this| {
                let mut sink = this.get(&[container]).sink();
                sink.i64_const(abi::KIND_SHIFT).i64_shr_u();
                sink.i64_const(u16::MAX.into()).i64_and();
                read(this, false);
            });
            this.get(&operands).call_into(Runtime::Item, container);
        });
        Some(())
    }

    fn int_shortcut(&mut self, operator: u32, operands @ [result, _]: [u32; 2]) {
        match operator {
            ADD | SUBTRACT => self.are_ints(operands),
            MULTIPLY => self.are_within(operands, INT_BIAS - (1 << 31), 1 << 32),
            // Python and WebAssembly round alike where both numbers are positive.
            FLOOR_DIVIDE | REMAINDER => self.are_within(operands, INT_BIAS + 1, i32::MAX.into()),
            _ => return,
        }
        self.when(|this| {
            let mut sink = this.sink();
            for operand in operands {
                sink.local_get(operand).i64_const(INT_BIAS).i64_sub();
                if matches!(operator, FLOOR_DIVIDE | REMAINDER) {
                    sink.i32_wrap_i64();
                }
            }
            match operator {
                ADD => sink.i64_add(),
                SUBTRACT => sink.i64_sub(),
                MULTIPLY => sink.i64_mul(),
                FLOOR_DIVIDE => sink.i32_div_u().i64_extend_i32_u(),
                _ => sink.i32_rem_u().i64_extend_i32_u(),
            };
            sink.i64_const(INT_BIAS).i64_add().local_set(SPARE);
            this.is_within(SPARE, abi::INT << abi::TAG_SHIFT, 1 << abi::TAG_SHIFT);
            let mut sink = this.sink();
            sink.i32_eqz().br_if(0);
            sink.local_get(SPARE).local_set(result).br(1);
        });
    }

    /// The engine gives every NaN one form, which has a place among the values.
    fn float_shortcut(&mut self, operator: u32, operands @ [result, _]: [u32; 2]) {
        if !matches!(operator, ADD | SUBTRACT | MULTIPLY) {
            return;
        }
        self.are_within(operands, FLOAT_BIAS, -FLOAT_BIAS);
        self.when(|this| {
            let mut sink = this.sink();
            for operand in operands {
                sink.local_get(operand).i64_const(FLOAT_BIAS).i64_sub();
                sink.f64_reinterpret_i64();
            }
            match operator {
                ADD => sink.f64_add(),
                SUBTRACT => sink.f64_sub(),
                _ => sink.f64_mul(),
            };
            sink.i64_reinterpret_f64().i64_const(FLOAT_BIAS).i64_add();
            sink.local_set(result).br(1);
        });
    }

    pub(crate) fn compare(&mut self, comparison: u32) -> Option<()> {
        let operands @ [result, _] = [self.peek(2)?, self.pop()?];
        self.shortcuts(|this| {
            this.are_ints(operands);
            this.when(|this| {
                let mut sink = this.get(&operands).sink();
                match comparison {
                    0 => sink.i64_lt_u(),
                    1 => sink.i64_le_u(),
                    2 => sink.i64_eq(),
                    3 => sink.i64_ne(),
                    4 => sink.i64_gt_u(),
                    _ => sink.i64_ge_u(),
                };
                sink.i64_extend_i32_u().i64_const(abi::NO).i64_or();
                sink.local_set(result).br(1);
            });
            this.sink().i32_const(comparison as i32);
            this.get(&operands).call_into(Runtime::Compare, result);
        });
        Some(())
    }

    /// Turns the bool on top into its opposite, if `bit` is 1.
    pub(crate) fn flip(&mut self, bit: u32) -> Option<()> {
        let top = self.pop()?;
        self.get(&[top]).sink().i64_const(bit.into()).i64_xor();
        self.push()
    }

    pub(crate) fn truth(&mut self) -> Option<()> {
        let top = self.peek(1)?;
        self.is_within(top, abi::NO, 2);
        self.sink().i32_eqz();
        self.when(|this| this.get(&[top]).call_into(Runtime::Truth, top));
        Some(())
    }

    pub(crate) fn format(&mut self) -> Option<()> {
        let top = self.peek(1)?;
        // The two kinds of text have tags next to each other.
        self.is_within(top, abi::EMPTY_TEXT, 2 << abi::TAG_SHIFT);
        self.sink().i32_eqz();
        self.when(|this| {
            this.get(&[top]).sink().i64_const(abi::EMPTY_TEXT);
            this.call_into(Runtime::Format, top);
        });
        Some(())
    }
}
