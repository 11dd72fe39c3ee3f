//! JSON Lines: one object per record, with a member for each field.
//!
//! What JSON lacks is written as Protocol Buffers' JSON mapping has it: bytes in base64, and the
//! strings "NaN", "Infinity" and "-Infinity".

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;

use super::layout::{self, Layout};
use super::write_failed;
use crate::format::batch::{Batch, Field, print};
use crate::support::error::Result;

pub(super) fn encode(batch: &Batch, layout: &Layout, out: &mut Vec<u8>) -> Result<()> {
    if batch.len == 0 {
        return Ok(());
    }
    let batch = layout.conform(batch)?;
    let mut members = Vec::new();
    for (name, column) in layout.names(&batch).into_iter().zip(batch.columns()) {
        let mut lead = if members.is_empty() {
            vec![]
        } else {
            vec![b',']
        };
        json(&name, &mut lead)?;
        lead.push(b':');
        members.push((lead, name, column));
    }
    for row in 0..batch.len {
        out.push(b'{');
        for (lead, name, column) in &members {
            out.extend_from_slice(lead);
            match column.get(row) {
                Field::Text(text) => json(layout::utf8(text, name, "JSON")?, out)?,
                Field::Bytes(bytes) => json(BASE64_STANDARD.encode(bytes), out)?,
                Field::Integer(number) => json(number, out)?,
                Field::Float(number) if number.is_finite() => json(number, out)?,
                special @ Field::Float(_) => {
                    out.push(b'"');
                    print::field(special, out);
                    out.push(b'"');
                }
            }
        }
        out.extend_from_slice(b"}\n");
    }
    Ok(())
}

fn json(value: impl Serialize, out: &mut Vec<u8>) -> Result<()> {
    serde_json::to_writer(out, &value).map_err(|error| write_failed(error.into()))
}
