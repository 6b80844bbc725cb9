//! The settings of the HTTP API.

use std::net::SocketAddr;
use std::num::{NonZeroU32, NonZeroUsize};
use std::time::Duration;

use anyhow::ensure;
use serde::{Deserialize, Serialize};

use super::Secret;

const MIN_TOKEN_CHARS: usize = 16;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HttpSettings {
    pub listen: SocketAddr,
    pub read_token: Option<Secret>,
    pub write_token: Option<Secret>,
    #[serde(deserialize_with = "super::lenient::list")]
    pub attributes: Vec<String>,
    pub max_connections: NonZeroUsize,
    pub idle_seconds: NonZeroU32,
}

impl Default for HttpSettings {
    fn default() -> Self {
        let public = "title name brand type color colour url price currency in_stock group gender age_group";
        let attributes = public.split(' ').map(String::from).collect();
        Self {
            listen: ([127, 0, 0, 1], 8080).into(),
            read_token: None,
            write_token: None,
            attributes,
            max_connections: const { NonZeroUsize::new(2048).unwrap() },
            idle_seconds: const { NonZeroU32::new(30).unwrap() },
        }
    }
}

impl HttpSettings {
    /// The read token and the write token, without the line break that a secrets file ends in.
    pub fn tokens(&self) -> [Option<&str>; 2] {
        [&self.read_token, &self.write_token].map(|token| token.as_ref().map(|token| token.expose().trim()))
    }

    pub fn idle_time(&self) -> Duration {
        Duration::from_secs(self.idle_seconds.get().into())
    }

    pub(super) fn check(&self) -> anyhow::Result<()> {
        let [read, write] = self.tokens();
        ensure!(
            self.listen.ip().to_canonical().is_loopback() || (read.is_some() && write.is_some()),
            "others can reach {}, so set http.read_token and http.write_token, or listen on 127.0.0.1",
            self.listen
        );
        ensure!(read.is_none() || write.is_some(), "http.read_token needs http.write_token, or anyone could write");
        ensure!(read.is_none() || read != write, "http.read_token and http.write_token must differ");
        for (key, token) in [("read_token", read), ("write_token", write)] {
            ensure!(
                token.is_none_or(
                    |token| token.len() >= MIN_TOKEN_CHARS && token.bytes().all(|byte| byte.is_ascii_graphic())
                ),
                "http.{key}: expected at least {MIN_TOKEN_CHARS} ASCII characters, such as `openssl rand -hex 24` gives"
            );
        }
        Ok(())
    }
}
