//! The input half: the bytes of a file or response become chunks of records.
//!
//! [`stream`] undoes compression and encoding, a rule from [`rules`] is chosen, and its [`breaker`] finds the records
//! in the buffer, which then leaves as a [`Chunk`]. Parquet files take their own way, through [`parquet`].

mod breaker;
mod chunk;
mod columns;
mod date_order;
mod decompress;
mod parquet;
mod position;
mod reader;
mod rebreak;
mod rules;
mod stream;
#[cfg(test)]
mod tests;
mod text_reader;
mod timestamp;

pub(crate) use breaker::{Dialect, table};
pub use chunk::{Chunk, Layout, Text};
pub use columns::Columns;
pub use decompress::decompress;
pub use position::Position;
pub use reader::{Open, ReadError, Reader};
pub use rules::{Rule, Rules};
pub use stream::{Body, Seekable};
pub use timestamp::Clock;
pub(crate) use timestamp::{LONGEST_OVERHANG, Method, OWN_TIME, Timing};

/// The largest event that is read. A larger one fails its stream.
const EVENT_LIMIT: usize = 128 << 20;

/// Fails `work` if a regex in it cannot decide, since taking that for no match could leave a secret unmasked.
pub(crate) fn with_bounded_regexes<T, E: From<ReadError>>(work: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
    /// A few seconds' worth.
    const BACKTRACKS: u64 = if cfg!(test) { 100_000 } else { 200_000_000 };
    trawl_expr::with_backtracks(BACKTRACKS, work).map_err(|why| ReadError::Corrupt(why.to_string()))?
}

fn event_too_large() -> std::io::Error {
    std::io::Error::other(format!("an event is larger than the limit of {} MiB", EVENT_LIMIT >> 20))
}
