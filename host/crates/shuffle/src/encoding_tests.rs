//! Sort keys and payloads of every type give their values back, and sort keys compare as values do.

use std::cmp::Ordering;

use mrhost_batch::testing::{Choices, shown};
use mrhost_batch::{Cast, Column, DataType, Field, Strings};
use proptest::collection::vec;
use proptest::prelude::*;

use super::partition::hash_partition;
use super::payload;
use super::sort_key::{Reader, decode_last, encode, encode_last, need_no_encoding};

const ROWS: usize = 6;

fn column(choices: &[u8]) -> Column {
    let mut choices = Choices(choices);
    let kind = choices.kind(3);
    choices.column(&kind, ROWS)
}

fn items(field: Field<'_>) -> Vec<Field<'_>> {
    match field {
        Field::List(list, row) => list.span(row).map(|item| list.items.get(item)).collect(),
        Field::Map(map, row) => (map
            .span(row)
            .flat_map(|entry| [map.keys.get(entry), map.values.get(entry)]))
        .collect(),
        Field::Struct(it, row) | Field::Tuple(it, row) => {
            it.fields.iter().map(|column| column.get(row)).collect()
        }
        _ => unreachable!(),
    }
}

fn compare(a: Field<'_>, b: Field<'_>) -> Ordering {
    use Field::{Bool, Bytes, Date, Decimal, Float, Integer, Null, Text, Timestamp, TimestampTz};
    match (a, b) {
        (Null, _) | (_, Null) => (a != Null).cmp(&(b != Null)),
        (Text(a), Text(b)) | (Bytes(a), Bytes(b)) => a.cmp(b),
        (Integer(a), Integer(b))
        | (Timestamp(a), Timestamp(b))
        | (TimestampTz(a), TimestampTz(b)) => a.cmp(&b),
        (Float(a), Float(b)) => a.total_cmp(&b),
        (Bool(a), Bool(b)) => a.cmp(&b),
        (Date(a), Date(b)) => a.cmp(&b),
        (Decimal(a, _), Decimal(b, _)) => a.cmp(&b),
        _ => {
            let (a, b) = (items(a), items(b));
            let by_item = a.iter().zip(&b).map(|(a, b)| compare(*a, *b));
            by_item
                .fold(Ordering::Equal, Ordering::then)
                .then(a.len().cmp(&b.len()))
        }
    }
}

fn keys(column: &Column, encode: impl Fn(Field<'_>, &mut Vec<u8>)) -> Vec<Vec<u8>> {
    let key = |row| {
        let mut key = Vec::new();
        encode(column.get(row), &mut key);
        key
    };
    (0..ROWS).map(key).collect()
}

fn values(column: &Column) -> Vec<String> {
    (0..column.len())
        .map(|row| shown(column.get(row)))
        .collect()
}

proptest! {
    #![proptest_config(mrhost_testing::seeded(3000))]

    #[test]
    fn sort_keys_compare_as_values_and_read_back(choices in vec(any::<u8>(), 0..200), descending: bool) {
        let column = column(&choices);
        let inner = keys(&column, |field, out| encode(field, descending, out));
        let last = keys(&column, encode_last);
        let mut decoded = [(); 2].map(|()| Column::new(&column.kind()));
        for row in 0..ROWS {
            for other in 0..ROWS {
                let order = compare(column.get(row), column.get(other));
                prop_assert_eq!(last[row].cmp(&last[other]), order);
                prop_assert_eq!(inner[row].cmp(&inner[other]), if descending { order.reverse() } else { order });
            }
            let followed = [&inner[row][..], b"\0\xff"].concat();
            let [mut decoding, mut skipping] = [(); 2].map(|()| Reader::new(&followed, descending));
            decoding.decode(&mut decoded[0]);
            skipping.skip(&column.kind());
            prop_assert_eq!([decoding.rest, skipping.rest], [b"\0\xff"; 2]);
            decode_last(&last[row], &mut decoded[1]);
        }
        prop_assert_eq!(decoded.each_ref().map(values), [values(&column), values(&column)]);
    }

    #[test]
    fn payloads_read_back(choices in vec(any::<u8>(), 0..200)) {
        let (column, mut block) = (column(&choices), Vec::new());
        (0..ROWS).for_each(|row| payload::encode(&column, row, &mut block));
        let (mut decoded, mut read, mut skipped) = ([Column::new(&column.kind())], 0, 0);
        for _ in 0..ROWS {
            payload::decode_fields(&block, &mut read, &mut decoded);
            payload::skip(&column.kind(), &block, &mut skipped);
            prop_assert_eq!(read, skipped);
        }
        prop_assert_eq!((read, &decoded[0]), (block.len(), &column));
    }

    #[test]
    fn a_wider_type_keeps_each_sort_key_and_partition(choices in vec(any::<u8>(), 0..200)) {
        let narrow = column(&choices);
        let mut kind = narrow.kind().required().clone();
        if let DataType::Decimal(decimal) = &mut kind {
            (decimal.precision, decimal.scale) = (38, 7);
        }
        let wide = Cast::column(&narrow, &kind.optional()).unwrap();
        prop_assert_eq!(keys(&narrow, encode_last), keys(&wide, encode_last));
        let [narrow, wide] = [[narrow], [wide]];
        for row in 0..ROWS {
            prop_assert_eq!(hash_partition(&narrow, row, (&[], b"\t"), 1 << 30), hash_partition(&wide, row, (&[], b"\t"), 1 << 30));
        }
    }

    #[test]
    fn strings_serve_as_their_own_keys_just_when_encoding_changes_none(texts in vec(vec(0..3_u8, 0..4), ROWS)) {
        let mut strings = Strings::default();
        texts.iter().for_each(|text| strings.push(text));
        let is_plain = need_no_encoding(&strings);
        prop_assert_eq!(is_plain, keys(&Column::Text(strings), encode_last) == texts);
    }
}
