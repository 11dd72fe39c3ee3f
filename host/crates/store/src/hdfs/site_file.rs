//! Reads the properties of a file such as `core-site.xml`.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use mrhost_core::error::{Error, OrCannot, Result};

/// Includes that nest deeper than this are taken to be a cycle.
const MAX_INCLUDE_DEPTH: usize = 8;

pub(super) type Properties = BTreeMap<String, String>;

/// Adds the file's properties. A later one replaces an earlier one.
pub(super) fn read(path: &Path, properties: &mut Properties) -> Result<()> {
    read_included(path, properties, 0)
}

fn read_included(path: &Path, properties: &mut Properties, depth: usize) -> Result<()> {
    let bytes = fs::read(path).or_cannot("read", path)?;
    let text = String::from_utf8_lossy(&bytes);
    let items = parse(&text).map_err(|(rest, why)| {
        let line = text[..text.len() - rest].matches('\n').count() + 1;
        Error::usage(format!("{}, line {line}: {why}", path.display()))
            .with_help("correct the file, or set HADOOP_CONF_DIR to another folder")
    })?;
    for item in items {
        match item {
            Item::Property(name, value) => drop(properties.insert(name, value)),
            Item::Include { .. } if depth == MAX_INCLUDE_DEPTH => {
                return Err(Error::usage(format!("{} includes itself", path.display())));
            }
            Item::Include { href, is_optional } => {
                let included = path.with_file_name("").join(href);
                if !is_optional || included.exists() {
                    read_included(&included, properties, depth + 1)?;
                }
            }
        }
    }
    Ok(())
}

#[derive(Debug, PartialEq)]
enum Item {
    Property(String, String),
    Include { href: String, is_optional: bool },
}

/// An error gives its position as the number of bytes from there to the end of the text.
fn parse(mut rest: &str) -> Result<Vec<Item>, (usize, String)> {
    let (mut items, mut open) = (Vec::new(), Vec::new());
    let (mut text, mut name, mut value) = (String::new(), None, None);
    while let Some((before, markup)) = rest.split_once('<') {
        let fault = |why: String| (markup.len(), why);
        text += &unescape(before).map_err(fault)?;
        let end = match markup {
            _ if markup.starts_with("!--") => "-->",
            _ if markup.starts_with("![CDATA[") => "]]>",
            _ => ">",
        };
        let tag;
        (tag, rest) = (markup.split_once(end)).ok_or_else(|| fault(format!("{end} is missing")))?;
        if tag.starts_with(['!', '?']) {
            text += tag.strip_prefix("![CDATA[").unwrap_or_default();
            continue;
        }
        let content = std::mem::take(&mut text).trim().to_owned();
        let element = tag.trim_matches('/').split_whitespace().next();
        let element = element.unwrap_or_default();
        if !tag.starts_with('/') {
            open.extend((!tag.ends_with('/')).then_some(element));
            match (element.rsplit(':').next(), items.last_mut()) {
                (Some("include"), _) => items.push(Item::Include {
                    href: href(tag).ok_or_else(|| fault("the include has no href".into()))?,
                    is_optional: false,
                }),
                (Some("fallback"), Some(Item::Include { is_optional, .. })) => *is_optional = true,
                _ => {}
            }
            continue;
        }
        if open.pop() != Some(element) {
            return Err(fault(format!("</{element}> does not match its start tag")));
        }
        match element {
            "name" => name = Some(content),
            "value" => value = Some(content).filter(|content| !content.is_empty()),
            "property" => {
                let both = name.take().zip(value.take());
                items.extend(both.map(|(name, value)| Item::Property(name, value)));
            }
            _ => {}
        }
    }
    match open.pop() {
        Some(element) => Err((0, format!("</{element}> is missing"))),
        None => Ok(items),
    }
}

fn href(tag: &str) -> Option<String> {
    let (_, quoted) = tag.split_once("href")?;
    let value = unescape(quoted.split(['"', '\'']).nth(1)?).ok()?;
    Some(value.strip_prefix("file:").unwrap_or(&value).into())
}

fn unescape(text: &str) -> Result<String, String> {
    let mut pieces = text.split('&');
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (entity, after) = piece.split_once(';').ok_or("& must be written &amp;")?;
        let code = |digits, radix| char::from_u32(u32::from_str_radix(digits, radix).ok()?);
        let character = match entity {
            "amp" => Some('&'),
            "lt" => Some('<'),
            "gt" => Some('>'),
            "quot" => Some('"'),
            "apos" => Some('\''),
            _ if entity.starts_with("#x") => code(&entity[2..], 16),
            _ => entity.strip_prefix('#').and_then(|digits| code(digits, 10)),
        };
        plain.push(character.ok_or("only XML's own entities are supported")?);
        plain += after;
    }
    Ok(plain)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_properties_among_other_markup() {
        let items = parse(
            "<?xml version='1.0'?><configuration>
             <!-- <property><name>old</name><value>1</value></property> -->
             <property><value> a&amp;&#x42;<![CDATA[<c>]]>\n</value><name>x</name></property>
             <property><name>empty</name><value/></property>
             <xi:include href='more.xml'><xi:fallback/></xi:include></configuration>",
        );
        let include = Item::Include {
            href: "more.xml".into(),
            is_optional: true,
        };
        let property = Item::Property("x".into(), "a&B<c>".into());
        assert_eq!(items, Ok(vec![property, include]));
    }

    #[test]
    fn refuses_broken_markup() {
        for text in ["<a><b></a>", "<a>", "<a", "<a>&b;</a>", "<!-- a >"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
