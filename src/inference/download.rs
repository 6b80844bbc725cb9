//! Downloads published weights once, into the user's cache folder.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, anyhow};
use goeswith_vision::Download;
use indicatif::{ProgressBar, ProgressStyle};
use reqwest::StatusCode;
use reqwest::header::RANGE;
use sha2::{Digest, Sha256};
use tokio::fs::File;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::fault::{Fault, Result};

fn hint(file: &Download) -> String {
    format!("or set {} to a copy of the file", file.setting)
}

fn path(file: &Download) -> Result<PathBuf> {
    let cache = dirs::cache_dir().with_context(|| format!("there is no cache folder: set HOME, {}", hint(file)));
    Ok(cache.map_err(Fault::Fatal)?.join("goeswith").join(file.file_name))
}

pub fn is_cached(file: &Download) -> Result<bool> {
    Ok(path(file)?.metadata().is_ok_and(|found| found.len() == file.bytes))
}

/// The path of the verified file.
pub async fn cached(file: &Download) -> Result<PathBuf> {
    let path = path(file)?;
    let folder = path.with_file_name("");
    if is_cached(file)? {
        return Ok(path);
    }
    let lock = std::fs::create_dir_all(&folder).and_then(|()| std::fs::File::create(folder.join("download.lock")));
    let lock = lock
        .with_context(|| format!("cannot write to {}: allow it, {}", folder.display(), hint(file)))
        .map_err(Fault::Fatal)?;
    while lock.try_lock().is_err_and(|error| matches!(error, std::fs::TryLockError::WouldBlock)) {
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
    if !is_cached(file)? {
        let hub = std::env::var("HF_ENDPOINT").unwrap_or_else(|_| "https://huggingface.co".to_owned());
        let url = format!("{}/{}", hub.trim_end_matches('/'), file.url_path);
        tracing::info!("downloading {} ({} MB) to {}", file.title, file.bytes / 1_000_000, path.display());
        let explain = |error: anyhow::Error| error.context(format!("cannot download {url} (allow it, {})", hint(file)));
        download(&url, &path, file.bytes, file.sha256).await.map_err(|fault| match fault {
            Fault::Fatal(error) => Fault::Fatal(explain(error)),
            Fault::Outage(error) | Fault::Superseded(error) => Fault::Outage(explain(error)),
        })?;
    }
    Ok(path)
}

/// Goes on from where an earlier attempt broke off. `path` appears only once the whole file has the right checksum.
async fn download(url: &str, path: &Path, bytes: u64, sha256: &str) -> Result<()> {
    let partial = path.with_extension("partial");
    let mut file = File::options().append(true).create(true).open(&partial).await?;
    if file.metadata().await?.len() < bytes {
        let fetched = fetch_rest(url, &mut file, bytes).await;
        file.flush().await?;
        fetched?;
    }
    file.sync_all().await?;
    let found = checksum(&partial).await?;
    if found != sha256 {
        // It stays, so that a supervisor's restarts do not each download it again.
        let hint = format!("remove {} to try again", partial.display());
        return Err(Fault::Fatal(anyhow!("got the checksum {found}, expected {sha256}: {hint}")));
    }
    Ok(tokio::fs::rename(partial, path).await?)
}

async fn fetch_rest(url: &str, file: &mut File, bytes: u64) -> Result<()> {
    let read_timeout = Duration::from_secs(300);
    let client = crate::tls::http_client().connect_timeout(Duration::from_secs(30)).read_timeout(read_timeout);
    let mut request = client.build().map_err(Fault::fatal)?.get(url);
    let mut have = file.metadata().await?.len();
    if have > 0 {
        request = request.header(RANGE, format!("bytes={have}-"));
    }
    let mut response = request.send().await.map_err(|error| match error.is_builder() {
        true => Fault::fatal(error),
        false => Fault::outage(error),
    })?;
    let status = response.status();
    if !status.is_success() {
        let is_transient = status.is_server_error() || matches!(status.as_u16(), 408 | 429);
        let error = anyhow!("the host answered {status}");
        return Err(if is_transient { Fault::Outage(error) } else { Fault::Fatal(error) });
    }
    if status != StatusCode::PARTIAL_CONTENT {
        have = 0;
    }
    if let Some(length) = response.content_length().map(|rest| have + rest).filter(|&length| length != bytes) {
        return Err(Fault::Fatal(anyhow!("the file has {length} bytes, expected {bytes}")));
    }
    file.set_len(have).await?;

    let style =
        ProgressStyle::with_template("downloading weights {wide_bar} {decimal_bytes}/{decimal_total_bytes} {eta}");
    let progress = ProgressBar::new(bytes).with_style(style.map_err(Fault::fatal)?).with_position(have);
    // One that is too long fails its checksum.
    while progress.position() <= bytes
        && let Some(chunk) = response.chunk().await.map_err(Fault::outage)?
    {
        progress.inc(chunk.len() as u64);
        file.write_all(&chunk).await?;
    }
    if progress.position() < bytes {
        return Err(Fault::Outage(anyhow!("it broke off after {} of {bytes} bytes", progress.position())));
    }
    Ok(())
}

async fn checksum(path: &Path) -> Result<String> {
    let mut file = File::open(path).await?;
    let mut hasher = Sha256::new();
    let mut buffer = vec![0; 1 << 20];
    while let length @ 1.. = file.read(&mut buffer).await? {
        hasher.update(&buffer[..length]);
    }
    Ok(hex::encode(hasher.finalize()))
}

#[cfg(test)]
mod tests {
    use axum::body::Body;
    use axum::http::HeaderMap;
    use axum::routing::get;
    use futures::StreamExt;

    use super::*;

    /// Of no file here.
    const SHA256: &str = "00";

    async fn host() -> String {
        let breaking = async |headers: HeaderMap| match headers.get(RANGE) {
            Some(range) if range == "bytes=4-" => (StatusCode::PARTIAL_CONTENT, Body::from("hts")),
            _ => {
                let parts = futures::stream::iter([Ok("weig"), Err("reset")]);
                let slowly = parts.then(async |part| (tokio::time::sleep(Duration::from_millis(200)).await, part).1);
                (StatusCode::OK, Body::from_stream(slowly))
            }
        };
        let routes = axum::Router::new()
            .route("/whole", get(async || "weights"))
            .route("/busy", get(async || StatusCode::SERVICE_UNAVAILABLE))
            .route("/breaking", get(breaking));
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, routes).into_future());
        url
    }

    #[tokio::test]
    async fn a_missing_or_wrong_file_is_no_outage_and_is_not_fetched_again() {
        let host = host().await;
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("file");
        assert!(matches!(download(&format!("{host}/busy"), &path, 7, SHA256).await, Err(Fault::Outage(_))));
        for (name, bytes, reason) in [
            ("absent", 7, "404"),
            ("whole", 8, "has 7 bytes"),
            ("whole", 7, "got the checksum"),
            ("busy", 7, "got the checksum"),
        ] {
            let fault = download(&format!("{host}/{name}"), &path, bytes, SHA256).await.unwrap_err();
            assert!(matches!(fault, Fault::Fatal(_)) && fault.to_string().contains(reason), "{fault}");
        }
        assert!(!path.exists());
    }

    #[tokio::test]
    async fn a_broken_download_goes_on_where_it_stopped_or_starts_over_if_the_host_cannot() {
        let host = host().await;
        let folder = tempfile::tempdir().unwrap();
        let sha256 = hex::encode(Sha256::digest("weights"));
        for second_try in ["breaking", "whole"] {
            let path = folder.path().join(second_try);
            assert!(matches!(download(&format!("{host}/breaking"), &path, 7, &sha256).await, Err(Fault::Outage(_))));
            download(&format!("{host}/{second_try}"), &path, 7, &sha256).await.unwrap();
            assert_eq!(std::fs::read(path).unwrap(), b"weights");
        }
    }
}
