//! Checks that a request has the token that its route needs.

use std::net::IpAddr;

use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{HeaderName, StatusCode};
use axum::middleware::Next;
use axum::response::Response;
use goeswith_events::ModelNumber;

use super::Problem;
use crate::config::HttpSettings;

/// What a caller may do. Each level includes those before it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Access {
    None,
    Read,
    Write,
}

impl Access {
    /// A route that is not listed here needs `Write`.
    pub fn needed_for(request: &Request) -> Self {
        let parts = Vec::from_iter(request.uri().path().split('/').skip(1));
        match parts[..] {
            ["health" | "console", _] | [""] => Self::None,
            ["v1", "matches" | "similar" | "scores" | "looks" | "feedback"] | ["v1", "photos", "matches"] => Self::Read,
            _ if !request.method().is_safe() => Self::Write,
            ["metrics" | "openapi.json"]
            | ["v1", "status" | "models" | "categories" | "kinds"]
            | ["v1", "models", _]
            | ["v1", "items", _, ..] => Self::Read,
            _ => Self::Write,
        }
    }

    /// A preview loads a model and builds an index, which a shop's front end must not be able to trigger.
    pub fn allow_preview(self, model: Option<ModelNumber>) -> Result<(), Problem> {
        if model.is_some() && self < Self::Write {
            return Err(Problem::new(StatusCode::FORBIDDEN, "Naming a model takes http.write_token."));
        }
        Ok(())
    }
}

/// The configured tokens. They are kept as hashes, which compare in constant time.
#[derive(Clone, Copy)]
pub struct Tokens {
    read: Option<blake3::Hash>,
    write: Option<blake3::Hash>,
}

impl Tokens {
    pub fn new(settings: &HttpSettings) -> Self {
        let [read, write] = settings.tokens().map(|token| token.map(|token| blake3::hash(token.as_bytes())));
        Self { read, write }
    }
}

fn header(request: &Request, name: HeaderName) -> Option<&str> {
    request.headers().get(name).map(|value| value.to_str().unwrap_or_default())
}

fn bearer_token_hash(request: &Request) -> Option<blake3::Hash> {
    let (scheme, token) = header(request, AUTHORIZATION)?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| blake3::hash(token.trim().as_bytes()))
}

/// The middleware that refuses a request with too little access, and gives the others their [`Access`].
pub async fn guard(State(tokens): State<Tokens>, mut request: Request, next: Next) -> Result<Response, Problem> {
    let token = bearer_token_hash(&request);
    let access = match token {
        Some(_) if token == tokens.write => Access::Write,
        Some(_) if token == tokens.read => Access::Read,
        _ if tokens.read.is_some() || !has_local_host_header(&request) => Access::None,
        _ if tokens.write.is_some() || is_from_another_site(&request) => Access::Read,
        _ => Access::Write,
    };
    if access < Access::needed_for(&request) {
        let (status, detail) = match (access, tokens.write) {
            (Access::None, None) => (
                StatusCode::FORBIDDEN,
                "Without tokens, only localhost is served: set http.read_token and http.write_token.",
            ),
            (_, None) => (StatusCode::FORBIDDEN, "A page from another site may not write here: send it from a server."),
            (Access::Read, _) if token.is_some() && token == tokens.read => {
                (StatusCode::FORBIDDEN, "This takes http.write_token.")
            }
            _ => (StatusCode::UNAUTHORIZED, "Send a valid token as `Authorization: Bearer <token>`."),
        };
        return Err(Problem::new(status, detail));
    }
    request.extensions_mut().insert(access);
    Ok(next.run(request).await)
}

/// Any page in the operator's browser can post to loopback, but it cannot hide its origin.
fn is_from_another_site(request: &Request) -> bool {
    // The request for an image has no `Origin`, but has this header.
    if let Some(site) = header(request, HeaderName::from_static("sec-fetch-site"))
        && !matches!(site, "same-origin" | "none")
    {
        return true;
    }
    let Some(origin) = header(request, ORIGIN) else { return false };
    let Some((_, origin_host)) = origin.split_once("://") else { return true };
    header(request, HOST) != Some(origin_host)
}

/// Guards against DNS rebinding: a site that points its own name at loopback has the same origin, but its name is in
/// `Host`.
fn has_local_host_header(request: &Request) -> bool {
    let Some(host) = header(request, HOST) else { return true };
    let Ok(authority) = host.parse::<Authority>() else { return false };
    let host = authority.host().trim_matches(['[', ']']).to_ascii_lowercase();
    host == "localhost" || host.ends_with(".localhost") || host.parse::<IpAddr>().is_ok()
}
