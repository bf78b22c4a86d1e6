//! Mistakes in the settings of a network destination.

use super::Report;
use crate::config::{Destination, ElasticAuth, ElasticAuthMethod, Format, Target};

pub fn find(destination: &Destination, report: &mut Report<'_>) {
    let Some(sending) = destination.target.sending() else { return };
    let receivers = match &destination.target {
        Target::Webhook(conf) => Some(&conf.receivers),
        Target::SplunkHec(conf) => Some(&conf.receivers),
        Target::Elastic(conf) => Some(&conf.receivers),
        _ => None,
    };
    if receivers.is_some_and(|receivers| receivers.in_use().is_empty()) {
        report.error("url", "is required, unless `urls` has one with a weight above 0");
    }
    if let Target::Elastic(conf) = &destination.target
        && let Some(ElasticAuth { disabled: false, method: ElasticAuthMethod::Manual { username, .. } }) = &conf.auth
        && username.is_empty()
    {
        report.error("auth.username", "is required, unless `auth.disabled` is true");
    }
    match sending.deadletter_path.as_deref() {
        Some(_) if sending.deadletter_output.is_some() => {
            report.error("deadletterOutput", "cannot be given together with `deadletterPath`");
        }
        Some(path) if Destination::ad_hoc(path, Format::Json).is_err() || path == crate::job::STDOUT => {
            report.error("deadletterPath", "must be a folder or s3://bucket/prefix");
        }
        _ => {}
    }
}
