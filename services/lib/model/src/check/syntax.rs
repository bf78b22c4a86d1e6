//! Compiles each piece of text in the language that its field is written in.

use std::sync::LazyLock;

use jiff::tz::TimeZone;
use regex::{Captures, Regex};
use serde::de::IgnoredAny;
use trawl_expr::{Expr, JsRegex, Script};

use super::Report;
use crate::schema::{Site, Syntax};
use crate::time;

/// Any instant will do to see whether a relative time can be read.
pub const SOME_TIME_MS: i64 = 1_750_000_000_000;
const PATH_TIME_CODES: &str = "YymBbedjHIMSs%";

pub fn check(site: &Site, report: &mut Report<'_>) {
    let text = site.text.as_str();
    let fault = match site.syntax {
        Syntax::Expression => Expr::compile(text).err().map(|why| format!("is not a JavaScript expression: {why}")),
        Syntax::Script => Script::compile(text).err().map(|why| format!("is not JavaScript: {why}")),
        Syntax::Regex => JsRegex::parse(text).err().map(|why| format!("is not a /regex/: {why}")),
        Syntax::Json => serde_json::from_str::<IgnoredAny>(text).err().map(|why| format!("is not JSON: {why}")),
        Syntax::Path => path_tokens(text).err(),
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
        Syntax::Plain | Syntax::Prose | Syntax::Encoding | Syntax::Character | Syntax::Id(_) => None,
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
    let expression = site.expression();
    let script = (site.syntax == Syntax::Script).then(|| Script::compile(text).ok()).flatten();
    for function in
        expression.iter().flat_map(Expr::unknown_functions).chain(script.iter().flat_map(Script::unknown_functions))
    {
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

/// The names that a path's tokens capture.
pub fn path_tokens<'p>(path: &'p str) -> Result<Vec<&'p str>, String> {
    // A brace in quotes does not end a token.
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"\$\{((?:'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|[^}])*)(\})?"#).expect("a valid regex")
    });
    if !path.contains("${") {
        return Ok(Vec::new());
    }
    let token = |captures: Captures<'p>| {
        path_token(captures.get(2).and(captures.get(1)).ok_or("has a `${` with no `}`")?.as_str())
    };
    TOKEN.captures_iter(path).map(token).collect()
}

fn path_token(token: &str) -> Result<&str, String> {
    let token = token.trim();
    let is_name = !token.is_empty() && token.chars().all(|c| c.is_alphanumeric() || "_-.@$".contains(c));
    match token.split_once(':').map(|(name, format)| (name.trim(), format)) {
        _ if token.starts_with("C.") || token.starts_with(['\'', '"']) => {
            Expr::compile(token).map(|_| token).map_err(|why| format!("has a `${{…}}` that does not parse: {why}"))
        }
        None if token == "*" || (is_name && token != "_time") => Ok(token),
        Some(("_time", format)) => {
            let mut codes = format.split("%%").flat_map(|part| part.split('%').skip(1)).peekable();
            if codes.peek().is_some() && codes.all(|code| code.starts_with(|c| PATH_TIME_CODES.contains(c))) {
                Ok("_time")
            } else {
                Err(format!("`${{{token}}}` must use the time codes %Y %y %m %B %b %d %e %j %H %I %M %S or %s"))
            }
        }
        _ => Err(format!("`${{{token}}}` is no token: write `${{name}}`, `${{*}}` or the like of `${{_time:%Y}}`")),
    }
}
