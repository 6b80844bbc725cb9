//! Where a shopper's browser gets an item's photo: from the shop's own host if that is safe, and otherwise from here.

use goeswith_events::{ItemId, PhotoRef};
use url::{Origin, Url};

use crate::config::PhotoSettings;
use crate::photo::{AllowedHosts, may_have_signed_path};

/// Any other parameter may be a signature.
const PLAIN_PARAMETERS: [&str; 14] =
    ["v", "ver", "version", "ts", "w", "width", "imwidth", "h", "height", "fit", "crop", "format", "q", "quality"];

pub struct Images {
    private_hosts: AllowedHosts,
    with_credentials: Vec<Origin>,
}

impl Images {
    pub fn new(settings: &PhotoSettings) -> anyhow::Result<Self> {
        let origins = settings.credentials.values().map(|entry| Ok(Url::parse(&entry.origin)?.origin()));
        Ok(Self {
            private_hosts: AllowedHosts::new(&settings.hosts)?,
            with_credentials: origins.collect::<anyhow::Result<_>>()?,
        })
    }

    /// A URL, or a path on the storefront.
    pub fn location(&self, item: &ItemId, photo: &PhotoRef) -> String {
        if let Some(url) = photo.url().filter(|url| self.is_public(url)) {
            return url.into();
        }
        let id = String::from_iter(url::form_urlencoded::byte_serialize(item.as_str().as_bytes()));
        format!("/shop/photos/{}", id.replace('+', "%20"))
    }

    fn is_public(&self, url: &Url) -> bool {
        let has_login = !url.username().is_empty() || url.password().is_some();
        let may_be_signed =
            may_have_signed_path(url) || url.query_pairs().any(|(name, _)| !PLAIN_PARAMETERS.contains(&&*name));
        !has_login
            && !may_be_signed
            && !self.private_hosts.contains(url)
            && !self.with_credentials.contains(&url.origin())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_url_that_holds_no_secret_is_passed_on() {
        let images = Images::new(&PhotoSettings { hosts: vec!["dam.internal".into()], ..Default::default() }).unwrap();
        let location = |location: &str| {
            images.location(
                &ItemId::new("a b/c").unwrap(),
                &PhotoRef { location: location.into(), version: None, imported: true },
            )
        };
        assert_eq!(location("https://cdn.example/a.jpg?v=17"), "https://cdn.example/a.jpg?v=17");
        for private in [
            "/srv/a.jpg",
            "https://dam.internal/a.jpg",
            "https://cdn.example/a.jpg?sig=1",
            "https://u:p@cdn.example/a.jpg",
        ] {
            assert_eq!(location(private), "/shop/photos/a%20b%2Fc");
        }
    }
}
