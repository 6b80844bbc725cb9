use clap::Args;
use goeswith_events::ModelNumber;
use goeswith_model::training::report::Figures;
use serde_json::{Map, json};

use super::progress::TerminalProgress;
use crate::config::Settings;
use crate::open::existing_catalog;
use crate::trainer::Trainer;

/// Measure a model on held-out items, beside simple baselines
#[derive(Args)]
pub struct Evaluate {
    /// The model's number [default: the live one, or the one about to be]
    #[arg(long, value_name = "NUMBER")]
    model: Option<i64>,
    /// Print JSON instead of a table
    #[arg(long)]
    json: bool,
}

impl Evaluate {
    pub async fn run(self, settings: &Settings) -> anyhow::Result<()> {
        let catalog = existing_catalog(settings).await?;
        let meta = catalog.meta().await?;
        let model = self.model.map_or(meta.next_or_live(), ModelNumber);
        let bar = TerminalProgress::started();
        let rows = Trainer::standalone(settings, &catalog, bar.handle())?.evaluate(model).await;
        bar.clear();
        let rows = rows?;
        if self.json {
            let baselines: Map<_, _> =
                rows[1..].iter().map(|(name, figures)| (name.replace(' ', "_"), json!(figures))).collect();
            println!("{:#}", json!({"model": model, "figures": rows[0].1, "baselines": baselines}));
        } else {
            print_figures(&rows);
        }
        Ok(())
    }
}

pub(super) fn print_figures(rows: &[(String, Figures)]) {
    let Some((_, first)) = rows.first() else { return };
    println!("On {} held-out items and {} of their matches:", first.queries, first.pairs);
    let columns =
        ["AUC", "recall@3", "recall@10", "lift@3", "lift@7", "lift@12", "blanks", "coverage", "page", "top item"];
    println!("{:18}{}", "", columns.map(|name| format!("{name:>10}")).concat());
    for (name, Figures { auc, recall, lift, fill_in_the_blank, coverage, pages, .. }) in rows {
        let values = [
            Some(auc),
            recall.get(&3),
            recall.get(&10),
            lift.get(&3),
            lift.get(&7),
            lift.get(&12),
            fill_in_the_blank.as_ref(),
            Some(coverage),
            pages.as_ref().map(|pages| &pages.recall),
            pages.as_ref().map(|pages| &pages.most_shown),
        ];
        let cells = values.map(|value| match value {
            Some(value) => format!("{value:10.3}"),
            None => format!("{:>10}", "-"),
        });
        println!("{name:18}{}", cells.concat());
    }
}
