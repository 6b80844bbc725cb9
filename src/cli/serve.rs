use std::net::SocketAddr;

use clap::Args;

use crate::config::{Role, Settings};
use crate::daemon::Daemon;
use crate::progress::Progress;
use crate::signal::stop_on_signal;

/// Run the daemon
#[derive(Args)]
#[command(after_help = "Examples:
  goeswith serve --config goeswith.toml
  goeswith serve --roles api,indexer --listen 127.0.0.1:9000")]
pub struct Serve {
    /// The address of the HTTP API [default: 127.0.0.1:8080]
    #[arg(long, value_name = "ADDR")]
    listen: Option<SocketAddr>,
    /// What this process does, separated by commas [default: all]
    #[arg(long, value_delimiter = ',')]
    roles: Option<Vec<Role>>,
}

impl Serve {
    pub async fn run(self, mut settings: Settings) -> anyhow::Result<()> {
        settings.http.listen = self.listen.unwrap_or(settings.http.listen);
        settings.roles = self.roles.unwrap_or(settings.roles);
        let stop = stop_on_signal()?;
        match stop.run_until_cancelled(Daemon::start(&settings, &stop, Progress::hidden())).await {
            Some(daemon) => daemon?.wait().await,
            None => Ok(()),
        }
    }
}
