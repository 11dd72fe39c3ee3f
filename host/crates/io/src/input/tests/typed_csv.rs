//! Checks the scanner of plain rows against the tokenizer.

use proptest::prelude::*;

use super::{Sample, any_buffers, batches, with_schema};
use crate::format::csv::{Csv, Dialect};
use crate::input::window::Reading;

/// The scanner does not skip spaces. So on a file with none, `skips_spaces` only leaves all rows to
/// the tokenizer.
fn csv(schema: &str, dialect: Dialect, is_plain: bool, reading: Reading) -> Csv {
    Csv {
        is_delimiter_given: true,
        dialect: Dialect {
            skips_spaces: is_plain,
            ..dialect
        },
        follows_extension: false,
        keeps_empty_rows: false,
        decimal_mark: None,
        has_header: true,
        skip_rows: 0,
        checked_rows: 1,
        spec: with_schema(schema),
        reading,
    }
}

fn any_line() -> impl Strategy<Value = String> {
    let text = r#"([a-zé]{0,70}|"([a-z,]|""){0,40}"|"'=a"|"\[1,2\]"|\[\])"#;
    let sound = format!(r#"{text},(-?[0-9]{{1,6}}|"7"|NA|),{text}"#);
    prop_oneof![
        20 => prop::string::string_regex(&sound).unwrap(),
        1 => "[a1,\"\r\n\\\\]{0,8}".boxed(),
        1 => "(|,,|a,b,c|\u{feff}a,1,c|a,2.000,c|a,1,\"x\n\"|a\"b,1,c\"|\"a\"b,1,c|a,x,c|a,1|a,1,c,d)".boxed(),
    ]
}

proptest! {
    #![proptest_config(mrhost_testing::seeded(300))]

    #[test]
    fn many_rows_at_once_read_as_one_at_a_time(
        lines in prop::collection::vec(any_line(), 0..60),
        line_end in prop::sample::select(vec!["\n", "\r\n", "\r"]),
        schema in prop::sample::select(vec!["c:text?,b:int?,a:text", "b:int", "a:list<int>?,b:text"]),
        quote in prop::option::weighted(0.9, Just(b'"')),
        escape in prop::option::weighted(0.1, Just(b'\\')),
        reading in prop_oneof![any_buffers(), Just(Reading::default())],
        max_record_size in prop_oneof![Just(100), Just(5000)],
        lead in 0..2000_usize,
    ) {
        // The first buffer is twice as long as the dialect's sample, and so ends among the rows.
        let top = format!("a,b,c{}", "\n".repeat((32 << 10) - lead));
        let sample = Sample::new("a", (top + &lines.join(line_end)).as_bytes());
        let read = |is_plain, reading| {
            let dialect = Dialect { quote, escape, ..Dialect::default() };
            let format = csv(schema, dialect, is_plain, Reading { max_record_size, ..reading });
            batches(&format, &sample.whole).map_err(|error| error.to_string())
        };
        let plain = read(true, Reading { batch_size: reading.batch_size, ..Reading::default() });
        prop_assert_eq!(read(false, reading), plain);
    }
}

#[test]
fn plain_rows_keep_their_places_and_quotes() {
    let content =
        "a,b\r\n1,x\r\n2,y\r\n3,\"\"\r\n4,\r\nfive,z\r\n6,\"a,\"\"b\"\"\"\r\n7,\\N\r\n8,end";
    let format = csv(
        "b:text?,a:int",
        Dialect::default(),
        false,
        Reading::default(),
    );
    assert_eq!(
        Sample::new("a", content.as_bytes()).show(&format, 1),
        concat!(
            r#"5:{"b":"x","a":1} 10:{"b":"y","a":2} 15:{"b":"","a":3} 21:{"b":null,"a":4} "#,
            r#"25:(refused) 33:{"b":"a,\"b\"","a":6} 46:{"b":null,"a":7} 52:{"b":"end","a":8}"#
        )
    );
}
