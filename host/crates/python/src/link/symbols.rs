//! Finds what each name means. The runtime's `__wrap_NAME` takes the place of `NAME` everywhere,
//! even inside the library that defines it, and `__real_NAME` is the original.
//!
//! `__wrap_NAME$CALLER` does so only for the calls in the system's function `CALLER`, and costs the
//! others nothing. `__emscripten_NAME` is what a published wheel gets for `NAME`.

use std::collections::{HashMap, HashSet};

use wasmparser::FuncType;

use super::library::{Import, Library, Origin};

/// Emscripten's libc and ours differ in the structures or the constants that these functions take.
/// A published wheel would get wrong answers, so it gets one only if the runtime translates it.
const UNLIKE_EMSCRIPTENS: &str = "accept accept4 bind clock_getres clock_nanosleep connect faccessat \
    fcntl fstat fstatat getaddrinfo gethostbyaddr gethostbyname getnameinfo getrusage ioctl linkat \
    lstat mkdirat openat poll readdir readlinkat renameat scandir select socket stat symlinkat \
    times unlinkat utimensat";

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Function {
    /// This holds a library's number, and the function's index there.
    Defined(usize, u32),
    /// This names an interface of the host and one of its functions.
    Host(String, String, FuncType),
    /// No library has this function, so a call of it traps.
    Missing(String, FuncType),
    /// An adapter takes this many arguments, and passes on as many as the function takes.
    Adapter(usize, Box<Function>),
    /// This passes a call of the world's export with this number to Python.
    Export(usize),
    /// This lets Python call the world's import with this number.
    Import(usize),
}

pub(super) struct Symbols<'a> {
    libraries: &'a [Library<'a>],
    /// If several libraries export a name, the first one wins.
    functions: HashMap<&'a str, Function>,
    wrappers: HashMap<Function, Function>,
    /// This maps a caller's name to pairs of a function and the wrapper that replaces it there.
    wrappers_within: HashMap<&'a str, Vec<(Function, Function)>>,
}

impl<'a> Symbols<'a> {
    pub(super) fn new(libraries: &'a [Library<'a>]) -> Self {
        let mut functions = HashMap::new();
        let system = libraries
            .iter()
            .filter(|library| library.origin == Origin::System);
        let wrapped: HashSet<_> = (system.flat_map(|library| library.exported_functions.keys()))
            .filter_map(|name| name.strip_prefix("__wrap_"))
            .collect();
        // libc keeps the compiler's helpers to itself, and Emscripten's libraries import them.
        // The runtime may wrap a function that is private too.
        let is_needed = |name: &str| is_compiler_helper(name) || wrapped.contains(name);
        for (number, library) in libraries.iter().enumerate() {
            let exports = (library.exported_functions.iter()).map(|(name, index)| (*name, *index));
            let helpers = (library.names.iter())
                .filter(|(_, name)| library.origin == Origin::System && is_needed(name))
                .map(|(index, name)| (*name, *index));
            for (name, index) in exports.chain(helpers) {
                if library.body(index).is_some() {
                    let function = Function::Defined(number, index);
                    functions.entry(name).or_insert(function);
                }
            }
        }
        let is_trusted = |function: &Function| matches!(function, Function::Defined(number, _) if libraries[*number].origin == Origin::System);
        let wrappers = functions.iter().filter_map(|(name, wrapper)| {
            let wrapped = functions.get(name.strip_prefix("__wrap_")?)?;
            is_trusted(wrapper).then(|| (wrapped.clone(), wrapper.clone()))
        });
        let mut wrappers_within = HashMap::<_, Vec<_>>::new();
        for (name, wrapper) in functions.iter().filter(|(_, wrapper)| is_trusted(wrapper)) {
            if let Some(names) = name.strip_prefix("__wrap_")
                && let Some((name, caller)) = names.split_once('$')
                && let Some(wrapped) = functions.get(name)
            {
                let pair = (wrapped.clone(), wrapper.clone());
                wrappers_within.entry(caller).or_default().push(pair);
            }
        }
        Self {
            libraries,
            wrappers: wrappers.collect(),
            wrappers_within,
            functions,
        }
    }

    pub(super) fn exported(&self, name: &str) -> Option<Function> {
        self.functions.get(name).cloned()
    }

    /// Resolves `name` in a library. An extension's own names hide all others.
    pub(super) fn named(&self, number: usize, name: &str) -> Option<Function> {
        if let Some(original) = name.strip_prefix("__real_") {
            return self.exported(original);
        }
        let library = &self.libraries[number];
        let own = (library.exported_functions.get(name))
            .filter(|index| library.origin != Origin::System && library.body(**index).is_some())
            .map(|index| Function::Defined(number, *index));
        let found = match own {
            None if library.origin == Origin::Wheel => self.for_emscripten(name),
            None => self.exported(name),
            own => own,
        };
        Some(self.wrapped(found?))
    }

    fn for_emscripten(&self, name: &str) -> Option<Function> {
        let is_alike = !UNLIKE_EMSCRIPTENS.split(' ').any(|unlike| unlike == name);
        (self.exported(&format!("__emscripten_{name}")))
            .or_else(|| self.exported(name).filter(|_| is_alike))
    }

    /// Resolves a call of the function `index` from the library's function `caller`.
    pub(super) fn called(&self, number: usize, caller: u32, index: u32) -> Function {
        let (library, function) = (&self.libraries[number], self.at(number, index));
        let name = library.names.get(&caller);
        let name = name.filter(|_| library.origin == Origin::System);
        let pairs = name.and_then(|name| self.wrappers_within.get(name));
        let found = pairs.and_then(|pairs| pairs.iter().find(|(wrapped, _)| *wrapped == function));
        found.map_or(function, |(_, wrapper)| wrapper.clone())
    }

    /// Resolves a function's index in a library.
    pub(super) fn at(&self, number: usize, index: u32) -> Function {
        let library = &self.libraries[number];
        let Some(&Import { module, name }) = library.function_imports.get(index as usize) else {
            return self.wrapped(Function::Defined(number, index));
        };
        let ty = library.type_of(index);
        if module != "env" && library.origin == Origin::System {
            return Function::Host(module.into(), name.into(), ty.clone());
        }
        let found = self.named(number, name);
        let found = found.filter(|function| self.type_of(function) == Some(ty));
        found.unwrap_or_else(|| Function::Missing(name.into(), ty.clone()))
    }

    pub(super) fn type_of(&self, function: &Function) -> Option<&'a FuncType> {
        match function {
            Function::Defined(number, index) => Some(self.libraries[*number].type_of(*index)),
            _ => None,
        }
    }

    fn wrapped(&self, function: Function) -> Function {
        self.wrappers.get(&function).cloned().unwrap_or(function)
    }
}

/// The compiler's helpers work on 128-bit integers (`ti`) and floats (`tf`), as `__multi3` and
/// `__fixtfsi` do, or multiply complex numbers.
fn is_compiler_helper(name: &str) -> bool {
    let stem = name.trim_end_matches(|last: char| last.is_ascii_digit());
    let types = stem.get(stem.len().saturating_sub(4)..).unwrap_or_default();
    let is_complex = ["__mulsc3", "__muldc3", "__multc3"].contains(&name);
    is_complex || name.starts_with("__") && (types.contains("ti") || types.contains("tf"))
}
