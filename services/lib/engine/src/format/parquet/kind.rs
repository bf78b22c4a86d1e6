//! The type of a column, and how it widens so that every value fits.

use indexmap::IndexMap;

use super::typed::Declared;

/// An object with more member names than this is a map rather than a record, and is kept as JSON.
pub(super) const MAX_MEMBERS: usize = 200;

/// Past this many leaf columns, the widest nested fields are kept as JSON.
pub(super) const MAX_LEAVES: usize = 2000;

pub(super) type Members = IndexMap<String, Kind>;

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) enum Kind {
    /// No value yet.
    #[default]
    Null,
    Bool,
    /// Integers that a double also holds exactly.
    Int,
    /// Integers of which some would change as a double.
    WideInt,
    Float,
    Time,
    Declared(Declared),
    Text,
    /// JSON text: whatever has no other type in common.
    Json,
    Object(Members),
    List(Box<Kind>),
}

impl Kind {
    /// Widens this type to hold the values of `other` too.
    pub fn widen(&mut self, other: Kind) {
        match (&mut *self, other) {
            (_, Kind::Null) | (Kind::WideInt | Kind::Float, Kind::Int) => {}
            (Kind::Null, other) | (Kind::Int, other @ (Kind::WideInt | Kind::Float)) => *self = other,
            (Kind::List(element), Kind::List(other)) => element.widen(*other),
            (Kind::Object(members), Kind::Object(others)) => {
                widen_members(members, others);
                if members.len() > MAX_MEMBERS {
                    *self = Kind::Json;
                }
            }
            (Kind::Declared(own), Kind::Declared(other)) if let Some(wider) = own.widened(other) => *own = wider,
            (this, other) if *this == other => {}
            _ => *self = Kind::Json,
        }
    }

    /// Widens the type of a whole row, which stays an object whatever it holds.
    pub fn widen_row(&mut self, row: Kind) {
        match (&mut *self, row) {
            (Kind::Object(members), Kind::Object(others)) => widen_members(members, others),
            (_, row) => *self = row,
        }
        while self.leaves() > MAX_LEAVES
            && let Kind::Object(members) = self
            && let Some(widest) = members.values_mut().max_by_key(|member| member.leaves())
        {
            *widest = Kind::Json;
        }
        self.lead_with_values();
    }

    fn leaves(&self) -> usize {
        match self {
            Kind::Object(members) => members.values().map(Kind::leaves).sum::<usize>().max(1),
            Kind::List(element) => element.leaves(),
            _ => 1,
        }
    }

    /// Whether some leaf's type is known.
    pub fn has_values(&self) -> bool {
        match self {
            Kind::Null => false,
            Kind::Object(members) => members.values().any(Kind::has_values),
            Kind::List(element) => element.has_values(),
            _ => true,
        }
    }

    /// Puts a leaf of known type first. The others are written at the end of the file, and Hadoop's
    /// readers take the place of the first column for the place of the row group.
    fn lead_with_values(&mut self) {
        match self {
            Kind::Object(members) => {
                if let Some(first) = members.values().position(Kind::has_values) {
                    members.move_index(first, 0);
                    members[0].lead_with_values();
                }
            }
            Kind::List(element) => element.lead_with_values(),
            _ => {}
        }
    }

    /// As much of `wider` as a file can declare once it holds row groups of this type.
    pub fn extended(&self, wider: &Kind) -> Kind {
        match (self, wider) {
            (Kind::Null, _) | (Kind::Int, Kind::WideInt) => wider.clone(),
            (Kind::Declared(own), Kind::Declared(other)) if own.scale == other.scale => wider.clone(),
            (Kind::List(element), Kind::List(wider)) => Kind::List(Box::new(element.extended(wider))),
            (Kind::Object(members), Kind::Object(wider)) => {
                let extend = |(name, wider): (&String, &Kind)| {
                    (name.clone(), members.get(name).unwrap_or(&Kind::Null).extended(wider))
                };
                Kind::Object(wider.iter().map(extend).collect())
            }
            _ => self.clone(),
        }
    }
}

fn widen_members(members: &mut Members, others: Members) {
    for (name, other) in others {
        members.entry(name).or_default().widen(other);
    }
}
