use anyhow::{Context, ensure};
use clap::Args;
use url::Url;

use super::feed::{Batch, Delivery, Feed};
use crate::config::Settings;
use crate::intake::kafka::Producer;

/// Send files to the first of kafka.topics
///
/// An order export needs its product file in the same command.
#[derive(Args)]
#[command(after_help = "Examples:
  goeswith publish --photo-base https://cdn.example/ items.csv outfits.csv
  goeswith publish products_export.csv orders_export.csv")]
pub struct Publish {
    /// The URL at which the file's folder is served [default: send absolute paths, for photos.folders]
    #[arg(long, value_name = "URL")]
    photo_base: Option<Url>,
    #[command(flatten)]
    feed: Feed,
}

impl Publish {
    pub async fn run(self, settings: &Settings) -> anyhow::Result<()> {
        let is_http = self.photo_base.as_ref().is_none_or(|base| matches!(base.scheme(), "http" | "https"));
        ensure!(is_http, "--photo-base: expected an http(s) URL");
        let producer = (!self.feed.dry_run).then(|| {
            // A mapped topic is the shop's own, in its own format.
            let topic = settings.kafka.topics.iter().find(|topic| settings.kafka.mapping(topic).is_none());
            anyhow::Ok(Producer::new(
                &settings.kafka,
                topic.context("kafka.topics has none for goeswith's own events")?,
            )?)
        });
        let producer = producer.transpose()?;
        let send = async |mut batch: Batch<'_>| {
            let folder = batch.folder;
            batch.relocate_photos(|path| match &self.photo_base {
                Some(base) => below(base, path),
                None => folder.join(path).to_string_lossy().into_owned(),
            });
            if let Some(producer) = &producer {
                producer.send(&Vec::from_iter(batch.events.iter().flatten().map(|accepted| &accepted.event))).await?;
            }
            Ok(Delivery { rejects: batch.rejects(), ..Delivery::default() })
        };
        let rejected = self.feed.read(self.feed.open(settings)?, settings, None, "published", send).await?;
        self.feed.require_none(rejected, "published")
    }
}

/// Escapes each part of `path`, so that a `#` or `?` in a file's name stays a part of it.
fn below(base: &Url, path: &str) -> String {
    let mut url = base.clone();
    let mut segments = url.path_segments_mut().expect("an http(s) URL has a path");
    segments.pop_if_empty();
    for part in path.split('/').filter(|part| !part.is_empty()) {
        match part {
            ".." => segments.pop(),
            _ => segments.push(part),
        };
    }
    drop(segments);
    url.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_goes_below_the_base_with_its_name_escaped() {
        for base in ["https://cdn.example/shop", "https://cdn.example/shop/"] {
            let base = base.parse().unwrap();
            assert_eq!(below(&base, "./images/red #1?.jpg"), "https://cdn.example/shop/images/red%20%231%3F.jpg");
            assert_eq!(below(&base, "../a.jpg"), "https://cdn.example/a.jpg");
        }
    }
}
