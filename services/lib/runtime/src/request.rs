//! The conventions that every public request follows.

use std::fmt::Display;
use std::str::FromStr;

use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};

/// The group of a request that names none.
pub const DEFAULT_GROUP: &str = "default";

/// INVALID_ARGUMENT, with the field named in the message and in the error's details.
pub fn invalid(field: &str, why: impl Display) -> Status {
    let details = ErrorDetails::with_bad_request_violation(field, why.to_string());
    Status::with_error_details(Code::InvalidArgument, format!("{field}: {why}"), details)
}

/// A request's worker group. The name is also a folder of the artifact store.
pub fn group(name: &str) -> Result<&str, Status> {
    let plain = name.len() <= 64 && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
    match name {
        "" => Ok(DEFAULT_GROUP),
        _ if plain => Ok(name),
        _ => Err(invalid("group", "use at most 64 letters, digits, `_` and `-`")),
    }
}

/// A field that must be given, and be of a reasonable length.
pub fn required<'a>(field: &str, value: &'a str) -> Result<&'a str, Status> {
    match value.len() {
        0 => Err(invalid(field, "is required")),
        1..=512 => Ok(value),
        _ => Err(invalid(field, "is longer than 512 bytes")),
    }
}

/// The most entries that a page holds.
pub const FULL_PAGE: u32 = 1000;

/// For a client, the first `limit` entries of a listing. `fetch` takes a page's token, and gives its entries and the next token.
pub async fn pages<T, F>(limit: usize, fetch: impl Fn(String) -> F) -> Result<Vec<T>, Status>
where
    F: Future<Output = Result<(Vec<T>, String), Status>>,
{
    let (mut entries, mut token) = fetch(String::new()).await?;
    while !token.is_empty() && entries.len() < limit {
        let (more, next) = fetch(token).await?;
        entries.extend(more);
        token = next;
    }
    entries.truncate(limit);
    Ok(entries)
}

/// The number of entries on a page.
pub fn page_size(asked: u32) -> usize {
    if asked == 0 { 100 } else { asked.min(FULL_PAGE) as usize }
}

/// Where a page starts. `None` is the first page.
pub fn page_token<T: FromStr>(token: &str) -> Result<Option<T>, Status> {
    let parse = || token.parse().map_err(|_| invalid("page_token", "is not a token that this call returned"));
    (!token.is_empty()).then(parse).transpose()
}

/// Cuts rows fetched with a limit of `size + 1` down to a page, and returns the token of the next.
pub fn end_page<T>(rows: &mut Vec<T>, size: usize, token: impl Fn(&T) -> String) -> String {
    let more = rows.len() > size;
    rows.truncate(size);
    rows.last().filter(|_| more).map_or_default(token)
}
