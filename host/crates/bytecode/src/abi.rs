//! What compiled code knows of the runtime. It must agree with the runtime's `value.h`.
//!
//! A built module keeps its runtime, so a change here needs a new version in the guest's listing.

use wasm_encoder::ValType::{self, I32, I64};

pub(crate) const FAIL: i64 = 0;
pub(crate) const UNBOUND: i64 = 2;
pub(crate) const DONE: i64 = 3;
pub(crate) const NONE: i64 = 4;
pub(crate) const NO: i64 = 6;
pub(crate) const YES: i64 = 7;

/// A value's top 16 bits are its tag, and under the tag 0 the next 16 are its kind.
pub(crate) const TAG_SHIFT: i64 = 48;
pub(crate) const KIND_SHIFT: i64 = 32;
pub(crate) const INT: i64 = 1;
pub(crate) const ASCII: i64 = 2;
pub(crate) const TUPLE: i64 = 5;
pub(crate) const FUNCTION: i64 = 7;
pub(crate) const RECORD: i64 = 8;
pub(crate) const LIST: i64 = 10;
pub(crate) const INT_BIAS: i64 = 3 << 47;
pub(crate) const FLOAT_BIAS: i64 = 6 << 48;
pub(crate) const EMPTY_TEXT: i64 = ASCII << TAG_SHIFT;
pub(crate) const NO_KEYWORDS: i64 = TUPLE << TAG_SHIFT;

/// These are the offsets of a `Function`'s members.
pub(crate) const ARITY: u32 = 0;
pub(crate) const NUMBER: u32 = 4;
pub(crate) const CONSTANTS: u32 = 8;
pub(crate) const NAMES: u32 = 12;
pub(crate) const CLOSURE: u32 = 16;
/// A function's constants start with this many that all code has.
pub(crate) const COMMON_CONSTANTS: u32 = 5;

/// These are the size of a `Name`, and the offsets of its members after the global's value.
pub(crate) const NAME_SIZE: u32 = 40;
pub(crate) const NAME_SHAPE: u32 = 8;
pub(crate) const NAME_OFFSET: u32 = 12;

/// These are the offsets of a list's members.
pub(crate) const ITEMS: u32 = 0;
pub(crate) const COUNT: u32 = 4;

/// These are the offsets in a generator, whose state comes first.
pub(crate) const WRITES: u32 = 4;
pub(crate) const SLOTS: u32 = 8;

macro_rules! runtime {
    ($($function:ident $name:literal ($($parameter:expr),*),)*) => {
        /// The runtime's functions, in the order of the module's imports. Each returns a value.
        #[derive(Clone, Copy)]
        pub(crate) enum Runtime { $($function),* }

        pub(crate) const IMPORTS: &[(&str, &[ValType])] =
            &[$((concat!("rt_", $name), &[$($parameter),*])),*];
    };
}

runtime! {
    Add "add" (I64, I64),
    AddKeywords "add_keywords" (I64, I64),
    Append "append" (I64, I64),
    Attribute "attribute" (I32, I64),
    Binary "binary" (I32, I64, I64),
    Blame "blame" (I32, I32),
    Call "call_with_keywords" (I64, I32, I32, I64),
    CallMethod "call_method" (I32, I32, I32, I64),
    CallSpread "call_spread" (I64, I64, I64),
    Catch "catch" (),
    Cell "cell" (I64),
    Compare "compare" (I32, I64, I64),
    Concatenate "concatenate" (I32, I32),
    Contains "contains" (I64, I64),
    Convert "convert" (I64, I32),
    DeleteItem "delete_item" (I64, I64),
    Dict "dict" (I32, I32),
    ExpectMethod "expect_method" (I32, I64),
    Format "format" (I64, I64),
    Global "global" (I32, I32, I32),
    Identical "identical" (I64, I64),
    Import "import" (I32, I32, I64, I64),
    Inherited "inherited" (I32, I64, I64, I64),
    Invert "invert" (I64),
    IsMapping "is_mapping" (I64),
    IsSequence "is_sequence" (I64),
    Item "item" (I64, I64),
    Iterate "iterate" (I64),
    Length "length" (I64),
    List "list" (I32, I32),
    ListToTuple "list_to_tuple" (I64),
    Matches "matches" (I64, I64),
    Negate "negate" (I64),
    NewSlice "new_slice" (I32, I32),
    Next "next" (I64),
    Raise "raise" (I64, I64),
    Set "set" (I32, I32),
    SetAttribute "set_attribute" (I32, I64, I64),
    SetCell "set_cell" (I64, I64),
    SetItem "set_item" (I64, I64, I64),
    Slice "slice" (I64, I64, I64),
    Stack "stack" (),
    Suppressed "suppressed" (I64),
    Truth "truth" (I64),
    Tuple "tuple" (I32, I32),
    Unpack "unpack" (I64, I32),
    UnpackRest "unpack_rest" (I64, I32, I32),
    Update "update" (I64, I64),
    ValuesAt "values_at" (I64, I64),
    WithPart "with_part" (I64, I64, I32),
    Write "write" (I64),
    WritePair "write_pair" (I64, I64),
}

/// These globals hold the next free address of the runtime's stack, and its end.
pub(crate) const STACK_TOP: u32 = 0;
pub(crate) const STACK_END: u32 = 1;

/// After the stack's end lie the number of backward jumps that the record may still take, the
/// address of the innermost frame or 0, the record's index plus 1, and a count of all the records
/// that have been begun, compiled or not.
pub(crate) const JUMPS_LEFT: u32 = 0;
pub const INNERMOST_FRAME: u32 = 4;
pub const RECORD_NUMBER: u32 = 8;
pub const RECORDS_BEGUN: u32 = 12;

/// A frame starts with its caller's address, its `Function`, and the offset in `co_code` of its
/// latest call. The arguments of that call follow.
pub const FRAME_CALLER: u32 = 0;
pub const FRAME_FUNCTION: u32 = 4;
pub const FRAME_OFFSET: u32 = 8;
pub(crate) const FRAME_HEAD: u32 = 16;
/// This is where a `Function` has its `Code`, which starts with CPython's code object.
pub const FUNCTION_CODE: u32 = 40;
