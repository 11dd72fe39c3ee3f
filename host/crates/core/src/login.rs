//! Recognizes a database's address with a slip in it, which a message would show as a path.

/// Returns whether `text` may hold a password, as `postgres:/me:pw@host/db` or libpq's
/// `host=db password=pw` do.
pub fn may_be_login(text: &str) -> bool {
    let text = text.to_lowercase();
    let first = text.split('/').next().unwrap_or_default();
    let has_scheme = first.ends_with(':');
    // Where the colon after a scheme is missing, the user follows two slashes.
    let user = text
        .split_once("//")
        .filter(|_| !has_scheme)
        .map_or(first, |(_, rest)| rest);
    let has_user =
        user.starts_with(char::is_alphabetic) && user.contains(':') && text.contains('@');
    let mut parameters = text.split([' ', ';', '?', '&']).skip(1);
    (has_scheme && first.contains("postgres"))
        || has_user
        || parameters.any(|parameter| parameter.starts_with("password="))
        || (text.starts_with("password=") && text.contains(' '))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slips_are_told_from_paths() {
        for login in [
            "postgres:/me:pw@host/db",
            "postgres:me:pw@host/db",
            "Postgresql:/host/db",
            "jdbc:postgresql://host/db",
            "orders=postgres://host/db",
            "postgres//me:pw@host/db",
            "me:p/w@host/db",
            "host=db password=pw",
            "password=pw host=db",
            "host/db?user=me&password=pw",
        ] {
            assert!(may_be_login(login), "{login}");
        }
        for path in [
            "postgres/log.csv",
            "t/password=1/part",
            "mail/me@host",
            "2027-01-04T10:00@host.log",
            "/a:b@c",
        ] {
            assert!(!may_be_login(path), "{path}");
        }
    }
}
