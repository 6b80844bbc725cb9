//! Sends the events in files to Kafka.

use anyhow::{Context, ensure};
use url::Url;

use super::files::{Batch, BatchOutcome, Files};
use super::kafka::Producer;
use super::report::Reporter;
use crate::config::{KafkaSettings, Settings};

pub struct Publish {
    pub files: Files,
    /// The URL at which each file's folder is served. Without it, photos' paths are made absolute.
    pub photo_base: Option<Url>,
    pub dry_run: bool,
}

impl Publish {
    /// Returns the number of rejects.
    pub async fn run(&self, settings: &Settings, reporter: &mut dyn Reporter) -> anyhow::Result<usize> {
        if let Some(base) = &self.photo_base {
            ensure!(matches!(base.scheme(), "http" | "https"), "--photo-base: expected an http(s) URL");
        }
        let producer = if self.dry_run { None } else { Some(producer(&settings.kafka)?) };
        let send = async |mut batch: Batch<'_>| {
            match &self.photo_base {
                Some(base) => batch.relocate_photos(|path| photo_url(base, path)),
                None => batch.make_photo_paths_absolute(),
            }
            if let Some(producer) = &producer {
                producer.send(&Vec::from_iter(batch.events.iter().flatten().map(|accepted| &accepted.event))).await?;
            }
            Ok(BatchOutcome { rejects: batch.into_rejects(), overruled: Vec::new() })
        };
        self.files.open(&settings.categories)?.read(None, reporter, send).await
    }
}

/// For the first topic that has no mapping. One that has is the shop's own, in its own format.
fn producer(settings: &KafkaSettings) -> anyhow::Result<Producer> {
    let topic = settings.topics.iter().find(|topic| settings.mapping(topic).is_none());
    let topic = topic.context("kafka.topics has none for goeswith's own events")?;
    Ok(Producer::new(settings, topic)?)
}

/// Escapes each part of `path`, so that a `#` or `?` in a file's name stays a part of it.
fn photo_url(base: &Url, path: &str) -> String {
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
            assert_eq!(photo_url(&base, "./images/red #1?.jpg"), "https://cdn.example/shop/images/red%20%231%3F.jpg");
            assert_eq!(photo_url(&base, "../a.jpg"), "https://cdn.example/a.jpg");
        }
    }
}
