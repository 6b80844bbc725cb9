//! Finds the catalog's categories by the names in a request.

use super::{QueryError, Recommender};
use crate::event::Category;
use crate::event::keywords::garment;

/// Comparing a name with every category takes time, so only the start of the first few unknown ones is compared.
const UNKNOWN_EXPLAINED: usize = 5;
const COMPARED_CHARS: usize = 24;

#[derive(Default)]
pub struct Named {
    /// For each name, the categories that are spelled so but for case and spacing, its very own first. Or else itself.
    pub spellings: Vec<Vec<Category>>,
    /// Of names that no category has, and that are no mere slip.
    pub warnings: Vec<String>,
}

fn folded(category: &Category) -> String {
    Vec::from_iter(category.as_str().split_whitespace()).join(" ").to_lowercase()
}

/// `sheos` is a slip for `shoes`. `skirts` is not one for `shirts`, nor `c3` for `c1`: the shop may just have none.
fn is_slip(name: &str, nearest: &str) -> bool {
    let digits = |text: &str| String::from_iter(text.chars().filter(char::is_ascii_digit));
    let is_another_garment = garment(name).is_some() && name.trim_end_matches('s') != nearest.trim_end_matches('s');
    strsim::osa_distance(name, nearest) <= name.chars().count() / 4
        && digits(name) == digits(nearest)
        && !is_another_garment
}

impl Recommender {
    pub(super) async fn categories_named(&self, names: &[Category]) -> Result<Named, QueryError> {
        let mut named = Named::default();
        if names.is_empty() {
            return Ok(named);
        }
        let known = Vec::from_iter(self.catalog.categories().await?.into_iter().map(|known| (folded(&known), known)));
        for name in names {
            let wanted = folded(name);
            let same = known.iter().filter(|(spelling, _)| *spelling == wanted);
            let mut spellings = Vec::from_iter(same.map(|(_, category)| category.clone()));
            spellings.sort_by_key(|category| category != name);
            if spellings.is_empty() {
                spellings.push(name.clone());
                if named.warnings.len() < UNKNOWN_EXPLAINED {
                    named.warnings.push(explain_unknown(name, &known)?);
                }
            }
            named.spellings.push(spellings);
        }
        Ok(named)
    }

    pub async fn category_named(&self, name: Category) -> Result<Category, QueryError> {
        Ok(self.categories_named(&[name]).await?.spellings.remove(0).remove(0))
    }
}

fn explain_unknown(name: &Category, known: &[(String, Category)]) -> Result<String, QueryError> {
    let start = |text: &str| String::from_iter(text.chars().take(COMPARED_CHARS));
    let wanted = folded(name);
    let wanted_start = start(&wanted);
    let unknown = format!("The catalog has no category {:?}.", name.as_str());
    match known.iter().min_by_key(|(spelling, _)| strsim::osa_distance(&wanted_start, &start(spelling))) {
        Some((spelling, nearest)) if is_slip(&wanted, spelling) => {
            Err(QueryError::Invalid(format!("{unknown} Did you mean {:?}?", nearest.as_str())))
        }
        Some((_, nearest)) => Ok(format!("{unknown} The nearest is {:?}.", nearest.as_str())),
        None => Ok(unknown),
    }
}
