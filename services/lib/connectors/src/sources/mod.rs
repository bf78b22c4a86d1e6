//! The types of source. Adding one takes a folder here and a line in [`open_source`].

mod objects;

use std::sync::Arc;

use trawl_model::config::SourceConf;

use crate::{Failure, Source, SourceContext};

/// Builds the source that a collector describes. Nothing is contacted yet.
pub async fn open_source(cx: SourceContext) -> Result<Arc<dyn Source>, Failure> {
    Ok(match &cx.collector.collector.source {
        SourceConf::Filesystem(conf) => Arc::new(objects::Objects::filesystem(conf, &cx)?),
        SourceConf::S3(conf) => Arc::new(objects::Objects::s3(conf, &cx)?),
        other => return Err(Failure::permanent(format!("this version cannot collect from {}", other.type_name()))),
    })
}
