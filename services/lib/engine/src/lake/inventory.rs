//! Reads a dataset's file to learn what the catalogue says of it.

use trawl_expr::{Bounds, Map};

use super::{Column, Sieve, Surveyor, load, merge};
use crate::event::Event;
use crate::read::{Body, Open, ReadError, Reader, Rules};

/// What a file holds.
pub struct Inventory {
    /// How many events.
    pub events: u64,
    /// What they lie within.
    pub bounds: Bounds,
    /// Its columns, if it is one of the Lake's Parquet files.
    pub columns: Vec<Column>,
}

impl Inventory {
    /// Reads the whole file. Blocks.
    pub fn of(body: Body) -> Result<Inventory, ReadError> {
        let open = Open { body, scope: &Map::new(), resume: None, may_grow: false };
        let mut reader = Reader::open(&Rules::for_lake(Sieve::default()), open)?;
        let (columns, mut events, mut bounds) = (reader.lake_columns(), 0, None);
        while let Some(chunk) = reader.next_chunk()? {
            let (mut event, mut surveyor) = (Event::new(), Surveyor::default());
            for range in &chunk.records {
                load(&chunk.text[range.start as usize..range.end as usize], &mut event);
                surveyor.add(&event);
            }
            events += chunk.records.len() as u64;
            surveyor.finish().for_each(|(_, found)| merge(&mut bounds, found));
        }
        Ok(Inventory { events, bounds: bounds.unwrap_or_default(), columns })
    }
}
