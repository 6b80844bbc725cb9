//! Who may do what.

use std::net::IpAddr;

use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{HeaderName, StatusCode};
use axum::middleware::Next;
use axum::response::Response;

use super::Problem;
use crate::catalog::ModelNumber;
use crate::config::HttpSettings;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Access {
    None,
    Read,
    Write,
}

impl Access {
    /// A route that is not listed here takes the most.
    pub fn needed_for(request: &Request) -> Self {
        let parts = Vec::from_iter(request.uri().path().split('/').skip(1));
        match parts[..] {
            ["health" | "console", _] | [""] => Self::None,
            ["v1", "matches" | "scores" | "looks"] | ["v1", "photos", "matches"] => Self::Read,
            _ if !request.method().is_safe() => Self::Write,
            ["metrics" | "openapi.json"]
            | ["v1", "status" | "models" | "categories"]
            | ["v1", "models", _]
            | ["v1", "items", _, ..] => Self::Read,
            _ => Self::Write,
        }
    }

    /// A preview loads a model and builds an index, which a shop's front end must not be able to set off.
    pub fn allow_preview(self, model: Option<ModelNumber>) -> Result<(), Problem> {
        if model.is_some() && self < Self::Write {
            return Err(Problem::new(StatusCode::FORBIDDEN, "Naming a model takes http.write_token."));
        }
        Ok(())
    }
}

/// As hashes, which compare in constant time.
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

pub async fn guard(State(tokens): State<Tokens>, mut request: Request, next: Next) -> Result<Response, Problem> {
    let bearer = header(&request, AUTHORIZATION).and_then(|value| value.split_once(' '));
    let shown = bearer
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        .map(|(_, token)| blake3::hash(token.trim().as_bytes()));
    let access = match shown {
        Some(_) if shown == tokens.write => Access::Write,
        Some(_) if shown == tokens.read => Access::Read,
        _ if tokens.read.is_some() || !names_this_machine(&request) => Access::None,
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
            (Access::Read, _) if shown.is_some() && shown == tokens.read => {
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
    let host = header(request, HOST);
    // An image's request has no `Origin`.
    let site = header(request, HeaderName::from_static("sec-fetch-site"));
    site.is_some_and(|site| !matches!(site, "same-origin" | "none"))
        || header(request, ORIGIN)
            .is_some_and(|origin| origin.split_once("://").is_none_or(|(_, named)| Some(named) != host))
}

/// A site can also point its own name at loopback, and so be of the same origin. That name is in `Host`.
fn names_this_machine(request: &Request) -> bool {
    let is_local = |authority: Authority| {
        let host = authority.host().trim_matches(['[', ']']).to_ascii_lowercase();
        host == "localhost" || host.ends_with(".localhost") || host.parse::<IpAddr>().is_ok()
    };
    header(request, HOST).is_none_or(|host| host.parse().is_ok_and(is_local))
}
