//! What the operator knows of the shop and its files leave out.

use goeswith_events::Event;
use serde_json::Value;
use url::Url;

#[derive(Clone, Debug, Default)]
pub struct Shop {
    /// The storefront's address, for links that are paths.
    pub url: Option<Url>,
    /// For prices that name none.
    pub currency: Option<String>,
    /// The URL below which photos that are paths are served.
    pub photo_base: Option<Url>,
}

impl Shop {
    /// Reads the address of a site or of a folder on one.
    pub fn parse_url(text: &str) -> Result<Url, String> {
        let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        url.ok_or_else(|| "expected an http(s) URL, such as https://shop.example".to_owned())
    }

    pub fn parse_currency(text: &str) -> Result<String, String> {
        if goeswith_events::currency::is_code(text) {
            return Ok(text.trim().to_uppercase());
        }
        Err(format!("got {text:?}, expected a currency's code, such as EUR"))
    }

    pub(crate) fn complete(&self, event: &mut Event) {
        if let Some(base) = &self.photo_base
            && let Some(image) = event.image_mut()
            && !image.contains("://")
        {
            *image = photo_url(base, image);
        }
        let Event::ItemUpsert(upsert) = event else { return };
        let Some(attributes) = &mut upsert.attributes else { return };
        if let Some(currency) = &self.currency
            && attributes.contains_key("price")
        {
            attributes.entry("currency").or_insert_with(|| currency.as_str().into());
        }
        if let Some(shop) = &self.url
            && let Some(Value::String(link)) = attributes.get_mut("url")
            && link.starts_with('/')
            && !link.starts_with("//")
        {
            link.insert_str(0, shop.as_str().trim_end_matches('/'));
        }
    }
}

/// Escapes each part of `path`, so that a `#` or `?` in a file's name stays a part of it.
fn photo_url(base: &Url, path: &str) -> String {
    let mut url = base.clone();
    if let Ok(mut segments) = url.path_segments_mut() {
        segments.pop_if_empty();
        for part in path.trim().split(['/', '\\']).filter(|part| !part.is_empty()) {
            match part {
                ".." => segments.pop(),
                _ => segments.push(part),
            };
        }
    }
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
