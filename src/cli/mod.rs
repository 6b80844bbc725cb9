//! The command line, with a file for each subcommand. Each reads its flags, calls the library, and prints.

mod bench;
mod catalog;
mod check;
mod demo;
mod embed;
mod evaluate;
mod export;
mod feeds;
mod files;
mod import;
mod models;
mod photos;
mod printer;
mod progress;
mod publish;
mod rejects;
mod report;
mod serve;
mod status;
mod train;

use std::io::Write;
use std::path::PathBuf;

use clap::{CommandFactory, Parser, Subcommand};

use crate::config::{LogLevel, Settings};
use crate::telemetry;

/// Tells a fashion shop what goes with each item.
#[derive(Parser)]
#[command(
    name = "goeswith",
    version,
    after_help = "Examples:
  goeswith demo                                  try it on a made-up shop
  goeswith import products.csv orders.csv        take in your own
  goeswith serve                                 then open http://127.0.0.1:8080/
  goeswith export --out matches.csv              or do without a server"
)]
pub struct Cli {
    /// A TOML file of settings
    #[arg(long, global = true, value_name = "FILE", env = "GOESWITH_CONFIG")]
    config: Option<PathBuf>,
    /// Where the catalog and the index are kept [default: goeswith-data]
    #[arg(long, global = true, value_name = "DIR")]
    data_dir: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Demo(demo::Demo),
    Serve(serve::Serve),
    Check(check::Check),
    Status(status::Status),
    Import(import::Import),
    Publish(publish::Publish),
    Feeds(feeds::Feeds),
    Export(export::Export),
    Report(report::ReportCommand),
    EraseVisitor(report::EraseVisitor),
    Embed(embed::Embed),
    Train(train::Train),
    Evaluate(evaluate::Evaluate),
    Models(models::Models),
    Rejects(rejects::Rejects),
    Photos(photos::Photos),
    Catalog(catalog::CatalogCommand),
    Bench(bench::Bench),
    /// Print a script that completes goeswith's commands in a shell
    #[command(after_help = "Example:\n  source <(goeswith completions bash)")]
    Completions {
        shell: clap_complete::Shell,
    },
}

impl Cli {
    pub async fn run(self) -> anyhow::Result<()> {
        let mut settings = Settings::load(self.config.as_deref())?;
        if let Some(data_dir) = &self.data_dir {
            settings.data_dir = data_dir.clone();
        }
        // The other commands say what they do themselves.
        if settings.log.level == LogLevel::Info && !matches!(self.command, Command::Serve(_)) {
            settings.log.level = LogLevel::Warn;
        }
        telemetry::start_logging(&settings.log)?;
        match self.command {
            Command::Demo(demo) => demo.run(settings, self.data_dir).await,
            Command::Serve(serve) => serve.run(settings).await,
            Command::Import(import) => import.run(&settings).await,
            Command::Publish(publish) => publish.run(&settings).await,
            Command::Feeds(feeds) => feeds.run(&settings).await,
            Command::Completions { shell } => {
                // clap would panic if the pipe were closed.
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "goeswith", &mut script);
                Ok(std::io::stdout().write_all(&script)?)
            }
            Command::Export(export) => export.run(&settings).await,
            Command::Report(report) => report.run(&settings).await,
            Command::EraseVisitor(erase) => erase.run(&settings).await,
            Command::Embed(embed) => embed.run(&settings).await,
            Command::Train(train) => train.run(&settings).await,
            Command::Evaluate(evaluate) => evaluate.run(&settings).await,
            Command::Models(models) => models.run(&settings).await,
            Command::Check(check) => check.run(&settings).await,
            Command::Status(status) => status.run(&settings).await,
            Command::Rejects(rejects) => rejects.run(&settings).await,
            Command::Photos(photos) => photos.run(&settings).await,
            Command::Catalog(catalog) => catalog.run(&settings).await,
            Command::Bench(bench) => bench.run(settings).await,
        }
    }
}

/// Text from outside as one line, with nothing that a terminal would obey.
fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}
