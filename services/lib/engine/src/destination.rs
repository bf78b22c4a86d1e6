//! The last steps of an event: its destination's pipeline, its partition, and its format.

use trawl_model::Catalog;
use trawl_model::config::{self, Target};

use crate::event::Event;
use crate::format::{Batch, Encoder, Format, Writer};
use crate::formula::{Binder, Expression};
use crate::partition::Partitioner;
use crate::pipeline::{Pipeline, RunningPipeline};

pub(crate) struct Destination {
    pub id: String,
    pub format: Format,
    pub max_file_size: u64,
    pub max_open_files: usize,
    pub is_stdout: bool,
    is_devnull: bool,
    pipeline: Pipeline,
    partition: Option<Expression>,
}

/// One chunk's events for one partition of one destination.
pub(crate) struct Parcel {
    /// An index of the plan's destinations.
    pub destination: usize,
    pub partition: String,
    pub batch: Batch,
}

impl Destination {
    pub fn compile(catalog: &Catalog, conf: &config::Destination) -> Result<Destination, String> {
        let (is_stdout, is_devnull) = (conf.target == Target::Stdout, conf.target == Target::DevNull);
        let partition = conf.partition_expr.as_ref().filter(|_| !is_stdout && !is_devnull);
        let place = format!("destination `{}`, partitionExpr", conf.id);
        Ok(Destination {
            id: conf.id.clone(),
            format: Format::of(conf),
            max_file_size: conf.max_file_size,
            max_open_files: conf.max_open_files,
            is_stdout,
            is_devnull,
            pipeline: Pipeline::compile(catalog, conf.pipeline.as_deref())?,
            partition: partition.map(|source| Expression::compile(source, place)).transpose()?,
        })
    }

    pub fn writer(&self) -> Writer {
        self.format.writer(self.is_stdout)
    }

    pub fn start<'a>(&'a self, binder: &mut Binder<'a>) -> Delivery<'a> {
        binder.needs.written |= self.format.writes_fields() && !self.is_devnull;
        Delivery {
            pipeline: self.pipeline.start(binder),
            partition: self.partition.as_ref().map(|expression| Partitioner::new(expression, binder)),
            encoder: (!self.is_devnull).then(|| self.format.encoder()),
        }
    }
}

/// A destination that is ready for one chunk's events.
pub(crate) struct Delivery<'a> {
    pipeline: RunningPipeline<'a>,
    partition: Option<Partitioner<'a>>,
    encoder: Option<Encoder<'a>>,
}

impl<'a> Delivery<'a> {
    /// Answers whether the event got past the pipeline.
    #[inline]
    pub fn take(&mut self, event: &mut Event<'a>) -> bool {
        if !self.pipeline.pass(event) {
            return false;
        }
        let batch = self.partition.as_mut().map_or(0, |partitioner| partitioner.number(event));
        if let Some(encoder) = &mut self.encoder {
            encoder.push(event, batch);
        }
        true
    }

    pub fn finish(self, destination: usize) -> impl Iterator<Item = Parcel> + use<> {
        let batches = self.encoder.map(Encoder::finish).unwrap_or_default();
        let paths = self.partition.map_or_else(|| vec![String::new()], Partitioner::into_paths);
        batches.into_iter().zip(paths).map(move |(batch, partition)| Parcel { destination, partition, batch })
    }
}
