//! The macro that turns types into a component.

/// Names the parts of a job and its defaults, which flags override. Use it once in a crate.
///
/// | name | value |
/// | --- | --- |
/// | `reader` | a [`Reader`](crate::Reader) |
/// | `splittable` | `true` if the reader can find a record's start anywhere in a file |
/// | `mapper` | a [`Mapper`](crate::Mapper), or `identity` |
/// | `inputs` | in place of `mapper`: `{ orders: Orders, items: Items }`, a mapper for each input |
/// | `join` | in place of `reducer`: a [`Join`](crate::Join) of those inputs |
/// | `combiner` | a [`Reducer`](crate::Reducer), `sum`, `min`, `max`, `first` or `none` |
/// | `reducer` | a [`Reducer`](crate::Reducer), `sum`, `min`, `max`, `first` or `identity` |
/// | `partitioner` | a [`Partitioner`](crate::Partitioner), or `hash` |
/// | `reducers` | a number; `0` for a map-only job |
/// | `sort_by`, `group_by`, `partition_by`, `output_schema` | a string, as the flags take it |
/// | `input_format`, `input_schema`, `columns` | likewise; `input_format: "auto"` follows each file's extension |
/// | `sort_values`, `total_order`, `output_rows`, `spread` | `true` or `false` |
/// | `rounds`, `max_rounds` | a number |
/// | `repeat_while` | `"GROUP:COUNTER"` |
/// | `input`, `file` | in a step, a string such as `"step://Totals"`, or an array of them |
/// | `driver` | a [`Driver`](crate::Driver), for defaults that depend on `-D` |
///
/// In `inputs`, a name alone keeps its records as they are, as suits an earlier step of that name.
/// Defaults for one input follow it in braces, as in `orders: Orders { input_format: "csv" }`.
///
/// A crate may have several jobs, each with a name and those entries. `job.wasm:Top` then names
/// one, and `steps`, which is optional, lists those that run in turn when none is named:
///
/// ```text
/// export! {
///     steps: [Count, Top],
///     Count { mapper: Words, reducer: sum },
///     Top { reducer: Best, file: "step://Count" },
/// }
/// ```
///
/// On targets other than wasm the macro defines `fn test_job() -> mrhost_sdk::testing::Job`, which
/// is the same job, or the steps.
#[macro_export]
macro_rules! export {
    (steps: [$($step:ident),* $(,)?], $($name:ident { $($entries:tt)+ }),+ $(,)?) => {
        const _: () = {
            // So that the compiler refuses a name that is used twice, or a step that is no job.
            #[allow(dead_code, non_camel_case_types, reason = "it is only checked")]
            enum Jobs { $($name),+ }
            $(let _ = Jobs::$step;)*
        };
        $crate::__named_jobs!($crate::module::Module {
            jobs: &[$((stringify!($name), || $crate::__entries!(__parts [] [] $($entries)+))),+],
            steps: &[$(stringify!($step)),*],
        });
    };
    ($($name:ident { $($entries:tt)+ }),+ $(,)?) => {
        $crate::export!(steps: [], $($name { $($entries)+ }),+);
    };
    ($($entries:tt)+) => { $crate::__entries! { __only_job [] [] $($entries)+ } };
}

/// Sorts the entries, one at a time, into `[parts] [defaults]`, and gives those to the macro `$m`.
#[doc(hidden)]
#[macro_export]
macro_rules! __entries {
    ($m:ident $parts:tt $defaults:tt) => { $crate::$m! { $parts $defaults } };
    (@default $m:ident $p:tt [$($defaults:tt)*] $name:expr, $value:expr; $($rest:tt)*) => {
        $crate::__entries! { $m $p [$($defaults)* |defaults| {
            defaults.set($name, $value);
            Ok(())
        },] $($rest)* }
    };
    (
        $m:ident [$($parts:tt)*] [$($defaults:tt)*]
        inputs: {
            $($name:ident $(: $type:ty)? $({ $($flag:ident: $value:literal),* $(,)? })?),+ $(,)?
        } $(, $($rest:tt)*)?
    ) => {
        $crate::__entries! {
            $m [$($parts)* (mapper $($(.input::<$type>(stringify!($name)))?)+)]
            [$($defaults)* |defaults| {
                defaults.set("inputs", [$(stringify!($name)),+].join(","));
                $(
                    let input = stringify!($name);
                    if [$(stringify!($type),)? ""].len() == 1 {
                        defaults.set(&format!("{input}.mapper"), "identity");
                    }
                    $($(defaults.set(&format!("{input}.{}", $crate::__flag!($flag)), $value);)*)?
                )+
                Ok(())
            },] $($($rest)*)?
        }
    };
    ($m:ident [$($parts:tt)*] $d:tt join: $type:ty $(, $($rest:tt)*)?) => {
        $crate::__entries! { $m [$($parts)* (reducer .join::<$type>())] $d $($($rest)*)? }
    };
    (
        $m:ident $p:tt [$($defaults:tt)*]
        $name:ident: [$($value:literal),+ $(,)?] $(, $($rest:tt)*)?
    ) => {
        $crate::__entries! { $m $p [$($defaults)* |defaults| {
            $(defaults.add($crate::__flag!($name), $value);)+
            Ok(())
        },] $($($rest)*)? }
    };
    ($m:ident $p:tt [$($defaults:tt)*] driver: $type:ty $(, $($rest:tt)*)?) => {
        $crate::__entries! {
            $m $p [$($defaults)* <$type as $crate::Driver>::defaults,] $($($rest)*)?
        }
    };
    ($m:ident $p:tt $d:tt $role:ident: sum $(, $($rest:tt)*)?) => {
        $crate::__entries! { @default $m $p $d $crate::__flag!($role), "sum"; $($($rest)*)? }
    };
    ($m:ident $p:tt $d:tt $role:ident: min $(, $($rest:tt)*)?) => {
        $crate::__entries! { @default $m $p $d $crate::__flag!($role), "min"; $($($rest)*)? }
    };
    ($m:ident $p:tt $d:tt $role:ident: max $(, $($rest:tt)*)?) => {
        $crate::__entries! { @default $m $p $d $crate::__flag!($role), "max"; $($($rest)*)? }
    };
    ($m:ident $p:tt $d:tt $role:ident: first $(, $($rest:tt)*)?) => {
        $crate::__entries! { @default $m $p $d $crate::__flag!($role), "first"; $($($rest)*)? }
    };
    ($m:ident $p:tt $d:tt $role:ident: identity $(, $($rest:tt)*)?) => {
        $crate::__entries! { @default $m $p $d $crate::__flag!($role), "identity"; $($($rest)*)? }
    };
    ($m:ident $p:tt $d:tt combiner: none $(, $($rest:tt)*)?) => {
        $crate::__entries! { @default $m $p $d "combiner", "none"; $($($rest)*)? }
    };
    ($m:ident $p:tt $d:tt partitioner: hash $(, $($rest:tt)*)?) => {
        $crate::__entries! { @default $m $p $d "partitioner", "hash"; $($($rest)*)? }
    };
    ($m:ident $p:tt $d:tt $name:ident: $value:literal $(, $($rest:tt)*)?) => {
        $crate::__entries! { @default $m $p $d $crate::__flag!($name), $value; $($($rest)*)? }
    };
    ($m:ident [$($parts:tt)*] $d:tt $role:ident: $type:ty $(, $($rest:tt)*)?) => {
        $crate::__entries! { $m [$($parts)* ($role .$role::<$type>())] $d $($($rest)*)? }
    };
}

/// The flag that an entry stands for.
#[doc(hidden)]
#[macro_export]
#[rustfmt::skip]
macro_rules! __flag {
    (mapper) => { "mapper" };
    (combiner) => { "combiner" };
    (reducer) => { "reducer" };
    (partitioner) => { "partitioner" };
    (reducers) => { "reducers" };
    (sort_by) => { "sort-by" };
    (group_by) => { "group-by" };
    (partition_by) => { "partition-by" };
    (input_format) => { "input-format" };
    (input_schema) => { "input-schema" };
    (columns) => { "columns" };
    (where) => { "where" };
    (output_schema) => { "output-schema" };
    (sort_values) => { "sort-values" };
    (total_order) => { "total-order" };
    (output_rows) => { "output-rows" };
    (splittable) => { "splittable" };
    (spread) => { "spread" };
    (rounds) => { "rounds" };
    (repeat_while) => { "repeat-while" };
    (max_rounds) => { "max-rounds" };
    (input) => { "input" };
    (file) => { "file" };
    ($other:ident) => { compile_error!(concat!("export! has no entry `", stringify!($other), "`")) };
}

/// The expression for one job, with one driver made of all its defaults.
#[doc(hidden)]
#[macro_export]
macro_rules! __parts {
    ([$(($role:ident $($call:tt)*))*] [$($step:expr,)*]) => {{
        struct MrhostDriver;
        impl $crate::Driver for MrhostDriver {
            fn defaults(defaults: &mut $crate::Defaults) -> $crate::Result<()> {
                let steps: &[fn(&mut $crate::Defaults) -> $crate::Result<()>] = &[$($step),*];
                steps.iter().try_for_each(|step| step(defaults))
            }
        }
        $crate::module::Parts::default()$($($call)*)*.driver::<MrhostDriver>()
    }};
}

#[doc(hidden)]
#[macro_export]
macro_rules! __only_job {
    ([$(($role:ident $($call:tt)*))*] $defaults:tt) => {
        $crate::__crate! {
            roles: [$($role)*],
            value: $crate::__parts!([$(($role $($call)*))*] $defaults),
            job: Some,
            test: ::std::convert::identity
        }
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __named_jobs {
    ($module:expr) => {
        $crate::__crate! {
            roles: [reader mapper combiner partitioner reducer],
            value: const { $module },
            job: $crate::module::Module::chosen,
            test: $crate::testing::Job::of_module
        }
    };
}

/// `value` is the only job or the module. `job` finds an instance's job in it, and `test` a test's.
#[cfg(not(target_family = "wasm"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __crate {
    (roles: $roles:tt, value: $value:expr, job: $job:path, test: $test:path) => {
        /// This crate's job, to run in tests.
        #[allow(dead_code, reason = "only tests call it")]
        pub(crate) fn test_job() -> $crate::testing::Job {
            // An integration test's own job is not in the module that the crate builds.
            let is_library = option_env!("CARGO_TARGET_TMPDIR").is_none();
            let package = option_env!("CARGO_MANIFEST_DIR").zip(option_env!("CARGO_PKG_NAME"));
            $test($value).in_package(package.filter(|_| is_library))
        }
    };
}

#[cfg(target_family = "wasm")]
#[doc(hidden)]
#[macro_export]
macro_rules! __crate {
    (roles: [$($role:ident)*], value: $value:expr, job: $job:path, test: $test:path) => {
        const _: () = {
            type MrhostSettings = ::std::vec::Vec<(::std::string::String, ::std::string::String)>;
            struct MrhostCrate;
            impl $crate::wasm::Crate for MrhostCrate {
                fn job() -> ::std::option::Option<$crate::wasm::Parts> {
                    $job($value)
                }
                fn defaults(config: MrhostSettings) -> $crate::Result<MrhostSettings> {
                    $value.defaults(config)
                }
            }
            type MrhostExport = $crate::wasm::Export<MrhostCrate>;
            $crate::wasm::bindings::driver::export!(
                MrhostExport with_types_in $crate::wasm::bindings::driver
            );
            $(const _: () = {
                $crate::wasm::bindings::$role::export!(
                    MrhostExport with_types_in $crate::wasm::bindings::$role
                );
            };)*
        };
    };
}
