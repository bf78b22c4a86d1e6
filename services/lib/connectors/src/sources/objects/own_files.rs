//! Keeps a collector out of Trawl's keys and database, and out of what its own job writes.

use trawl_storage::{is_staging_name, path_to_text, text_to_path};

use super::Objects;
use crate::location::{check_not_private, real_path};
use crate::{Failure, output_root};

/// An output that names a file would be passed over as the job's own, and perhaps leave nothing to show the mistake.
pub fn check_outputs(source: &Objects) -> Result<(), Failure> {
    match source.cx.outputs.iter().map(|output| output.trim_end_matches('/')).find(|it| text_to_path(it).is_file()) {
        Some(file) => Err(Failure::permanent(format!("the output must be a folder, but {file} is a file"))),
        None => Ok(()),
    }
}

/// What a walk passes over.
pub struct OwnFiles {
    /// The keys of files and folders under the base, with no slash at their end.
    keys: Vec<String>,
}

impl OwnFiles {
    /// Those whose keys begin with `start`. Fails if the job's output could not be told from its input.
    pub fn under(start: &str, source: &Objects) -> Result<Self, Failure> {
        let Objects { cx, store, selector, .. } = source;
        // A walk follows no link, so what is really under the base is all that it can meet.
        let real = |url: &str| {
            let real =
                if url.starts_with("s3://") { url.to_owned() } else { path_to_text(real_path(&text_to_path(url))) };
            format!("{}/", real.trim_end_matches('/'))
        };
        let base = if source.local { real(&store.url(start)) } else { store.url(start) };
        if source.local {
            check_not_private(&text_to_path(&base), &cx.policy).map_err(Failure::permanent)?;
        }
        let outputs: Vec<_> = cx.outputs.iter().map(|output| real(output)).collect();
        let partitioned: Vec<_> = (cx.catalog.destinations.values())
            .filter(|destination| destination.partition_expr.is_some())
            .filter_map(|destination| Some(real(&output_root(destination, &cx.env)?)))
            .collect();
        for output in outputs.iter().filter(|output| base.starts_with(*output)) {
            if partitioned.contains(output)
                || (!base[output.len()..].contains('/') && selector.template.has_files_at(0))
            {
                return Err(Failure::permanent(format!(
                    "the job would collect its own output: it reads {base} and writes to {output}. \
                     Write to another folder, or to one inside the folder that is read"
                )));
            }
        }
        let private = cx.policy.private_paths.iter().map(path_to_text);
        let key = |url: String| {
            let rest = url.strip_prefix(&base).filter(|rest| !rest.is_empty())?;
            Some(format!("{start}{}", rest.trim_end_matches('/')))
        };
        Ok(Self { keys: private.chain(outputs).filter_map(key).collect() })
    }

    pub fn contains(&self, key: &str) -> bool {
        let within = |own: &String| key.strip_prefix(own).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
        key.rsplit('/').next().is_some_and(is_staging_name) || self.keys.iter().any(within)
    }
}
