//! The syntax of a collector's path, which checking and collecting both read.

/// The letters that may follow `%` in a time token.
const TIME_CODES: &str = "YymBbdejHIMSs";

/// One piece of a path.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Part<'a> {
    /// A character that stands for itself.
    Char(char),
    /// `*` or `${*}`.
    Any,
    /// `${name}`.
    Field(&'a str),
    /// The letter of a code in `${_time:…}`.
    Time(char),
    /// The expression in `${C.…}` or `${'…'}`.
    Constant(&'a str),
}

/// Takes a path apart, or says what is wrong with it.
pub fn parts(path: &str) -> Result<Vec<Part<'_>>, String> {
    let typed = |char| if char == '*' { Part::Any } else { Part::Char(char) };
    let is_name = |name: &str| name.chars().all(|c| c.is_alphanumeric() || "_-.@$".contains(c));
    let (mut parts, mut rest) = (Vec::new(), path);
    while let Some((before, opened)) = rest.split_once("${") {
        parts.extend(before.chars().map(typed));
        let (token, after) = split_token(opened).ok_or("has a `${` with no `}`")?;
        match (token.trim(), token.split_once(':')) {
            ("*", _) => parts.push(Part::Any),
            (code, _) if code.starts_with("C.") || code.starts_with(['\'', '"']) => parts.push(Part::Constant(code)),
            (name, None) if is_name(name) && !matches!(name, "" | "_time") => parts.push(Part::Field(name)),
            (token, Some((field, format))) if field.trim() == "_time" => {
                let codes = "%Y %y %m %B %b %d %e %j %H %I %M %S or %s";
                let time = time_parts(format.trim());
                parts.extend(time.ok_or_else(|| format!("`${{{token}}}` must use the time codes {codes}"))?);
            }
            (token, _) => {
                return Err(format!(
                    "`${{{token}}}` is no token: write `${{name}}`, `${{*}}` or the like of `${{_time:%Y}}`"
                ));
            }
        }
        rest = after;
    }
    parts.extend(rest.chars().map(typed));
    Ok(parts)
}

/// Splits at the first `}` outside quotes.
fn split_token(opened: &str) -> Option<(&str, &str)> {
    let mut quote = None;
    let mut chars = opened.char_indices();
    while let Some((at, char)) = chars.next() {
        match (quote, char) {
            (None, '}') => return Some((&opened[..at], &opened[at + 1..])),
            (None, '\'' | '"') => quote = Some(char),
            (Some(_), '\\') => drop(chars.next()),
            (Some(open), _) if open == char => quote = None,
            _ => {}
        }
    }
    None
}

/// `None` if the format has an unknown code, or none at all.
fn time_parts(format: &str) -> Option<Vec<Part<'static>>> {
    let (mut parts, mut chars) = (Vec::new(), format.chars());
    while let Some(char) = chars.next() {
        parts.push(match char {
            '%' => match chars.next()? {
                '%' => Part::Char('%'),
                letter => TIME_CODES.contains(letter).then_some(Part::Time(letter))?,
            },
            char => Part::Char(char),
        });
    }
    parts.iter().any(|part| matches!(part, Part::Time(_))).then_some(parts)
}
