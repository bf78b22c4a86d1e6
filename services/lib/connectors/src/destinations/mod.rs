//! The types of destination.

mod files;
mod network;
mod streams;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use files::Files;
pub(crate) use network::holds_dead_letters;
pub use network::{Delivered, Sender, Shipment, dead_letter_place, open_sender};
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
        Target::S3(conf) => Arc::new(Files::in_bucket(conf, base_name, env, policy).map_err(failed)?),
        Target::Webhook(_) | Target::SplunkHec(_) | Target::Elastic(_) | Target::OpenTelemetry(_) => {
            return Err(failed("it is sent events, and holds no files".into()));
        }
        Target::Lake(conf) => Arc::new(Files::in_dataset(conf, env, policy).map_err(failed)?),
        Target::DevNull => Arc::new(Stream::DevNull),
        Target::Stdout => Arc::new(Stream::Stdout),
    })
}

/// The folder or `s3://` prefix that a destination writes under, for [`SourceContext::outputs`](crate::SourceContext).
pub fn output_root(destination: &Destination, env: &Env) -> Option<String> {
    match &destination.target {
        Target::Filesystem(conf) => Some(files::folder_root(conf)),
        Target::S3(conf) => files::bucket_root(conf, env).ok(),
        Target::Webhook(_) | Target::SplunkHec(_) | Target::Elastic(_) | Target::OpenTelemetry(_) => None,
        // Its root depends on the executor: see `dataset_root`.
        Target::Lake(_) => None,
        Target::DevNull | Target::Stdout => None,
    }
}
