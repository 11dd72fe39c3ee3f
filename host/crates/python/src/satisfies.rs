//! Tells whether a base's packages meet a job's requirements, with no help from pip.
//!
//! It compares names, and versions that are only numbers. Anything else, such as extras, markers
//! and hashes, is met only if the base was made from that very requirement.

use super::requirements::Requirements;

/// The base was made from `listed`, and has `packages`, each as a name and then a version.
pub(crate) fn all(listed: &[String], packages: &[String], job: &Requirements) -> bool {
    let spelled = |line: &str| {
        let (name, rest) = split_name(line);
        (name, rest.replace(' ', ""))
    };
    let is_met = |line: &str, is_optional: bool| {
        let (name, specifiers) = spelled(line);
        let mut installed = packages.iter().map(|package| split_name(package));
        let version = installed.find(|package| package.0 == name);
        let version = version.and_then(|package| package.1.split_whitespace().next());
        line.starts_with("--")
            || listed.iter().any(|own| spelled(own) == spelled(line))
            || version.map_or(is_optional, |version| allows(&specifiers, version))
    };
    job.wanted.lines().all(|line| is_met(line, false))
        && job.constraints.lines().all(|line| is_met(line, true))
}

/// Returns the name at the start of `line` as an index spells it, and the rest.
fn split_name(line: &str) -> (String, &str) {
    let is_in_name = |letter: char| letter.is_ascii_alphanumeric() || "._-".contains(letter);
    let line = line.trim();
    let rest = line.trim_start_matches(is_in_name);
    let words = line[..line.len() - rest.len()].split(['.', '_', '-']);
    let name = Vec::from_iter(words.filter(|word| !word.is_empty())).join("-");
    (name.to_ascii_lowercase(), rest)
}

fn allows(specifiers: &str, version: &str) -> bool {
    let mut specifiers = specifiers.trim_matches(['(', ')']).split_terminator(',');
    specifiers.all(|specifier| {
        specifier.strip_prefix("==") == Some(version) || compare(specifier, version) == Some(true)
    })
}

/// Returns `None` for what it does not understand.
fn compare(specifier: &str, version: &str) -> Option<bool> {
    let numbers = |text: &str| -> Option<Vec<u64>> {
        text.split('.').map(|number| number.parse().ok()).collect()
    };
    let (operator, bound) = specifier.split_at(specifier.find(|c: char| c.is_ascii_digit())?);
    let prefix = bound.strip_suffix(".*");
    let mut bound = numbers(prefix.unwrap_or(bound))?;
    // A release of documentation or metadata alone counts as the one that it follows.
    let mut version = numbers(version.split(".post").next()?)?;
    let (given, length) = (bound.len(), bound.len().max(version.len()));
    bound.resize(length, 0);
    version.resize(length, 0);
    let (order, shares) = (version.cmp(&bound), |count| {
        version[..count] == bound[..count]
    });
    Some(match (operator, prefix) {
        ("==", Some(_)) => shares(given),
        ("!=", Some(_)) => !shares(given),
        ("==", None) => order.is_eq(),
        ("!=", None) => order.is_ne(),
        ("<", None) => order.is_lt(),
        ("<=", None) => order.is_le(),
        (">", None) => order.is_gt(),
        (">=", None) => order.is_ge(),
        ("~=", None) if given > 1 => order.is_ge() && shares(given - 1),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn meets(wanted: &str, constraints: &str) -> bool {
        let packages = ["Py_YAML 6.10.2 (without its C)", "b 2.0rc1", "c 1.post0"];
        let job = Requirements {
            wanted: wanted.into(),
            constraints: constraints.into(),
            project: None,
        };
        all(&["b[fast] >= 1".into()], &packages.map(String::from), &job)
    }

    #[test]
    fn names_and_plain_versions_are_compared() {
        let wanted = |rest: &str| meets(&format!("py.yaml{rest}"), "");
        for rest in "| >=6.9, <7|==6.10.2.0|==6.*|~=6.2|!=6.1.*| (>6.10)|<=6.10.2".split('|') {
            assert!(wanted(rest), "{rest}");
        }
        for rest in "x|<6.9|==6.10|~=6.2.0|~=6|!=6.*|>=6.*|>=6,<6.5|>1a1|=|[a]|;a>'1'".split('|') {
            assert!(!wanted(rest), "{rest}");
        }
        assert!(meets("--pre\nb==2.0rc1\nB[fast]>=1\nc>=1", ""));
        assert!(!meets("b>=1", "") && !meets("b --hash=sha256:00", "") && !meets("b\nd", ""));
    }

    #[test]
    fn a_constraint_concerns_only_what_is_installed() {
        assert!(meets("b", "d<1\nc<2") && !meets("b", "c>2"));
    }
}
