//! The macro that turns types into a component.

/// Names the parts of a job and its defaults, which flags override. Use it once in a crate.
///
/// | name | value |
/// | --- | --- |
/// | `reader` | a [`Reader`](crate::Reader) |
/// | `splittable` | `true` if the reader can find a record's start anywhere in a file |
/// | `mapper` | a [`Mapper`](crate::Mapper), or `identity` |
/// | `combiner` | a [`Reducer`](crate::Reducer), `sum`, `min`, `max`, `first` or `none` |
/// | `reducer` | a [`Reducer`](crate::Reducer), `sum`, `min`, `max`, `first` or `identity` |
/// | `partitioner` | a [`Partitioner`](crate::Partitioner), or `hash` |
/// | `reducers` | a number; `0` for a map-only job |
/// | `sort_by`, `group_by`, `partition_by`, `output_schema` | a string, as the flags take it |
/// | `sort_values`, `total_order`, `output_rows`, `spread` | `true` or `false` |
/// | `driver` | a [`Driver`](crate::Driver), for defaults that depend on `-D` |
///
/// Built for wasm, the crate exports just the parts that are named. On other targets the macro
/// defines `fn test_job() -> mrhost_sdk::testing::Job`, which is the same job.
#[macro_export]
macro_rules! export {
    ($($entries:tt)+) => { $crate::__entries!([] [] $($entries)+); };
}

/// Sorts the entries, one at a time, into `[parts] [defaults]`.
#[doc(hidden)]
#[macro_export]
macro_rules! __entries {
    ($parts:tt $defaults:tt) => { $crate::__job!($parts $defaults); };
    (@default $parts:tt [$($defaults:tt)*] $name:expr, $value:expr; $($rest:tt)*) => {
        $crate::__entries!($parts [$($defaults)* |defaults| {
            defaults.set($name, $value);
            Ok(())
        },] $($rest)*);
    };
    ($parts:tt [$($defaults:tt)*] driver: $type:ty $(, $($rest:tt)*)?) => {
        $crate::__entries!(
            $parts [$($defaults)* <$type as $crate::Driver>::defaults,] $($($rest)*)?
        );
    };
    ($p:tt $d:tt $role:ident: sum $(, $($rest:tt)*)?) => {
        $crate::__entries!(@default $p $d $crate::__flag!($role), "sum"; $($($rest)*)?);
    };
    ($p:tt $d:tt $role:ident: min $(, $($rest:tt)*)?) => {
        $crate::__entries!(@default $p $d $crate::__flag!($role), "min"; $($($rest)*)?);
    };
    ($p:tt $d:tt $role:ident: max $(, $($rest:tt)*)?) => {
        $crate::__entries!(@default $p $d $crate::__flag!($role), "max"; $($($rest)*)?);
    };
    ($p:tt $d:tt $role:ident: first $(, $($rest:tt)*)?) => {
        $crate::__entries!(@default $p $d $crate::__flag!($role), "first"; $($($rest)*)?);
    };
    ($p:tt $d:tt $role:ident: identity $(, $($rest:tt)*)?) => {
        $crate::__entries!(@default $p $d $crate::__flag!($role), "identity"; $($($rest)*)?);
    };
    ($p:tt $d:tt combiner: none $(, $($rest:tt)*)?) => {
        $crate::__entries!(@default $p $d "combiner", "none"; $($($rest)*)?);
    };
    ($p:tt $d:tt partitioner: hash $(, $($rest:tt)*)?) => {
        $crate::__entries!(@default $p $d "partitioner", "hash"; $($($rest)*)?);
    };
    ($p:tt $d:tt $name:ident: $value:literal $(, $($rest:tt)*)?) => {
        $crate::__entries!(@default $p $d $crate::__flag!($name), $value; $($($rest)*)?);
    };
    ([$($parts:tt)*] $d:tt $role:ident: $type:ty $(, $($rest:tt)*)?) => {
        $crate::__entries!([$($parts)* ($role $type)] $d $($($rest)*)?);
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
    (output_schema) => { "output-schema" };
    (sort_values) => { "sort-values" };
    (total_order) => { "total-order" };
    (output_rows) => { "output-rows" };
    (splittable) => { "splittable" };
    (spread) => { "spread" };
    ($other:ident) => { compile_error!(concat!("export! has no entry `", stringify!($other), "`")) };
}

/// Makes one driver of the defaults, if there are any.
#[doc(hidden)]
#[macro_export]
macro_rules! __job {
    ([$($parts:tt)*] []) => { $crate::__parts!($($parts)*); };
    ([$($parts:tt)*] [$($step:expr,)+]) => {
        struct MrhostDriver;
        impl $crate::Driver for MrhostDriver {
            fn defaults(defaults: &mut $crate::Defaults) -> $crate::Result<()> {
                let steps: &[fn(&mut $crate::Defaults) -> $crate::Result<()>] = &[$($step),+];
                steps.iter().try_for_each(|step| step(defaults))
            }
        }
        $crate::__parts!($($parts)* (driver MrhostDriver));
    };
}

#[cfg(not(target_family = "wasm"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __parts {
    ($(($role:ident $type:ty))*) => {
        /// This crate's job, to run in tests.
        #[allow(dead_code, reason = "only tests call it")]
        pub(crate) fn test_job() -> $crate::testing::Job {
            $crate::testing::Job::default()$(.$role::<$type>())*
        }
    };
}

#[cfg(target_family = "wasm")]
#[doc(hidden)]
#[macro_export]
macro_rules! __parts {
    ($(($role:ident $type:ty))*) => {
        $(const _: () = {
            type MrhostExport = $crate::wasm::Export<$type>;
            $crate::wasm::bindings::$role::export!(
                MrhostExport with_types_in $crate::wasm::bindings::$role
            );
        };)*
    };
}
