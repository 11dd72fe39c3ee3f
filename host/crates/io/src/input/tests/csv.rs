use proptest::prelude::*;

use super::{Sample, any_buffers, buffered};
use crate::format::csv::{Csv, Dialect};
use crate::format::spreadsheet;
use crate::input::window::Reading;

fn csv(dialect: Option<Dialect>, has_header: bool, reading: Reading) -> Csv {
    Csv {
        is_delimiter_given: dialect.is_some(),
        dialect: dialect.unwrap_or_default(),
        follows_extension: false,
        keeps_empty_rows: false,
        decimal_mark: None,
        has_header,
        skip_rows: 0,
        checked_rows: 1000,
        spec: Default::default(),
        reading,
    }
}

fn any_dialect() -> impl Strategy<Value = Dialect> {
    use prop::sample::select;
    let delimiters = select(vec![",", ";", ";;", ";,;", " ; "]);
    let quotes = select(vec![Some(b'"'), Some(b'\''), None]);
    (delimiters, quotes, any::<bool>(), any::<bool>()).prop_map(
        |(delimiter, quote, has_escape, skips_spaces)| Dialect {
            delimiter: delimiter.into(),
            quote,
            escape: (has_escape || quote.is_none()).then_some(b'\\'),
            skips_spaces: skips_spaces && quote.is_some(),
        },
    )
}

/// Returns a field as a writer of `dialect` would write it.
fn written(field: &str, dialect: &Dialect) -> String {
    let escaped = |marks: &[char], escape: char| -> String {
        let with_escape = |character| {
            marks
                .contains(&character)
                .then_some(escape)
                .into_iter()
                .chain([character])
        };
        field.chars().flat_map(with_escape).collect()
    };
    let Some(quote) = dialect.quote.map(char::from) else {
        return escaped(&['\\', '\r', '\n', dialect.delimiter[0].into()], '\\');
    };
    let spaces = if dialect.skips_spaces { "  " } else { "" };
    match dialect.escape {
        _ if field.starts_with(['a', 'x']) && field.chars().all(char::is_alphabetic) => {
            field.into()
        }
        Some(_) => format!("{spaces}{quote}{}{quote}", escaped(&[quote, '\\'], '\\')),
        None => format!("{spaces}{quote}{}{quote}", escaped(&[quote], quote)),
    }
}

proptest! {
    #![proptest_config(mrhost_testing::seeded(300))]

    #[test]
    fn rows_come_back_as_they_were_written(
        rows in prop::collection::vec(prop::array::uniform3("[a\"'é,; \\\\\r\n]{0,5}|x{300}"), 0..12),
        dialect in any_dialect(),
        line_end in prop::sample::select(vec!["\n", "\r\n", "\r", "\n\n"]),
        has_last_line_end: bool,
        reading in any_buffers(),
        max_record_size in prop_oneof![Just(200), Just(2000)],
    ) {
        let (mut content, mut expected) = (String::new(), Vec::new());
        // An escaped line end at the very end would be trimmed below.
        let rows = rows.into_iter().map(|[first, second, last]| [first, second, last + "z"]);
        for row in rows {
            let json = serde_json::to_vec(&row).unwrap();
            let fields = row.each_ref().map(|field| {
                let is_guarded = dialect.quote == Some(b'"') && spreadsheet::is_formula(field.as_bytes());
                written(&format!("{}{field}", if is_guarded { "'" } else { "" }), &dialect)
            });
            let line = fields.join(str::from_utf8(&dialect.delimiter).unwrap());
            let fits = json.len().max(line.len()) <= max_record_size;
            expected.push((content.len() as u64, fits.then_some(json)));
            content += &(line + line_end);
        }
        let content = if has_last_line_end { &content } else { content.trim_end_matches(line_end) };
        let format = csv(Some(dialect), false, Reading { max_record_size, ..reading });
        prop_assert_eq!(Sample::new("a", content.as_bytes()).records(&format, 1).unwrap(), expected);
    }

    #[test]
    fn any_bytes_read_the_same_through_any_buffer(
        content in "[a-c\"',;\\\\\r\n ]{0,40}",
        dialect in prop::option::of(any_dialect()),
        has_header: bool,
        reading in any_buffers(),
    ) {
        // The sample that the dialect is judged by would otherwise fill the buffer.
        let sample = Sample::new("a", format!("{}{content}", "\n".repeat(40_000)).as_bytes());
        let read = |reading| {
            let records = sample.records(&csv(dialect.clone(), has_header, reading), 1);
            records.map_err(|error| error.to_string())
        };
        prop_assert_eq!(read(reading), read(Reading::default()));
    }
}

#[test]
fn the_reader_goes_on_after_a_bad_row() {
    let wide = ",".repeat(200_000);
    let content = format!("a,b\n1\n2,\"x\"y\n3,4,5\n6,7\n{wide}\n8,9");
    let sample = Sample::new("a", content.as_bytes());
    assert_eq!(
        sample.show(&csv(None, true, buffered(7)), 1),
        r#"4:(refused) 6:(refused) 13:(refused) 19:{"a":"6","b":"7"} 23:(refused) 200024:{"a":"8","b":"9"}"#
    );
}
