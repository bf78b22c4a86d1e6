//! A host, a log and a feed, put together as an executor would.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::{Notify, Semaphore};
use trawl_engine::ReadError;
use trawl_engine::read::{Open, Reader, Rules};
use trawl_expr::{Env, Map};
use trawl_model::{Catalog, LogLevel, Object, Redactor, TimeRange};

use super::Server;
use crate::{Credential, Failure, Feed, Found, Host, Item, Log, Part, Policy, Source, SourceContext, open_source};

/// What a group's executors share.
pub struct Group {
    pub credentials: Mutex<HashMap<String, (u64, Value)>>,
    pub paced: Mutex<Vec<Duration>>,
    pub secret_refreshes: AtomicUsize,
    turn: Semaphore,
}

impl Default for Group {
    fn default() -> Self {
        Self {
            credentials: Mutex::default(),
            paced: Mutex::default(),
            secret_refreshes: 0.into(),
            turn: Semaphore::new(1),
        }
    }
}

#[async_trait]
impl Host for Group {
    async fn refresh_secrets(&self) -> Result<(), Failure> {
        self.secret_refreshes.fetch_add(1, Ordering::SeqCst);
        Ok(())
    }

    async fn credential(&self, key: &str, stale: Option<u64>) -> Result<Credential, Failure> {
        let turn = self.turn.acquire().await.unwrap();
        Ok(match self.credentials.lock().get(key).cloned() {
            Some((version, value)) if Some(version) != stale => Credential::Current { version, value },
            old => {
                turn.forget();
                let (version, previous) = old.unzip();
                Credential::Renew { turn: version.unwrap_or(0) + 1, previous }
            }
        })
    }

    async fn renewed(&self, key: &str, turn: u64, value: Option<Value>) -> Result<u64, Failure> {
        self.credentials.lock().extend(value.map(|value| (key.to_owned(), (turn, value))));
        self.turn.add_permits(1);
        Ok(turn)
    }

    async fn pace(&self, _: &str, cost: Duration) -> Result<(), Failure> {
        self.paced.lock().push(cost);
        Ok(())
    }
}

/// A log that hides nothing itself, so that tests see what the source wrote.
#[derive(Default)]
pub struct Lines(pub Mutex<String>);

impl Log for Lines {
    fn enabled(&self, _: LogLevel) -> bool {
        true
    }

    fn write(&self, _: LogLevel, message: &str) {
        *self.0.lock() += &format!("{message}\n");
    }
}

/// A collector on one executor. Its ruleset takes events from the array `items`, if it is a REST collector.
pub struct Job {
    pub context: SourceContext,
    pub log: Lines,
    source: tokio::sync::OnceCell<Arc<dyn Source>>,
}

impl Job {
    /// A REST collector of `server`'s `/logs`, unless `conf` says otherwise.
    pub fn rest(server: &Server, conf: Value) -> Self {
        Self::rest_with(server, conf, Vec::new())
    }

    pub fn rest_with(server: &Server, mut conf: Value, others: Vec<Value>) -> Self {
        conf.as_object_mut().unwrap().entry("collectUrl").or_insert(format!("'{}/logs'", server.url).into());
        Self::new("rest", conf, &["items"], others)
    }

    pub fn new(kind: &str, mut conf: Value, rulesets: &[&str], mut objects: Vec<Value>) -> Self {
        if kind != "database" {
            conf.as_object_mut().unwrap().entry("retryRules").or_insert(json!({"interval": 1, "limit": 2}));
        }
        objects.push(
            json!({"id": "c", "collector": {"type": kind, "conf": conf}, "input": {"breakerRulesets": rulesets}}),
        );
        objects.push(
            json!({"id": "items", "rules": [{"name": "items", "type": "json_array", "jsonArrayField": "items"}]}),
        );
        let objects: Vec<_> = objects.into_iter().map(|body| Object::from_value("test", body).unwrap()).collect();
        let catalog = Catalog::ready(&objects).unwrap_or_else(|problems| panic!("{problems}"));
        let (env, redactor) = (Env::default(), Redactor::default());
        env.set_secrets(catalog.secrets.clone());
        redactor.add_catalog(&catalog);
        let context = SourceContext {
            collector: catalog.collectors["c"].clone(),
            catalog: Arc::new(catalog),
            env,
            range: TimeRange::default(),
            listing_range: TimeRange::default(),
            filter: None,
            state: json!({}),
            fingerprints: None,
            outputs: Vec::new(),
            host: Arc::new(Group::default()),
            policy: Arc::new(Policy { spill_dir: std::env::temp_dir(), ..Policy::default() }),
            redactor: Arc::new(redactor),
        };
        Self { context, log: Lines::default(), source: tokio::sync::OnceCell::new() }
    }

    pub fn in_group(mut self, group: &Arc<Group>) -> Self {
        self.context.host = group.clone();
        self
    }

    pub async fn source(&self) -> &Arc<dyn Source> {
        self.source.get_or_init(|| async { open_source(self.context.clone()).await.unwrap() }).await
    }

    pub async fn discover(&self) -> Result<Vec<Item>, Failure> {
        let mut items = Items(Vec::new());
        self.source().await.discover(&mut items, &self.log).await.map(|()| items.0)
    }

    pub fn feed(&self) -> Fed {
        let SourceContext { catalog, collector, env, .. } = &self.context;
        let rules = Arc::new(Rules::new(catalog, collector, env).unwrap());
        Fed { rules, events: Arc::default(), parts: Vec::new(), cursors: Vec::new(), kept: 0, gate: None }
    }

    /// One attempt at an item. Like an executor, it resumes from the last cursor and keeps nothing after it.
    pub async fn attempt(&self, item: &Item, fed: &mut Fed) -> Result<(), Failure> {
        let outcome = self.source().await.collect(item, fed.cursors.last().cloned(), fed, &self.log).await;
        if outcome.is_err() {
            fed.events.lock().truncate(fed.kept);
        }
        outcome
    }

    pub async fn run(&self) -> Result<Fed, Failure> {
        let mut fed = self.feed();
        for item in self.discover().await? {
            self.source().await.collect(&item, None, &mut fed, &self.log).await?;
        }
        Ok(fed)
    }

    pub async fn ids(&self) -> Vec<u64> {
        self.run().await.unwrap().ids()
    }

    pub async fn failure(&self) -> Failure {
        self.run().await.err().expect("the job succeeded")
    }
}

struct Items(Vec<Item>);

#[async_trait]
impl Found for Items {
    async fn push(&mut self, item: Item) -> Result<(), Failure> {
        self.0.push(item);
        Ok(())
    }
}

/// A feed that breaks parts with the engine, and remembers everything.
pub struct Fed {
    rules: Arc<Rules>,
    pub events: Arc<Mutex<Vec<String>>>,
    /// The source and fields of each part.
    pub parts: Vec<(String, Map)>,
    pub cursors: Vec<Value>,
    kept: usize,
    /// Holds the next part back until notified.
    pub gate: Option<Arc<Notify>>,
}

impl Fed {
    pub fn records(&self) -> Vec<Value> {
        self.events.lock().iter().map(|raw| serde_json::from_str(raw).unwrap()).collect()
    }

    pub fn ids(&self) -> Vec<u64> {
        self.records().iter().map(|record| record["id"].as_u64().unwrap()).collect()
    }
}

#[async_trait]
impl Feed for Fed {
    async fn read(&mut self, part: Part) -> Result<u64, Failure> {
        if let Some(gate) = self.gate.take() {
            gate.notified().await;
        }
        self.parts.push((part.source, part.fields.clone()));
        let (rules, events) = (self.rules.clone(), self.events.clone());
        let read = move || {
            let mut reader =
                Reader::open(&rules, Open { body: part.body, scope: &part.fields, resume: None, may_grow: false })?;
            let mut count = 0;
            while let Some(chunk) = reader.next_chunk()? {
                count += chunk.records.len() as u64;
                events
                    .lock()
                    .extend(chunk.records.iter().map(|at| chunk.text[at.start as usize..at.end as usize].to_owned()));
            }
            Ok(count)
        };
        tokio::task::spawn_blocking(read).await.unwrap().map_err(|error| match error {
            ReadError::Io(error) => error.downcast().unwrap(),
            corrupt => Failure::permanent(corrupt),
        })
    }

    async fn reached(&mut self, cursor: Value) -> Result<(), Failure> {
        self.cursors.push(cursor);
        self.kept = self.events.lock().len();
        Ok(())
    }
}
