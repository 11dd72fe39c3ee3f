use proptest::prelude::*;

use super::{Sample, any_buffers, buffered};
use crate::input::csv::Csv;
use crate::input::source::Reading;

fn csv(delimiter: Option<u8>, has_header: bool, reading: Reading) -> Csv {
    Csv {
        delimiter,
        has_header,
        skip_rows: 0,
        reading,
    }
}

proptest! {
    #![proptest_config(crate::support::testing::seeded(300))]

    #[test]
    fn rows_come_back_as_they_were_written(
        rows in prop::collection::vec(prop::array::uniform3("[a\"é,; \\\\\r\n]{0,5}|x{300}"), 0..12),
        delimiter in prop::sample::select(&b",;"[..]),
        line_end in prop::sample::select(vec!["\n", "\r\n", "\r", "\n\n"]),
        has_last_line_end: bool,
        reading in any_buffers(),
        max_record_size in prop_oneof![Just(200), Just(2000)],
    ) {
        let (mut content, mut expected) = (String::new(), Vec::new());
        for row in &rows {
            let json = serde_json::to_vec(row).unwrap();
            expected.push((content.len() as u64, Some(json).filter(|it| it.len() <= max_record_size)));
            let fields = row.each_ref().map(|field| match field.starts_with(['a', 'x']) {
                true if !field.contains([',', ';', '\r', '\n']) => field.clone(),
                _ => format!("\"{}\"", field.replace('"', "\"\"")),
            });
            content += &(fields.join(&char::from(delimiter).to_string()) + line_end);
        }
        let content = if has_last_line_end { &content } else { content.trim_end_matches(line_end) };
        let format = csv(Some(delimiter), false, Reading { max_record_size, ..reading });
        prop_assert_eq!(Sample::new("a", content.as_bytes()).records(&format, 1).unwrap(), expected);
    }

    #[test]
    fn any_bytes_read_the_same_through_any_buffer(
        content in "[a-c\",;\r\n ]{0,40}",
        has_header: bool,
        reading in any_buffers(),
    ) {
        // The sample that the dialect is judged by would otherwise fill the buffer.
        let sample = Sample::new("a", format!("{}{content}", "\n".repeat(40_000)).as_bytes());
        let read = |reading| {
            let records = sample.records(&csv(None, has_header, reading), 1);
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
