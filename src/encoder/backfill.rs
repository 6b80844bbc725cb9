//! Gives photos that were encoded before an extractor was added its features, from their thumbnails.

use std::time::Duration;

use goeswith_events::Attributes;
use goeswith_vision::EXTRACTORS;

use super::Encoder;
use crate::fault::Result;
use crate::retry::restart_on_fault;

const PAUSE_FOR_NEW_PHOTOS: Duration = Duration::from_secs(1);

impl Encoder {
    /// Returns once no photo lacks anything. Of several replicas, one does the work.
    pub(super) async fn backfill(&self, batch_size: usize) -> Result<()> {
        let read_by_live_model = restart_on_fault("encoder", async || {
            Ok(self.inference.model(self.catalog.meta().await?.live).await?.extractors())
        });
        let read_by_live_model = read_by_live_model.await?;
        let mut extractors =
            Vec::from_iter(EXTRACTORS.iter().filter(|extractor| (extractor.is_on)(&self.settings.vision)));
        extractors.sort_by_key(|extractor| !read_by_live_model.contains(&extractor.name));
        for extractor in extractors {
            let fill_if_needed = async || {
                if self.catalog.photos_without(extractor.name, None, 1).await?.is_empty() {
                    return Ok(());
                }
                self.catalog.with_lease("backfill", &self.holder, |_| self.fill(extractor.name, batch_size)).await
            };
            restart_on_fault("encoder", fill_if_needed).await?;
        }
        Ok(())
    }

    async fn fill(&self, extractor: &'static str, batch_size: usize) -> Result<()> {
        tracing::info!(extractor, "adding features from the thumbnails");
        let mut after = None;
        loop {
            // New photos come first, since the live model cannot show their items at all.
            while self.catalog.has_photo_backlog().await? {
                tokio::time::sleep(PAUSE_FOR_NEW_PHOTOS).await;
            }
            let mut photos = self.catalog.photos_without(extractor, after.as_ref(), batch_size).await?;
            if photos.is_empty() {
                return Ok(());
            }
            let no_attributes = Attributes::new();
            let contents = Vec::from_iter(photos.iter().map(|photo| (photo, &no_attributes)));
            self.inference.shared_features(&[extractor], &contents).await?;
            after = photos.pop();
        }
    }
}
