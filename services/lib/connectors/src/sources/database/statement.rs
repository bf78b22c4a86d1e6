//! The user's SQL, and the little that Trawl has to know of its structure.

use std::ops::Range;

use trawl_model::config::DatabaseType::{self, Mysql, Postgres, Sqlite, Sqlserver};

use super::halt;
use crate::Failure;

const QUERY_STARTS: [&str; 5] = ["SELECT", "WITH", "VALUES", "TABLE", "("];
const WRITES: [&str; 5] = ["INSERT", "UPDATE", "DELETE", "MERGE", "INTO"];
/// SQL Server has no read-only transaction, and needs no semicolon before another statement. These words start the
/// statements that change something, and being reserved they are never names.
const SQL_SERVER_CHANGES: &str = "ALTER BACKUP CHECKPOINT COMMIT CREATE DBCC DELETE DENY DISABLE DROP EXEC EXECUTE \
    GRANT INSERT KILL MERGE OPENDATASOURCE OPENQUERY OPENROWSET RECONFIGURE RESTORE REVOKE ROLLBACK SHUTDOWN TRUNCATE \
    UPDATE UPDATETEXT WRITETEXT";

/// A word, a quoted text or a sign. Comments are none.
#[derive(Clone)]
struct Token {
    at: Range<usize>,
    /// How many parentheses are around it.
    depth: usize,
}

#[derive(Clone)]
pub struct Statement {
    pub database: DatabaseType,
    pub is_read_only: bool,
    /// It is one query that writes nothing itself, so that it can be a subquery and be run more than once.
    pub is_query: bool,
    sql: String,
    tokens: Vec<Token>,
}

impl Statement {
    /// With `is_read_only`, refuses all but one query. What that query may call is for the database to refuse.
    pub fn new(sql: String, database: DatabaseType, is_read_only: bool) -> Result<Statement, Failure> {
        let mut this = Statement { tokens: tokens(&sql, database), sql, database, is_read_only, is_query: true };
        while this.tokens.len().checked_sub(1).is_some_and(|last| this.is(last, ";")) {
            this.tokens.pop();
        }
        // Scripts for SQL Server often start with `;WITH`.
        if this.is(0, ";") {
            this.tokens.remove(0);
        }
        let find = |words: &[&'static str]| {
            words.iter().copied().find(|word| (0..this.tokens.len()).any(|at| this.is(at, word)))
        };
        let changes: Vec<_> = SQL_SERVER_CHANGES.split(' ').filter(|_| database == Sqlserver).collect();
        let fault = if this.tokens.is_empty() {
            return Err(halt("the query is empty"));
        } else if find(&[";"]).is_some() {
            Some("has more than one statement".to_owned())
        } else if !QUERY_STARTS.iter().any(|word| this.is(0, word)) {
            let first: String = this.sql[this.tokens[0].at.clone()].chars().take(30).collect();
            Some(format!("starts with {first}, not with SELECT"))
        } else {
            // `INTO OUTFILE` gets past a read-only transaction.
            find(&["INTO"]).or(find(&changes)).map(|word| format!("has {word}"))
        };
        match fault {
            Some(fault) if is_read_only => {
                Err(halt(format!("the query {fault}, which needs `queryValidationEnabled: false`")))
            }
            _ => Ok(Statement { is_query: is_read_only || (fault.is_none() && find(&WRITES).is_none()), ..this }),
        }
    }

    fn word(&self, at: usize) -> &str {
        self.tokens.get(at).map_or("", |token| &self.sql[token.at.clone()])
    }

    fn is(&self, at: usize, word: &str) -> bool {
        self.word(at).eq_ignore_ascii_case(word)
    }

    /// The first place of `word` outside all parentheses.
    fn outermost(&self, word: &str) -> Option<usize> {
        (0..self.tokens.len()).find(|&at| self.tokens[at].depth == 0 && self.is(at, word))
    }

    fn span(&self, tokens: Range<usize>) -> &str {
        let tokens = &self.tokens[tokens];
        tokens.first().zip(tokens.last()).map_or("", |(first, last)| &self.sql[first.at.start..last.at.end])
    }

    /// The text to run by itself.
    pub fn text(&self) -> &str {
        if self.is_query { self.span(0..self.tokens.len()) } else { &self.sql }
    }

    /// What must stay in front of an enclosing query, and the subquery. SQL Server takes neither a `WITH` nor a
    /// bare `ORDER BY` in one.
    pub fn as_subquery(&self) -> (&str, &str) {
        if self.database != Sqlserver {
            return ("", self.text());
        }
        let start = self.outermost("SELECT").filter(|_| self.is(0, "WITH")).unwrap_or(0);
        let is_limited = self.outermost("TOP").or(self.outermost("OFFSET")).is_some();
        let end = self.outermost("ORDER").filter(|&at| !is_limited && at > start).unwrap_or(self.tokens.len());
        (self.span(0..start), self.span(start..end))
    }

    /// Takes a `LIMIT`, `FETCH FIRST` or `TOP` off the query, and returns its count.
    pub fn take_limit(&mut self) -> Option<u64> {
        const ENDINGS: [&[&str]; 3] =
            [&["LIMIT", "#"], &["FETCH", "FIRST", "#", "ROWS", "ONLY"], &["FETCH", "NEXT", "#", "ROWS", "ONLY"]];
        const TOPS: [&[&str]; 2] = [&["TOP", "#"], &["TOP", "(", "#", ")"]];
        let endings = ENDINGS.iter().filter_map(|&words| Some((self.tokens.len().checked_sub(words.len())?, words)));
        let top = self.outermost("TOP").filter(|_| self.database == Sqlserver && self.outermost("UNION").is_none());
        let tops = TOPS.iter().filter_map(|&words| Some((top?, words)));
        let (clause, count) = endings.chain(tops).find_map(|(start, words)| {
            let end = start + words.len();
            let count = self.word(start + words.iter().position(|&word| word == "#")?).parse::<u64>().ok()?;
            let matches = (start..).zip(words).all(|(at, &word)| word == "#" || self.is(at, word));
            (matches && count > 0 && !self.is(end, "PERCENT") && !self.is(end, "WITH")).then_some((start..end, count))
        })?;
        let removed: Vec<_> = self.tokens.drain(clause).collect();
        for Token { at, .. } in removed {
            self.sql.replace_range(at.clone(), &" ".repeat(at.len()));
        }
        Some(count)
    }
}

fn tokens(sql: &str, database: DatabaseType) -> Vec<Token> {
    let (mut tokens, mut start, mut depth) = (Vec::new(), 0, 0_usize);
    while let Some(first) = sql[start..].chars().next() {
        let rest = &sql[start..];
        let skipped = comment(rest, database).or(first.is_whitespace().then(|| first.len_utf8()));
        let length = skipped.or_else(|| quoted(rest, database)).unwrap_or_else(|| {
            let is_in_word = |c: char| c.is_alphanumeric() || "_$@".contains(c);
            // To SQL Server, `1DROP` is two words.
            let is_number = database == Sqlserver && first.is_ascii_digit();
            let end = rest.find(|c: char| if is_number { !c.is_ascii_digit() } else { !is_in_word(c) });
            end.unwrap_or(rest.len()).max(first.len_utf8())
        });
        if skipped.is_none() {
            depth = depth.saturating_sub(usize::from(first == ')'));
            tokens.push(Token { at: start..start + length, depth });
            depth += usize::from(first == '(');
        }
        start += length;
    }
    tokens
}

/// The length of the comment that `sql` starts with.
fn comment(sql: &str, database: DatabaseType) -> Option<usize> {
    let is_to_line_end = match sql.as_bytes() {
        [b'-', b'-', next, ..] if database == Mysql => *next == b' ' || next.is_ascii_control(),
        [b'-', b'-', ..] => true,
        [b'#', ..] => database == Mysql,
        // MySQL runs what is in these.
        [b'/', b'*', b'!', ..] | [b'/', b'*', b'M', b'!', ..] if database == Mysql => return None,
        [b'/', b'*', ..] => {
            let (mut open, mut at) = (1, 2);
            while open > 0 && at < sql.len() {
                match &sql.as_bytes()[at..] {
                    [b'*', b'/', ..] => (open, at) = (open - 1, at + 2),
                    [b'/', b'*', ..] if matches!(database, Postgres | Sqlserver) => (open, at) = (open + 1, at + 2),
                    _ => at += 1,
                }
            }
            return Some(at);
        }
        _ => false,
    };
    let ends_line = |c| c == '\n' || (c == '\r' && matches!(database, Postgres | Sqlserver));
    is_to_line_end.then(|| sql.find(ends_line).unwrap_or(sql.len()))
}

/// The length of the string or quoted name that `sql` starts with.
fn quoted(sql: &str, database: DatabaseType) -> Option<usize> {
    let (mut at, close, has_escapes) = match (sql.as_bytes(), database) {
        (&[quote @ (b'\'' | b'"'), ..], _) => (1, quote, database == Mysql),
        ([b'E' | b'e', b'\'', ..], Postgres) => (2, b'\'', true),
        ([b'`', ..], Mysql | Sqlite) => (1, b'`', false),
        ([b'[', ..], Sqlserver | Sqlite) => (1, b']', false),
        ([b'$', ..], Postgres) => {
            let tag = sql.get(..sql[1..].find(|c: char| !c.is_alphanumeric() && c != '_')? + 2)?;
            let body = sql[tag.len()..].find(tag).filter(|_| tag.ends_with('$'))?;
            return Some(body + 2 * tag.len());
        }
        _ => return None,
    };
    loop {
        match sql.as_bytes()[at..] {
            [b'\\', _, ..] if has_escapes => at += 2,
            [a, b, ..] if a == close && b == close => at += 2,
            [a, ..] if a == close => return Some(at + 1),
            [_, ..] => at += 1,
            [] => return Some(at),
        }
    }
}
