//! Rewrites a valid JavaScript pattern for the `regex` crate, where that crate can find the same matches.

use std::str::Chars;

use regress::Flags;

const DIGIT: &str = "0-9";
const WORD: &str = "0-9A-Za-z_";
const SPACE: &str = r"\t-\r \xA0\x{1680}\x{2000}-\x{200A}\x{2028}\x{2029}\x{202F}\x{205F}\x{3000}\x{FEFF}";
const LINE_END: &str = r"\n\r\x{2028}\x{2029}";

/// `regex` has no lookaround, and no mode in which each of JavaScript's line ends ends a line. At either edge of a
/// pattern, it can match such text instead of looking at it.
pub(super) struct Translation {
    pub pattern: String,
    /// How many groups capture.
    pub groups: usize,
    pub starts_early: bool,
    pub ends_late: bool,
}

/// One character, or a class of them in `regex` syntax.
enum Atom {
    Char(char),
    Class(String),
}

/// The pattern in `regex` syntax, or `None` if it needs JavaScript's own engine.
pub(super) fn translate(source: &str, flags: Flags) -> Option<Translation> {
    if flags.unicode_sets || (flags.unicode && flags.icase) {
        return None;
    }
    let (mut out, mut starts_early, mut ends_late) = (String::new(), false, false);
    let is_at_end = |chars: &Chars| chars.clone().all(|rest| rest == ')');
    let (mut chars, mut is_lookahead, mut groups) = (source.chars(), Vec::new(), 0);
    while let Some(next) = chars.next() {
        match next {
            '^' if flags.multiline => {
                starts_early = out.is_empty().then_some(true)?;
                out.extend(["(?:^|[", LINE_END, "])"]);
            }
            '$' if flags.multiline => {
                ends_late = is_at_end(&chars).then_some(true)?;
                out.extend(["(?:$|[", LINE_END, "])"]);
            }
            '^' | '$' | '|' | '*' | '+' | '?' => out.push(next),
            '.' if flags.dot_all => out.push_str("(?s:.)"),
            '.' => out.extend(["[^", LINE_END, "]"]),
            '(' => {
                let looks_ahead = take(&mut chars, "?=");
                let opening = if looks_ahead { "(?:" } else { group_opening(&mut chars)? };
                out.push_str(opening);
                groups += usize::from(opening == "(");
                is_lookahead.push(looks_ahead);
            }
            ')' => {
                if is_lookahead.pop()? {
                    ends_late = is_at_end(&chars).then_some(true)?;
                }
                out.push(next);
            }
            '[' => out.push_str(&class(&mut chars, flags)?),
            '{' if let Some(count) = repetition(&mut chars) => out.extend(["{", count, "}"]),
            '\\' if take(&mut chars, "b") => out.push_str(r"(?-u:\b)"),
            _ => out.extend(["[", &members_of(atom(next, &mut chars)?, flags)?, "]"]),
        }
    }
    Some(Translation { pattern: out, groups, starts_early, ends_late })
}

fn take(chars: &mut Chars, prefix: &str) -> bool {
    chars.as_str().strip_prefix(prefix).map(|rest| *chars = rest.chars()).is_some()
}

fn group_opening(chars: &mut Chars) -> Option<&'static str> {
    if take(chars, "?:") {
        return Some("(?:");
    }
    if take(chars, "?") {
        let named = take(chars, "<") && !chars.as_str().starts_with(['=', '!']);
        named.then(|| chars.find(|next| *next == '>'))?;
    }
    Some("(")
}

/// The `2,5` of `{2,5}`. Any other `{` is a literal.
fn repetition<'a>(chars: &mut Chars<'a>) -> Option<&'a str> {
    let text = chars.as_str();
    let (count, rest) = text.split_at(text.find(|next: char| !next.is_ascii_digit() && next != ',')?);
    let rest = rest.strip_prefix('}')?;
    (count.starts_with(|first: char| first.is_ascii_digit()) && count.matches(',').count() < 2).then(|| {
        *chars = rest.chars();
        count
    })
}

fn class(chars: &mut Chars, flags: Flags) -> Option<String> {
    let negation = if take(chars, "^") { "^" } else { "" };
    let mut members = String::new();
    while !take(chars, "]") {
        let first = atom(chars.next()?, chars)?;
        let last = if !chars.as_str().starts_with("-]") && take(chars, "-") {
            Some(atom(chars.next()?, chars)?)
        } else {
            None
        };
        members.push_str(&match (first, last) {
            (only, None) => members_of(only, flags)?,
            (Atom::Char(first), Some(Atom::Char(last))) => range(first, last, flags)?,
            // Beside a class, as in `[\w-.]`, a hyphen stands for itself.
            (first, Some(last)) => [members_of(first, flags)?, r"\-".into(), members_of(last, flags)?].concat(),
        });
    }
    Some(format!("[{negation}{}]", if members.is_empty() { r"[^\x00-\x{10FFFF}]" } else { &members }))
}

fn members_of(atom: Atom, flags: Flags) -> Option<String> {
    match atom {
        Atom::Char(only) => range(only, only, flags),
        Atom::Class(class) => Some(class),
    }
}

/// Class members for a range. Case is folded here because `regex` would also let `k` match the Kelvin sign.
fn range(first: char, last: char, flags: Flags) -> Option<String> {
    let mut members = format!(r"\x{{{:X}}}-\x{{{:X}}}", u32::from(first), u32::from(last));
    if flags.icase {
        if !last.is_ascii() {
            return None;
        }
        let letters = (first..=last).filter(char::is_ascii_alphabetic);
        members.extend(letters.flat_map(|letter| [letter.to_ascii_lowercase(), letter.to_ascii_uppercase()]));
    }
    Some(members)
}

fn atom(first: char, chars: &mut Chars) -> Option<Atom> {
    if first != '\\' {
        return Some(Atom::Char(first));
    }
    let escaped = chars.next()?;
    let class = |members: &str| {
        let negation = if escaped.is_ascii_uppercase() { "^" } else { "" };
        Atom::Class(format!("[{negation}{members}]"))
    };
    Some(match escaped {
        'd' | 'D' => class(DIGIT),
        'w' | 'W' => class(WORD),
        's' | 'S' => class(SPACE),
        'n' => Atom::Char('\n'),
        'r' => Atom::Char('\r'),
        't' => Atom::Char('\t'),
        'f' => Atom::Char('\x0c'),
        'v' => Atom::Char('\x0b'),
        'x' => Atom::Char(hex_char(chars, 2)?),
        'u' => Atom::Char(hex_char(chars, 4)?),
        _ if escaped.is_ascii_alphanumeric() => return None,
        _ => Atom::Char(escaped),
    })
}

fn hex_char(chars: &mut Chars, digits: usize) -> Option<char> {
    char::from_u32((0..digits).try_fold(0, |code, _| Some(code * 16 + chars.next()?.to_digit(16)?))?)
}
