//! Where rejected events are kept, and in what form: JSON lines that a collector reads back as the same events.

use std::io::{self, BufWriter, IntoInnerError, Write};

use serde_json::json;
use trawl_engine::Frame;
use trawl_model::Catalog;
use trawl_model::config::{Destination, Format, Target};
use trawl_storage::{path_to_text, text_to_path};

use crate::location::real_path;
use crate::{Failure, Policy, SourceContext, StagedFile, Staging, output_root};

/// How the name of each file starts.
const FILE_NAME: &str = "rejected";

/// Starts a file with this extension.
pub type Stage = Box<dyn FnMut(&str) -> io::Result<Box<dyn Staging>> + Send>;

/// The folder or bucket for a network destination's rejected events, as a destination; `None` for any other.
pub fn dead_letter_place(
    destination: &Destination,
    catalog: &Catalog,
    policy: &Policy,
) -> Result<Option<Destination>, Failure> {
    let Some(sending) = destination.target.sending() else { return Ok(None) };
    let id = &destination.id;
    let place = match (&sending.deadletter_output, &sending.deadletter_path) {
        (Some(output), _) => {
            let holds_files = |named: &&Destination| matches!(named.target, Target::Filesystem(_) | Target::S3(_));
            let named = catalog.destinations.get(output).filter(holds_files).cloned();
            named.ok_or_else(|| "deadletterOutput must name a `filesystem` or `s3` destination".to_owned())
        }
        (None, Some(path)) => Destination::ad_hoc(path, Format::Json),
        (None, None) => {
            let name = percent_encoding::utf8_percent_encode(id, FOLDER_NAME).to_string();
            let unshared =
                "rejected events need a place that all executors share: set deadletterPath or deadletterOutput";
            let folder = policy.dead_letter_dir.as_ref().ok_or_else(|| unshared.to_owned());
            folder.and_then(|folder| Destination::ad_hoc(&path_to_text(folder.join(name)), Format::Json))
        }
    };
    let place = place.map_err(|why| Failure::transient(format!("destination {id}: {why}")))?;
    Ok(Some(Destination { id: id.clone(), base_file_name: FILE_NAME.into(), ..place }))
}

/// Whether a file or object holds dead letters, whose ids a replay keeps. Its content cannot say, since any source
/// could claim that: it must lie in the data directory's place for them, or in that of one of the job's destinations.
pub(crate) fn holds_dead_letters(url: &str, context: &SourceContext) -> bool {
    let SourceContext { catalog, policy, env, .. } = context;
    let Some((folder, _)) = url.rsplit_once('/').filter(|(_, name)| name.starts_with(FILE_NAME)) else { return false };
    let real = |folder: &str| match folder.contains("://") {
        true => text_to_path(folder),
        false => real_path(&text_to_path(folder)),
    };
    let places = catalog.destinations.values().filter_map(|it| dead_letter_place(it, catalog, policy).ok()?);
    let roots = places.filter_map(|place| output_root(&place, env));
    let folder = real(folder);
    roots.chain(policy.dead_letter_dir.iter().map(path_to_text)).any(|root| folder.starts_with(real(&root)))
}

/// What an id must not have as it is, to name one folder that is not hidden.
const FOLDER_NAME: &percent_encoding::AsciiSet = &percent_encoding::NON_ALPHANUMERIC.remove(b'-').remove(b'_');

/// A shipment's dead-letter file, which the first rejected event starts.
pub(super) struct DeadLetters {
    stage: Stage,
    file: Option<BufWriter<Box<dyn Staging>>>,
    pub count: u64,
    pub first_reason: Option<String>,
}

impl DeadLetters {
    pub fn new(stage: Stage) -> Self {
        Self { stage, file: None, count: 0, first_reason: None }
    }

    /// The note is an internal field, so that a replay can filter by it and does not pass it on.
    pub fn write(&mut self, destination: &str, frame: &Frame, reason: &str) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            None => self.file.insert(BufWriter::new((self.stage)("json")?)),
        };
        let note = json!({"destination": destination, "id": String::from_utf8_lossy(&frame.id), "reason": reason});
        let members = frame.event.strip_suffix(b"}").unwrap_or(b"{");
        file.write_all(members)?;
        writeln!(file, "{}\"__deadLetter\":{note}}}", if members == b"{" { "" } else { "," })?;
        self.count += 1;
        self.first_reason.get_or_insert_with(|| reason.to_owned());
        Ok(())
    }

    pub fn finish(self) -> io::Result<Option<StagedFile>> {
        let Some(file) = self.file else { return Ok(None) };
        file.into_inner().map_err(IntoInnerError::into_error)?.finish()
    }
}
