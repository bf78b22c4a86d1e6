//! Finds credentials inside a URL, a body or a piece of code, by the names beside them or by their look.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use crate::problem::loosely;

const QUOTES: [char; 3] = ['\'', '"', '`'];
/// Later arguments of `C.Secret` and `C.Crypto.createHmac`.
const OPTION_WORDS: [&str; 9] = ["text", "keypair", "credentials", "md5", "sha1", "sha256", "sha512", "hex", "base64"];

/// A credential in a text.
pub struct Found {
    pub range: Range<usize>,
    /// What tells it from the others in the same text, such as its parameter's name.
    pub label: String,
}

/// Whether a field of this name probably holds a credential.
pub fn is_sensitive(name: &str) -> bool {
    const ANYWHERE: [&str; 14] = [
        "password",
        "passwd",
        "passphrase",
        "secret",
        "token",
        "credential",
        "authorization",
        "signature",
        "assertion",
        "cookie",
        "sessionid",
        "apikey",
        "accesskey",
        "privatekey",
    ];
    const AT_THE_END: [&str; 7] = ["key", "pass", "pwd", "auth", "jwt", "bearer", "session"];
    const ALONE: [&str; 6] = ["sig", "sas", "pin", "pw", "code", "appid"];
    let name = loosely(name);
    ANYWHERE.iter().any(|word| name.contains(word))
        || AT_THE_END.iter().any(|word| name.ends_with(word))
        || ALONE.contains(&name.as_str())
}

/// The credentials in a text, in order and apart.
pub fn find(text: &str) -> Vec<Found> {
    let mut found = named(text);
    found.extend(in_commands(text));
    found.extend(recognisable(text));
    joined(found)
}

/// In order, and with those that overlap as one.
pub fn joined(mut found: Vec<Found>) -> Vec<Found> {
    found.sort_by_key(|found| found.range.start);
    found.dedup_by(|later, earlier| {
        let overlaps = later.range.start < earlier.range.end;
        if overlaps {
            earlier.range.end = earlier.range.end.max(later.range.end);
        }
        overlaps
    });
    found
}

/// The path of the URL in a text or an expression, unless it is only references.
pub fn path(text: &str) -> Option<Found> {
    let ends = |rest: &str| rest.starts_with(['?', '#']) || rest.starts_with(QUOTES);
    // An expression may take the origin from a variable, and join the path to it.
    let host = text.find("://").map_or(0, |scheme| scheme + "://".len());
    let start = host + length_until(&text[host..], |rest| rest.starts_with(['/', '?'])) + 1;
    let rest = text.get(start..).filter(|_| text[..start].ends_with('/'))?;
    let path = &rest[..length_until(rest, ends)];
    has_own_text(path).then(|| Found { range: start..start + path.len(), label: "path".into() })
}

/// The values of sensitive names: `name=value`, `"name": "value"` and `<name>value</name>`.
fn named(text: &str) -> Vec<Found> {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"([A-Za-z0-9_.\[\]-]+)(?:(?:\\?["'])? *[:=] *(?:["'`] *\+ *)?(\\?["'`])|(=)|"\s*: *([0-9])|(>))"#)
            .expect("a valid regex")
    });
    let own_quote = text.chars().next().filter(|&first| QUOTES.contains(&first) && text.ends_with(first));
    let mut found = Vec::new();
    let mut from = 0;
    while let Some(captures) = NAME.captures_at(text, from) {
        from = captures.get_match().end() - captures.get(4).map_or(0, |digit| digit.len());
        let value = &text[from..];
        // In `'key=' + name` the quote ends a string, and in `</password>` the name ends an element.
        let is_no_value = value.trim_start().starts_with("+ ") || text[..captures.get_match().start()].ends_with("</");
        if !is_sensitive(&captures[1]) || is_no_value {
            continue;
        }
        let length = match (captures.get(2), captures.get(3), captures.get(4)) {
            (Some(quote), ..) => length_until(value, |rest| rest.starts_with(quote.as_str())),
            (_, Some(_), _) => length_until(value, |rest| {
                rest.starts_with(['&', '\n'])
                    || own_quote.map_or(rest.starts_with(QUOTES), |quote| rest.starts_with(quote))
            }),
            (.., Some(_)) => length_until(value, |rest| !rest.starts_with(|c: char| c.is_ascii_digit())),
            _ => length_until(value, |rest| rest.starts_with("</")),
        };
        if has_own_text(&value[..length]) {
            found.push(Found { range: from..from + length, label: captures[1].to_lowercase() });
        }
        from += length;
    }
    found
}

/// The values of sensitive names as a command line has them: `'Name: value'` and `--name value`.
fn in_commands(text: &str) -> impl Iterator<Item = Found> {
    const PATTERNS: [&str; 3] = [
        r#"'([A-Za-z][A-Za-z0-9_-]*): *(?:[A-Za-z]+ +)?([^'\n]+)'"#,
        r#""([A-Za-z][A-Za-z0-9_-]*): *(?:[A-Za-z]+ +)?([^"$\n]+)""#,
        r#"--([A-Za-z][A-Za-z0-9_-]*) +(?:'([^'\n]+)'|"([^"$\n]+)"|([^\s"'`$-][^\s"'`]*))"#,
    ];
    static EACH: LazyLock<[Regex; 3]> = LazyLock::new(|| PATTERNS.map(|it| Regex::new(it).expect("a valid regex")));
    EACH.iter().flat_map(|regex| regex.captures_iter(text)).filter_map(|captures| {
        let value = captures.iter().skip(2).flatten().next()?;
        (is_sensitive(&captures[1]) && has_own_text(value.as_str()))
            .then(|| Found { range: value.range(), label: captures[1].to_lowercase() })
    })
}

/// The length of `text` up to where `ends` holds, outside backslash escapes and `${…}`.
fn length_until(text: &str, ends: impl Fn(&str) -> bool) -> usize {
    let (mut escaped, mut in_code) = (false, false);
    for (at, c) in text.char_indices() {
        if !escaped && !in_code && ends(&text[at..]) {
            return at;
        }
        in_code = if in_code { c != '}' } else { !escaped && text[at..].starts_with("${") };
        escaped = !escaped && c == '\\';
    }
    text.len()
}

/// Whether a value is more than references such as `${password}`.
fn has_own_text(value: &str) -> bool {
    literals(&format!("`{value}`")).iter().any(|literal| literal.contains(char::is_alphanumeric))
}

/// Credentials that need no name.
fn recognisable(text: &str) -> impl Iterator<Item = Found> {
    const PATTERNS: [(&str, &str); 8] = [
        ("user", r" (?:-u|--user[ =]) *'[A-Za-z0-9_.@-]+:([^'\n]+)"),
        ("user", r#" (?:-u|--user[ =]) *"[A-Za-z0-9_.@-]+:([^"$\n]+)"#),
        ("user", r#" (?:-u|--user[ =]) *[A-Za-z0-9_.@-]+:([^\s"'`$]+)"#),
        ("userinfo", r"://(?:[^/ @:?#]*:)?([^/ ?#]+)@"),
        ("scheme", r"(?:Bearer|Basic|SSWS) +([A-Za-z0-9._~+/=-]{4,})"),
        ("hmac", r#"createHmac\([A-Za-z0-9_. ]+, *["'`]([^"'`]+)"#),
        ("hmac", r#", *["'`]([^"'`]+)["'`] *, *["'`](?:sha|SHA|md5|MD5)"#),
        ("random", r"([A-Za-z0-9]{24,})"),
    ];
    static ANY: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(&PATTERNS.map(|(_, pattern)| pattern).join("|")).expect("a valid regex"));
    ANY.captures_iter(text).filter_map(|captures| {
        let (label, value) = PATTERNS.iter().zip(captures.iter().skip(1)).find_map(|(p, value)| Some((p.0, value?)))?;
        let is_word = label == "random" && value.as_str().bytes().filter(u8::is_ascii_digit).count() < 3;
        (!is_word && has_own_text(value.as_str())).then(|| Found { range: value.range(), label: label.into() })
    })
}

/// The text inside an expression's quotes and backticks, apart from the ids of Secrets and the keys in `x['key']`.
pub fn literals(source: &str) -> Vec<String> {
    let mut literals = Vec::new();
    // The quotes and braces that are open, and where the current literal began.
    let mut open: Vec<char> = Vec::new();
    let (mut start, mut is_name) = (0, false);
    let mut chars = source.char_indices().peekable();
    while let Some((at, c)) = chars.next() {
        match open.last().filter(|top| QUOTES.contains(top)) {
            Some(_) if c == '\\' => _ = chars.next(),
            Some(&quote) => {
                let opens_code = quote == '`' && c == '$' && chars.next_if(|(_, next)| *next == '{').is_some();
                if opens_code {
                    open.push('{');
                } else if c == quote {
                    open.pop();
                } else {
                    continue;
                }
                if !is_name && start < at {
                    literals.push(unescape(&source[start..at]));
                }
            }
            None if QUOTES.contains(&c) => {
                let before = source[..at].trim_end();
                let is_option = OPTION_WORDS.iter().any(|name| {
                    source[at + 1..].strip_prefix(name).is_some_and(|rest| rest.starts_with(c) && before.ends_with(','))
                });
                let is_key =
                    before.strip_suffix('[').is_some_and(|b| b.ends_with(|c: char| c.is_alphanumeric() || c == ']'));
                (start, is_name) = (at + 1, is_option || is_key || before.ends_with("C.Secret("));
                open.push(c);
            }
            None if c == '{' => open.push(c),
            None if c == '}' => {
                open.pop();
                (start, is_name) = (at + 1, false);
            }
            None => {}
        }
    }
    literals
}

/// Undoes the backslashes that keep punctuation inside a JavaScript string.
pub fn unescape(literal: &str) -> String {
    let mut chars = literal.chars();
    std::iter::from_fn(|| chars.next().map(|c| if c == '\\' { chars.next().unwrap_or(c) } else { c })).collect()
}
