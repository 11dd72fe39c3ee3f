//! The types that have no other inside them.

use std::str::Utf8Error;

use super::{Bytes, Column, Field, Ignored, Readable, Slots, Type, Writable};
use crate::batch::Kind;
use crate::{Date, Decimal, Error, Result, Text, Timestamp, TimestampTz};

#[inline(always)]
fn to_str(text: Text<'_>) -> Result<&str> {
    text.to_str().map_err(not_utf8)
}

#[cold]
fn not_utf8(error: Utf8Error) -> Error {
    format!("a field read as a Rust string is not UTF-8 ({error}); Text takes any bytes").into()
}

macro_rules! string {
    ($type:ty, $kind:ident, |$this:ident| $to_text:expr, |$text:ident| $from_text:expr) => {
        impl<'a> Field for $type {
            const TYPE: Type = Type::of(Kind::$kind, &[]);
        }

        impl<'a> Writable for $type {
            #[inline(always)]
            fn put(&self, slots: &mut Slots, row: usize) -> bool {
                let $this = self;
                slots.put_string(row, $to_text)
            }
        }

        impl<'a> Readable<'a> for $type {
            #[inline(always)]
            fn get_present(column: &'a Column<'a>, row: usize) -> Result<Self> {
                let span = column.span(row);
                let $text = Text {
                    padded: &column.data[span.start..],
                    length: span.end - span.start,
                };
                $from_text
            }
        }
    };
}

string!(Text<'a>, Text, |this| *this, |text| Ok(text));
string!(&'a str, Text, |this| Text::new(this), |text| to_str(text));
string!(String, Text, |this| Text::new(this), |text| {
    to_str(text).map(str::to_owned)
});
string!(Bytes<'a>, Bytes, |this| Text::new(this.0), |text| {
    Ok(Bytes(text.as_bytes()))
});
string!(Vec<u8>, Bytes, |this| Text::new(this), |text| {
    Ok(text.to_vec())
});

macro_rules! fixed {
    ($type:ty, $kind:ident, |$this:ident| $to_bytes:expr, |$bytes:ident| $from_bytes:expr) => {
        impl Field for $type {
            const TYPE: Type = Type::of(Kind::$kind, &[]);
        }

        impl Writable for $type {
            #[inline(always)]
            fn put(&self, slots: &mut Slots, row: usize) -> bool {
                let $this = *self;
                slots.put_fixed(row, $to_bytes.to_le_bytes());
                false
            }
        }

        impl Readable<'_> for $type {
            #[inline(always)]
            fn get_present(column: &Column<'_>, row: usize) -> Result<Self> {
                let $bytes = column.fixed(row);
                Ok($from_bytes)
            }
        }
    };
}

fixed! { i64, Integer, |it| it, |it| Self::from_le_bytes(it) }
fixed! { f64, Float, |it| it, |it| Self::from_le_bytes(it) }
fixed! { bool, Boolean, |it| u8::from(it), |it| u8::from_le_bytes(it) != 0 }
fixed! { Date, Date, |it| it.0, |it| Self(i32::from_le_bytes(it)) }
fixed! { Timestamp, Timestamp, |it| it.0, |it| Self(i64::from_le_bytes(it)) }
fixed! { TimestampTz, Timestamptz, |it| it.utc().0, |it| Timestamp(i64::from_le_bytes(it)).and_utc() }

impl Field for Decimal {
    const TYPE: Type = Type::of(Kind::Decimal, &[]);
}

impl Writable for Decimal {
    #[inline(always)]
    fn put(&self, slots: &mut Slots, row: usize) -> bool {
        slots.put_decimal(row, *self);
        false
    }
}

impl Readable<'_> for Decimal {
    #[inline(always)]
    fn get_present(column: &Column<'_>, row: usize) -> Result<Self> {
        let units = i128::from_le_bytes(column.fixed(row));
        Ok(Self::trusted(units, column.scale))
    }
}

impl Field for () {
    const TYPE: Type = Type::NOTHING;
}

impl Writable for () {
    /// Its slots are null from the start.
    #[inline(always)]
    fn put(&self, _: &mut Slots, _: usize) -> bool {
        false
    }
}

impl Readable<'_> for () {
    fn get_present(_: &Column<'_>, _: usize) -> Result<Self> {
        Ok(())
    }
}

impl Field for Ignored {
    const TYPE: Type = Type::ANY;
}

impl Readable<'_> for Ignored {
    fn get_present(_: &Column<'_>, _: usize) -> Result<Self> {
        Ok(Self)
    }
}
