use std::path::PathBuf;

use anyhow::{Context, bail};
use clap::{Args, Subcommand};
use goeswith_events::ModelNumber;
use goeswith_model::training::report::{Comparison, Gain};
use serde_json::json;

use super::evaluate::print_figures;
use crate::catalog::{ActivationOutcome, Catalog};
use crate::config::Settings;
use crate::open::existing_catalog;
use crate::trainer::ModelSummary;

/// List, show, activate and export models
#[derive(Args)]
#[command(after_help = "Examples:
  goeswith models show 3
  goeswith models activate 2")]
pub struct Models {
    #[command(subcommand)]
    action: Option<Action>,
    /// Print JSON, with the training curves
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Action {
    /// List the models, newest first (the default)
    List,
    /// Show a model's figures and the weights that validation chose
    Show { number: i64 },
    /// Make a model live, whatever the gate said. A rollback holds until it is released
    Activate { number: i64 },
    /// End a rollback's hold, so that new models may go live again
    Release,
    /// Write a model as a safetensors file
    Export {
        number: i64,
        #[arg(long, value_name = "FILE")]
        out: PathBuf,
    },
}

impl Models {
    pub async fn run(self, settings: &Settings) -> anyhow::Result<()> {
        let catalog = existing_catalog(settings).await?;
        let unavailable = |number| format!("model {number} was never fitted or has been pruned: see `goeswith models`");
        match self.action.unwrap_or(Action::List) {
            Action::List => list(&catalog, self.json).await?,
            Action::Show { number } => drop(show(&catalog, ModelNumber(number), self.json).await?),
            Action::Activate { number } => {
                let ActivationOutcome::Made { is_held } = catalog.activate(ModelNumber(number)).await? else {
                    bail!(unavailable(number))
                };
                println!("Model {number} is live as soon as the daemon has its index up to date.");
                if is_held {
                    println!("It stays live until you activate a newer one or run `goeswith models release`.");
                }
            }
            Action::Release => {
                catalog.release_hold().await?;
                println!("The next model that passes the gate will go live.");
            }
            Action::Export { number, out } => {
                let file = catalog.model_file(ModelNumber(number)).await?.with_context(|| unavailable(number))?;
                std::fs::write(&out, file).with_context(|| format!("cannot write {}", out.display()))?;
            }
        }
        Ok(())
    }
}

/// An enum's name, as the API spells it.
fn api_name(value: impl serde::Serialize) -> String {
    json!(value).as_str().unwrap_or("-").to_owned()
}

async fn list(catalog: &Catalog, as_json: bool) -> anyhow::Result<()> {
    let meta = catalog.meta().await?;
    let records = catalog.models(ModelNumber::MAX, 1000).await?;
    let models = records.into_iter().map(|record| ModelSummary::new(record, &meta)).collect::<Result<Vec<_>, _>>()?;
    if as_json {
        println!("{:#}", json!({"active": meta.live, "held": meta.is_held, "models": models}));
        return Ok(());
    }
    println!("{:>5}  {:10} {:21} {:15} {:>9} {:>6}", "model", "state", "created", "method", "pairs", "AUC");
    for ModelSummary { number, created, state, reason, report, .. } in models {
        let auc = report.validation.map_or("-".to_owned(), |figures| format!("{:.3}", figures.auc));
        let state = api_name(state);
        let method = api_name(report.method);
        let pairs = report.data.pairs();
        println!(
            "{number:>5}  {state:10} {created:.0}  {method:15} {pairs:>9} {auc:>6}  {}",
            reason.unwrap_or_default()
        );
    }
    if meta.is_held {
        println!("A rollback holds: no new model goes live until `goeswith models release`.");
    }
    Ok(())
}

pub(super) async fn show(catalog: &Catalog, number: ModelNumber, as_json: bool) -> anyhow::Result<ModelSummary> {
    let record =
        catalog.model(number).await?.with_context(|| format!("there is no model {number}: see `goeswith models`"))?;
    let model = ModelSummary::new(record, &catalog.meta().await?)?;
    if as_json {
        println!("{:#}", json!(model));
    } else {
        print_model(&model);
    }
    Ok(model)
}

pub(super) fn print_model(model: &ModelSummary) {
    let ModelSummary { number, report, .. } = model;
    println!("Model {number} ({}), made {:.0}", api_name(model.state), model.created);
    match report.method {
        None => println!("It learned from no outfits, and goes by how alike two items are."),
        Some(method) => println!(
            "Method {}, from {} curated and {} order pairs, in {:.0} s",
            api_name(method),
            report.data.curated_pairs,
            report.data.order_pairs,
            report.seconds
        ),
    }
    if let Some(reason) = &model.reason {
        println!("Refused: {reason}");
    }
    if let Some(figures) = &report.validation {
        print_figures(&[("validation model".to_owned(), figures.clone())]);
    }
    if !report.attributes.is_empty() {
        println!("Attributes read: {:?}", report.attributes);
    }
    for Comparison { model, auc_gain, low, high, page_recall } in &report.comparisons {
        println!("AUC against model {model}: {auc_gain:+.3} (95%: {low:+.3} to {high:+.3})");
        if let Some(Gain { mean, low, high }) = page_recall {
            println!("Page recall against model {model}: {mean:+.3} (95%: {low:+.3} to {high:+.3})");
        }
    }
    for (name, tuned) in &report.weights {
        let tried = Vec::from_iter(tuned.tried.iter().map(|tried| format!("{} → {:.3}", tried.weight, tried.auc)));
        println!("Weight of {name}: {} (tuning AUC: {})", tuned.chosen, tried.join(", "));
    }
}
