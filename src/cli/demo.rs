use std::net::SocketAddr;
use std::path::PathBuf;

use clap::Args;
use serde_json::Value;

use super::models::print_model;
use super::printer::Printer;
use super::progress::TerminalProgress;
use crate::config::Settings;
use crate::demo::{self, Step};

/// Draw a small catalog, learn its outfits, show some matches and keep serving
#[derive(Args)]
pub struct Demo {
    /// The address of the HTTP API [default: 127.0.0.1:8080]
    #[arg(long, value_name = "ADDR")]
    listen: Option<SocketAddr>,
}

impl Demo {
    pub async fn run(self, settings: Settings, data_dir: Option<PathBuf>) -> anyhow::Result<()> {
        let bar = TerminalProgress::default();
        let mut printer = Printer::new("imported", false);
        let demo = demo::Demo { data_dir, listen: self.listen };
        demo.run(settings, &bar.handle(), &mut printer, |step| print_step(step, &bar)).await
    }
}

fn print_step(step: Step, bar: &TerminalProgress) {
    match step {
        Step::Drawn { folder, rule } => println!("Drew a shop in {}\n{rule}", folder.display()),
        Step::Encoded { photos } => bar.suspend(|| println!("Encoded and indexed {photos} photos. Training…")),
        Step::Trained(model) => {
            bar.clear();
            print_model(model);
        }
        Step::Matched { item, matches } => {
            println!("\nWhat goes with {item}, which is in no outfit?");
            for found in matches {
                let title = found.attributes.get("title").and_then(Value::as_str);
                println!("  {:.2}  {}", found.score, title.unwrap_or(found.id.as_str()));
            }
        }
        Step::Serving { address, product_page, example } => {
            println!("\nTry it (Ctrl-C stops the server):");
            println!("  curl 'http://{address}/v1/items/{example}/matches?limit=4'");
            println!("\nA product page with the widget on it: http://{product_page}/");
            println!("Or open the console at http://{address}/");
        }
    }
}
