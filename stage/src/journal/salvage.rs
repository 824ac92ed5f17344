//! Reading what is left of a damaged journal.

use super::Store;
use super::batch::{Batch, whole_batches};
use std::io;

impl Store {
    /// Visits every batch whose hash is right, wherever it lies and whatever is missing around it, oldest file first.
    pub fn salvage(&self, mut visit: impl FnMut(&Batch<'_>)) -> io::Result<()> {
        let segments = self
            .segments()
            .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(Vec::new()) } else { Err(error) })?;
        for segment in segments {
            let file = self.disk.open(&segment.path)?;
            let mut bytes = vec![0; file.size()? as usize];
            file.read_exact_at(&mut bytes, 0)?;
            whole_batches(&bytes, &self.deployment).for_each(|batch| visit(&batch));
        }
        Ok(())
    }
}
