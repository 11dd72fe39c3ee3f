//! Writes a row of a table as JSON, within the record limit.

use std::io;
use std::str::Utf8Error;

use serde::Serialize;

/// Appends to a batch's bytes. Past the limit it only notes that the record is too long.
pub struct Json<'a> {
    out: &'a mut Vec<u8>,
    start: usize,
    limit: usize,
    is_too_long: bool,
}

impl<'a> Json<'a> {
    pub fn new(out: &'a mut Vec<u8>, limit: usize) -> Self {
        Self {
            start: out.len(),
            out,
            limit,
            is_too_long: false,
        }
    }

    /// Returns the record so far.
    pub fn written(&self) -> &[u8] {
        &self.out[self.start..]
    }

    pub fn is_too_long(&self) -> bool {
        self.is_too_long
    }

    /// Adds bytes that are JSON already.
    #[inline]
    pub fn raw(&mut self, bytes: &[u8]) {
        self.is_too_long |= self.out.len() - self.start + bytes.len() > self.limit;
        if !self.is_too_long {
            self.out.extend_from_slice(bytes);
        }
    }

    /// Takes back the closing brace of an object.
    pub fn reopen(&mut self) {
        self.out.pop();
    }

    /// Adds `"name":value` to an object that has been begun.
    pub fn member(&mut self, member: &[u8]) {
        if self.written().last() != Some(&b'{') {
            self.raw(b",");
        }
        self.raw(member);
    }

    /// Adds a string, a number or a boolean.
    #[inline]
    pub fn value(&mut self, value: impl Serialize) {
        serde_json::to_writer(self, &value).expect("this writer never fails");
    }

    /// Adds `bytes` as a string, if they are UTF-8.
    #[inline]
    pub fn text(&mut self, bytes: &[u8]) -> Result<(), Utf8Error> {
        // Most fields need no escapes. With no early exit, this test compiles to vector code.
        let is_plain =
            |&byte: &u8| (b' '..=b'~').contains(&byte) & (byte != b'"') & (byte != b'\\');
        if bytes.iter().fold(true, |all, byte| all & is_plain(byte)) {
            self.raw(b"\"");
            self.raw(bytes);
            self.raw(b"\"");
        } else {
            self.value(str::from_utf8(bytes)?);
        }
        Ok(())
    }

    /// Makes a string of the number or boolean written since `start`, as an object's key must be.
    pub fn quote_since(&mut self, start: usize) {
        if self.written().get(start).is_some_and(|&byte| byte != b'"') {
            self.out.insert(self.start + start, b'"');
            self.raw(b"\"");
        }
    }
}

impl io::Write for Json<'_> {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.raw(bytes);
        Ok(bytes.len())
    }

    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.raw(bytes);
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Returns `"name":`, with the name escaped for JSON.
pub(crate) fn label(name: &str) -> Vec<u8> {
    format!("{}:", serde_json::Value::from(name)).into_bytes()
}
