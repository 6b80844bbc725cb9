//! Every metric's name and help text.

use metrics::{describe_counter, describe_gauge, describe_histogram};

pub const EVENTS: &str = "goeswith_events_total";
pub const PHOTOS: &str = "goeswith_photos_total";
pub const PHOTO_FAILURES: &str = "goeswith_photo_failures_total";
pub const POINTS: &str = "goeswith_index_writes_total";
pub const TRAININGS: &str = "goeswith_trainings_total";
pub const OUTAGES: &str = "goeswith_retries_total";
pub const STAGE_SECONDS: &str = "goeswith_stage_duration_seconds";
pub const REQUEST_SECONDS: &str = "goeswith_http_request_duration_seconds";
pub const ITEMS: &str = "goeswith_items";
pub const OUTFITS: &str = "goeswith_outfits";
pub const INDEX_LAG: &str = "goeswith_index_lag_items";
pub const LIVE_MODEL: &str = "goeswith_live_model";
pub const DEVICE: &str = "goeswith_device_info";
pub const KAFKA_CONNECTED: &str = "goeswith_kafka_connected";
pub const KAFKA_LAG: &str = "goeswith_kafka_lag_records";
pub const PHOTO_BACKLOG: &str = "goeswith_photo_backlog";
pub const REJECTS: &str = "goeswith_rejects";
pub const SEARCHABLE_SECONDS: &str = "goeswith_event_to_searchable_seconds";
pub const MODEL_AGE: &str = "goeswith_model_age_seconds";
pub const MODEL_VALIDATION: &str = "goeswith_model_validation";
pub const CATALOG_UP: &str = "goeswith_catalog_up";
pub const LOOP_WORKING: &str = "goeswith_loop_working";
pub const FEED_FAILING: &str = "goeswith_feed_failing";
pub const FEED_AGE: &str = "goeswith_feed_age_seconds";
pub const STOREFRONT_REQUESTS: &str = "goeswith_storefront_requests_total";
pub const FEEDBACK: &str = "goeswith_feedback_total";
pub const FEEDBACK_BY_SPLIT: &str = "goeswith_feedback_split_total";
pub const REVENUE: &str = "goeswith_revenue_thousandths_total";
pub const REVENUE_BY_SPLIT: &str = "goeswith_revenue_split_thousandths_total";
pub const FEEDBACK_NOT_COUNTED: &str = "goeswith_feedback_uncounted_total";

pub fn describe() {
    describe_counter!(FEEDBACK, "What shoppers did, by placement and type.");
    describe_counter!(FEEDBACK_BY_SPLIT, "The same by model, reason, position or category. Each split has all events.");
    describe_counter!(REVENUE, "Revenue credited to a placement, in thousandths of its currency.");
    describe_counter!(REVENUE_BY_SPLIT, "The same by model, reason, position or category.");
    describe_counter!(FEEDBACK_NOT_COUNTED, "Feedback events that changed nothing, by cause.");
    describe_counter!(STOREFRONT_REQUESTS, "Requests to the public listener, by outcome.");
    describe_gauge!(FEED_FAILING, "1 if the last fetch of a scheduled feed failed, or the feed was refused.");
    describe_gauge!(FEED_AGE, "Time since the catalog was last known to be level with a scheduled feed.");
    describe_gauge!(KAFKA_CONNECTED, "1 while a Kafka broker is connected.");
    describe_gauge!(KAFKA_LAG, "Records in this process's partitions that are not yet in the catalog.");
    describe_gauge!(PHOTO_BACKLOG, "Photos that have yet to be encoded.");
    describe_gauge!(REJECTS, "Rejected events that are kept.");
    describe_histogram!(SEARCHABLE_SECONDS, "Time from storing an event until the live index has it.");
    describe_gauge!(MODEL_AGE, "Time since the live model was made.");
    describe_gauge!(MODEL_VALIDATION, "The live model's figures on held-out items.");
    describe_gauge!(CATALOG_UP, "1 if the catalog answered during this scrape.");
    describe_gauge!(LOOP_WORKING, "1 unless the loop is starting, waiting out a fault, or stuck.");
    describe_gauge!(DEVICE, "Always 1. Its label names the device that encodes and trains.");
    describe_counter!(EVENTS, "Events committed to the catalog, by source and outcome.");
    describe_counter!(PHOTOS, "Photos stored: run through the network, or known by their bytes.");
    describe_counter!(PHOTO_FAILURES, "Attempts at a photo that failed, by cause.");
    describe_counter!(POINTS, "Points written to or removed from an index.");
    describe_counter!(TRAININGS, "Finished training runs, by outcome.");
    describe_counter!(OUTAGES, "Operations retried because a service or the disk failed, by part.");
    describe_histogram!(STAGE_SECONDS, "Time for one unit of work, by stage.");
    describe_histogram!(REQUEST_SECONDS, "Time to answer an HTTP request, by route and status.");
    describe_gauge!(ITEMS, "Items in the catalog, by state.");
    describe_gauge!(OUTFITS, "Outfits in the catalog.");
    describe_gauge!(INDEX_LAG, "Changed items that the live index has yet to take in.");
    describe_gauge!(LIVE_MODEL, "The number of the model that answers queries.");
}
