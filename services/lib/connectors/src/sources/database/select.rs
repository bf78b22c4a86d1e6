//! The user's query inside one of Trawl's, which narrows and orders it. Values are always parameters.

use trawl_engine::tracking::column::{Ahead, Key, Span};
use trawl_model::config::DatabaseType;

use super::statement::Statement;

/// What a column of the user's query must satisfy.
#[derive(Clone)]
pub enum Test {
    Above(Key),
    UpTo(Key),
    UpToOrNull(Key),
    Null,
    NotNull,
}

impl Test {
    /// Adds its parameter to `keys`.
    fn to_sql<'a>(&'a self, name: &str, spelling: &impl Spelling, keys: &mut Vec<&'a Key>) -> String {
        let column = spelling.column(name);
        let mut bind = |key| {
            keys.push(key);
            spelling.parameter(keys.len(), name, key)
        };
        match self {
            Test::Above(key) => format!("{column} > {}", bind(key)),
            Test::UpTo(key) => format!("{column} <= {}", bind(key)),
            Test::UpToOrNull(key) => format!("{column} <= {} OR {column} IS NULL", bind(key)),
            Test::Null => format!("{column} IS NULL"),
            Test::NotNull => format!("{column} IS NOT NULL"),
        }
    }
}

/// How a database spells the parts of Trawl's query, in which the user's is named `q`.
pub trait Spelling {
    fn column(&self, name: &str) -> String;

    /// The parameter `number`, counted from 1, with which `column` is compared.
    fn parameter(&self, number: usize, column: &str, key: &Key) -> String;

    /// What is selected, and what follows the name `q`.
    fn lists(&self) -> Option<(String, String)> {
        None
    }
}

#[derive(Clone)]
pub struct Select {
    pub statement: Statement,
    /// A row must pass one test of each list.
    tests: Vec<Vec<(String, Test)>>,
    /// The column whose value the reader wants to know of each row.
    pub key_column: Option<String>,
    direction: Option<&'static str>,
    /// Gives just the row after so many others.
    only: Option<u64>,
}

impl Select {
    pub fn of(statement: Statement) -> Select {
        Select { statement, tests: Vec::new(), key_column: None, direction: None, only: None }
    }

    pub fn with(mut self, column: &str, test: Option<Test>) -> Select {
        self.tests.extend(test.map(|test| vec![(column.to_owned(), test)]));
        self
    }

    pub fn within(self, span: Option<&Span>) -> Select {
        let Some(Span { column, above, up_to }) = span else { return self };
        let upper = if above.is_none() { Test::UpToOrNull } else { Test::UpTo };
        self.with(column, above.clone().map(Test::Above)).with(column, up_to.clone().map(upper))
    }

    /// Leaves out the rows that a cancelled job delivered, as it tracked `column`.
    pub fn without(mut self, column: &str, Ahead { span, through }: &Ahead) -> Select {
        let mut ways = vec![(column.to_owned(), Test::Above(through.clone()))];
        let outside = [span.above.clone().map(Test::UpToOrNull), span.up_to.clone().map(Test::Above)];
        ways.extend(outside.into_iter().flatten().map(|test| (span.column.clone(), test)));
        self.tests.push(ways);
        self
    }

    /// The rows that have a value in `column`, lowest first.
    pub fn rising(self, column: &str) -> Select {
        Select { key_column: Some(column.into()), direction: Some("ASC"), ..self.with(column, Some(Test::NotNull)) }
    }

    /// The row with the `rank`th lowest value, counted from 1.
    pub fn ranked(self, column: &str, rank: u64) -> Select {
        Select { only: Some(rank - 1), ..self.rising(column) }
    }

    pub fn highest(self, column: &str) -> Select {
        Select { direction: Some("DESC"), ..self.ranked(column, 1) }
    }

    /// The SQL and its parameters.
    pub fn to_sql(&self, spelling: &impl Spelling) -> (String, Vec<&Key>) {
        let lists = spelling.lists();
        if self.tests.is_empty() && lists.is_none() {
            return (self.statement.text().to_owned(), Vec::new());
        }
        let ((before, query), (list, names)) = (self.statement.as_subquery(), lists.unwrap_or(("*".into(), "".into())));
        let (mut sql, mut keys) = (format!("{before} SELECT {list} FROM ({query}) AS q{names}"), Vec::new());
        for (index, ways) in self.tests.iter().enumerate() {
            let ways: Vec<_> = ways.iter().map(|(name, test)| test.to_sql(name, spelling, &mut keys)).collect();
            sql += &format!(" {} ({})", if index == 0 { "WHERE" } else { "AND" }, ways.join(" OR "));
        }
        if let Some((name, direction)) = self.key_column.as_ref().zip(self.direction) {
            sql += &format!(" ORDER BY {} {direction}", spelling.column(name));
        }
        if let Some(skipped) = self.only {
            sql += &match self.statement.database {
                DatabaseType::Sqlserver => format!(" OFFSET {skipped} ROWS FETCH NEXT 1 ROWS ONLY"),
                _ => format!(" LIMIT 1 OFFSET {skipped}"),
            };
        }
        (sql, keys)
    }
}

/// A column of `q`, quoted so that any name stays a name.
pub fn quote(name: &str, open: char, close: char) -> String {
    format!("q.{open}{}{close}", name.replace(close, &format!("{close}{close}")))
}
