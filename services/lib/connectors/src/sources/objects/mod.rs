//! The collectors of files, S3, Azure Blob and Google Cloud Storage: one source over a [`Store`].
//!
//! The path is parsed into a [`template`], whose names a [`selector`] turns into fields and a [`date`].
//! The [`walk`] lists only the folders that can hold wanted events, and keeps out of Trawl's [`own_files`].

mod clouds;
mod date;
mod own_files;
mod selector;
mod template;
#[cfg(test)]
mod tests;
mod walk;

use async_trait::async_trait;
use selector::{Captures, Selector};
use serde_json::Value;
use template::Template;
use tokio::task::spawn_blocking;
use trawl_engine::Body;
use trawl_expr::{Env, Expr, Map};
use trawl_model::config::{
    AwsAuthentication, AzureAuthentication, AzureBlob, Extractor, Filesystem, GoogleAuthentication, GoogleCloudStorage,
    Keys, S3,
};
use trawl_storage::{Object, Store, path_to_text, text_to_path};

use crate::destinations::holds_dead_letters;
use crate::http::Field;
use crate::location::{check_not_private, real_path, s3_options, text_of};
use crate::{Failure, Feed, Found, Item, Log, ObjectVersion, Part, Source, SourceContext};

/// A file that has been still for this long is taken to be finished.
const SETTLED_AFTER_MS: i64 = 5 * 60 * 1000;

pub(crate) struct Objects {
    cx: SourceContext,
    /// The whole file system, or the whole bucket.
    store: Store,
    /// Whether that is the file system.
    local: bool,
    /// The key of the template's base, with no slash at its end.
    base: String,
    selector: Selector,
    recurse: bool,
    uses_secrets: bool,
}

impl Objects {
    pub fn filesystem(conf: &Filesystem, cx: &SourceContext) -> Result<Self, Failure> {
        let selector = selector(&conf.path, &conf.extractors, cx)?;
        let base = std::path::absolute(text_to_path(".").join(&selector.template.base)).map_err(Failure::from_io)?;
        let base = path_to_text(base).trim_matches('/').to_owned();
        let store = Store::directory("/")?;
        Ok(Self { cx: cx.clone(), store, local: true, base, selector, recurse: conf.recurse, uses_secrets: false })
    }

    pub fn s3(conf: &S3, cx: &SourceContext) -> Result<Self, Failure> {
        let options = s3_options(&conf.bucket, &conf.aws, &cx.env, &cx.policy).map_err(Failure::permanent)?;
        let uses_secrets = match &conf.aws.authentication {
            AwsAuthentication::Auto => false,
            AwsAuthentication::Manual { aws_api_key, aws_secret_key } => {
                [aws_api_key, aws_secret_key].iter().any(|key| Field::new("key", key).reads_secrets())
            }
            AwsAuthentication::Secret { .. } => true,
        };
        Self::remote(Store::s3(options)?, &conf.keys, uses_secrets, cx)
    }

    pub fn azure(conf: &AzureBlob, cx: &SourceContext) -> Result<Self, Failure> {
        let is_inline = matches!(conf.authentication, AzureAuthentication::Manual { .. });
        Self::remote(clouds::azure(conf, cx)?, &conf.keys, !is_inline, cx)
    }

    pub fn google(conf: &GoogleCloudStorage, cx: &SourceContext) -> Result<Self, Failure> {
        let is_stored = matches!(conf.authentication, GoogleAuthentication::Secret { .. });
        Self::remote(clouds::google(conf, cx)?, &conf.keys, is_stored, cx)
    }

    fn remote(store: Store, keys: &Keys, uses_secrets: bool, cx: &SourceContext) -> Result<Self, Failure> {
        let selector = selector(&keys.path, &keys.extractors, cx)?;
        let base = selector.template.base.trim_matches('/').to_owned();
        Ok(Self { cx: cx.clone(), store, local: false, base, selector, recurse: keys.recurse, uses_secrets })
    }

    /// The key of the base as a folder: empty, or ending in a slash.
    fn base_folder(&self) -> String {
        if self.base.is_empty() { String::new() } else { format!("{}/", self.base) }
    }

    async fn refresh_secrets(&self) -> Result<(), Failure> {
        if self.uses_secrets { self.cx.host.refresh_secrets().await } else { Ok(()) }
    }

    /// The key of a listed object, once it is clear that this executor may touch it.
    async fn prepare<'a>(&self, path: &'a str) -> Result<&'a str, Failure> {
        let elsewhere =
            || Failure::permanent(format!("{path} is not in {}, which the collector reads", self.store.url("")));
        let key = self.store.key(path).ok_or_else(elsewhere)?;
        if self.local {
            // A link may have been put on the way to the file since it was listed.
            let (path, policy) = (text_to_path(path), self.cx.policy.clone());
            let checked = spawn_blocking(move || check_not_private(&real_path(&path), &policy)).await;
            checked.map_err(Failure::transient)?.map_err(Failure::permanent)?;
        }
        self.refresh_secrets().await?;
        Ok(key)
    }

    fn item(&self, object: Object, captures: &Captures) -> Item {
        let path = self.store.url(&object.key);
        let mut fields = Map::from_iter([
            ("source".into(), path.as_str().into()),
            ("size".into(), object.size.into()),
            ("mtime".into(), (object.modified_ms as f64 / 1000.0).into()),
        ]);
        for (name, value) in &captures.fields {
            fields.entry(name).or_insert_with(|| value.clone());
        }
        let Object { version, size, created_ms, .. } = object;
        Item { fields, object: Some(ObjectVersion { path, version, size, created_ms }) }
    }
}

#[async_trait]
impl Source for Objects {
    async fn discover(&self, found: &mut dyn Found, log: &dyn Log) -> Result<(), Failure> {
        self.refresh_secrets().await?;
        walk::discover(self, found, log).await
    }

    async fn collect(&self, item: &Item, _: Option<Value>, feed: &mut dyn Feed, log: &dyn Log) -> Result<(), Failure> {
        let path = &item.object.as_ref().ok_or_else(|| Failure::permanent("the item is not a file or object"))?.path;
        let key = self.prepare(path).await?;
        // The item's own fields will not do: `removeFields` may have taken some away.
        let captures = match key.strip_prefix(&self.base_folder()) {
            _ if self.selector.template.segments.is_empty() => Some(Captures::default()),
            under_base => under_base.and_then(|names| self.selector.capture_path(names, log)),
        };
        let mut captures =
            captures.ok_or_else(|| Failure::permanent(format!("{path} no longer fits the collector's path")))?;

        let reader = self.store.open(key).await?;
        let _connection = reader.cancel_on_drop();
        if !reader.labels.is_empty() {
            captures.fields.insert("__collectible".into(), serde_json::json!(reader.labels));
        }
        if holds_dead_letters(path, &self.cx) {
            captures.fields.insert("__isDeadLetter".into(), true.into());
        }
        let modified_ms = reader.object().modified_ms;
        let age_ms = jiff::Timestamp::now().as_millisecond().saturating_sub(modified_ms);
        let part = Part {
            body: Body::Seekable(Box::new(reader)),
            source: path.clone(),
            fields: captures.fields,
            reference_ms: Some(captures.date.period().map_or(modified_ms, |period| period.start.midpoint(period.end))),
            // An object is written all at once. A file dated far ahead is not being written either.
            may_grow: self.local && (-SETTLED_AFTER_MS..SETTLED_AFTER_MS).contains(&age_ms),
        };
        feed.read(part).await.map(drop)
    }

    async fn remove(&self, object: &ObjectVersion) -> Result<(), Failure> {
        let key = self.prepare(&object.path).await?;
        self.store.delete_version(key, &object.version).await.map(drop).map_err(Failure::from)
    }
}

fn selector(path: &str, extractors: &[Extractor], cx: &SourceContext) -> Result<Selector, Failure> {
    let template = parse_path(path, &cx.env);
    let template = template.map_err(|problem| Failure::permanent(format!("cannot use the path {path}: {problem}")))?;
    let compile = |Extractor { key, expression }: &Extractor| Expr::compile(expression).map(|expr| (key.clone(), expr));
    let extractors = extractors.iter().map(compile).collect::<Result<_, _>>().map_err(Failure::permanent)?;
    let filter = cx.filter.as_deref().map(Expr::compile).transpose().map_err(Failure::permanent)?;
    let rulesets = cx.collector.input.breaker_rulesets.iter().filter_map(|id| cx.catalog.rulesets.get(id));
    let rule_fields = rulesets.flat_map(|ruleset| &ruleset.rules).flat_map(|rule| &rule.fields);
    Ok(Selector {
        template,
        extractors,
        range: cx.listing_range,
        filter: filter.filter(|filter| filter.constant() != Some(&Value::Bool(true))),
        rule_fields: rule_fields.map(|field| field.name.clone()).collect(),
        env: cx.env.clone(),
    })
}

/// A path is a template, bare or in backticks, or an expression that gives one.
fn parse_path(path: &str, env: &Env) -> Result<Template, String> {
    let evaluate = |code: &str| text_of(code, &Expr::compile(code).map_err(|error| error.to_string())?, env);
    match path.strip_circumfix('`', '`') {
        Some(template) => Template::parse(template, evaluate),
        None if ["'", "\"", "C.vars", "C.env"].iter().any(|start| path.starts_with(start)) => {
            Template::parse(&evaluate(path)?, evaluate)
        }
        None => Template::parse(path, evaluate),
    }
}
