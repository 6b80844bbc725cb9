//! What shoppers do with the recommendations, and what that earns. No model learns from it.

mod batch;
mod credit;
mod event;
mod inbox;
mod participants;
mod recorder;
pub mod report;
mod totals;

use goeswith_events::VisitorId;
use jiff::Timestamp;

pub use self::event::Sender;
pub use self::inbox::{Inbox, MAX_BODY_BYTES, Receipt, Refusal};
pub use self::recorder::Recorder;
use crate::catalog::Catalog;
use crate::catalog::feedback::{FeedbackStore, visitor_key};
use crate::fault::Result;

/// In microseconds, as all times here are.
const DAY: i64 = 86_400_000_000;

fn now() -> i64 {
    Timestamp::now().as_microsecond()
}

/// Days since 1970, in UTC.
fn day_of(time: i64) -> i64 {
    time.div_euclid(DAY)
}

/// Removes all that is kept of one visitor. The totals stay, and so do their orders, which then name nobody.
pub async fn erase_visitor(catalog: &Catalog, store: &FeedbackStore, visitor: &VisitorId) -> Result<()> {
    // By then, each replica has written the feedback that it had accepted.
    tokio::time::sleep(3 * recorder::PAUSE).await;
    let key = visitor_key(&catalog.signing_key().await?, visitor);
    catalog.forget_purchases_of(key).await?;
    let mut write = store.write().await?;
    for order in write.orders_of(&[key]).await?.into_iter().map(credit::Order::without_visitor) {
        write.save_order(&order.id, order.visitor, order.time, &order).await?;
    }
    write.erase_visitor(key).await?;
    write.commit().await
}
