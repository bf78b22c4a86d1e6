//! The types of destination.

mod files;
mod streams;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use files::Files;
use streams::Stream;
use trawl_expr::Env;
use trawl_model::config::{Destination, Target};

use crate::{Failure, Outlet, Policy};

/// Opens a destination. Nothing is created or contacted until a file is staged.
pub async fn open_outlet(destination: &Destination, env: &Env, policy: &Policy) -> Result<Arc<dyn Outlet>, Failure> {
    let failed = |problem: String| Failure::transient(format!("destination {}: {problem}", destination.id));
    let base_name = &destination.base_file_name;
    Ok(match &destination.target {
        Target::Filesystem(conf) => Arc::new(Files::in_folder(conf, base_name, env, policy).map_err(failed)?),
        Target::S3(conf) => Arc::new(Files::in_bucket(conf, base_name, env).map_err(failed)?),
        Target::DevNull => Arc::new(Stream::DevNull),
        Target::Stdout => Arc::new(Stream::Stdout),
    })
}

/// The folder or `s3://` prefix that a destination writes under, for [`SourceContext::outputs`](crate::SourceContext).
pub fn output_root(destination: &Destination, env: &Env) -> Option<String> {
    match &destination.target {
        Target::Filesystem(conf) => Some(files::folder_root(conf)),
        Target::S3(conf) => files::bucket_root(conf, env).ok(),
        Target::DevNull | Target::Stdout => None,
    }
}
