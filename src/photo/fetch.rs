//! Reads a photo's bytes from a web server or an allowed folder.

use std::collections::HashMap;
use std::error::Error;
use std::fs::File;
use std::io::{self, Read};
use std::net::SocketAddr;
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::Context;
use goeswith_events::PhotoRef;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::header::{ACCEPT, HeaderMap, HeaderName, HeaderValue, LOCATION, RETRY_AFTER};
use reqwest::{Client, Response, StatusCode, redirect};
use url::{Host, Origin, Url};

use super::address::{AllowedHosts, require_public};
use super::{Cause, Overload, PhotoError};
use crate::config::{Credentials, PhotoSettings};

const MAX_BYTES: usize = 32 << 20;
const MAX_REDIRECTS: usize = 5;

pub struct Fetcher {
    /// Connects to public addresses only.
    public_client: Client,
    /// For the hosts in `allowed`.
    private_client: Client,
    allowed: AllowedHosts,
    credentials: HashMap<Origin, HeaderMap>,
    folders: Vec<PathBuf>,
    timeout: Duration,
}

impl Fetcher {
    pub fn new(settings: &PhotoSettings) -> anyhow::Result<Self> {
        // A proxy would resolve names without our check. `download` follows redirects itself, to check each one.
        let client = || crate::tls::http_client().no_proxy().redirect(redirect::Policy::none());
        let mut credentials = HashMap::new();
        for (name, entry) in &settings.credentials {
            let (origin, headers) = headers_for(entry).with_context(|| format!("photos.credentials.{name}"))?;
            credentials.insert(origin, headers);
        }
        Ok(Self {
            credentials,
            public_client: client().dns_resolver(PublicOnly).build()?,
            private_client: client().build()?,
            allowed: AllowedHosts::new(&settings.hosts)?,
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

    async fn download(&self, mut url: Url) -> Result<Vec<u8>, PhotoError> {
        for _ in 0..=MAX_REDIRECTS {
            let request =
                self.client_for(&url)?.get(url.clone()).header(ACCEPT, "image/jpeg,image/png,image/webp,*/*;q=0.1");
            let request = request.headers(self.credentials.get(&url.origin()).cloned().unwrap_or_default());
            let response = request.send().await.map_err(transport_error)?;
            let target = match response.headers().get(LOCATION) {
                Some(target) if response.status().is_redirection() => target,
                _ => return read_body(response).await,
            };
            url = url
                .join(&String::from_utf8_lossy(target.as_bytes()))
                .ok()
                .filter(|url| matches!(url.scheme(), "http" | "https"))
                .ok_or_else(|| Cause::Invalid.because("the host redirects to something that is not an http(s) URL"))?;
        }
        Err(Cause::Invalid.because(format!("the host redirects more than {MAX_REDIRECTS} times")))
    }

    fn client_for(&self, url: &Url) -> Result<&Client, PhotoError> {
        if self.allowed.contains(url) {
            return Ok(&self.private_client);
        }
        // An address in the URL never reaches the resolver.
        match url.host() {
            Some(Host::Ipv4(address)) => require_public(&address.to_string(), address.into())?,
            Some(Host::Ipv6(address)) => require_public(&address.to_string(), address.into())?,
            _ => {}
        }
        Ok(&self.public_client)
    }
}

fn absolute_folder(folder: &Path) -> anyhow::Result<PathBuf> {
    anyhow::ensure!(folder.is_dir(), "photos.folders: {} is not a folder", folder.display());
    std::path::absolute(folder).context("photos.folders")
}

fn headers_for(Credentials { origin, headers }: &Credentials) -> anyhow::Result<(Origin, HeaderMap)> {
    let url = Url::parse(origin).ok().filter(|url| matches!(url.scheme(), "http" | "https") && url.path() == "/");
    let url = url.context("origin: expected a scheme and host with no path, such as https://cdn.example")?;
    let mut map = HeaderMap::new();
    for (name, value) in headers {
        let mut value = HeaderValue::from_str(value.expose().trim()).with_context(|| format!("headers.{name}"))?;
        value.set_sensitive(true);
        map.insert(HeaderName::try_from(name.replace('_', "-")).with_context(|| format!("headers.{name}"))?, value);
    }
    Ok((url.origin(), map))
}

/// A resolver that refuses private addresses. The client connects to the addresses that were checked, so a name cannot
/// resolve to another one after the check.
struct PublicOnly;

impl Resolve for PublicOnly {
    fn resolve(&self, name: Name) -> Resolving {
        Box::pin(async move {
            let addresses: Vec<SocketAddr> = tokio::net::lookup_host((name.as_str(), 0)).await?.collect();
            addresses.iter().try_for_each(|address| require_public(name.as_str(), address.ip()))?;
            Ok(Box::new(addresses.into_iter()) as Addrs)
        })
    }
}

async fn read_body(mut response: Response) -> Result<Vec<u8>, PhotoError> {
    let status = response.status();
    if !status.is_success() {
        let cause = match status {
            StatusCode::NOT_FOUND | StatusCode::GONE => Cause::Missing,
            StatusCode::BAD_REQUEST | StatusCode::URI_TOO_LONG => Cause::Invalid,
            _ => Cause::Unavailable,
        };
        let overload = match (status.as_u16(), retry_after(&response)) {
            (429, wait) | (500.., wait @ Some(_)) => Some(Overload::Throttled(wait)),
            (502..=504, None) => Some(Overload::Down),
            _ => None,
        };
        return Err(PhotoError { overload, ..cause.because(format!("the host answered {status}")) });
    }
    check_length(response.content_length().unwrap_or(0))?;
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(transport_error)? {
        body.extend_from_slice(&chunk);
        check_length(body.len() as u64)?;
    }
    Ok(body)
}

/// The header has seconds or a date.
fn retry_after(response: &Response) -> Option<Duration> {
    let text = response.headers().get(RETRY_AFTER)?.to_str().ok()?.trim();
    match text.parse() {
        Ok(seconds) => Some(Duration::from_secs(seconds)),
        Err(_) => Some(httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).unwrap_or_default()),
    }
}

fn transport_error(error: reqwest::Error) -> PhotoError {
    // The URL may carry a signature or a password.
    let error = error.without_url();
    let causes = || std::iter::successors(Some(&error as &dyn Error), |&cause| cause.source());
    // `PublicOnly` refused the address.
    if let Some(refusal) = causes().find_map(|cause| cause.downcast_ref::<PhotoError>()) {
        return refusal.clone();
    }
    let reason = causes().map(|cause| cause.to_string()).collect::<Vec<_>>().join(": ");
    PhotoError { overload: Some(Overload::Down), ..Cause::Unavailable.because(reason) }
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
