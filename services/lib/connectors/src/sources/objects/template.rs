//! A collector's path: a fixed start, then a pattern for each folder or file name that follows.

use regex::Regex;
use trawl_model::path::{self, Part};

use super::date::{Code, PathDate};

/// A parsed path.
#[derive(Debug)]
pub struct Template {
    /// The folders before the first token, or the whole path if it has none.
    pub base: String,
    pub segments: Vec<Segment>,
    /// Whether the path ends in `/`, so that its last name cannot be a file's.
    pub ends_in_folder: bool,
}

/// The pattern of one name.
#[derive(Debug)]
pub struct Segment {
    /// What every name that fits starts with.
    pub name_start: String,
    regex: Regex,
    /// One for each group of the regex.
    tokens: Vec<Token>,
}

#[derive(Clone, Debug, PartialEq)]
enum Token {
    Field(String),
    Any,
    Time(Code),
}

#[derive(Clone, Debug, PartialEq)]
enum Piece {
    Char(char),
    Token(Token),
}

impl Template {
    /// `constant` gives the text of a `${C.…}` token, which then stands for itself whatever it holds.
    pub fn parse(path: &str, constant: impl Fn(&str) -> Result<String, String>) -> Result<Self, String> {
        let pieces = pieces(path, constant)?;
        let slash = |piece: &Piece| *piece == Piece::Char('/');
        let fixed = match pieces.iter().position(|piece| matches!(piece, Piece::Token(_))) {
            Some(token) => pieces[..token].iter().rposition(slash).map_or(0, |slash| slash + 1),
            None => pieces.len(),
        };
        let ends_in_folder = pieces.last().is_none_or(slash);
        let names: Vec<_> = pieces[fixed..].split(slash).filter(|name| !name.is_empty()).collect();
        let segment =
            |(index, name): (usize, &&[Piece])| Segment::new(name, !ends_in_folder && index + 1 == names.len());
        let segments = names.iter().enumerate().map(segment).collect::<Result<_, _>>()?;
        Ok(Self { base: leading_text(&pieces[..fixed]), segments, ends_in_folder })
    }

    /// Whether a file can be reached through `depth` folders under the base.
    pub fn has_files_at(&self, depth: usize) -> bool {
        depth + usize::from(!self.ends_in_folder) >= self.segments.len()
    }
}

impl Segment {
    fn new(pieces: &[Piece], may_be_file: bool) -> Result<Self, String> {
        let mut pattern = String::from("(?s)^");
        let mut tokens = Vec::new();
        for (index, piece) in pieces.iter().enumerate() {
            match piece {
                Piece::Char(char) => pattern += &regex::escape(char.encode_utf8(&mut [0; 4])),
                Piece::Token(token) => {
                    // `6` can stand for `06` only where no neighbour could own a digit.
                    let neighbours = [index.checked_sub(1), Some(index + 1)].map(|at| pieces.get(at?));
                    let apart = |piece: &&Piece| matches!(piece, Piece::Char(char) if !char.is_ascii_digit());
                    pattern += &match token {
                        Token::Field(_) => "(.+)".into(),
                        Token::Any => "(.*)".into(),
                        Token::Time(code) => format!("({})", code.pattern(neighbours.iter().flatten().all(apart))),
                    };
                    tokens.push(token.clone());
                }
            }
        }
        if may_be_file && matches!(pieces.last(), Some(Piece::Token(Token::Time(_)))) {
            // A path that ends in a date also means `2024-06-12.log`.
            pattern += "(?:[^0-9].*)?";
        }
        let regex = Regex::new(&(pattern + "$")).map_err(|_| "a name in it is too long".to_owned())?;
        Ok(Self { name_start: leading_text(pieces), regex, tokens })
    }

    /// The fields that this name captures.
    pub fn field_names(&self) -> impl Iterator<Item = &str> {
        self.tokens.iter().filter_map(|token| if let Token::Field(name) = token { Some(name.as_str()) } else { None })
    }

    /// If `name` fits, adds its time codes to `date` and gives its fields and their values.
    pub fn capture<'a>(&'a self, name: &'a str, date: &mut PathDate) -> Option<Vec<(&'a str, &'a str)>> {
        let mut fields = Vec::new();
        for (token, value) in self.tokens.iter().zip(self.regex.captures(name)?.iter().skip(1).flatten()) {
            match token {
                Token::Field(field) => fields.push((field.as_str(), value.as_str())),
                Token::Time(code) => date.add(*code, value.as_str()),
                Token::Any => {}
            }
        }
        Some(fields)
    }
}

fn leading_text(pieces: &[Piece]) -> String {
    pieces.iter().map_while(|piece| if let Piece::Char(char) = piece { Some(char) } else { None }).collect()
}

fn pieces(path: &str, constant: impl Fn(&str) -> Result<String, String>) -> Result<Vec<Piece>, String> {
    let mut pieces = Vec::new();
    for part in path::parts(path)? {
        match part {
            Part::Char(char) => pieces.push(Piece::Char(char)),
            Part::Constant(code) => pieces.extend(constant(code)?.chars().map(Piece::Char)),
            Part::Any => pieces.push(Piece::Token(Token::Any)),
            Part::Field(name) => pieces.push(Piece::Token(Token::Field(name.into()))),
            Part::Time(letter) => {
                let code = Code::from_letter(letter).ok_or_else(|| format!("%{letter} is no time code"))?;
                pieces.push(Piece::Token(Token::Time(code)));
            }
        }
    }
    Ok(pieces)
}
