//! What the shop's stock and outfits say as they are now. It takes no training, so it follows events within seconds.

mod curation;
mod filter_index;
mod pair_counts;
mod pair_graph;
mod plans;
mod profile;

use std::collections::BTreeSet;
use std::sync::Arc;

pub use self::curation::{Curation, Preferences};
pub use self::pair_counts::PairCounts;
pub(crate) use self::pair_counts::orders_beyond_chance;
pub use self::pair_graph::{Link, Links, PairGraph};
pub use self::plans::LookPlan;
pub use self::profile::{Class, Section, ShopProfile, Slot};

#[derive(Clone, Default)]
pub struct Shop {
    pub profile: Arc<ShopProfile>,
    pub pairs: Arc<PairGraph>,
    pub curation: Arc<Curation>,
    /// As [`goeswith_events::markets::fields_of`] gives them, for all items.
    pub market_fields: Arc<BTreeSet<String>>,
}
