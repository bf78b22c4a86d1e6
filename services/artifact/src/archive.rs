//! A job's files as a .tar.gz.
//!
//! Tar wants each file whole, and parcels hold the lines of many files mixed. So one pass measures the files, a
//! second writes each line to its place in a temporary file, and the archive is streamed from that.

use std::collections::BTreeMap;
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::os::unix::fs::FileExt;

use async_stream::try_stream;
use flate2::Compression;
use flate2::write::GzEncoder;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use tokio::task::spawn_blocking;
use tokio_util::io::{ReaderStream, SyncIoBridge};
use tonic::Status;
use trawl_proto::v1::{Job, ParcelEntry};

use crate::layout::{FILE_KINDS, File, Sizes};
use crate::merge;
use crate::shelf::{JobFolder, Shelf};

const CHUNK: usize = 128 << 10;

pub async fn stream(shelf: &Shelf, job: Job) -> Result<BoxStream<'static, Result<Vec<u8>, Status>>, Status> {
    let folder = JobFolder::of(&job)?;
    let parcels = shelf.list(&folder, FILE_KINDS).await?;
    let mut spool = Spool::new(merge::sizes(shelf, &folder, parcels.clone()).await?).map_err(failed)?;
    let mut runs = merge::entries(shelf, &folder, parcels, |_| true);
    while let Some(run) = runs.try_next().await? {
        let written = spawn_blocking(move || run.into_iter().try_for_each(|entry| spool.add(entry)).map(|()| spool));
        spool = written.await.map_err(failed)?.map_err(failed)?;
    }
    if spool.places.values().any(|place| place.written != place.size) {
        return Err(Status::aborted("the artifacts changed while they were being read: try again"));
    }
    let (reader, writer) = tokio::io::duplex(CHUNK);
    let packing = spawn_blocking(move || spool.pack(&job, BufWriter::with_capacity(CHUNK, SyncIoBridge::new(writer))));
    let chunks = try_stream! {
        for await chunk in ReaderStream::with_capacity(reader, CHUNK) {
            yield chunk.map_err(failed)?.to_vec();
        }
        packing.await.map_err(failed)?.map_err(failed)?;
    };
    Ok(chunks.boxed())
}

fn failed(error: impl std::fmt::Display) -> Status {
    Status::internal(format!("cannot make the archive: {error}"))
}

/// The files' contents, end to end.
struct Spool {
    content: std::fs::File,
    places: BTreeMap<File, Place>,
}

struct Place {
    start: u64,
    size: u64,
    written: u64,
}

impl Spool {
    fn new(sizes: Sizes) -> io::Result<Self> {
        let mut end = 0;
        let places = sizes.0.into_iter().map(|(file, size)| {
            end += size;
            (file, Place { start: end - size, size, written: 0 })
        });
        Ok(Self { content: tempfile::tempfile()?, places: places.collect() })
    }

    fn add(&mut self, mut entry: ParcelEntry) -> io::Result<()> {
        entry.text.push('\n');
        for file in File::all_with(&entry) {
            let Some(place) = self.places.get_mut(&file) else { continue };
            let offset = if file.is_document() { 0 } else { place.written };
            place.written = offset + entry.text.len() as u64;
            // An earlier version of a document may be longer than the last.
            if place.written <= place.size {
                self.content.write_all_at(entry.text.as_bytes(), place.start + offset)?;
            }
        }
        Ok(())
    }

    fn pack(self, job: &Job, out: impl Write) -> io::Result<()> {
        let mut content = BufReader::with_capacity(CHUNK, self.content);
        let mut archive = tar::Builder::new(GzEncoder::new(out, Compression::new(2)));
        for (file, place) in self.places {
            let mut header = tar::Header::new_gnu();
            header.set_size(place.size);
            header.set_mode(0o644);
            header.set_mtime(job.end_time.or(job.create_time).map_or(0, |time| time.seconds as u64));
            archive.append_data(&mut header, format!("{}/{file}", job.id), content.by_ref().take(place.size))?;
        }
        archive.into_inner()?.finish()?.flush()
    }
}
