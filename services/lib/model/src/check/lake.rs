//! Settings of the Lake that cannot work, or would not do what they say.

use super::Report;
use crate::config::{SourceConf, Target};
use crate::{Catalog, Kind};

/// Looks at the reported object, which `catalog` holds.
pub fn find(catalog: &Catalog, report: &mut Report<'_>) {
    let object = report.object;
    match object.kind {
        Kind::StorageLocation => {
            match catalog.storage_locations[&object.id].url.as_deref().map(|url| url.split_once("://")) {
                None if object.id != "default" => report.error("url", "is required: a folder, or s3://bucket/prefix"),
                Some(Some((scheme, place)))
                    if !scheme.eq_ignore_ascii_case("s3") || place.starts_with('/') || place.is_empty() =>
                {
                    report.error("url", "must be a folder, or s3://bucket/prefix");
                }
                _ => {}
            }
        }
        Kind::Destination
            if catalog.destinations.get(&object.id).is_some_and(|it| matches!(it.target, Target::Lake(_))) =>
        {
            for field in ["format", "compress", "partitionExpr", "baseFileName"] {
                if object.body.get(field).is_some() {
                    report.warning(
                        field,
                        "has no effect: the dataset decides the format, folders and names of its files",
                    );
                }
            }
        }
        Kind::Collector => {
            let spec = &catalog.collectors[&object.id].collector;
            if spec.destructive && matches!(spec.source, SourceConf::Lake(_)) {
                report.error(
                    "collector.destructive",
                    "a replay deletes nothing: give the dataset a `retentionPeriodInDays`",
                );
            }
        }
        _ => {}
    }
}
