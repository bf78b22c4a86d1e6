//! Reads the Lake's own Parquet files: skips row groups and rows, and gives each event back as it was stored.

use core::fmt::NumBuffer;
use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type, TimestampMillisecondType};
use arrow_array::{Array, BooleanArray, RecordBatch, StringArray};
use arrow_schema::{ArrowError, DataType, TimeUnit};
use parquet::arrow::arrow_reader::ArrowReaderMetadata;
use parquet::basic::ConvertedType;
use parquet::file::metadata::RowGroupMetaData;
use parquet::file::statistics::Statistics;
use trawl_expr::{Arg, Bounds, Extent};

use crate::answers::Answers;
use crate::json::{self, Field};
use crate::lake::{Column, ColumnType, OVERFLOW, Sieve};

pub struct LakeFile {
    sieve: Sieve,
    /// Those of the sieve's row filter.
    verdicts: Option<Answers<bool>>,
    pub columns: Vec<Column>,
    /// Each column's name as JSON, with its colon.
    labels: Vec<Vec<u8>>,
    overflow: usize,
}

impl LakeFile {
    /// `None` for a file that was not written for a dataset, whose statistics may be inexact.
    pub fn of(metadata: &ArrowReaderMetadata, sieve: &Sieve) -> Option<LakeFile> {
        metadata.metadata().file_metadata().created_by().filter(|writer| writer.starts_with("trawl "))?;
        let fields = metadata.schema().fields().iter().zip(metadata.parquet_schema().columns());
        let columns = fields.map(|(field, leaf)| {
            let kind = match field.data_type() {
                DataType::Boolean => ColumnType::Boolean,
                DataType::Float64 => ColumnType::Number,
                DataType::Int64 => ColumnType::Integer,
                DataType::Utf8 if leaf.converted_type() == ConvertedType::JSON => ColumnType::Json,
                DataType::Utf8 => ColumnType::Text,
                DataType::Timestamp(TimeUnit::Millisecond, _) => ColumnType::Time,
                _ => return None,
            };
            Some((field.name().clone(), kind))
        });
        let columns: Vec<Column> = columns.collect::<Option<_>>()?;
        let overflow = columns.iter().position(|(name, kind)| name == OVERFLOW && *kind == ColumnType::Json)?;
        let labels = columns.iter().map(|(name, _)| json::build(|out| json::write_label(name, out)).into()).collect();
        let verdicts = sieve.row_filter().map(Answers::new);
        Some(LakeFile { sieve: sieve.clone(), verdicts, columns, labels, overflow })
    }

    /// False only if the group's statistics show that none of its events is wanted.
    pub fn may_keep(&self, group: &RowGroupMetaData) -> bool {
        let nulls = |index: usize| group.column(index).statistics().and_then(Statistics::null_count_opt);
        let rows = Some(group.num_rows() as u64);
        let mut bounds = Bounds { complete: nulls(self.overflow) == rows, ..Bounds::default() };
        for (index, (name, kind)) in self.columns.iter().enumerate().filter(|(index, _)| *index != self.overflow) {
            // Where a column is null, the field may be in the overflow.
            let mut extent = if nulls(index) == Some(0) { Extent::default() } else { bounds.unlisted() };
            if nulls(index) != rows && widen(&mut extent, *kind, group.column(index).statistics()).is_none() {
                extent.unknown = true;
            }
            bounds.fields.insert(name.clone(), extent);
        }
        self.sieve.may_keep(bounds)
    }

    /// Appends each row that may be wanted to `text`.
    pub fn write(
        &mut self,
        batch: &RecordBatch,
        text: &mut Vec<u8>,
        records: &mut Vec<Range<u32>>,
    ) -> Result<(), ArrowError> {
        let arrays = batch.columns().iter().zip(&self.columns).enumerate();
        let filled = arrays.filter(|(index, (array, _))| *index != self.overflow && array.null_count() < array.len());
        let columns: Vec<_> =
            filled.map(|(index, (array, (_, kind)))| (index, Cells::of(array.as_ref(), *kind))).collect();
        let overflow = batch.column(self.overflow).as_string::<i32>();

        let mut filter = self.sieve.row_filter().map(|filter| {
            let cells = |name: &String| {
                columns.iter().find(|(index, _)| self.columns[*index].0 == *name).map(|(_, cells)| cells)
            };
            (filter.bind(&self.sieve.env), filter.fields().iter().map(cells).collect::<Vec<_>>())
        });
        let (mut args, mut digits) = (Vec::new(), NumBuffer::new());
        for row in 0..batch.num_rows() {
            if let Some(((filter, read), verdicts)) = filter.as_mut().zip(self.verdicts.as_mut()) {
                args.clear();
                let absent = overflow.is_null(row).then_some(Arg::Undefined);
                args.extend(read.iter().map_while(|cells| match cells.filter(|cells| cells.has(row)) {
                    Some(cells) => cells.arg(row),
                    None => absent,
                }));
                if args.len() == read.len() && verdicts.get_for(&args, || filter.test(&args).ok()) == Some(false) {
                    continue;
                }
            }
            let start = text.len();
            for (index, cells) in columns.iter().filter(|(_, cells)| cells.has(row)) {
                text.push(b',');
                text.extend_from_slice(&self.labels[*index]);
                cells.write(row, &mut digits, text);
            }
            let others = overflow.is_valid(row).then(|| overflow.value(row).strip_circumfix('{', '}'));
            if let Some(members) = others.flatten().filter(|members| !members.is_empty()) {
                text.push(b',');
                text.extend_from_slice(members.as_bytes());
            }
            match text.get_mut(start) {
                Some(first) => *first = b'{',
                None => text.push(b'{'),
            }
            text.push(b'}');
            let end =
                u32::try_from(text.len()).map_err(|_| ArrowError::MemoryError("its rows are too large".into()))?;
            records.push(start as u32..end);
        }
        Ok(())
    }
}

/// Makes room for a column chunk's values. `None` if its statistics do not bound them.
fn widen(extent: &mut Extent, kind: ColumnType, statistics: Option<&Statistics>) -> Option<()> {
    match (kind, statistics?) {
        (ColumnType::Number, Statistics::Double(of)) => {
            [of.min_opt()?, of.max_opt()?].into_iter().for_each(|number| extent.add_number(*number));
        }
        (ColumnType::Integer | ColumnType::Time, Statistics::Int64(of)) => {
            let unit = if kind == ColumnType::Time { 1000.0 } else { 1.0 };
            [of.min_opt()?, of.max_opt()?].into_iter().for_each(|number| extent.add_number(*number as f64 / unit));
        }
        (ColumnType::Text, Statistics::ByteArray(of)) => {
            extent.add_text(of.min_opt()?.as_utf8().ok()?);
            extent.add_text(of.max_opt()?.as_utf8().ok()?);
        }
        _ => return None,
    }
    Some(())
}

/// One column of a batch.
struct Cells<'a> {
    /// The array, if it has nulls.
    sparse: Option<&'a dyn Array>,
    values: Values<'a>,
}

enum Values<'a> {
    Boolean(&'a BooleanArray),
    Number(&'a [f64]),
    Integer(&'a [i64]),
    Time(&'a [i64]),
    Text(&'a StringArray),
    Json(&'a StringArray),
}

impl<'a> Cells<'a> {
    fn of(array: &'a dyn Array, kind: ColumnType) -> Self {
        let values = match kind {
            ColumnType::Boolean => Values::Boolean(array.as_boolean()),
            ColumnType::Number => Values::Number(array.as_primitive::<Float64Type>().values()),
            ColumnType::Integer => Values::Integer(array.as_primitive::<Int64Type>().values()),
            ColumnType::Time => Values::Time(array.as_primitive::<TimestampMillisecondType>().values()),
            ColumnType::Text => Values::Text(array.as_string()),
            ColumnType::Json => Values::Json(array.as_string()),
        };
        Cells { sparse: (array.null_count() > 0).then_some(array), values }
    }

    #[inline]
    fn has(&self, row: usize) -> bool {
        self.sparse.is_none_or(|array| array.is_valid(row))
    }

    /// `None` for a number that expressions must see as its digits.
    #[inline]
    fn arg(&self, row: usize) -> Option<Arg<'a>> {
        let exact = |number: f64| (number.abs() < 1e15).then_some(Arg::Number(number));
        match self.values {
            Values::Boolean(values) => Some(Arg::Bool(values.value(row))),
            Values::Number(values) => exact(values[row]),
            Values::Integer(values) => exact(values[row] as f64),
            Values::Time(values) => exact(values[row] as f64 / 1000.0),
            Values::Text(values) => Some(Arg::Str(values.value(row))),
            Values::Json(values) => Some(Arg::Json(values.value(row))),
        }
    }

    #[inline]
    fn write(&self, row: usize, digits: &mut NumBuffer<i64>, out: &mut Vec<u8>) {
        let mut integer = |integer: i64| Field::Json(integer.format_into(digits)).write(out);
        match self.values {
            Values::Integer(values) => integer(values[row]),
            Values::Number(values) => match values[row] {
                whole if whole.abs() <= (1_u64 << 53) as f64 && (whole as i64 as f64).to_bits() == whole.to_bits() => {
                    integer(whole as i64)
                }
                // Writing to a vector cannot fail.
                number => _ = serde_json::to_writer(out, &number),
            },
            Values::Boolean(values) => out.extend_from_slice(if values.value(row) { b"true" } else { b"false" }),
            Values::Time(values) => Field::Time(values[row]).write(out),
            Values::Text(values) => json::write_string(values.value(row), out),
            Values::Json(values) => out.extend_from_slice(values.value(row).as_bytes()),
        }
    }
}
