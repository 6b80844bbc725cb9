use anyhow::ensure;
use clap::Args;

use crate::check::{self, Outcome};
use crate::config::Settings;

/// Check the settings and reach each service, changing nothing
#[derive(Args)]
pub struct Check {}

impl Check {
    pub async fn run(self, settings: &Settings) -> anyhow::Result<()> {
        let mut failures = 0;
        let print = |part, outcome| match outcome {
            Outcome::Passed(finding) => println!("ok      {part}: {finding}"),
            Outcome::Skipped(reason) => println!("skipped {part}: {reason}"),
            Outcome::Failed(error) => {
                failures += 1;
                println!("FAILED  {part}: {error:#}");
            }
        };
        check::run(settings, print).await;
        ensure!(failures == 0, "{failures} of the checks failed");
        Ok(())
    }
}
