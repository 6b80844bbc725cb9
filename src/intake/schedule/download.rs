//! Fetches a feed into a temporary file, unless it has not changed.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{Seek, Write};
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use goeswith_feeds::MAX_UNPACKED_BYTES;
use reqwest::header::{ACCEPT_ENCODING, ETAG, HeaderMap, HeaderValue, IF_MODIFIED_SINCE, IF_NONE_MATCH, LAST_MODIFIED};
use reqwest::{Response, StatusCode};
use serde::Deserialize;
use tempfile::NamedTempFile;
use tokio::time::{sleep, timeout};
use url::Url;

use crate::catalog::FeedVersion;
use crate::config::FeedSettings;
use crate::photo::{GuardedClient, Overload, PhotoError, next_chunk};

/// Some shops build the feed when it is asked for.
const SILENCE_LIMIT: Duration = Duration::from_mins(5);
const TIME_LIMIT: Duration = Duration::from_hours(1);
const PAGE_SIZE: &str = "250";
const MAX_PAGES: usize = 1000;
const MAX_PAGE_BYTES: u64 = 64 << 20;
/// For a request that the host turns away as one too many, and for pages that change as they are read.
const MAX_ATTEMPTS: usize = 5;
const USUAL_PAUSE: Duration = Duration::from_secs(10);

pub struct Download {
    pub file: NamedTempFile,
    pub version: FeedVersion,
}

/// `None` if the host says that the feed is still the `known` version.
pub async fn download(
    client: &GuardedClient,
    feed: &FeedSettings,
    known: &FeedVersion,
) -> anyhow::Result<Option<Download>> {
    let mut file = NamedTempFile::with_prefix("goeswith-feed-")?;
    let fetch = async {
        match feed.is_paged() {
            true => steady_pages(client, feed.parsed_url()?, known, file.as_file_mut()).await.map(Some),
            false => if_modified(client, feed.parsed_url()?, known, &mut file).await,
        }
    };
    let Some(mut version) = timeout(TIME_LIMIT, fetch).await.context("it did not arrive within an hour")?? else {
        return Ok(None);
    };
    let written = file.reopen()?;
    let hash = move || blake3::Hasher::new().update_reader(written).map(|hasher| hasher.finalize().to_string());
    version.content_hash = tokio::task::spawn_blocking(hash).await??;
    Ok(Some(Download { file, version }))
}

async fn if_modified(
    client: &GuardedClient,
    url: Url,
    known: &FeedVersion,
    file: &mut impl Write,
) -> anyhow::Result<Option<FeedVersion>> {
    // A packed reply is unpacked as any packed file is.
    let mut headers = HeaderMap::from_iter([(ACCEPT_ENCODING, HeaderValue::from_static("gzip"))]);
    for (name, value) in [(IF_NONE_MATCH, &known.etag), (IF_MODIFIED_SINCE, &known.last_modified)] {
        headers.extend(value.as_ref().and_then(|value| Some((name, value.parse().ok()?))));
    }
    let response = get(client, url, headers).await?;
    if response.status() == StatusCode::NOT_MODIFIED {
        return Ok(None);
    }
    let header = |name| Some(response.headers().get(name)?.to_str().ok()?.to_owned());
    let version = FeedVersion { etag: header(ETAG), last_modified: header(LAST_MODIFIED), ..FeedVersion::default() };
    copy_body(response, file, MAX_UNPACKED_BYTES).await?;
    Ok(Some(version))
}

/// If a product is added or taken down while the pages are read, another may be on none of them. So a list that has
/// changed is read until it is the same twice in a row.
async fn steady_pages(
    client: &GuardedClient,
    url: Url,
    known: &FeedVersion,
    file: &mut File,
) -> anyhow::Result<FeedVersion> {
    let mut previous = known.listing_hash.clone();
    for _ in 0..MAX_ATTEMPTS {
        file.set_len(0)?;
        file.rewind()?;
        let listing_hash = all_pages(client, &url, file).await?;
        if listing_hash == previous {
            return Ok(FeedVersion { listing_hash, ..FeedVersion::default() });
        }
        previous = listing_hash;
    }
    bail!("its products changed each time that its pages were read")
}

/// Writes one page after another, up to and with the first that is empty. Returns a hash of the products' handles.
async fn all_pages(client: &GuardedClient, first: &Url, file: &mut impl Write) -> anyhow::Result<String> {
    #[derive(Deserialize)]
    struct Page {
        products: Vec<Product>,
    }
    #[derive(Deserialize)]
    struct Product {
        #[serde(default)]
        handle: String,
    }
    let mut handles = BTreeSet::new();
    let mut previous = Vec::new();
    let mut written = 0;
    for number in 1.. {
        ensure!(number <= MAX_PAGES, "it has more than {MAX_PAGES} pages");
        let mut url = first.clone();
        let others = first.query_pairs().filter(|(name, _)| name != "limit" && name != "page");
        let paging = [("limit", PAGE_SIZE), ("page", &number.to_string())];
        url.query_pairs_mut().clear().extend_pairs(others).extend_pairs(paging);
        let mut body = Vec::new();
        let fetch = async { copy_body(get(client, url, HeaderMap::new()).await?, &mut body, MAX_PAGE_BYTES).await };
        fetch.await.with_context(|| format!("page {number}"))?;
        // A plain file of this name is the same for every page.
        if body == previous && number == 2 {
            break;
        }
        let page: Page =
            serde_json::from_slice(&body).with_context(|| format!("page {number} is not a list of products"))?;
        written += body.len() as u64;
        check_size(written, MAX_UNPACKED_BYTES)?;
        file.write_all(&body)?;
        if page.products.is_empty() {
            break;
        }
        handles.extend(page.products.into_iter().map(|product| product.handle));
        previous = body;
    }
    Ok(blake3::hash(&serde_json::to_vec(&handles)?).to_string())
}

async fn get(client: &GuardedClient, url: Url, headers: HeaderMap) -> anyhow::Result<Response> {
    let mut attempts = 0;
    loop {
        attempts += 1;
        let reply = timeout(SILENCE_LIMIT, client.get(url.clone(), headers.clone())).await;
        match reply.context("the host does not answer")? {
            Err(PhotoError { overload: Some(Overload::Throttled(pause)), .. })
                if attempts < MAX_ATTEMPTS && pause.is_none_or(|pause| pause <= SILENCE_LIMIT) =>
            {
                sleep(pause.unwrap_or(USUAL_PAUSE)).await;
            }
            reply => return Ok(reply?),
        }
    }
}

async fn copy_body(mut response: Response, to: &mut impl Write, limit: u64) -> anyhow::Result<()> {
    check_size(response.content_length().unwrap_or(0), limit)?;
    let mut copied = 0;
    loop {
        let chunk = timeout(SILENCE_LIMIT, next_chunk(&mut response)).await.context("the host has stopped sending")?;
        let Some(chunk) = chunk.context("the download is cut off")? else { return Ok(()) };
        copied += chunk.len() as u64;
        check_size(copied, limit)?;
        to.write_all(&chunk)?;
    }
}

fn check_size(bytes: u64, limit: u64) -> anyhow::Result<()> {
    ensure!(bytes <= limit, "it is over the limit of {} MiB", limit >> 20);
    Ok(())
}
