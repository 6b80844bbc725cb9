//! Reads a photo's bytes from a web server or an allowed folder.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use goeswith_events::PhotoRef;
use reqwest::header::{ACCEPT, HeaderMap, HeaderValue};
use url::Url;

use super::client::{GuardedClient, next_chunk};
use super::{Cause, Overload, PhotoError};
use crate::config::PhotoSettings;

const MAX_BYTES: usize = 32 << 20;

pub struct Fetcher {
    client: GuardedClient,
    folders: Vec<PathBuf>,
    timeout: Duration,
}

impl Fetcher {
    pub fn new(settings: &PhotoSettings) -> anyhow::Result<Self> {
        Ok(Self {
            client: GuardedClient::new(settings)?,
            folders: settings.folders.iter().map(|folder| absolute_folder(folder)).collect::<anyhow::Result<_>>()?,
            timeout: Duration::from_secs(settings.timeout_seconds.get()),
        })
    }

    pub async fn fetch(&self, photo: &PhotoRef) -> Result<Vec<u8>, PhotoError> {
        let fetch = async {
            match photo.url() {
                Some(url) => self.download(url).await,
                None => self.read_local(photo).await,
            }
        };
        let Ok(result) = tokio::time::timeout(self.timeout, fetch).await else {
            let error = Cause::Unavailable.because(format!("no photo within {} s", self.timeout.as_secs()));
            return Err(PhotoError { overload: Some(Overload::Down), ..error });
        };
        result
    }

    async fn read_local(&self, photo: &PhotoRef) -> Result<Vec<u8>, PhotoError> {
        let path = PathBuf::from(&photo.location);
        let is_imported = photo.imported;
        let folders = self.folders.clone();
        let read = move || {
            let path = if is_imported { path } else { find_in_folders(&path, &folders)? };
            read_file(&path)
        };
        tokio::task::spawn_blocking(read).await.map_err(|error| Cause::Unavailable.because(error))?
    }

    async fn download(&self, url: Url) -> Result<Vec<u8>, PhotoError> {
        let accept = HeaderValue::from_static("image/jpeg,image/png,image/webp,*/*;q=0.1");
        let mut response = self.client.get(url, HeaderMap::from_iter([(ACCEPT, accept)])).await?;
        check_length(response.content_length().unwrap_or(0))?;
        let mut body = Vec::new();
        while let Some(chunk) = next_chunk(&mut response).await? {
            body.extend_from_slice(&chunk);
            check_length(body.len() as u64)?;
        }
        Ok(body)
    }
}

fn absolute_folder(folder: &Path) -> anyhow::Result<PathBuf> {
    anyhow::ensure!(folder.is_dir(), "photos.folders: {} is not a folder", folder.display());
    std::path::absolute(folder).context("photos.folders")
}

fn check_length(bytes: u64) -> Result<(), PhotoError> {
    if bytes > MAX_BYTES as u64 {
        return Err(Cause::Invalid.because(format!("the photo is over the limit of {} MiB", MAX_BYTES >> 20)));
    }
    Ok(())
}

/// Finds `path` below one of `folders`. The error does not reveal whether a file outside them exists.
fn find_in_folders(path: &Path, folders: &[PathBuf]) -> Result<PathBuf, PhotoError> {
    let mut failure = Cause::Refused.because("the path is not below any of photos.folders: add its folder there");
    for folder in folders {
        let real_folder = folder.canonicalize().map_err(|error| Cause::Unavailable.because(error))?;
        let named = folder.join(path);
        let looks_inside = (named.starts_with(folder) || named.starts_with(&real_folder))
            && !path.components().any(|part| part == Component::ParentDir);
        match named.canonicalize() {
            Ok(real) if real.starts_with(&real_folder) => return Ok(real),
            Err(error) if looks_inside => failure = file_error(&error),
            _ => {}
        }
    }
    Err(failure)
}

fn read_file(path: &Path) -> Result<Vec<u8>, PhotoError> {
    let metadata = path.metadata().map_err(|error| file_error(&error))?;
    if !metadata.is_file() {
        return Err(Cause::Invalid.because("the path is not a file"));
    }
    check_length(metadata.len())?;
    let mut bytes = Vec::with_capacity(metadata.len() as usize);
    let file = File::open(path).map_err(|error| file_error(&error))?;
    file.take(metadata.len()).read_to_end(&mut bytes).map_err(|error| file_error(&error))?;
    Ok(bytes)
}

fn file_error(error: &io::Error) -> PhotoError {
    use io::ErrorKind::{InvalidFilename, NotADirectory, NotFound};
    match error.kind() {
        NotFound | NotADirectory | InvalidFilename => Cause::Missing.because("there is no such file"),
        _ => Cause::Unavailable.because(format!("the file cannot be read: {error}")),
    }
}
