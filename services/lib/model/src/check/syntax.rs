//! Compiles each piece of text in the language that its field is written in.

use jiff::tz::TimeZone;
use serde::de::IgnoredAny;
use trawl_expr::{Expr, JsRegex};

use super::Report;
use crate::path::{self, Part};
use crate::schema::{Site, Syntax};
use crate::time;

/// Any instant will do to see whether a relative time can be read.
pub const SOME_TIME_MS: i64 = 1_750_000_000_000;

pub fn check(site: &Site, report: &mut Report<'_>) {
    let text = site.text.as_str();
    let fault = match site.syntax {
        Syntax::Expression => Expr::compile(text).err().map(|why| format!("is not a JavaScript expression: {why}")),
        Syntax::Script => Expr::statements(text).err().map(|why| format!("is not JavaScript: {why}")),
        Syntax::Regex => JsRegex::parse(text).err().map(|why| format!("is not a /regex/: {why}")),
        Syntax::Json => serde_json::from_str::<IgnoredAny>(text).err().map(|why| format!("is not JSON: {why}")),
        Syntax::Path => path(text).err(),
        Syntax::Time => time::resolve(text, SOME_TIME_MS, &TimeZone::UTC).err().map(|why| why.to_string()),
        Syntax::Zone => trawl_expr::time::zone(text.trim(), &TimeZone::UTC).err().map(|why| why.to_string()),
        Syntax::Cron => cron(text).err(),
        Syntax::FieldValue | Syntax::Request => {
            // Text that does not parse is legal here, but one that opens with a quote was meant as code.
            if text.starts_with(['`', '\'', '"'])
                && let Err(why) = Expr::compile(text)
            {
                report.warning(&site.path, format!("is used as literal text, since it does not parse: {why}"));
            }
            None
        }
        Syntax::Plain | Syntax::Prose | Syntax::Shell | Syntax::Encoding | Syntax::Character | Syntax::Id(_) => None,
    };
    if let Some(fault) = fault {
        report.error(&site.path, fault);
    }
    if site.syntax == Syntax::Request && text.contains("${") && !text.contains('`') {
        report.warning(&site.path, "`${…}` is used as it stands: put the value in backticks to have it filled in");
    }
    if site.secrecy.is_some() && (text == "REDACTED" || has_blank(text)) {
        report.warning(&site.path, "holds a template's stand-in for a value, which would be sent as it stands");
    }
    let code = if site.syntax == Syntax::Script { Expr::statements(text).ok() } else { site.expression() };
    for function in code.iter().flat_map(Expr::unknown_functions) {
        report.warning(&site.path, format!("this version has no `{function}`, so the call gives undefined"));
    }
}

/// Whether the text has something like `<YOUR TOKEN HERE>`.
fn has_blank(text: &str) -> bool {
    let is_blank = |word: &str| word.len() > 3 && word.chars().all(|c| c.is_ascii_uppercase() || c == ' ' || c == '_');
    !text.contains("</")
        && text.split('<').skip(1).any(|rest| rest.split_once('>').is_some_and(|(word, _)| is_blank(word)))
}

fn cron(text: &str) -> Result<(), String> {
    let schedule = time::cron(text).map_err(|why| why.to_string())?;
    let start = jiff::Timestamp::UNIX_EPOCH.to_zoned_datetime(TimeZone::UTC);
    schedule.find_next_occurrence(&start, true).map(drop).map_err(|_| format!("`{text}` names a day that never comes"))
}

fn path(text: &str) -> Result<(), String> {
    for part in path::parts(text)? {
        if let Part::Constant(code) = part {
            Expr::compile(code).map_err(|why| format!("has a `${{…}}` that does not parse: {why}"))?;
        }
    }
    Ok(())
}
