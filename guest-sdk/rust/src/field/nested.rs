//! The types that hold others: options, lists, maps and tuples.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, Hash};

use super::{Column, Field, Readable, Slots, Type, Writable};
use crate::Result;
use crate::batch::{ABSENT, Kind};

impl<T: Field> Field for &T {
    const TYPE: Type = T::TYPE;
}

impl<T: Writable> Writable for &T {
    #[inline(always)]
    fn put(&self, slots: &mut Slots, row: usize) -> bool {
        T::put(self, slots, row)
    }
}

impl<T: Field> Field for Option<T> {
    const TYPE: Type = {
        let has_values = !matches!(T::TYPE.kind, Kind::Unknown);
        assert!(has_values, "an Option cannot hold () or Ignored");
        T::TYPE.or_null()
    };
}

impl<T: Writable> Writable for Option<T> {
    #[inline(always)]
    fn put(&self, slots: &mut Slots, row: usize) -> bool {
        let Some(value) = self else {
            slots.put_null(row);
            return false;
        };
        slots.mark_present(row);
        value.put(slots, row)
    }
}

impl<'a, T: Readable<'a>> Readable<'a> for Option<T> {
    #[inline(always)]
    fn get_present(column: &'a Column<'a>, row: usize) -> Result<Self> {
        if column.is_null(row) {
            return Ok(None);
        }
        T::get_present(column, row).map(Some)
    }
}

impl<T: Field> Field for &[T] {
    const TYPE: Type = Type::of(Kind::List, &[T::TYPE]);
}

impl<T: Writable> Writable for &[T] {
    #[inline]
    fn put(&self, slots: &mut Slots, row: usize) -> bool {
        let (rows, mut full) = slots.put_items(row, self.len());
        let items = &mut slots.children[0];
        for (row, item) in rows.zip(*self) {
            full |= item.put(items, row);
        }
        full
    }
}

impl<T: Field> Field for Vec<T> {
    const TYPE: Type = <&[T]>::TYPE;
}

impl<T: Writable> Writable for Vec<T> {
    #[inline]
    fn put(&self, slots: &mut Slots, row: usize) -> bool {
        self.as_slice().put(slots, row)
    }
}

impl<'a, T: Readable<'a>> Readable<'a> for Vec<T> {
    #[inline]
    fn get_present(column: &'a Column<'a>, row: usize) -> Result<Self> {
        let rows = column.span(row);
        let mut items = Self::with_capacity(rows.len());
        for row in rows {
            items.push(T::get(&column.children[0], row)?);
        }
        Ok(items)
    }
}

impl<K: Field, V: Field> Field for BTreeMap<K, V> {
    const TYPE: Type = {
        let is_plain = !K::TYPE.nullable && K::TYPE.children.is_empty();
        assert!(is_plain, "the key of a map cannot be an Option or nested");
        Type::of(Kind::Map, &[K::TYPE, V::TYPE])
    };
}

impl<K: Writable, V: Writable> Writable for BTreeMap<K, V> {
    fn put(&self, slots: &mut Slots, row: usize) -> bool {
        let (rows, mut full) = slots.put_items(row, self.len());
        for (row, (key, value)) in rows.zip(self) {
            full |= key.put(&mut slots.children[0], row) | value.put(&mut slots.children[1], row);
        }
        full
    }
}

impl<'a, K: Readable<'a> + Ord, V: Readable<'a>> Readable<'a> for BTreeMap<K, V> {
    fn get_present(column: &'a Column<'a>, row: usize) -> Result<Self> {
        entries(column, row)
    }
}

impl<K: Field, V: Field, S> Field for HashMap<K, V, S> {
    const TYPE: Type = BTreeMap::<K, V>::TYPE;
}

/// In order of key, so that equal maps give equal bytes.
impl<K: Writable + Ord, V: Writable, S> Writable for HashMap<K, V, S> {
    fn put(&self, slots: &mut Slots, row: usize) -> bool {
        BTreeMap::from_iter(self).put(slots, row)
    }
}

impl<'a, K, V, S> Readable<'a> for HashMap<K, V, S>
where
    K: Readable<'a> + Eq + Hash,
    V: Readable<'a>,
    S: BuildHasher + Default,
{
    fn get_present(column: &'a Column<'a>, row: usize) -> Result<Self> {
        entries(column, row)
    }
}

fn entries<'a, K: Readable<'a>, V: Readable<'a>, M: FromIterator<(K, V)>>(
    column: &'a Column<'a>,
    row: usize,
) -> Result<M> {
    let (keys, values) = (&column.children[0], &column.children[1..]);
    if column.kind == Kind::Map {
        let entry = |row| Ok((K::get(keys, row)?, V::get(&values[0], row)?));
        return column.span(row).map(entry).collect();
    }
    // A struct, whose names `conform` has put in a column before its fields.
    let fields = values.iter().enumerate();
    fields
        .filter(|(_, field)| field.presence.get(row) != Some(&ABSENT))
        .map(|(index, field)| Ok((K::get(keys, index)?, V::get(field, row)?)))
        .collect()
}

macro_rules! tuple {
    ($count:literal: $($index:tt $T:ident)*) => {
        impl<$($T: Field),*> Field for ($($T,)*) {
            const TYPE: Type = Type::of(Kind::Tuple, &[$($T::TYPE),*]);
        }

        impl<$($T: Writable),*> Writable for ($($T,)*) {
            #[inline(always)]
            fn put(&self, slots: &mut Slots, row: usize) -> bool {
                let fields = &mut slots.children[..$count];
                false $(| self.$index.put(&mut fields[$index], row))*
            }
        }

        impl<'a, $($T: Readable<'a>),*> Readable<'a> for ($($T,)*) {
            #[inline(always)]
            fn get_present(column: &'a Column<'a>, row: usize) -> Result<Self> {
                let fields = &column.children[..$count];
                Ok(($($T::get(&fields[$index], row)?,)*))
            }
        }
    };
}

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
