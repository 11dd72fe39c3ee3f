//! JSON Lines: one object per record, with a member for each field.

use super::layout::{self, Layout};
use crate::format::batch::{Batch, Field, json, print};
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
        json::any_bytes(Field::Text(name.as_bytes()), &mut lead);
        lead.push(b':');
        members.push((lead, name, column));
    }
    for row in 0..batch.len {
        out.push(b'{');
        for (lead, name, column) in &members {
            out.extend_from_slice(lead);
            if json::field(column.get(row), out).is_err() {
                let mut text = Vec::new();
                print::field(column.get(row), &mut text);
                return Err(layout::unfit_text(&text, name, "JSON", "is not UTF-8"));
            }
        }
        out.extend_from_slice(b"}\n");
    }
    Ok(())
}
