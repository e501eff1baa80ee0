//! This module implements the `store` interface.

use serde::de::IgnoredAny;
use wasmtime::Result;

use super::wit::store::Host;
use crate::context::{Fault, Transaction};
use crate::plugin::call::CallState;

impl CallState {
    async fn transaction(&mut self) -> &mut Transaction {
        let transaction = match self.transaction.take() {
            Some(transaction) => transaction,
            None => {
                let store = self.config.store.clone();
                self.wait_untimed(store.begin()).await
            }
        };
        self.transaction.insert(transaction)
    }
}

impl Host for CallState {
    async fn get(&mut self, key: String) -> Result<Option<String>> {
        Ok(self.transaction().await.get(&key).map(str::to_owned))
    }

    async fn set(&mut self, key: String, value: Option<String>) -> Result<()> {
        if value.as_ref().is_some_and(|json| serde_json::from_str::<IgnoredAny>(json).is_err()) {
            return Err(Fault::new(format!("the value to store under {key:?} is not JSON")).into());
        }
        let limit = self.config.limits.memory;
        let transaction = self.transaction().await;
        transaction.set(key, value);
        if transaction.bytes() > limit.0 {
            return Err(
                Fault::new(format!("its store passed the memory limit of {limit} (PLUGIN_MEMORY_LIMIT)")).into()
            );
        }
        Ok(())
    }

    async fn keys(&mut self, prefix: String) -> Result<Vec<String>> {
        Ok(self.transaction().await.keys(&prefix))
    }
}
