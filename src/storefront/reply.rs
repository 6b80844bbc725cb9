//! A reply that is ready to be sent, plain or packed, as often as it is asked for.

use std::io::Read;

use axum::body::Body;
use axum::http::header::{ACCEPT_ENCODING, CACHE_CONTROL, CONTENT_ENCODING, CONTENT_TYPE, ETAG, IF_NONE_MATCH};
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::response::Response;
use bytes::Bytes;
use flate2::Compression;
use flate2::read::GzEncoder;

pub struct Reply {
    content_type: &'static str,
    plain: Bytes,
    /// Only for text.
    packed: Option<Bytes>,
    /// Weak, since it stands for both.
    etag: HeaderValue,
}

impl Reply {
    pub fn new(content_type: &'static str, plain: impl Into<Bytes>) -> Self {
        let plain = plain.into();
        let mut packed = Vec::new();
        if !content_type.starts_with("image/") {
            GzEncoder::new(&*plain, Compression::default()).read_to_end(&mut packed).expect("memory can be read");
        }
        let etag = format!("W/\"{}\"", &blake3::hash(&plain).to_hex()[..24]).try_into().expect("it is ASCII");
        Self { content_type, plain, packed: (!packed.is_empty()).then(|| packed.into_boxed_slice().into()), etag }
    }

    pub fn bytes_held(&self) -> usize {
        self.plain.len() + self.packed.as_ref().map_or(0, Bytes::len)
    }

    pub fn respond(&self, request: &HeaderMap, cache_control: HeaderValue) -> Response {
        let header = |name| request.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
        let opaque_tag = self.etag.to_str().expect("it is ASCII").trim_start_matches("W/");
        let takes_gzip = header(ACCEPT_ENCODING).split(',').any(|coding| coding.trim() == "gzip");
        let mut response = Response::new(Body::empty());
        if header(IF_NONE_MATCH).contains(opaque_tag) {
            *response.status_mut() = StatusCode::NOT_MODIFIED;
        } else if let Some(packed) = self.packed.as_ref().filter(|_| takes_gzip) {
            *response.body_mut() = packed.clone().into();
            response.headers_mut().insert(CONTENT_ENCODING, HeaderValue::from_static("gzip"));
        } else {
            *response.body_mut() = self.plain.clone().into();
        }
        let content_type = HeaderValue::from_static(self.content_type);
        response.headers_mut().extend([
            (CONTENT_TYPE, content_type),
            (ETAG, self.etag.clone()),
            (CACHE_CONTROL, cache_control),
        ]);
        response
    }
}
