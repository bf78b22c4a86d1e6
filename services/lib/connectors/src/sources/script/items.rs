//! Makes an item of each line that a discover script prints.

use async_trait::async_trait;
use bytes::Bytes;
use trawl_expr::{Env, Expr, Map};

use crate::process::Sink;
use crate::{Failure, Found, Item};

/// The field of an item that holds its line.
pub const FIELD: &str = "source";
/// The line becomes an environment variable, for which Linux allows twice this.
const MAX_LINE_BYTES: usize = 64 << 10;

pub struct Items<'a> {
    found: &'a mut dyn Found,
    filter: Option<&'a Expr>,
    env: &'a Env,
    line: Vec<u8>,
}

impl<'a> Items<'a> {
    pub fn new(found: &'a mut dyn Found, filter: Option<&'a Expr>, env: &'a Env) -> Self {
        Self { found, filter, env, line: Vec::new() }
    }

    /// Takes what has come since the last line break for a whole line.
    pub async fn end_line(&mut self) -> Result<(), Failure> {
        let line = String::from_utf8(std::mem::take(&mut self.line)).ok().filter(|line| !line.contains('\0'));
        let line =
            line.ok_or_else(|| Failure::permanent("the discover script printed a line that is not UTF-8 text"))?;
        let line = line.trim_start_matches('\u{feff}').trim();
        let fields = Map::from_iter([(FIELD.to_owned(), line.into())]);
        if line.is_empty() || self.filter.is_some_and(|filter| !filter.may_hold(self.env, &fields)) {
            return Ok(());
        }
        self.found.push(Item { fields, object: None }).await
    }
}

#[async_trait]
impl Sink for Items<'_> {
    async fn take(&mut self, piece: Bytes) -> Result<(), Failure> {
        for part in piece.split_inclusive(|&byte| byte == b'\n') {
            self.line.extend_from_slice(part);
            if self.line.len() > MAX_LINE_BYTES {
                return Err(Failure::permanent("the discover script printed a line that is over the limit of 64 KiB"));
            }
            if part.ends_with(b"\n") {
                self.end_line().await?;
            }
        }
        Ok(())
    }
}
