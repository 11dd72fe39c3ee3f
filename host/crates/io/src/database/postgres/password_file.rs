//! Looks a password up in libpq's password file, `~/.pgpass`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

#[derive(Default)]
pub(super) struct PasswordFile {
    lines: Vec<u8>,
    /// This says why a file that exists was not used.
    pub(super) ignored: Option<String>,
}

impl PasswordFile {
    pub(super) fn read(path: &Path) -> Self {
        let lines = match fs::metadata(path) {
            Err(_) => Ok(Vec::new()),
            Ok(file) if !file.is_file() => Err("it is not a plain file".into()),
            Ok(file) if file.permissions().mode() & 0o077 != 0 => {
                Err("others have access to it; run chmod 600 on it".into())
            }
            Ok(_) => fs::read(path).map_err(|error| error.to_string()),
        };
        let ignored = |why| format!("the password file {} is ignored: {why}", path.display());
        Self {
            ignored: lines.as_ref().err().map(ignored),
            lines: lines.unwrap_or_default(),
        }
    }

    /// Returns the password on the first line that matches the host, port, database and user.
    pub(super) fn find(&self, wanted: [&str; 4]) -> Option<Vec<u8>> {
        let lines = self.lines.split(|&byte| byte == b'\n');
        let mut entries = lines.filter(|line| !line.starts_with(b"#"));
        entries.find_map(|line| {
            let mut rest = line.strip_suffix(b"\r").unwrap_or(line);
            for wanted in wanted {
                let (field, after) = first_field(rest);
                if field != wanted.as_bytes() && !rest.starts_with(b"*:") {
                    return None;
                }
                rest = after?;
            }
            Some(first_field(rest).0)
        })
    }
}

/// Splits `line` at the first colon that no backslash escapes, and unescapes the text before it.
fn first_field(line: &[u8]) -> (Vec<u8>, Option<&[u8]>) {
    let (mut field, mut bytes) = (Vec::new(), line.iter());
    while let Some(&byte) = bytes.next() {
        match byte {
            b':' => return (field, Some(bytes.as_slice())),
            b'\\' => field.push(*bytes.next().unwrap_or(&byte)),
            _ => field.push(byte),
        }
    }
    (field, None)
}
