//! An HTTP client that keeps to the address rules at every redirect. Photos and feeds are fetched with it.

use std::collections::HashMap;
use std::error::Error;
use std::net::SocketAddr;
use std::time::{Duration, SystemTime};

use anyhow::Context;
use bytes::Bytes;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue, LOCATION, RETRY_AFTER};
use reqwest::{Client, Response, StatusCode, redirect};
use url::{Host, Origin, Url};

use super::address::{AllowedHosts, require_public};
use super::{Cause, Overload, PhotoError};
use crate::config::{Credentials, PhotoSettings};

const MAX_REDIRECTS: usize = 5;

pub struct GuardedClient {
    /// Connects to public addresses only.
    public_client: Client,
    /// For the hosts in `allowed`.
    private_client: Client,
    allowed: AllowedHosts,
    credentials: HashMap<Origin, HeaderMap>,
}

impl GuardedClient {
    pub fn new(settings: &PhotoSettings) -> anyhow::Result<Self> {
        // A proxy would resolve names without our check. `get` follows redirects itself, to check each one.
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
        })
    }

    /// Returns a reply of success, or "not modified".
    pub async fn get(&self, mut url: Url, headers: HeaderMap) -> Result<Response, PhotoError> {
        for _ in 0..=MAX_REDIRECTS {
            let request = self.client_for(&url)?.get(url.clone()).headers(headers.clone());
            let request = request.headers(self.credentials.get(&url.origin()).cloned().unwrap_or_default());
            let response = request.send().await.map_err(transport_error)?;
            let target = match response.headers().get(LOCATION) {
                Some(target) if response.status().is_redirection() => target,
                _ => return check_status(response),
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

/// `None` once the body has ended.
pub async fn next_chunk(response: &mut Response) -> Result<Option<Bytes>, PhotoError> {
    response.chunk().await.map_err(transport_error)
}

fn check_status(response: Response) -> Result<Response, PhotoError> {
    let status = response.status();
    if status.is_success() || status == StatusCode::NOT_MODIFIED {
        return Ok(response);
    }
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
    Err(PhotoError { overload, ..cause.because(format!("the host answered {status}")) })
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
