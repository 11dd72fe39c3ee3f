//! One output object, which waits as an upload that has not been completed.

use std::io::{self, Write};

use mrhost_core::error::Result;

use super::address::Address;
use super::list;
use super::upload::{self, Upload};
use crate::new_file::file_exists;
use crate::{FileWriter, NewFile, StagedFile};

pub(super) struct NewObject {
    pub folder: Address,
    pub upload: Box<Upload>,
    pub overwrite: bool,
}

impl Write for NewObject {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.upload.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl NewFile for NewObject {
    fn publish(self: Box<Self>) -> Result<()> {
        let file = self.upload.close()?;
        let completed = complete(&self.folder, &file, self.overwrite);
        completed.inspect_err(|_| upload::abort(&self.folder, [&file]))
    }
}

fn complete(folder: &Address, file: &StagedFile, overwrite: bool) -> Result<()> {
    let address = folder.join(&file.name)?;
    let earlier = list::head(&address)?;
    if earlier.is_some() && !overwrite {
        return Err(file_exists(&address.path()));
    }
    // An earlier object of the same length must not pass for this one after a failure.
    let completing = upload::start_replacing(&address, file, earlier.and_then(|found| found.e_tag));
    completing.wait().map_err(address.failed("commit"))
}
