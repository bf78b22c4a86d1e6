//! Tells a log's rotated copy from a file that only has such a name. Copying goes with truncation.

use std::fs::File;
use std::path::Path;

use trawl_engine::{Body, Bookmark, Input, Session};
use trawl_expr::Map;
use trawl_proto::v1::Original;

use crate::haul::passage_in;

/// The original's bookmark, unless the original still has all that was read of it. Blocks.
pub fn lost_bookmark(original: &Original, session: &mut Session, fields: &Map) -> Option<Bookmark> {
    let bookmark: Bookmark = serde_json::from_str(&original.bookmark_json).ok()?;
    // Opening a pipe would wait for its writer.
    let file = Some(Path::new(&original.path)).filter(|path| path.is_file()).and_then(|path| File::open(path).ok());
    let Some(body) = file.map(|file| Body::Seekable(Box::new(file))) else { return Some(bookmark) };
    let is_intact = match passage_in(&original.bookmark_json) {
        Some(passage) => passage.is_start_of(body),
        None => {
            let input = Input {
                body,
                source: original.path.clone(),
                fields: fields.clone(),
                reference_ms: None,
                resume: Some(bookmark.clone()),
                other_bookmarks: Vec::new(),
                may_grow: true,
                identity: Default::default(),
            };
            session.open(input).is_ok_and(|stream| !stream.is_another_file())
        }
    };
    (!is_intact).then_some(bookmark)
}
