//! The types of source. Adding one takes a folder here and a line in [`open_source`].

mod database;
mod health_check;
mod lake;
mod objects;
mod rest;
mod script;
mod splunk;

use std::sync::Arc;

pub use lake::open_upkeep;
use trawl_model::config::SourceConf;

pub use self::database::test_connection;
use crate::{Failure, Source, SourceContext};

/// Builds the source that a collector describes. Nothing is contacted yet.
pub async fn open_source(cx: SourceContext) -> Result<Arc<dyn Source>, Failure> {
    Ok(match &cx.collector.collector.source {
        SourceConf::Filesystem(conf) => Arc::new(objects::Objects::filesystem(conf, &cx)?),
        SourceConf::S3(conf) => Arc::new(objects::Objects::s3(conf, &cx)?),
        SourceConf::AzureBlob(conf) => Arc::new(objects::Objects::azure(conf, &cx)?),
        SourceConf::GoogleCloudStorage(conf) => Arc::new(objects::Objects::google(conf, &cx)?),
        SourceConf::Lake(_) => Arc::new(lake::Lake::new(&cx)?),
        SourceConf::Rest(conf) => Arc::new(rest::RestSource::new(conf, &cx)?),
        SourceConf::HealthCheck(conf) => Arc::new(health_check::HealthCheckSource::new(conf, &cx)?),
        SourceConf::Script(conf) => Arc::new(script::ScriptSource::new(conf, &cx)?),
        SourceConf::Database(conf) => Arc::new(database::DatabaseSource::new(conf, &cx)?),
        SourceConf::Splunk(conf) => Arc::new(splunk::SplunkSource::new(conf, &cx)?),
    })
}
