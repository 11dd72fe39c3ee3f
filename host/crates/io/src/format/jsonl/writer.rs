//! JSON Lines: one object per record, with a member for each column.

use mrhost_batch::{Batch, Column, Field, Presence, json};
use mrhost_core::error::Result;

use crate::output::layout::Layout;
use crate::output::table::row_of;

pub(crate) fn encode(batch: &Batch, layout: &Layout, out: &mut Vec<u8>) -> Result<()> {
    if batch.len == 0 {
        return Ok(());
    }
    layout.conform(batch, &mut |batch| {
        let table = layout.table(batch)?;
        table.check_utf8("JSON")?;
        if let ([], [Column::Map(map)], false) =
            (&batch.keys[..], &batch.values[..], layout.is_declared())
        {
            // A dictionary with many names comes as a map, and is a row all the same.
            for row in 0..batch.len {
                json::field(Field::Map(map, row), out);
                out.push(b'\n');
            }
            return Ok(());
        }
        let lead = |name: &String| {
            let mut lead = Vec::new();
            json::field(Field::Text(name.as_bytes()), &mut lead);
            lead.push(b':');
            lead
        };
        let members: Vec<_> = table
            .names
            .iter()
            .map(lead)
            .zip(table.batch.columns())
            .collect();
        // Without a schema, a line has only its own record's fields, whatever else is in the batch.
        let is_whole = |side: &[Column]| side.len() == 1 && row_of(side).is_none();
        let (keys, values) = (is_whole(&batch.keys), is_whole(&batch.values));
        let (key_count, is_declared) = (table.batch.keys.len(), layout.is_declared());
        for row in 0..batch.len {
            out.push(b'{');
            let start = out.len();
            for (at, (lead, column)) in members.iter().enumerate() {
                let is_whole = if at < key_count { keys } else { values };
                match column.presence(row) {
                    Presence::Absent if !is_declared => continue,
                    Presence::Null if is_whole && !is_declared => continue,
                    _ => out.extend((out.len() > start).then_some(b',')),
                }
                out.extend_from_slice(lead);
                json::field(column.get(row), out);
            }
            out.extend_from_slice(b"}\n");
        }
        Ok(())
    })
}
