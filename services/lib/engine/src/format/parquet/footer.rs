//! Ends a file: writes the columns that its row groups lack, then the schema and the index of chunks.

use std::io;
use std::sync::Arc;

use parquet::basic::{CompressionCodec, Encoding, LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::errors::Result;
use parquet::file::metadata::{
    ColumnChunkMetaData, FileMetaData, ParquetMetaData, ParquetMetaDataWriter, RowGroupMetaData,
};
use parquet::schema::types::{ColumnDescPtr, SchemaDescPtr, SchemaDescriptor, Type, TypePtr};

use super::column::Values;
use super::kind::Kind;
use super::levels::Levels;
use super::row_group::{Chunk, Node, RowGroup, children_of};
use super::strings::Strings;
use crate::files::Target;

const CREATED_BY: &str = concat!("trawl version ", env!("CARGO_PKG_VERSION"));

/// `row` must extend the type of each of `groups`.
pub(super) fn write(groups: Vec<RowGroup>, row: &Kind, target: &mut Target<'_>) -> io::Result<()> {
    // No reader opens a file without a column.
    let placeholder = Kind::Object([("_raw".to_owned(), Kind::Null)].into());
    let row = if children_of(row).is_empty() { &placeholder } else { row };
    let root = Type::group_type_builder("schema").with_fields(fields(row)?).build()?;
    let schema = Arc::new(SchemaDescriptor::new(Arc::new(root)));

    let mut described = Vec::new();
    for (ordinal, group) in groups.into_iter().enumerate() {
        let mut leaves = Leaves { schema: &schema, target, chunks: Vec::new() };
        leaves.collect(row, Some(group.root), &[])?;
        let chunks = leaves.chunks;
        let metadata = RowGroupMetaData::builder(schema.clone())
            .set_num_rows(group.rows.into())
            .set_ordinal(ordinal as i32)
            .set_total_byte_size(chunks.iter().map(ColumnChunkMetaData::uncompressed_size).sum())
            .set_file_offset(chunks[0].byte_range().0 as i64)
            .set_column_metadata(chunks);
        described.push(metadata.build()?);
    }

    let rows = described.iter().map(RowGroupMetaData::num_rows).sum();
    let file = FileMetaData::new(1, rows, Some(CREATED_BY.to_owned()), None, schema, None);
    let mut footer = Vec::new();
    ParquetMetaDataWriter::new(&mut footer, &ParquetMetaData::new(file, described)).finish()?;
    target.write(&footer)
}

fn fields(parent: &Kind) -> Result<Vec<TypePtr>> {
    children_of(parent).into_iter().map(|(name, kind)| field(name, kind).map(Arc::new)).collect()
}

fn field(name: &str, kind: &Kind) -> Result<Type> {
    let group = Type::group_type_builder(name).with_repetition(Repetition::OPTIONAL);
    let (physical, logical) = match kind {
        Kind::Object(members) if !members.is_empty() => return group.with_fields(fields(kind)?).build(),
        Kind::List(_) => {
            let list = Type::group_type_builder("list").with_repetition(Repetition::REPEATED);
            let list = Arc::new(list.with_fields(fields(kind)?).build()?);
            return group.with_logical_type(Some(LogicalType::List)).with_fields(vec![list]).build();
        }
        Kind::Null => (Physical::INT32, Some(LogicalType::Unknown)),
        Kind::Bool => (Physical::BOOLEAN, None),
        Kind::Int | Kind::WideInt => (Physical::INT64, None),
        Kind::Float => (Physical::DOUBLE, None),
        Kind::Time => (Physical::INT64, Some(LogicalType::timestamp(true, TimeUnit::MILLIS))),
        Kind::Declared(declared) => return declared.field(name),
        Kind::Text => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
        // A struct must have a member, so objects that were all empty are JSON too.
        Kind::Json | Kind::Object(_) => (Physical::BYTE_ARRAY, Some(LogicalType::Json)),
    };
    Type::primitive_type_builder(name, physical)
        .with_repetition(Repetition::OPTIONAL)
        .with_logical_type(logical)
        .build()
}

/// Gathers one row group's chunks in the schema's order.
struct Leaves<'a, 'b> {
    schema: &'a SchemaDescPtr,
    target: &'a mut Target<'b>,
    chunks: Vec<ColumnChunkMetaData>,
}

impl Leaves<'_, '_> {
    /// `inherited` holds the levels of the nearest ancestor that the row group has.
    fn collect(&mut self, kind: &Kind, node: Option<Node>, inherited: &[u8]) -> io::Result<()> {
        let (own_levels, mut nodes) = match node {
            Some(Node::Leaf(chunk)) => return self.describe(*chunk),
            Some(Node::Branch { packed_levels, children }) => (Some(packed_levels), children),
            None => Default::default(),
        };
        let levels = own_levels.as_deref().unwrap_or(inherited);
        match children_of(kind) {
            children if children.is_empty() => self.write_missing(kind, levels),
            children => {
                children.into_iter().try_for_each(|(name, kind)| self.collect(kind, nodes.remove(name), levels))
            }
        }
    }

    fn next_column(&self) -> ColumnDescPtr {
        self.schema.column(self.chunks.len())
    }

    /// Writes a column whose type was not known when the row group was: it holds only nulls, or empty objects.
    fn write_missing(&mut self, kind: &Kind, packed_levels: &[u8]) -> io::Result<()> {
        let column = self.next_column();
        let levels = Levels::unpack(packed_levels, column.max_def_level() as u8, column.max_rep_level() as u8)?;
        let mut values = Values::Null;
        values.widen(kind);
        if let Kind::Object(_) = kind {
            let mut objects = Strings::default();
            (0..levels.values()).for_each(|_| objects.push(b"{}"));
            values = Values::Json(objects);
        }
        let mut chunk = Chunk::encode(kind, &values, &levels)?;
        chunk.write(self.target)?;
        self.describe(chunk)
    }

    fn describe(&mut self, chunk: Chunk) -> io::Result<()> {
        let (offset, summary) = (chunk.offset as i64, chunk.summary);
        let has_dictionary = summary.dictionary_bytes > 0;
        let mut encodings = vec![Encoding::PLAIN, Encoding::RLE];
        encodings.extend(has_dictionary.then_some(Encoding::RLE_DICTIONARY));
        let metadata = ColumnChunkMetaData::builder(self.next_column())
            .set_compression_codec(CompressionCodec::ZSTD)
            .set_encodings(encodings)
            .set_num_values(summary.entries as i64)
            .set_total_compressed_size(summary.compressed_bytes as i64)
            .set_total_uncompressed_size(summary.uncompressed_bytes as i64)
            .set_dictionary_page_offset(has_dictionary.then_some(offset))
            .set_data_page_offset(offset + summary.dictionary_bytes as i64)
            .set_statistics(summary.statistics);
        self.chunks.push(metadata.build()?);
        Ok(())
    }
}
