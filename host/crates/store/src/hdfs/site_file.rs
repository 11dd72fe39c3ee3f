//! Reads the properties of a file such as `core-site.xml`.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use mrhost_core::error::{Error, OrCannot, Result};
use roxmltree::{Document, Node, ParsingOptions, TextPos};

/// Includes that nest deeper than this are taken to be a cycle.
const MAX_INCLUDE_DEPTH: usize = 8;

pub(super) type Properties = BTreeMap<String, String>;

/// Adds the file's properties. A later one replaces an earlier one.
pub(super) fn read(path: &Path, properties: &mut Properties) -> Result<()> {
    read_included(path, properties, 0)
}

fn read_included(path: &Path, properties: &mut Properties, depth: usize) -> Result<()> {
    let refuse = |place: TextPos, why: &dyn std::fmt::Display| {
        Error::usage(format!("{}, line {}: {why}", path.display(), place.row))
            .with_help("correct the file, or set HADOOP_CONF_DIR to another folder")
    };
    let bytes = fs::read(path).or_cannot("read", path)?;
    let text = String::from_utf8_lossy(&bytes);
    let options = ParsingOptions {
        allow_dtd: true,
        ..ParsingOptions::default()
    };
    let document = Document::parse_with_options(&text, options)
        .map_err(|error| refuse(error.pos(), &error))?;
    for node in document.descendants() {
        if node.has_tag_name("property") {
            properties.extend(part(node, "name").zip(part(node, "value")));
        } else if node.has_tag_name("include") {
            let href = node.attribute("href");
            let href = href.ok_or_else(|| {
                refuse(
                    document.text_pos_at(node.range().start),
                    &"the include has no href",
                )
            })?;
            let included = path
                .with_file_name("")
                .join(href.strip_prefix("file:").unwrap_or(href));
            if depth == MAX_INCLUDE_DEPTH {
                return Err(Error::usage(format!("{} includes itself", path.display())));
            } else if included.exists()
                || !node.children().any(|child| child.has_tag_name("fallback"))
            {
                read_included(&included, properties, depth + 1)?;
            }
        }
    }
    Ok(())
}

/// Returns a property's name or value, which is an element or else an attribute, unless it is empty.
fn part(property: Node<'_, '_>, name: &str) -> Option<String> {
    let text = match property.children().find(|child| child.has_tag_name(name)) {
        Some(element) => (element
            .children()
            .filter(Node::is_text)
            .filter_map(|text| text.text()))
        .collect(),
        None => property.attribute(name)?.to_owned(),
    };
    Some(text.trim().to_owned()).filter(|text| !text.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn properties(text: &str) -> Result<Vec<(String, String)>> {
        let (folder, mut properties) = (tempfile::tempdir().unwrap(), Properties::new());
        let more = "<configuration><property name='y' value='2'/></configuration>";
        fs::write(folder.path().join("more.xml"), more).unwrap();
        fs::write(folder.path().join("site.xml"), text).unwrap();
        read(&folder.path().join("site.xml"), &mut properties)?;
        Ok(properties.into_iter().collect())
    }

    #[test]
    fn reads_properties_among_other_markup() {
        let found = properties(
            "\u{feff}<?xml version='1.0'?><configuration xmlns:xi='http://www.w3.org/2001/XInclude'>
             <!-- <property><name>old</name><value>1</value></property> -->
             <property><value> a&amp;<!-- -->&#x42;<![CDATA[<c>]]>\n</value><name>x</name></property>
             <property><name>empty</name><value/></property>
             <xi:include href='more.xml'/>
             <xi:include href='none.xml'><xi:fallback/></xi:include></configuration>",
        );
        let expected =
            [("x", "a&B<c>"), ("y", "2")].map(|(name, value)| (name.into(), value.into()));
        assert_eq!(found.unwrap(), expected);
    }

    #[test]
    fn refuses_broken_markup() {
        let includes = [
            "<include href='none.xml'/>",
            "<include href='site.xml'/>",
            "<include/>",
        ];
        for text in ["<a><b></a>", "<a>", "<a", "<a>&b;</a>", "<!-- a >"]
            .iter()
            .chain(&includes)
        {
            assert!(properties(text).is_err(), "{text}");
        }
    }
}
