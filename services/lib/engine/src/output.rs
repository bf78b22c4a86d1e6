//! A session's partitions and their files, bounded in number and in memory.

use std::io;

use indexmap::IndexMap;

use crate::destination::{Destination, Parcel};
use crate::files::{Files, OpenFile, Target};
use crate::format::Writer;
use crate::lake::{self, Bounds};

/// An open file may hold this much of an upload in memory, and all of them together the second.
const UPLOAD_BYTES: u64 = 8 << 20;
const MAX_UPLOAD_BYTES: u64 = 96 << 20;

/// A partition opens its file only when it has enough to write, so there can be many more of these.
const MAX_PARTITIONS: usize = 4096;

const MAX_BUFFERED_BYTES: usize = 32 << 20;

pub(crate) struct Output {
    files: Box<dyn Files>,
    /// By destination and path.
    partitions: IndexMap<(usize, String), Partition>,
    open_files: usize,
    upload_bytes: u64,
    buffered: usize,
    bytes_written: u64,
    parcels: u64,
}

struct Partition {
    writer: Writer,
    open: Option<OpenFile>,
    /// In a dataset: of the events in the open file and in the writer.
    bounds: Option<Bounds>,
    last_parcel: u64,
}

impl Partition {
    fn upload_bytes(&self) -> u64 {
        self.open.as_ref().map_or(0, |open| open.length.min(UPLOAD_BYTES))
    }
}

impl Output {
    pub fn new(files: Box<dyn Files>) -> Output {
        Output {
            files,
            partitions: IndexMap::new(),
            open_files: 0,
            upload_bytes: 0,
            buffered: 0,
            bytes_written: 0,
            parcels: 0,
        }
    }

    pub fn buffered(&self) -> usize {
        self.buffered
    }

    /// The bytes written since the last call.
    pub fn take_bytes_written(&mut self) -> u64 {
        std::mem::take(&mut self.bytes_written)
    }

    pub fn add(&mut self, parcel: Parcel, destinations: &[Destination]) -> io::Result<()> {
        let Parcel { destination, partition, batch, bounds } = parcel;
        let entry = self.partitions.entry((destination, partition));
        let (index, destination) = (entry.index(), &destinations[destination]);
        self.parcels += 1;
        let partition = entry.or_insert_with(|| Partition {
            writer: destination.writer(),
            open: None,
            bounds: None,
            last_parcel: 0,
        });
        partition.last_parcel = self.parcels;
        if let Some(bounds) = bounds {
            lake::merge(&mut partition.bounds, bounds);
        }
        self.with_writer(index, destinations, |writer, target| {
            writer.add(batch, target)?;
            if writer.file_size(target) >= destination.max_file_size { writer.finish(target) } else { Ok(()) }
        })?;
        self.keep_bounds(destination.max_open_files, destinations)
    }

    fn keep_bounds(&mut self, max_open_files: usize, destinations: &[Destination]) -> io::Result<()> {
        loop {
            let partitions = self.partitions.values().enumerate();
            let too_many_files = self.open_files > max_open_files || self.upload_bytes > MAX_UPLOAD_BYTES;
            if too_many_files || self.partitions.len() > MAX_PARTITIONS {
                let candidates = partitions.filter(|(_, it)| it.open.is_some() || !too_many_files);
                let (stalest, _) = candidates.min_by_key(|(_, it)| it.last_parcel).expect("a limit is exceeded");
                self.with_writer(stalest, destinations, Writer::finish)?;
                self.partitions.swap_remove_index(stalest);
            } else if self.buffered > MAX_BUFFERED_BYTES {
                let (largest, _) = partitions.max_by_key(|(_, it)| it.writer.buffered()).expect("bytes are buffered");
                self.with_writer(largest, destinations, Writer::flush)?;
            } else {
                return Ok(());
            }
        }
    }

    /// Writes all that is buffered, and ends every file.
    pub fn finish(&mut self, destinations: &[Destination]) -> io::Result<()> {
        (0..self.partitions.len()).try_for_each(|index| self.with_writer(index, destinations, Writer::finish))?;
        self.partitions.clear();
        Ok(())
    }

    /// Lets a partition's writer act, and keeps the totals.
    fn with_writer(
        &mut self,
        index: usize,
        destinations: &[Destination],
        act: impl FnOnce(&mut Writer, &mut Target<'_>) -> io::Result<()>,
    ) -> io::Result<()> {
        let ((destination, path), partition) = self.partitions.get_index_mut(index).expect("the index was just found");
        self.buffered -= partition.writer.buffered();
        self.upload_bytes -= partition.upload_bytes();
        self.open_files -= usize::from(partition.open.is_some());
        let mut target = Target {
            files: &mut *self.files,
            destination: &destinations[*destination].id,
            partition: path,
            extension: destinations[*destination].format.extension(),
            open: &mut partition.open,
            bounds: partition.bounds.as_ref(),
            bytes_written: &mut self.bytes_written,
        };
        let result = act(&mut partition.writer, &mut target);
        if partition.open.is_none() && partition.writer.buffered() == 0 {
            partition.bounds = None;
        }
        self.buffered += partition.writer.buffered();
        self.upload_bytes += partition.upload_bytes();
        self.open_files += usize::from(partition.open.is_some());
        result
    }
}
