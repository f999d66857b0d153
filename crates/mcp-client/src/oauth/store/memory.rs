//! Credentials that last as long as the process.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::sync::Mutex;

use super::{CredentialKey, CredentialStore, Credentials, Result};

/// The default store. Its clones share their entries.
#[derive(Clone, Debug, Default)]
pub struct MemoryStore {
    entries: Arc<Mutex<BTreeMap<CredentialKey, Credentials>>>,
    locks: Arc<Mutex<BTreeMap<CredentialKey, Arc<Mutex<()>>>>>,
}

impl MemoryStore {
    /// An empty store.
    pub fn new() -> Self {
        Self::default()
    }
}

impl CredentialStore for MemoryStore {
    async fn keys(&self) -> Result<Vec<CredentialKey>> {
        Ok(self.entries.lock().await.keys().cloned().collect())
    }

    async fn load(&self, key: &CredentialKey) -> Result<Option<Credentials>> {
        Ok(self.entries.lock().await.get(key).cloned())
    }

    async fn save(&self, credentials: &Credentials) -> Result<()> {
        self.entries.lock().await.insert(credentials.key.clone(), credentials.clone());
        Ok(())
    }

    async fn remove(&self, key: &CredentialKey) -> Result<()> {
        self.entries.lock().await.remove(key);
        Ok(())
    }

    async fn lock(&self, key: &CredentialKey) -> Result<impl Send> {
        let lock = {
            let mut locks = self.locks.lock().await;
            locks.retain(|_, lock| Arc::strong_count(lock) > 1);
            Arc::clone(locks.entry(key.clone()).or_default())
        };
        Ok(lock.lock_owned().await)
    }
}
