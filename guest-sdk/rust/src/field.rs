//! How Rust types are read from columns and written to them. The traits are not exported, so the
//! set of types is closed.

use std::str::Utf8Error;

use crate::batch::{self, Column, Kind, Strings};
use crate::buffer::Slots;
use crate::{Error, Text};

pub(crate) const MAX_FIELDS: usize = 12;

/// Binary data. It sorts by byte, as text does, but prints as hexadecimal pairs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Bytes<'a>(pub &'a [u8]);

/// An input key or value that the job does not look at. It matches every type.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Ignored;

/// A type that fills one column.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a key, a value or a field of one",
    note = "use Text, &str, String, Bytes, i64 or f64"
)]
pub trait Field {
    const KIND: Kind;
    /// Gives true if the batch should be sent.
    fn put(self, slots: &mut Slots, row: usize) -> bool;
}

pub trait ReadableField<'a>: Field + Sized {
    /// The column, with its type checked.
    type View: Copy;
    fn view(column: &'a Column<'a>) -> Option<Self::View>;
    fn get(view: Self::View, row: usize) -> Result<Self, Utf8Error>;
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be written as a key or value",
    note = "use Text, &str, String, Bytes, i64, f64, a tuple of those, or ()"
)]
pub trait Writable {
    const KINDS: &'static [Kind];
    /// Gives true if the batch should be sent.
    fn put(self, slots: &mut [Slots; MAX_FIELDS], row: usize) -> bool;
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be read as a key or value",
    note = "use Text, &str, String, Bytes, i64, f64, a tuple of those, () or Ignored"
)]
pub trait Readable<'a>: Sized {
    /// The columns, with their types checked.
    type View: Copy;
    fn describe() -> String;
    fn view(columns: &'a [Column<'a>]) -> Option<Self::View>;
    fn get(view: Self::View, row: usize) -> Result<Self, Utf8Error>;
}

/// `(key, value)`, as a job reads it.
pub trait InputPair<'a> {
    type Key: Readable<'a>;
    type Value: Readable<'a>;
    fn new(key: Self::Key, value: Self::Value) -> Self;
}

/// `(key, value)`, as a job writes it.
pub trait OutputPair {
    type Key: Writable;
    type Value: Writable;
}

impl<'a, K: Readable<'a>, V: Readable<'a>> InputPair<'a> for (K, V) {
    type Key = K;
    type Value = V;
    #[inline(always)]
    fn new(key: K, value: V) -> Self {
        (key, value)
    }
}

impl<K: Writable, V: Writable> OutputPair for (K, V) {
    type Key = K;
    type Value = V;
}

/// Checks that `columns` hold a `T`. `what` is "key" or "value".
#[inline(always)]
pub(crate) fn view<'a, T: Readable<'a>>(
    what: &str,
    columns: &'a [Column<'a>],
) -> Result<T::View, Error> {
    T::view(columns).ok_or_else(|| mismatch(what, T::describe, columns))
}

#[inline(always)]
pub(crate) fn get<'a, T: Readable<'a>>(view: T::View, row: usize) -> Result<T, Error> {
    T::get(view, row).map_err(not_utf8)
}

#[cold]
fn mismatch(what: &str, declared: fn() -> String, columns: &[Column<'_>]) -> Error {
    let (declared, given) = (declared(), batch::describe(&batch::kinds(columns)));
    format!("the job reads its {what} as {declared}, but was given {given}").into()
}

#[cold]
fn not_utf8(error: Utf8Error) -> Error {
    format!("a field read as a Rust string is not UTF-8 ({error}); Text takes any bytes").into()
}

type StringsView<'a> = (&'a [u8], &'a [u32]);

#[inline(always)]
fn string_at((data, ends): StringsView<'_>, row: usize) -> Text<'_> {
    let start = ends.get(row.wrapping_sub(1)).map_or(0, |&end| end as usize);
    Text {
        padded: &data[start..],
        length: ends[row] as usize - start,
    }
}

macro_rules! string_field {
    ($type:ty, $kind:ident, |$this:ident| $to_text:expr, |$text:ident| $from_text:expr) => {
        impl<'a> Field for $type {
            const KIND: Kind = Kind::$kind;
            #[inline(always)]
            fn put(self, slots: &mut Slots, row: usize) -> bool {
                let $this = self;
                slots.put_string(row, $to_text)
            }
        }

        impl<'a> ReadableField<'a> for $type {
            type View = StringsView<'a>;
            #[inline(always)]
            fn view(column: &'a Column<'a>) -> Option<Self::View> {
                match column {
                    Column::$kind(Strings { data, ends }) => Some((data, ends)),
                    _ => None,
                }
            }
            #[inline(always)]
            fn get(view: Self::View, row: usize) -> Result<Self, Utf8Error> {
                let $text = string_at(view, row);
                $from_text
            }
        }
    };
}

string_field!(Text<'a>, Text, |this| this, |text| Ok(text));
string_field!(&'a str, Text, |this| this.into(), |text| text.to_str());
string_field!(String, Text, |this| Text::new(&this), |text| {
    text.to_str().map(str::to_owned)
});
string_field!(Bytes<'a>, Bytes, |this| this.0.into(), |text| {
    Ok(Bytes(text.as_bytes()))
});

macro_rules! number_field {
    ($type:ty, $kind:ident, $column:ident, $slots:ident) => {
        impl Field for $type {
            const KIND: Kind = Kind::$kind;
            #[inline(always)]
            fn put(self, slots: &mut Slots, row: usize) -> bool {
                slots.$slots[row] = self;
                false
            }
        }

        impl<'a> ReadableField<'a> for $type {
            type View = &'a [$type];
            #[inline(always)]
            fn view(column: &'a Column<'a>) -> Option<Self::View> {
                match column {
                    Column::$column(numbers) => Some(numbers),
                    _ => None,
                }
            }
            #[inline(always)]
            fn get(view: Self::View, row: usize) -> Result<Self, Utf8Error> {
                Ok(view[row])
            }
        }
    };
}

number_field!(i64, Integer, Integers, integers);
number_field!(f64, Float, Floats, floats);

impl<T: Field> Writable for T {
    const KINDS: &'static [Kind] = &[T::KIND];
    #[inline(always)]
    fn put(self, slots: &mut [Slots; MAX_FIELDS], row: usize) -> bool {
        Field::put(self, &mut slots[0], row)
    }
}

impl<'a, T: ReadableField<'a>> Readable<'a> for T {
    type View = T::View;
    fn describe() -> String {
        batch::describe(&[T::KIND])
    }
    #[inline(always)]
    fn view(columns: &'a [Column<'a>]) -> Option<Self::View> {
        let [column] = columns else { return None };
        T::view(column)
    }
    #[inline(always)]
    fn get(view: Self::View, row: usize) -> Result<Self, Utf8Error> {
        T::get(view, row)
    }
}

impl<'a> Readable<'a> for Ignored {
    type View = ();
    fn describe() -> String {
        "anything".into()
    }
    fn view(_: &'a [Column<'a>]) -> Option<()> {
        Some(())
    }
    fn get((): (), _: usize) -> Result<Self, Utf8Error> {
        Ok(Self)
    }
}

macro_rules! tuple {
    ($count:literal: $($index:tt $T:ident)*) => {
        #[allow(unused_variables, reason = "the empty tuple uses none")]
        impl<$($T: Field),*> Writable for ($($T,)*) {
            const KINDS: &'static [Kind] = &[$($T::KIND),*];
            #[inline(always)]
            fn put(self, slots: &mut [Slots; MAX_FIELDS], row: usize) -> bool {
                false $(| Field::put(self.$index, &mut slots[$index], row))*
            }
        }

        #[allow(unused_variables, reason = "the empty tuple uses none")]
        impl<'a, $($T: ReadableField<'a>),*> Readable<'a> for ($($T,)*) {
            type View = ($($T::View,)*);
            fn describe() -> String {
                batch::describe(Self::KINDS)
            }
            #[inline(always)]
            fn view(columns: &'a [Column<'a>]) -> Option<Self::View> {
                let columns: &[Column<'a>; $count] = columns.try_into().ok()?;
                Some(($($T::view(&columns[$index])?,)*))
            }
            #[inline(always)]
            fn get(view: Self::View, row: usize) -> Result<Self, Utf8Error> {
                Ok(($($T::get(view.$index, row)?,)*))
            }
        }
    };
}

tuple!(0:);
tuple!(2: 0 A 1 B);
tuple!(3: 0 A 1 B 2 C);
tuple!(4: 0 A 1 B 2 C 3 D);
tuple!(5: 0 A 1 B 2 C 3 D 4 E);
tuple!(6: 0 A 1 B 2 C 3 D 4 E 5 F);
tuple!(7: 0 A 1 B 2 C 3 D 4 E 5 F 6 G);
tuple!(8: 0 A 1 B 2 C 3 D 4 E 5 F 6 G 7 H);
tuple!(9: 0 A 1 B 2 C 3 D 4 E 5 F 6 G 7 H 8 I);
tuple!(10: 0 A 1 B 2 C 3 D 4 E 5 F 6 G 7 H 8 I 9 J);
tuple!(11: 0 A 1 B 2 C 3 D 4 E 5 F 6 G 7 H 8 I 9 J 10 K);
tuple!(12: 0 A 1 B 2 C 3 D 4 E 5 F 6 G 7 H 8 I 9 J 10 K 11 L);
