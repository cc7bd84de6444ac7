//! The files that are being downloaded. Everyone who is fetching a file shares one verified copy,
//! so memory follows the size of the releases and not the number of clients.

use std::collections::HashMap;
use std::error::Error;
use std::sync::{Arc, Weak};

use axum::body::Bytes;
use tokio::sync::Mutex;

use crate::Module;
use crate::package::FileEntry;

#[derive(Default)]
pub(crate) struct Downloads(Arc<Mutex<Copies>>);

/// By SHA-256.
type Copies = HashMap<[u8; 32], Weak<Vec<u8>>>;

struct Shared(Arc<Vec<u8>>);

impl AsRef<[u8]> for Shared {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Downloads {
    pub async fn read(
        &self,
        module: &Module,
        file: &FileEntry,
    ) -> Result<Bytes, Box<dyn Error + Send + Sync>> {
        let mut copies = self.0.clone().lock_owned().await;
        if let Some(copy) = copies.get(&file.sha256).and_then(Weak::upgrade) {
            return Ok(Bytes::from_owner(Shared(copy)));
        }
        // The lock goes with the read, which carries on even if its client hangs up.
        let (module, file) = (module.clone(), file.clone());
        let read = move || {
            let copy = Arc::new(module.package().read(&file.path)?);
            copies.retain(|_, copy| copy.strong_count() > 0);
            copies.insert(file.sha256, Arc::downgrade(&copy));
            Ok(Bytes::from_owner(Shared(copy)))
        };
        tokio::task::spawn_blocking(read).await?
    }
}
