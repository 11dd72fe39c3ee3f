//! The columns of a table, as the server's catalog has them.

use mrhost_core::error::Result;
use tokio_postgres::Row;
use tokio_postgres::types::Type;

use super::session::Session;

/// This query follows each column's type through domains, arrays and ranges to that of one value.
const COLUMNS: &str = "
    WITH RECURSIVE layer (attnum, depth, type_oid, modifier, is_array, is_range) AS (
        SELECT attnum, 0, atttypid, atttypmod, false, false
        FROM pg_attribute WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped
      UNION ALL
        SELECT attnum, depth + 1, coalesce(nullif(typbasetype, 0), rngsubtype, typelem),
               greatest(modifier, typtypmod), is_array OR typcategory = 'A', is_range OR typtype = 'r'
        FROM layer JOIN pg_type ON pg_type.oid = type_oid LEFT JOIN pg_range ON rngtypid = type_oid
        WHERE typtype IN ('d', 'r') OR (typcategory = 'A' AND typelem <> 0)
    )
    SELECT DISTINCT ON (attnum)
           attname::text, format_type(atttypid, atttypmod), type_oid,
           CASE WHEN type_oid <> 'money'::regtype THEN modifier
                WHEN 1.5::money::text LIKE '%1.5%' THEN scale(0::money::numeric) ELSE 0 END,
           is_array, is_range, has_column_privilege(attrelid, attnum, 'INSERT')
    FROM layer JOIN pg_attribute USING (attnum)
    WHERE attrelid = to_regclass($1) ORDER BY attnum, depth DESC";

pub(super) struct TableColumn {
    pub name: String,
    /// This is the type as it was declared.
    pub type_name: String,
    /// Each single value in the column has this type. It is `None` unless the type is built in.
    pub scalar: Option<Type>,
    /// This is the declared length or precision, as `atttypmod` has it, or else -1. For `money`, it
    /// is the number of digits that the server's locale takes after a point.
    pub modifier: i32,
    pub is_array: bool,
    pub is_range: bool,
    pub may_insert: bool,
}

impl TableColumn {
    pub(super) fn all(session: &Session<'_>, table: &str) -> Result<Vec<Self>> {
        let rows = session.run(session.client.query(COLUMNS, &[&table]))?;
        let column = |row: &Row| {
            Ok(Self {
                name: row.try_get(0)?,
                type_name: row.try_get(1)?,
                scalar: Type::from_oid(row.try_get(2)?),
                modifier: row.try_get(3)?,
                is_array: row.try_get(4)?,
                is_range: row.try_get(5)?,
                may_insert: row.try_get(6)?,
            })
        };
        let columns: Result<_, tokio_postgres::Error> = rows.iter().map(column).collect();
        columns.map_err(|error| session.failed(&error))
    }

    pub(super) fn holds(&self, scalar: &Type) -> bool {
        self.scalar.as_ref() == Some(scalar)
    }
}
