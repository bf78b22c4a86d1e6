//! The last steps of an event: its destination's pipeline, its partition, and its format.

use trawl_expr::Env;
use trawl_model::Catalog;
use trawl_model::config::{self, Target};

use crate::Error;
use crate::event::Event;
use crate::format::{Batch, Encoder, Format, Writer};
use crate::formula::{Binder, Expression};
use crate::lake::{self, Bounds, Surveyor};
use crate::partition::Partitioner;
use crate::pipeline::{Pipeline, RunningPipeline};
use crate::wire::{Framer, Wire};

pub(crate) struct Destination {
    pub id: String,
    pub format: Format,
    pub max_file_size: u64,
    pub max_open_files: usize,
    pub is_stdout: bool,
    is_devnull: bool,
    is_lake: bool,
    pipeline: Pipeline,
    partition: Option<Expression>,
    /// Set for a network destination, in place of a format and partitions.
    wire: Option<Wire>,
}

/// One chunk's events for one partition of one destination.
pub(crate) struct Parcel {
    /// An index of the plan's destinations.
    pub destination: usize,
    pub partition: String,
    pub batch: Batch,
    /// For a dataset.
    pub bounds: Option<Bounds>,
}

impl Parcel {
    /// Takes in the next parcel's rows if they go to the same place, while they are still in the cache.
    pub fn absorb(&mut self, next: Parcel) -> Option<Parcel> {
        let goes_along = self.destination == next.destination && self.partition == next.partition;
        match (&mut self.batch, next) {
            (Batch::Table(table), Parcel { batch: Batch::Table(more), bounds, .. }) if goes_along => {
                table.append(more);
                bounds.into_iter().for_each(|bounds| lake::merge(&mut self.bounds, bounds));
                None
            }
            (_, next) => Some(next),
        }
    }

    /// About how much memory it holds.
    pub fn bytes(&self) -> usize {
        self.partition.len() + self.batch.bytes() + self.bounds.as_ref().map_or(0, lake::weight)
    }
}

impl Destination {
    pub fn compile(catalog: &Catalog, env: &Env, conf: &config::Destination) -> Result<Destination, String> {
        let (is_stdout, is_devnull) = (conf.target == Target::Stdout, conf.target == Target::DevNull);
        let wire = Wire::of(&conf.target, &conf.id)?;
        let partition = conf.partition_expr.as_ref().filter(|_| !is_stdout && !is_devnull && wire.is_none());
        let place = format!("destination `{}`, partitionExpr", conf.id);
        Ok(Destination {
            id: conf.id.clone(),
            format: Format::of(conf),
            max_file_size: conf.max_file_size,
            max_open_files: conf.max_open_files,
            is_stdout,
            is_devnull,
            is_lake: matches!(conf.target, Target::Lake(_)),
            pipeline: Pipeline::compile(catalog, env, conf.pipeline.as_deref())?,
            partition: partition.map(|source| Expression::compile(source, place)).transpose()?,
            wire,
        })
    }

    pub fn is_network(&self) -> bool {
        self.wire.is_some()
    }

    pub fn writer(&self) -> Writer {
        if self.wire.is_some() { Writer::Frames { events: 0 } } else { self.format.writer(self.is_stdout) }
    }

    pub fn start<'a>(&'a self, binder: &mut Binder<'a>) -> Delivery<'a> {
        binder.needs.written |= self.format.writes_fields() && !self.is_devnull;
        binder.needs.each_event |= !matches!(self.format, Format::Parquet(_)) || self.is_network();
        Delivery {
            pipeline: self.pipeline.start(binder),
            partition: self.partition.as_ref().map(|expression| Partitioner::new(expression, binder)),
            surveyor: self.is_lake.then(Box::default),
            encoder: (!self.is_devnull && self.wire.is_none()).then(|| self.format.encoder(binder.records)),
            framer: self.wire.as_ref().map(|wire| Box::new(wire.start(binder))),
        }
    }
}

/// A destination that is ready for one chunk's events.
pub(crate) struct Delivery<'a> {
    pipeline: RunningPipeline<'a>,
    partition: Option<Partitioner<'a>>,
    /// Takes the place of `partition` in a dataset.
    surveyor: Option<Box<Surveyor>>,
    encoder: Option<Encoder<'a>>,
    framer: Option<Box<Framer<'a>>>,
}

impl<'a> Delivery<'a> {
    /// Answers whether the event got past the pipeline.
    #[inline(always)]
    pub fn take(&mut self, event: &mut Event<'a>) -> Result<bool, Error> {
        self.pipeline.pass(event, |event| {
            let batch = match (&mut self.partition, &mut self.surveyor) {
                (Some(partitioner), _) => partitioner.number(event),
                (None, Some(surveyor)) => surveyor.add(event),
                (None, None) => 0,
            };
            if let Some(encoder) = &mut self.encoder {
                encoder.push(event, batch);
            } else if let Some(framer) = &mut self.framer {
                return Ok(framer.push(event));
            }
            Ok(true)
        })
    }

    pub fn finish(self, destination: usize) -> impl Iterator<Item = Parcel> + use<> {
        let mut batches = self.encoder.map_or_default(Encoder::finish);
        batches.extend(self.framer.and_then(|framer| framer.finish()).map(Batch::Frames));
        let places: Vec<_> = match (self.partition, self.surveyor) {
            (Some(partitioner), _) => partitioner.into_paths().into_iter().map(|path| (path, None)).collect(),
            (None, Some(surveyor)) => surveyor.finish().map(|(path, bounds)| (path, Some(bounds))).collect(),
            (None, None) => vec![(String::new(), None)],
        };
        batches.into_iter().zip(places).map(move |(batch, (partition, bounds))| Parcel {
            destination,
            partition,
            batch,
            bounds,
        })
    }
}
