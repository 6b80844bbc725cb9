//! The list of categories, and its limit.

use std::collections::BTreeSet;

use sqlx::Row;

use super::events::Refusals;
use super::{Catalog, Write, damaged};
use crate::fault::Result;
use goeswith_events::{Accepted, Category};

/// A feed whose category column holds ids must not make every query search a million lists.
const MAX_CATEGORIES: usize = 10_000;

impl Catalog {
    /// In order. Some may have no item left.
    pub async fn categories(&self) -> Result<Vec<Category>> {
        let names = sqlx::query_scalar::<_, String>("SELECT name FROM categories ORDER BY name");
        names.fetch_all(&self.pool).await?.into_iter().map(|name| Category::new(name).map_err(damaged)).collect()
    }

    /// Those that are one of the `names`, in any case of their ASCII letters.
    pub async fn categories_like(&self, names: &[Category]) -> Result<Vec<Category>> {
        let names = Vec::from_iter(names.iter().map(|name| name.as_str().to_ascii_lowercase()));
        let names = Vec::from_iter(names.iter().map(String::as_str));
        let select = "SELECT name FROM categories WHERE lower(name) IN ({}) ORDER BY name";
        let rows = self.dialect.for_keys(&mut *self.pool.acquire().await?, select, &names).await?;
        rows.iter().map(|row| Category::new(row.try_get::<String, _>(0)?).map_err(damaged)).collect()
    }
}

impl Write<'_> {
    /// Takes those out of `events` that bring a category past the limit.
    pub(super) async fn admit_categories<'a>(&mut self, events: &mut Vec<&'a Accepted>) -> Result<Refusals<'a>> {
        let category = |accepted: &'a Accepted| accepted.event.category().map(Category::as_str);
        let named = Vec::from_iter(events.iter().copied().filter_map(category).collect::<BTreeSet<_>>());
        let (mut known, mut room) = self.known_and_room(&named).await?;
        if named.len() - known.len() > room {
            let unused = "DELETE FROM categories WHERE name IN
                          (SELECT name FROM categories EXCEPT SELECT category FROM items WHERE present = 1)";
            sqlx::query(unused).execute(&mut *self.db).await?;
            (known, room) = self.known_and_room(&named).await?;
        }
        let most = known.len() + room;
        let mut refusals = Refusals::new();
        events.retain(|&accepted| {
            let Some(name) = category(accepted) else { return true };
            if known.len() < most {
                known.insert(name.to_owned());
            }
            if !known.contains(name) {
                let reason = format!("category: the catalog has its limit of {MAX_CATEGORIES}, so use broader ones");
                refusals.push((accepted, reason));
            }
            known.contains(name)
        });
        Ok(refusals)
    }

    /// Those of the `names` that are listed, and how many of the others may be added.
    async fn known_and_room(&mut self, names: &[&str]) -> Result<(BTreeSet<String>, usize)> {
        let rows = self.catalog.dialect.for_keys(&mut self.db, "SELECT name FROM categories WHERE name IN ({})", names);
        let known = rows.await?.iter().map(|row| row.try_get(0)).collect::<Result<BTreeSet<String>, _>>()?;
        if known.len() == names.len() {
            return Ok((known, 0));
        }
        let listed: i64 = sqlx::query_scalar("SELECT COUNT(*) FROM categories").fetch_one(&mut *self.db).await?;
        Ok((known, MAX_CATEGORIES.saturating_sub(listed as usize)))
    }
}
