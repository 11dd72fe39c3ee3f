//! Finds a script's inline metadata, as PEP 723 has it.

use mrhost_core::error::{Error, Result};

/// Returns the TOML of the `script` block. A block that is never closed is only a comment.
pub(crate) fn inline_metadata(script: &str) -> Result<Option<String>> {
    let lines: Vec<_> = script.lines().map(str::trim_end).collect();
    let mut found = None;
    // A block runs from its opening to the last `# ///` of its comment, so a comment holds only one.
    for comment in lines.split(|line| *line != "#" && !line.starts_with("# ")) {
        let start = comment.iter().position(|line| block_type(line).is_some());
        let end = comment.iter().rposition(|line| *line == "# ///");
        let block = start
            .zip(end)
            .and_then(|(start, end)| comment.get(start..end));
        let Some([opening, content @ ..]) = block else {
            continue;
        };
        if block_type(opening) != Some("script") {
            continue;
        }
        if found.is_some() || content.windows(2).any(|pair| pair == ["# ///", *opening]) {
            return Err(Error::usage("it has more than one `# /// script` block")
                .with_help("list all its dependencies in one block"));
        }
        let content = content.iter().map(|line| line.get(2..).unwrap_or_default());
        found = Some(Vec::from_iter(content).join("\n"));
    }
    Ok(found)
}

fn block_type(line: &str) -> Option<&str> {
    let is_in_type = |letter: char| letter.is_ascii_alphanumeric() || letter == '-';
    (line.strip_prefix("# /// ")).filter(|name| name.chars().all(is_in_type))
}

#[cfg(test)]
mod tests {
    use super::*;

    const BLOCK: &str = "# /// script\n# a = 1\n# ///\n";

    #[test]
    fn a_block_ends_at_the_last_mark_of_its_comment() {
        let script = "# /// script\n# a = '''\n# ///\n#\n# '''\n# ///\n# A note.\nx = 1\n# ///\n";
        let found = inline_metadata(script).unwrap();
        assert_eq!(found.as_deref(), Some("a = '''\n///\n\n'''"));
    }

    #[test]
    fn unclosed_blocks_and_those_of_other_types_are_passed_over() {
        for other in [
            "# /// script\n# b = 2\n",
            "# /// script\n# b = 2\nimport os\n# ///\n",
            "# ///\n# /// script\n",
            "# /// other\n# b = 2\n# ///\n",
        ] {
            assert_eq!(inline_metadata(other).unwrap(), None);
            let found = inline_metadata(&format!("{other}\n{BLOCK}")).unwrap();
            assert_eq!(found.as_deref(), Some("a = 1"));
        }
    }

    #[test]
    fn a_second_block_is_an_error() {
        for between in ["", "\n", "import os\n"] {
            let error = inline_metadata(&[BLOCK, between, BLOCK].concat()).unwrap_err();
            assert!(error.to_string().contains("more than one"), "{error}");
        }
    }
}
