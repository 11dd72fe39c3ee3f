//! Names the flag that a file seems to need, in the help of an error or in a warning.

use memchr::memmem;
use mrhost_core::warnings::{ReaderWarnings, Warning};

use super::rows::Rows;

pub(super) const ENCODING: &str = "name the file's encoding, as in --encoding windows-1252";
pub(super) const LAYOUT: &str = "--csv-skip-rows N passes over a title above the header, \
    --csv-no-header reads a file without one, and --csv-delimiter sets the separator";
pub(super) const FOOTER: &str = "--skip-bad-records sets a note or a damaged row aside";
pub(super) const BY_POSITION: &str =
    "read the columns by position, with --csv-no-header --csv-skip-rows 1";
const QUOTING: &str = "if quotes are plain text in this file, use --csv-quote none; otherwise a \
    field that holds a quote must be quoted, with that quote doubled: \"5\"\" disk\"";

pub(super) const EMPTY_ROW: Warning = Warning {
    one: "row was left out because all its fields are empty",
    many: "rows were left out because all their fields are empty",
    help: "--csv-keep-empty-rows keeps such rows",
};
pub(super) const NULL_ROW: Warning = Warning {
    one: "row has only empty fields, and was read as a row of nulls",
    many: "rows have only empty fields, and were read as rows of nulls",
    help: "if they are a spreadsheet's unused rows, make a column of --input-schema required; \
           --csv-keep-empty-rows keeps them without this warning",
};
pub(super) const LAST_BLANK_LINE: Warning = Warning {
    one: "blank line at the end of a table of one column was read as a row with an empty field",
    many: "blank lines at the end of a table of one column were read as rows with an empty field",
    help: "if an editor left them, remove them; --csv-keep-empty-rows keeps them without this warning",
};
const MERGED_LINES: Warning = Warning {
    one: "row has a quoted field that spans lines which look like rows themselves",
    many: "rows have a quoted field that spans lines which look like rows themselves",
    help: "if quotes are plain text in this file, use --csv-quote none",
};
const SPACES: Warning = Warning {
    one: "file has spaces after its delimiters",
    many: "files have spaces after their delimiters",
    help: "if the spaces after a delimiter are not part of the field, use --csv-skip-spaces",
};
pub(super) const SKIPPED_SPACES: Warning = Warning {
    one: "file was read without the spaces after its delimiters, since its header has them too",
    many: "files were read without the spaces after their delimiters, since their headers have them too",
    help: "--csv-skip-spaces confirms that",
};
const SINGLE_QUOTES: Warning = Warning {
    one: "file has fields in single quotes",
    many: "files have fields in single quotes",
    help: "if single quotes enclose the fields, use --csv-quote \"'\"",
};
const BACKSLASHES: Warning = Warning {
    one: "file has a backslash before a quote",
    many: "files have a backslash before a quote",
    help: r"if a backslash escapes the next character, use --csv-escape '\'",
};
const DOUBLED_ESCAPE: Warning = Warning {
    one: "file has a doubled escape outside quotes, which is kept doubled as in Spark",
    many: "files have a doubled escape outside quotes, which is kept doubled as in Spark",
    help: "if it stands for one, write the file with all fields quoted, or use --csv-quote none",
};
pub(super) const OTHER_DELIMITER: Warning = Warning {
    one: "file was read as one column, though its lines seem to have several fields",
    many: "files were read as one column, though their lines seem to have several fields",
    help: "--csv-delimiter sets the separator, which may be several characters",
};

/// These delimiters need no flag, if a file's first rows leave no doubt.
pub(super) static EVIDENT_DELIMITERS: [(u8, Warning); 3] = [
    (
        b';',
        Warning {
            one: "file was read with semicolons between its fields",
            many: "files were read with semicolons between their fields",
            help: "--csv-delimiter ';' confirms that",
        },
    ),
    (
        b'\t',
        Warning {
            one: "file was read with tabs between its fields",
            many: "files were read with tabs between their fields",
            help: r"--csv-delimiter '\t' confirms that",
        },
    ),
    (
        b'|',
        Warning {
            one: "file was read with bars between its fields",
            many: "files were read with bars between their fields",
            help: "--csv-delimiter '|' confirms that",
        },
    ),
];

/// Quotes `text` for a shell, if it is short and needs no escapes.
pub(super) fn as_argument(text: &[u8]) -> Option<String> {
    let text = str::from_utf8(text).ok().filter(|text| text.len() <= 30)?;
    (!text.contains(|c: char| c.is_control() || "'\\".contains(c))).then(|| format!("'{text}'"))
}

/// Returns the help for a row whose quotes do not pair up.
pub(super) fn for_quotes(rows: &Rows) -> &'static str {
    let is_escaped = rows.tokenizer.dialect.escape.is_none() && has_escaped_quote(rows, &rows.raw);
    if is_escaped {
        BACKSLASHES.help
    } else if has_space_before_quote(rows) {
        SPACES.help
    } else {
        QUOTING
    }
}

/// Returns the help for a row with the wrong number of fields.
pub(super) fn for_width(rows: &Rows) -> &'static str {
    let dialect = &rows.tokenizer.dialect;
    let unquoted = || rows.tokenizer.unquoted_fields().map(|(_, field)| field);
    let is_between = |quote: u8| {
        unquoted().any(|field| field.first() == Some(&quote))
            && unquoted().any(|field| field.last() == Some(&quote))
    };
    if has_space_before_quote(rows) {
        SPACES.help
    } else if dialect.escape.is_none() && has_escaped_quote(rows, &rows.raw) {
        BACKSLASHES.help
    } else if dialect.quote == Some(b'"') && is_between(b'\'') {
        SINGLE_QUOTES.help
    } else if unquoted().any(|field| field.ends_with(b"\\")) {
        r"if a backslash escapes delimiters and line ends, use --csv-quote none --csv-escape '\'"
    } else if dialect.quote.is_some() && spans_lines(rows) {
        MERGED_LINES.help
    } else {
        LAYOUT
    }
}

pub(super) fn spans_lines(rows: &Rows) -> bool {
    memchr::memchr2(b'\n', b'\r', &rows.raw).is_some()
}

fn has_escaped_quote(rows: &Rows, text: &[u8]) -> bool {
    let quote = rows.tokenizer.dialect.quote;
    quote.is_some_and(|quote| memmem::find(text, &[b'\\', quote]).is_some())
}

fn has_space_before_quote(rows: &Rows) -> bool {
    let quote = rows.tokenizer.dialect.quote;
    rows.tokenizer.unquoted_fields().any(|(index, field)| {
        let first = field.iter().copied().find(|&byte| byte != b' ');
        index > 0 && field.starts_with(b" ") && quote.is_some() && first == quote
    })
}

/// Returns whether each unquoted field after the first is empty or starts with a space.
pub(super) fn is_spaced(rows: &Rows) -> bool {
    let later = || rows.tokenizer.unquoted_fields().filter(|field| field.0 > 0);
    later().any(|(_, field)| !field.trim_ascii().is_empty())
        && later().all(|(_, field)| field.is_empty() || field.starts_with(b" "))
}

/// Warns if a sound row, number `index` in its file, would read better in another dialect.
pub(super) fn check_dialect(rows: &Rows, index: u64, warnings: &mut ReaderWarnings) {
    let (dialect, position) = (&rows.tokenizer.dialect, rows.position());
    let unquoted = || rows.tokenizer.unquoted_fields().map(|(_, field)| field);
    // Only the first rows count, since further down a value may well start with a space.
    if (index < 2 && is_spaced(rows)) || has_space_before_quote(rows) {
        warnings.add_once(&SPACES, position);
    }
    if dialect.quote == Some(b'"') && unquoted().any(|field| matches!(field, [b'\'', .., b'\''])) {
        warnings.add_once(&SINGLE_QUOTES, position);
    }
    match dialect.escape {
        None if unquoted().any(|field| has_escaped_quote(rows, field)) => {
            warnings.add_once(&BACKSLASHES, position);
        }
        Some(escape)
            if dialect.quote.is_some()
                && unquoted().any(|field| memmem::find(field, &[escape; 2]).is_some()) =>
        {
            warnings.add_once(&DOUBLED_ESCAPE, position);
        }
        _ => {}
    }
}

/// Warns if each line of a row has as many fields as the whole. In a file that has no quoting,
/// that is how two quotes in the text join the rows between them.
pub(super) fn check_merged_lines(rows: &Rows, warnings: &mut ReaderWarnings) {
    let (dialect, width) = (&rows.tokenizer.dialect, rows.fields().len());
    let can_tell = width > 1 || dialect.delimiter == b"\t";
    if !spans_lines(rows) || dialect.quote.is_none() || !can_tell {
        return;
    }
    let lines = rows.raw.split(|byte| b"\r\n".contains(byte));
    let mut lines = lines.filter(|line| !line.is_empty());
    if lines.all(|line| memmem::find_iter(line, &dialect.delimiter).count() + 1 == width) {
        warnings.add(&MERGED_LINES, rows.position());
    }
}
