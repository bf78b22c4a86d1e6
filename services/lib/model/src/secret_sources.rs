//! Secrets whose parts come from files and environment variables, and Lookups whose tables come from files.

use std::io;

use crate::config::secret::PARTS;
use crate::{Kind, Object, Problems, Severity, placeholder};

/// A table travels with each job that uses it.
const MAX_TABLE_BYTES: usize = 16 << 20;

/// Replaces each `valueFile`, `passwordEnv` and so on, and each Lookup's `file`, by the value that it names.
///
/// `read_file` gets the object's origin and the path as written, so that it can resolve one against the other. This is
/// for the command line only: a server that read what a caller names would hand out its own files.
pub fn resolve_secret_sources(
    objects: &mut [Object],
    mut read_file: impl FnMut(&str, &str) -> io::Result<Vec<u8>>,
    mut read_env: impl FnMut(&str) -> Option<String>,
) -> Result<(), Problems> {
    let mut problems = Vec::new();
    for object in objects.iter_mut().filter(|object| object.kind == Kind::Secret) {
        for (part, suffix) in PARTS.iter().flat_map(|part| [(part, "File"), (part, "Env")]) {
            let field = format!("{part}{suffix}");
            let stated = |field: &str| object.body[field].as_str().filter(|text| !text.is_empty());
            // Checking the object reports a part that is given twice.
            let Some(name) = stated(&field).filter(|_| stated(part).is_none()) else { continue };
            let value = if suffix == "File" {
                let bytes = read_file(&object.origin, name).map_err(|why| format!("cannot read {name}: {why}"));
                // Editors and `echo` end a file with a newline, which is no part of the credential.
                bytes.and_then(|bytes| Ok(crate::file::text(&bytes)?.trim_end_matches(['\r', '\n']).to_owned()))
            } else {
                read_env(name).ok_or_else(|| format!("the environment variable {name} is not set"))
            };
            match value.and_then(|value| if value.is_empty() { Err(format!("{name} is empty")) } else { Ok(value) }) {
                Ok(value) => {
                    if !placeholder::find(&value).is_empty() {
                        placeholder::mark_verbatim(object, part);
                    }
                    object.body[part] = value.into();
                    object.body.as_object_mut().map(|fields| fields.shift_remove(&field));
                }
                Err(why) => problems.push(object.problem(Severity::Error, &field, why)),
            }
        }
    }
    for object in objects.iter_mut().filter(|object| object.kind == Kind::Lookup && object.body["content"].is_null()) {
        let Some(name) = object.body["file"].as_str() else { continue };
        let text = read_file(&object.origin, name).map_err(|why| why.to_string()).and_then(|bytes| table_text(&bytes));
        match text {
            Ok(text) => {
                object.body["content"] = text.into();
                object.body.as_object_mut().map(|fields| fields.shift_remove("file"));
            }
            Err(why) => problems.push(object.problem(Severity::Error, "file", format!("cannot read {name}: {why}"))),
        }
    }
    Problems::refuse_errors(problems)
}

fn table_text(bytes: &[u8]) -> Result<String, String> {
    match crate::file::text(bytes) {
        _ if bytes.len() > MAX_TABLE_BYTES => Err(format!("it is larger than {} MiB", MAX_TABLE_BYTES >> 20)),
        Ok(text) if text.trim().is_empty() => Err("it is empty".into()),
        Ok(text) => Ok(text.into_owned()),
        Err(why) => Err(format!("it {why}; save it as CSV in UTF-8")),
    }
}
