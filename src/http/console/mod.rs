//! The console's files. They hold no data: the page asks the API for that, with the operator's token.

use axum::Router;
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
};
use axum::routing::get;

/// The page loads nothing from other sites, cannot turn text into markup, and cannot be put in a frame.
const POLICY: &str = "default-src 'self'; img-src 'self' blob:; base-uri 'none'; form-action 'none'; \
                      frame-ancestors 'none'; require-trusted-types-for 'script'";

macro_rules! file {
    ($name:literal, $content_type:literal) => {
        (concat!("/console/", $name), concat!($content_type, "; charset=utf-8"), include_str!($name))
    };
}

/// The path, content type and text of each file.
const FILES: [(&str, &str, &str); 18] = [
    ("/", "text/html; charset=utf-8", include_str!("index.html")),
    file!("style.css", "text/css"),
    file!("icon.svg", "image/svg+xml"),
    file!("main.js", "text/javascript"),
    file!("api.js", "text/javascript"),
    file!("dom.js", "text/javascript"),
    file!("cards.js", "text/javascript"),
    file!("catalog.js", "text/javascript"),
    file!("item.js", "text/javascript"),
    file!("looks.js", "text/javascript"),
    file!("curation.js", "text/javascript"),
    file!("placements.js", "text/javascript"),
    file!("compare.js", "text/javascript"),
    file!("reports.js", "text/javascript"),
    file!("experiments.js", "text/javascript"),
    file!("photo.js", "text/javascript"),
    file!("health.js", "text/javascript"),
    file!("models.js", "text/javascript"),
];

pub fn routes() -> Router {
    let mut routes = Router::new();
    for (path, content_type, text) in FILES {
        let headers = [
            (CONTENT_TYPE, content_type),
            (CONTENT_SECURITY_POLICY, POLICY),
            (X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (REFERRER_POLICY, "same-origin"),
            (CACHE_CONTROL, "no-cache"),
        ];
        routes = routes.route(path, get(async move || (headers, text)));
    }
    routes
}
