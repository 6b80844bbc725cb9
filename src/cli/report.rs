use std::io::Write;

use clap::Args;
use goeswith_events::VisitorId;
use serde_json::json;

use super::printable;
use crate::catalog::feedback::FeedbackStore;
use crate::config::Settings;
use crate::feedback::report::{FaultyPage, MAX_DAYS, Report, ReportQuery, ReportRow};
use crate::feedback::{self, Recorder};
use crate::open::existing_catalog;

const LISTED: usize = 10;

/// Show what the recommendations earn, and what to act on
#[derive(Args)]
#[command(after_help = "Examples:
  goeswith report
  goeswith report --days 30 --csv > month.csv")]
pub struct ReportCommand {
    /// In UTC. Today is the last
    #[arg(long, default_value_t = 7, value_parser = clap::value_parser!(u16).range(1..=i64::from(MAX_DAYS)))]
    days: u16,
    /// Only this placement
    #[arg(long, value_name = "NAME")]
    placement: Option<String>,
    /// Print it as CSV
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    /// Print it as JSON
    #[arg(long)]
    json: bool,
}

/// Erase one visitor's clicks and places in experiments, and their id from their orders
#[derive(Args)]
pub struct EraseVisitor {
    /// As the widget or the shop names the visitor
    id: String,
}

impl ReportCommand {
    pub async fn run(self, settings: &Settings) -> anyhow::Result<()> {
        let catalog = existing_catalog(settings).await?;
        Recorder::credit_waiting_purchases(settings).await?;
        let query = ReportQuery { days: self.days, placement: self.placement, after: None };
        let report = Report::read(&catalog, &FeedbackStore::open(settings).await?, &query).await?;
        if self.csv {
            std::io::stdout().write_all(&report.to_csv()?)?;
        } else if self.json {
            println!("{}", json!(report));
        } else if report.placements.is_empty() {
            println!("No feedback has come since {}.", report.from);
        } else {
            report.splits().into_iter().for_each(print_rows);
            print_pages("Pages with nothing to show", &report.empty_pages);
            print_pages("Pages that get no click", &report.ignored_pages);
            let never_shown = Vec::from_iter(report.never_shown.iter().take(LISTED).map(|id| id.as_str()));
            if !never_shown.is_empty() {
                println!("Among the items never shown: {}", never_shown.join(", "));
            }
        }
        Ok(())
    }
}

fn print_rows(rows: &[ReportRow]) {
    let Some(first) = rows.first() else { return };
    println!("{:24} {:>10} {:>9} {:>9} {:>9}  revenue", first.label().0, "shown", "clicked", "added", "bought");
    for row @ ReportRow { shown, clicked, added, bought, revenue, .. } in rows {
        let revenue =
            Vec::from_iter(revenue.iter().map(|(currency, amount)| format!("{amount:.2} {currency}"))).join(", ");
        println!("{:24} {shown:10} {clicked:9} {added:9} {bought:9}  {revenue}", printable(&row.label().1));
    }
    println!();
}

fn print_pages(title: &str, pages: &[FaultyPage]) {
    if !pages.is_empty() {
        println!("{title}:");
    }
    for FaultyPage { placement, item, views } in pages.iter().take(LISTED) {
        println!("{views:10} views of {item} in {placement}");
    }
}

impl EraseVisitor {
    pub async fn run(self, settings: &Settings) -> anyhow::Result<()> {
        let visitor = VisitorId::new(self.id).map_err(anyhow::Error::msg)?;
        let catalog = existing_catalog(settings).await?;
        feedback::erase_visitor(&catalog, &FeedbackStore::open(settings).await?, &visitor).await?;
        println!("The visitor is erased.");
        Ok(())
    }
}
