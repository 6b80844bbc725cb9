//! Tells the kind of each item that is new or has changed, and guesses its category if it has none.

use std::time::Instant;

use tokio::sync::SetOnce;

use super::Encoder;
use crate::fault::Result;
use crate::retry::restart_on_fault;
use crate::telemetry::{self, heartbeat};

const ITEMS_AT_ONCE: usize = 256;

impl Encoder {
    /// Items that are only to be refreshed wait until every photo is `backfilled`, which has their features made once.
    ///
    /// Replicas may classify the same items, and then store the same results.
    pub(super) async fn classify(&self, backfilled: &SetOnce<()>) -> Result<()> {
        restart_on_fault("encoder", || self.follow_unclassified(backfilled)).await
    }

    async fn follow_unclassified(&self, backfilled: &SetOnce<()>) -> Result<()> {
        self.catalog.use_classifier(self.inference.classifier_name()).await?;
        let mut watcher = self.catalog.watch();
        let mut may_have_new_labels = true;
        loop {
            let items = self.catalog.unclassified(ITEMS_AT_ONCE, backfilled.initialized()).await?;
            if !items.is_empty() {
                let started = Instant::now();
                let _busy = heartbeat::busy("encoder");
                may_have_new_labels |= items.iter().any(|item| item.category.is_some());
                let mut results = self.inference.classify(items).await?;
                for (category, _) in results.iter_mut().filter_map(|result| result.guess.as_mut()) {
                    if let Some(ruled) = self.settings.categories.find(category.as_str()) {
                        *category = ruled.clone();
                    }
                }
                self.catalog.finish_classification(&results).await?;
                self.inference.store_titles(&results).await?;
                telemetry::stage_done("classify", started);
            } else if may_have_new_labels && !self.catalog.has_photo_backlog().await? {
                self.inference.forget_examples();
                self.catalog.guess_again_if_due().await?;
                may_have_new_labels = false;
            } else {
                watcher.changed().await;
            }
        }
    }
}
