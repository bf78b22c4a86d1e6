//! What every expression finds around it: `C`, `Buffer`, a `Date` in the group's zone, and wide integers.
//!
//! Each `.js` file is a function of `native`, the object of Rust functions that does the real work.

mod bytes;
mod community_id;
mod lookup;
mod natives;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::sync::LazyLock;

use rquickjs::{Ctx, Function};
use serde_json::Value;

use crate::syntax::Names;
use crate::{Env, Expr, Map};

const SOURCES: [&str; 4] =
    [include_str!("integers.js"), include_str!("date.js"), include_str!("buffer.js"), include_str!("c.js")];

pub(crate) fn install(ctx: &Ctx, env: &Env) -> rquickjs::Result<()> {
    let native = natives::object(ctx, env)?;
    SOURCES.into_iter().try_for_each(|source| ctx.eval::<Function, _>(source)?.call((native.clone(),)))
}

/// The members of `C` that a source names and that do not exist.
pub(crate) fn unknown(names: &Names) -> Vec<String> {
    // Asking the library itself leaves no list to keep in step with it.
    static KNOWN: LazyLock<HashSet<String>> = LazyLock::new(|| {
        let listing = "Object.entries(C).flatMap(([group, members]) => \
            [`C.${group}`, ...Object.keys(members).map(name => `C.${group}.${name}`)])";
        let listed = Expr::or_literal(listing).eval(&Env::default(), &Map::new()).ok().flatten().unwrap_or_default();
        listed.as_array().into_iter().flatten().filter_map(Value::as_str).map(str::to_owned).collect()
    });
    names.library.iter().filter(|name| !KNOWN.contains(*name)).cloned().collect()
}
