//! Keeps a password out of a message, where a database's address with a slip in it passes for a path.

/// Returns `text` without what may be a password, as in `postgres:/me:pw@host` or `password=pw`.
/// A sound URL stays whole, since its own store or database knows what to hide.
pub fn masked(text: &str) -> String {
    let is_scheme =
        |name: &str| !name.is_empty() && name.bytes().all(|it| it.is_ascii_alphanumeric());
    if text
        .split_once("://")
        .is_some_and(|(name, _)| is_scheme(name))
    {
        return text.into();
    }
    let lower = text.to_ascii_lowercase();
    let keys = ["password", "pwd"]
        .into_iter()
        .flat_map(|key| lower.match_indices(key));
    let ends = keys.map(|(at, key)| at + key.len());
    let first = ends
        .filter(|end| lower[*end..].trim_start().starts_with('='))
        .min();
    let text = first.map_or(text.into(), |end| format!("{}=…", &text[..end]));
    match (text.find(':'), text.rfind('@')) {
        (Some(colon), Some(at)) if colon < at => format!("{}:…{}", &text[..colon], &text[at..]),
        _ => text,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slip_loses_its_password_and_a_path_stays_whole() {
        for login in [
            "postgres:/me:secret@host/db",
            "postgres///_me:secret@host/db",
            "://me:secret@host/db",
            "me:secret//@secret@host/db",
            "host=db password = secret",
            "Server=db;Pwd=secret",
            "host/db?user=me&password=secret",
        ] {
            assert!(!masked(login).contains("secret"), "{login}");
        }
        for path in [
            "logs/10:00.txt",
            "mail/me@host",
            "passwords/é",
            "abfss://a@b/c",
        ] {
            assert_eq!(masked(path), path);
        }
    }
}
