//! A client of a schema registry with Confluent's API.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow};
use goeswith_feeds::{Schema, SchemaText};
use moka::future::Cache;
use reqwest::header::ACCEPT;
use reqwest::{Client, StatusCode};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use url::Url;

use crate::config::RegistrySettings;
use crate::fault::{Fault, Result};

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_SCHEMAS: u64 = 1000;
const MAX_REFERENCES: usize = 200;
/// A schema that was missing may have been restored since.
const REMEMBER_FAILURES_FOR: Duration = Duration::from_secs(10);

/// A schema, or why no record of it can be read.
pub type Lookup = Result<Arc<Schema>, String>;

#[derive(Clone)]
pub struct Registry {
    client: Client,
    url: Url,
    settings: RegistrySettings,
    /// The schema that has an id never changes, so these last through an outage.
    schemas: Cache<u32, Arc<Schema>>,
    failures: Cache<u32, String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Registered {
    schema: String,
    /// Avro's is left out.
    schema_type: Option<String>,
    references: Option<Vec<Reference>>,
}

#[derive(Deserialize)]
struct Reference {
    name: String,
    subject: String,
    version: i64,
}

#[derive(Deserialize)]
struct Refusal {
    error_code: u32,
}

impl Registry {
    /// `None` if the settings name none.
    pub fn new(settings: &RegistrySettings) -> Result<Option<Self>> {
        let Some(url) = &settings.url else { return Ok(None) };
        Ok(Some(Self {
            client: crate::tls::http_client().timeout(TIMEOUT).build().map_err(Fault::fatal)?,
            url: url.expose().parse().map_err(Fault::fatal)?,
            settings: settings.clone(),
            schemas: Cache::new(MAX_SCHEMAS),
            failures: Cache::builder().max_capacity(MAX_SCHEMAS).time_to_live(REMEMBER_FAILURES_FOR).build(),
        }))
    }

    /// Whether it answers, and takes the credentials.
    pub async fn check(&self) -> Result<()> {
        self.get::<IgnoredAny>(&["subjects"]).await.map(drop)
    }

    /// It is an outage unless the registry itself says what the schema is, or that it has none.
    pub async fn schema(&self, id: u32) -> Result<Lookup> {
        if let Some(schema) = self.schemas.get(&id).await {
            return Ok(Ok(schema));
        }
        if let Some(reason) = self.failures.get(&id).await {
            return Ok(Err(reason));
        }
        let schema = self.text(id).await?.and_then(Schema::parse).map(Arc::new);
        let lookup = schema.map_err(|problem| format!("schema {id}: {problem}"));
        match lookup.clone() {
            Ok(schema) => self.schemas.insert(id, schema).await,
            Err(reason) => self.failures.insert(id, reason).await,
        }
        Ok(lookup)
    }

    async fn text(&self, id: u32) -> Result<Result<SchemaText, String>> {
        let Some(main) = self.get::<Registered>(&["schemas", "ids", &id.to_string()]).await? else {
            return Ok(Err("the registry does not have it: check kafka.schema_registry.url".to_owned()));
        };
        let language = main.schema_type.unwrap_or_else(|| "AVRO".to_owned());
        let mut references = BTreeMap::new();
        // JSON can be read without its schema.
        let mut wanted = main.references.filter(|_| language != "JSON").unwrap_or_default();
        while let Some(Reference { name, subject, version }) = wanted.pop() {
            if references.contains_key(&name) {
                continue;
            }
            if references.len() == MAX_REFERENCES {
                return Ok(Err(format!("it refers to more than {MAX_REFERENCES} others")));
            }
            let path = ["subjects", &subject, "versions", &version.to_string()];
            let Some(other) = self.get::<Registered>(&path).await? else {
                return Ok(Err(format!(
                    "the registry does not have version {version} of {subject}, which it refers to"
                )));
            };
            wanted.extend(other.references.unwrap_or_default());
            references.insert(name, other.schema);
        }
        Ok(Ok(SchemaText { language, text: main.schema, references }))
    }

    /// `None` if the registry says that there is no such thing.
    async fn get<T: DeserializeOwned>(&self, path: &[&str]) -> Result<Option<T>> {
        let mut url = self.url.clone();
        url.path_segments_mut().expect("an http(s) URL has a path").pop_if_empty().extend(path);
        if path.contains(&"versions") {
            // Old records still refer to versions that have been retired.
            url.query_pairs_mut().append_pair("deleted", "true");
        }
        let mut request =
            self.client.get(url).header(ACCEPT, "application/vnd.schemaregistry.v1+json, application/json");
        if let Some(username) = &self.settings.username {
            request = request.basic_auth(username, self.settings.password.as_ref().map(|password| password.expose()));
        }
        if let Some(token) = &self.settings.token {
            request = request.bearer_auth(token.expose());
        }
        let ask = async {
            let response = request.send().await.map_err(reqwest::Error::without_url)?;
            let status = response.status();
            let body = response.bytes().await.map_err(reqwest::Error::without_url)?;
            // A proxy's 404, or one for a wrong path, has no such code.
            let is_missing = || serde_json::from_slice(&body).is_ok_and(|it: Refusal| it.error_code / 100 == 404);
            match status {
                StatusCode::OK => serde_json::from_slice(&body).map(Some).context("its answer is not a registry's"),
                StatusCode::NOT_FOUND if is_missing() => Ok(None),
                _ => Err(anyhow!("it answered {status}")),
            }
        };
        ask.await.context("the schema registry cannot be used, so check kafka.schema_registry").map_err(Fault::Outage)
    }
}
