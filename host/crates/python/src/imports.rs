//! Finds what a Python file imports, without running it.

use std::collections::BTreeSet;

use mrhost_sandbox::bundle::Files;

/// Returns the simple statements of `source` that mention `import`. A string may pass for one.
fn statements(source: &[u8]) -> Vec<String> {
    let source = encoding_rs::UTF_8.decode(source).0;
    let source = source.replace("\r\n", "\n").replace("\\\n", " ");
    let lines = source
        .lines()
        .map(|line| line.split('#').next().unwrap_or(line));
    let statements = lines.flat_map(|line| line.split([';', ':'])).map(str::trim);
    statements
        .filter(|statement| statement.contains("import"))
        .map(String::from)
        .collect()
}

/// Returns the top-level modules that the `import` and `from` statements of `source` name.
pub(crate) fn imported(source: &[u8]) -> BTreeSet<String> {
    let first_name = |text: &str| {
        let mut words = text
            .trim_start()
            .split(|c: char| !c.is_alphanumeric() && c != '_');
        words
            .next()
            .filter(|name| !name.is_empty())
            .map(String::from)
    };
    let mut names = BTreeSet::new();
    for statement in statements(source) {
        match statement.split_once(char::is_whitespace) {
            Some(("import", modules)) => names.extend(modules.split(',').filter_map(first_name)),
            Some(("from", module)) => names.extend(first_name(module)),
            _ => {}
        }
    }
    names
}

/// Works like [`imported`], but leaves out what only a function or a branch imports.
pub(crate) fn always_imported(source: &[u8]) -> BTreeSet<String> {
    let source = encoding_rs::UTF_8.decode(source).0;
    let is_import = |line: &&str| line.starts_with("import ") || line.starts_with("from ");
    let lines = source.lines().filter(is_import);
    lines.flat_map(|line| imported(line.as_bytes())).collect()
}

/// Whether `source` imports modules whose names are known only when it runs.
pub(crate) fn is_dynamic(source: &[u8]) -> bool {
    (statements(source).iter())
        .any(|statement| statement.contains("import_module(") || statement.contains("__import__("))
}

/// Whether the file `first` imports `mrhost`, by itself or through the modules beside it.
pub(crate) fn reaches_sdk(files: &Files, first: &str) -> bool {
    let mut reached = BTreeSet::from([first.trim_end_matches(".py").to_owned()]);
    loop {
        let is_reached = |path: &str| {
            let top = path.split('/').next().unwrap_or(path);
            path.ends_with(".py") && reached.contains(top.trim_end_matches(".py"))
        };
        let sources = files.iter().filter(|(path, _)| is_reached(path));
        let names: Vec<_> = sources.flat_map(|(_, source)| imported(source)).collect();
        let count = reached.len();
        reached.extend(names);
        if reached.len() == count {
            return reached.contains("mrhost");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_import_statements_name_modules() {
        let source = b"import a.x as b, \\\r\n c  # import d\ntry: from e.f import g; import h\n\
            from . import i\nnote = 'an important word on private things'";
        assert_eq!(Vec::from_iter(imported(source)), ["a", "c", "e", "h"]);
        assert_eq!(Vec::from_iter(always_imported(source)), ["a"]);
        assert!(!is_dynamic(source));
    }
}
