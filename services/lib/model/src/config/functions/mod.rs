//! The settings of each pipeline function.
//!
//! A *field name* may reach into a field, as in `a.b` or `a[0]`. A *wildcard list* holds dotted paths, in which `*`
//! stands for any text and a leading `!` negates; the first that matches decides.

mod auto_timestamp;
mod chain;
mod code;
mod eval;
mod flatten;
mod json_unroll;
mod lookup;
mod mask;
mod numerify;
mod regex_extract;
mod regex_filter;
mod rename;
mod sampling;
mod serde;
mod serialize;
mod unroll;
mod xml_unroll;

pub use self::auto_timestamp::{AutoTimestamp, DefaultTime, TimePattern};
pub use self::chain::Chain;
pub use self::code::Code;
pub use self::eval::Eval;
pub use self::flatten::Flatten;
pub use self::json_unroll::JsonUnroll;
pub use self::lookup::{InField, Lookup, MatchMode, MatchType, OutField};
pub use self::mask::{Mask, MaskRule};
pub use self::numerify::{Numerify, Rounding};
pub use self::regex_extract::{Extraction, RegexExtract};
pub use self::regex_filter::{RegexEntry, RegexFilter, Regexes};
pub use self::rename::{Rename, Renaming};
pub use self::sampling::{Sampling, SamplingRule};
pub use self::serde::{Serde, SerdeMode};
pub use self::serialize::{Notation, NotationType, Serialize};
pub use self::unroll::Unroll;
pub use self::xml_unroll::XmlUnroll;
