//! Encodes a table's columns and writes them, keeping what the footer will need.

use std::io;

use foldhash::HashMap;

use super::column::{Column, Object, Values};
use super::kind::Kind;
use super::levels::Levels;
use super::page::{self, Pages, Summary};
use crate::cores;
use crate::files::Target;

/// The name that the format gives to a list's only child.
pub(super) const ELEMENT: &str = "element";

pub(super) struct RowGroup {
    pub rows: u32,
    pub root: Node,
}

/// One field of a row group.
pub(super) enum Node {
    Leaf(Box<Chunk>),
    /// An object, a list, or a field of no type yet. Its levels are those of any column that joins it later.
    Branch {
        packed_levels: Vec<u8>,
        children: HashMap<String, Node>,
    },
}

/// A column chunk.
pub(super) struct Chunk {
    /// Empty once they are written.
    pages: Vec<Vec<u8>>,
    pub offset: u64,
    pub summary: Summary,
}

impl Chunk {
    pub fn encode(kind: &Kind, values: &Values, levels: &Levels) -> io::Result<Chunk> {
        let Pages { pages, summary } = page::encode(kind, values, levels)?;
        Ok(Chunk { pages, offset: 0, summary })
    }

    pub fn write(&mut self, target: &mut Target<'_>) -> io::Result<()> {
        self.offset = target.position();
        self.pages.drain(..).try_for_each(|page| target.write(&page))
    }
}

impl RowGroup {
    /// Writes the rows of `table` as the type `kind`, which must hold all their values.
    pub fn write(table: Object, kind: &Kind, target: &mut Target<'_>) -> io::Result<RowGroup> {
        let rows = table.count;
        let mut root = encode_object(table, kind, &Levels::of_rows(rows))?;
        root.write(kind, target)?;
        Ok(RowGroup { rows, root })
    }
}

impl Node {
    fn branch(levels: &Levels, children: impl IntoIterator<Item = io::Result<(String, Node)>>) -> io::Result<Node> {
        Ok(Node::Branch { packed_levels: levels.pack()?, children: children.into_iter().collect::<io::Result<_>>()? })
    }

    /// Writes the leaves in the schema's order.
    fn write(&mut self, kind: &Kind, target: &mut Target<'_>) -> io::Result<()> {
        match self {
            Node::Leaf(chunk) => chunk.write(target),
            Node::Branch { children, .. } => children_of(kind)
                .into_iter()
                .try_for_each(|(name, kind)| children.get_mut(name).map_or(Ok(()), |child| child.write(kind, target))),
        }
    }
}

pub(super) fn children_of(kind: &Kind) -> Vec<(&str, &Kind)> {
    match kind {
        Kind::Object(members) => members.iter().map(|(name, kind)| (name.as_str(), kind)).collect(),
        Kind::List(element) => vec![(ELEMENT, element)],
        _ => Vec::new(),
    }
}

fn encode_object(object: Object, kind: &Kind, levels: &Levels) -> io::Result<Node> {
    let mut columns: HashMap<_, _> = object.keys.names().zip(object.members).collect();
    let with_column = |(name, kind)| {
        let column = columns.remove(name).unwrap_or_default();
        (column.bytes(), name, kind, column)
    };
    let mut members: Vec<_> = children_of(kind).into_iter().map(with_column).collect();
    // The largest first, so that the cores finish together.
    members.sort_by_key(|(bytes, ..)| std::cmp::Reverse(*bytes));
    let bytes = members.iter().map(|(bytes, ..)| bytes).sum();
    let encode = |(_, name, kind, column): (_, &str, _, _)| Ok((name.to_owned(), encode_column(column, kind, levels)?));
    Node::branch(levels, cores::map(members, bytes, encode))
}

fn encode_column(mut column: Column, kind: &Kind, parent: &Levels) -> io::Result<Node> {
    column.values.widen(kind);
    let levels = parent.of_optional(&column);
    match (column.values, kind) {
        (_, Kind::Null) => Node::branch(&levels, []),
        (Values::Object(object), _) => encode_object(*object, kind, &levels),
        (Values::List(list), Kind::List(element)) => {
            let element = encode_column(list.elements, element, &levels.of_repeated(&list.lengths))?;
            Node::branch(&levels, [Ok((ELEMENT.to_owned(), element))])
        }
        (values, _) => Ok(Node::Leaf(Box::new(Chunk::encode(kind, &values, &levels)?))),
    }
}
