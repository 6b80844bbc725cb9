//! Finds the catalog's categories by the names in a request.

use super::{QueryError, Recommender};
use goeswith_events::Category;
use goeswith_events::keywords::garment;
use goeswith_events::{Condition, Field, Search};

/// Comparing a name with every category takes time, so only the start of the first few unknown ones is compared.
const UNKNOWN_EXPLAINED: usize = 5;
const COMPARED_CHARS: usize = 24;

#[derive(Default)]
pub struct ResolvedCategories {
    /// One for each name, as the catalog spells it. A name that the catalog does not have stays as it is.
    pub categories: Vec<Category>,
    pub warnings: Vec<String>,
}

/// What the catalog has for some names.
struct Found {
    /// For each name, the categories that differ from it only in case and spacing. An exact match comes first.
    spellings: Vec<Vec<Category>>,
    warnings: Vec<String>,
    has_typo: bool,
}

pub(super) fn folded(category: &str) -> String {
    Vec::from_iter(category.split_whitespace()).join(" ").to_lowercase()
}

/// `sheos` is a typo for `shoes`. `skirts` is not one for `shirts`, nor `c3` for `c1`: the shop may just have none.
fn is_typo(name: &str, nearest: &str) -> bool {
    let digits = |text: &str| String::from_iter(text.chars().filter(char::is_ascii_digit));
    let is_close = strsim::osa_distance(name, nearest) <= name.chars().count() / 4 && digits(name) == digits(nearest);
    let is_another_garment = garment(name).is_some() && name.trim_end_matches('s') != nearest.trim_end_matches('s');
    is_close && !is_another_garment
}

fn find(names: &[Category], known: Vec<Category>) -> Found {
    let known = Vec::from_iter(known.into_iter().map(|category| (folded(category.as_str()), category)));
    let start = |text: &str| String::from_iter(text.chars().take(COMPARED_CHARS));
    let mut found = Found { spellings: Vec::new(), warnings: Vec::new(), has_typo: false };
    for name in names {
        let wanted = folded(name.as_str());
        let same = known.iter().filter(|(spelling, _)| *spelling == wanted);
        let mut spellings = Vec::from_iter(same.map(|(_, category)| category.clone()));
        spellings.sort_by_key(|category| category != name);
        if spellings.is_empty() && found.warnings.len() < UNKNOWN_EXPLAINED {
            let mut warning = format!("The catalog has no category {:?}.", name.as_str());
            let nearest = known.iter().min_by_key(|(other, _)| strsim::osa_distance(&start(&wanted), &start(other)));
            if let Some((spelling, nearest)) = nearest {
                warning += &format!(" The nearest is {:?}.", nearest.as_str());
                found.has_typo |= is_typo(&wanted, spelling);
            }
            found.warnings.push(warning);
        }
        found.spellings.push(spellings);
    }
    found
}

impl Recommender {
    /// A typo fails the request only if no name is left, so that a page that asks for several keeps its others.
    pub(super) async fn categories_named(&self, names: &[Category]) -> Result<ResolvedCategories, QueryError> {
        if names.is_empty() {
            return Ok(ResolvedCategories::default());
        }
        let mut found = find(names, self.catalog.categories_like(names).await?);
        if !found.warnings.is_empty() {
            let all = self.catalog.categories().await?;
            let names = names.to_vec();
            found = self.scheduler.ordinary.run(move || find(&names, all)).await?;
        }
        if found.has_typo && found.spellings.iter().all(Vec::is_empty) {
            return Err(QueryError::Invalid(found.warnings.join(" ")));
        }
        let mut categories = Vec::new();
        for (name, spellings) in names.iter().zip(found.spellings) {
            categories.push(self.spelling_in_use(spellings).await?.unwrap_or_else(|| name.clone()));
        }
        Ok(ResolvedCategories { categories, warnings: found.warnings })
    }

    pub async fn category_named(&self, name: Category) -> Result<Category, QueryError> {
        Ok(self.categories_named(&[name]).await?.categories.remove(0))
    }

    /// The first that has an item, since a spelling stays listed after its last item has left it.
    async fn spelling_in_use(&self, spellings: Vec<Category>) -> Result<Option<Category>, QueryError> {
        if spellings.len() > 1 {
            let live = self.meta().await?.live;
            let style = vec![0.0; self.inference.model(live).await?.shape().style];
            for spelling in &spellings {
                let conditions = vec![Condition::Text(Field::Category, vec![spelling.to_string()])];
                if !self.index.nearest(live, Search { style: style.clone(), conditions, limit: 1 }).await?.is_empty() {
                    return Ok(Some(spelling.clone()));
                }
            }
        }
        Ok(spellings.into_iter().next())
    }
}
