//! Reads one function of a listing, and its instructions.

macro_rules! operations {
    ($($operation:ident = $($number:literal)|+,)*) => {
        /// CPython's opcodes, of which some that differ only in speed are one here.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Operation { $($operation,)* Other }

        impl Operation {
            fn of(opcode: u8) -> Self {
                match opcode { $($($number)|+ => Self::$operation,)* _ => Self::Other }
            }
        }
    };
}

operations! {
    BinarySlice = 1,
    CallFunctionEx = 4,
    CheckExcMatch = 6,
    DeleteSubscr = 8,
    PopTop = 9 | 29 | 30 | 31,
    EndSend = 10,
    FormatSimple = 12,
    FormatWithSpec = 13,
    GetIter = 16 | 19,
    GetLen = 18,
    // The code of an inner function is loaded as that function, so MAKE_FUNCTION is one of these.
    Nop = 23 | 27 | 28 | 128,
    MatchKeys = 24,
    MatchMapping = 25,
    MatchSequence = 26,
    PushExcInfo = 32,
    PushNull = 33,
    ReturnGenerator = 34,
    ReturnValue = 35,
    StoreSubscr = 38,
    ToBool = 39,
    UnaryInvert = 40,
    UnaryNegative = 41,
    UnaryNot = 42,
    WithExceptStart = 43,
    BinaryOp = 44,
    BuildList = 46,
    BuildMap = 47,
    BuildSet = 48,
    BuildSlice = 49,
    BuildString = 50,
    BuildTuple = 51,
    Call = 52,
    CallIntrinsic = 53,
    CallKw = 55,
    CompareOp = 56,
    ContainsOp = 57,
    ConvertValue = 58,
    Copy = 59,
    CopyFreeVars = 60,
    DeleteFast = 63,
    DictMerge = 66,
    Update = 67 | 79 | 109,
    ForIter = 70,
    ImportFrom = 72,
    ImportName = 73,
    IsOp = 74,
    JumpBackward = 75 | 76,
    JumpForward = 77,
    ListAppend = 78,
    LoadAttr = 80,
    LoadCommonConstant = 81,
    LoadConst = 82,
    LoadDeref = 83,
    LoadFast = 84 | 86,
    LoadFastAndClear = 85,
    LoadFastLoadFast = 87 | 89,
    LoadFastCheck = 88,
    LoadGlobal = 92,
    LoadSmallInt = 94,
    LoadSpecial = 95,
    LoadSuperAttr = 96,
    MakeCell = 97,
    MapAdd = 98,
    PopJumpIfFalse = 100,
    PopJumpIfNone = 101,
    PopJumpIfNotNone = 102,
    PopJumpIfTrue = 103,
    RaiseVarargs = 104,
    Reraise = 105,
    Send = 106,
    SetAdd = 107,
    SetFunctionAttribute = 108,
    StoreAttr = 110,
    StoreDeref = 111,
    StoreFast = 112,
    StoreFastLoadFast = 113,
    StoreFastStoreFast = 114,
    Swap = 117,
    UnpackEx = 118,
    UnpackSequence = 119,
    YieldValue = 120,
}

const CACHE: u8 = 0;
const EXTENDED_ARG: u8 = 69;

#[derive(Clone, Copy)]
pub(crate) struct Instruction {
    pub operation: Operation,
    pub argument: u16,
    /// This is its first byte in `co_code`, and `end` is the first after its caches.
    pub offset: u32,
    pub end: u32,
}

impl Instruction {
    /// Returns the offset that it may jump to.
    pub(crate) fn target(&self) -> Option<u32> {
        use Operation::*;
        let distance = 2 * u32::from(self.argument);
        match self.operation {
            JumpBackward => self.end.checked_sub(distance),
            JumpForward | ForIter | Send | PopJumpIfFalse | PopJumpIfTrue | PopJumpIfNone
            | PopJumpIfNotNone => Some(self.end + distance),
            _ => None,
        }
    }
}

/// An exception at an offset from `start` to `end` leads to `target`.
#[derive(Clone, Copy)]
pub(crate) struct Handler {
    pub start: u32,
    pub end: u32,
    pub target: u32,
    /// This many slots stay on the stack, and `pushed` more follow, the last for the exception.
    pub depth: usize,
    pub pushed: usize,
}

pub(crate) struct Code {
    pub parameters: u32,
    /// These are the parameters, the other locals, the cells and the free variables, in that order.
    pub variables: u32,
    pub stack: u32,
    pub is_generator: bool,
    pub instructions: Vec<Instruction>,
    pub handlers: Vec<Handler>,
}

impl Code {
    pub(crate) fn parse(line: &str) -> Option<Self> {
        let words = Vec::from_iter(line.split(' '));
        let [
            parameters,
            variables,
            stack,
            is_generator,
            hex,
            ref table @ ..,
        ] = *words
        else {
            return None;
        };
        let count = |text: &str| text.parse::<u16>().ok().map(u32::from);
        Some(Self {
            parameters: count(parameters)?,
            variables: count(variables)?,
            stack: count(stack)?,
            is_generator: count(is_generator)? != 0,
            instructions: instructions(hex)?,
            handlers: table
                .iter()
                .map(|entry| handler(entry))
                .collect::<Option<_>>()?,
        })
    }
}

fn handler(entry: &str) -> Option<Handler> {
    let numbers = entry.split(',').map(|number| number.parse::<u16>().ok());
    let [start, end, target, depth, has_offset] = *numbers.collect::<Option<Vec<_>>>()? else {
        return None;
    };
    Some(Handler {
        start: start.into(),
        end: end.into(),
        target: target.into(),
        depth: depth.into(),
        pushed: 1 + usize::from(has_offset != 0),
    })
}

fn instructions(hex: &str) -> Option<Vec<Instruction>> {
    let mut all = Vec::<Instruction>::new();
    let (mut offset, mut argument) = (0, 0_u32);
    for (word, end) in hex.as_bytes().chunks(4).zip((2..).step_by(2)) {
        let word = u16::from_str_radix(str::from_utf8(word).ok()?, 16).ok()?;
        let [opcode, low] = word.to_be_bytes();
        argument = argument.saturating_mul(256) | u32::from(low);
        match (opcode, u16::try_from(argument)) {
            (EXTENDED_ARG, _) => continue,
            (CACHE, _) => all.last_mut()?.end = end,
            (_, short) => all.push(Instruction {
                operation: short.map_or(Operation::Other, |_| Operation::of(opcode)),
                argument: short.unwrap_or(0),
                offset,
                end,
            }),
        }
        (offset, argument) = (end, 0);
    }
    Some(all)
}
