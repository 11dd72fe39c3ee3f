//! The file in which the host passes records from step to step. A test's records travel in it too.
//!
//! It holds the contract's columns as they are, in frames that each have a length and checksums.

use crate::Result;
use crate::batch::{Column, Kind, Pairs};
use crate::decimal::PRECISION;

const MAGIC: &[u8] = b"\x89MRHOST\x02";
/// These are in the order of the contract's `kind`.
const KINDS: [Kind; 14] = {
    use Kind::*;
    [
        Unknown,
        Text,
        Bytes,
        Integer,
        Float,
        Boolean,
        Date,
        Timestamp,
        Timestamptz,
        Decimal,
        List,
        Map,
        Struct,
        Tuple,
    ]
};

pub(super) fn encode(batches: &[Pairs<'_>]) -> Vec<u8> {
    let payloads = batches.iter().map(|batch| {
        let mut columns = Vec::new();
        let [keys, values] = [&batch.keys, &batch.values].map(|side| put(side, &mut columns));
        let counts = [batch.length as u32, keys, values].map(u32::to_le_bytes);
        [counts.as_flattened(), &columns].concat()
    });
    let mut file = MAGIC.to_vec();
    for payload in payloads.chain([Vec::new()]) {
        let start = file.len();
        file.extend((payload.len() as u64).to_le_bytes());
        file.extend(crc32fast::hash(&payload).to_le_bytes());
        file.extend(crc32fast::hash(&file[start..]).to_le_bytes());
        file.extend(payload);
    }
    file
}

/// Appends each column and then its descendants, and returns the count of them all.
fn put(columns: &[Column<'_>], out: &mut Vec<u8>) -> u32 {
    let put_one = |column: &Column<'_>| {
        let precision = PRECISION * u8::from(column.kind == Kind::Decimal);
        out.extend([
            column.kind as u8,
            precision,
            column.scale,
            column.nullable.into(),
        ]);
        out.extend((column.children.len() as u32).to_le_bytes());
        out.extend((column.length as u32).to_le_bytes());
        for buffer in [
            column.name.as_bytes(),
            &column.presence,
            &column.ends,
            &column.data,
        ] {
            out.extend((buffer.len() as u32).to_le_bytes());
            out.extend(buffer);
        }
        1 + put(&column.children, out)
    };
    columns.iter().map(put_one).sum()
}

pub(super) fn decode(file: &[u8]) -> Result<Vec<Pairs<'static>>> {
    let batches = file
        .strip_prefix(MAGIC)
        .and_then(|rest| Unread(rest).batches());
    Ok(batches.ok_or("the mrhost binary is of another version than this crate's SDK")?)
}

struct Unread<'a>(&'a [u8]);

impl Unread<'_> {
    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.0.split_off(..N)?.try_into().ok()
    }

    fn number(&mut self) -> Option<usize> {
        Some(u32::from_le_bytes(self.array()?) as usize)
    }

    fn buffer(&mut self) -> Option<Vec<u8>> {
        let size = self.number()?;
        Some(self.0.split_off(..size)?.to_vec())
    }

    fn batches(mut self) -> Option<Vec<Pairs<'static>>> {
        let mut batches = Vec::new();
        // A frame's header starts with its length, and the last frame is empty.
        while self.array::<16>()?[..8] != [0; 8] {
            let (length, keys, values) = (self.number()?, self.number()?, self.number()?);
            batches.push(Pairs {
                length,
                keys: self.columns(keys)?,
                values: self.columns(values)?,
            });
        }
        Some(batches)
    }

    /// `count` takes in the descendants.
    fn columns(&mut self, mut count: usize) -> Option<Vec<Column<'static>>> {
        let mut columns = Vec::new();
        while count > 0 {
            columns.push(self.column(&mut count)?);
        }
        Some(columns)
    }

    fn column(&mut self, left: &mut usize) -> Option<Column<'static>> {
        *left = left.checked_sub(1)?;
        let ([kind, _precision, scale, nullable], children) = (self.array()?, self.number()?);
        Some(Column {
            kind: *KINDS.get(usize::from(kind))?,
            scale,
            nullable: nullable != 0,
            length: self.number()?,
            name: String::from_utf8(self.buffer()?).ok()?.into(),
            presence: self.buffer()?.into(),
            ends: self.buffer()?.into(),
            data: self.buffer()?.into(),
            children: (0..children)
                .map(|_| self.column(left))
                .collect::<Option<_>>()?,
        })
    }
}
