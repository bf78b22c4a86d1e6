//! What is wrong with a configuration, and where.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Whether a problem stops the configuration from being used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Severity {
    /// It does.
    Error,
    /// It does not, but it is probably a mistake.
    Warning,
}

/// One thing that is wrong. It never quotes a credential.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Problem {
    /// How bad it is.
    pub severity: Severity,
    /// The file.
    pub origin: String,
    /// The field, such as `collector.conf.path`, or a line and column; empty for the whole file or object.
    pub path: String,
    /// What is wrong, and what to do.
    pub message: String,
}

impl Problem {
    /// An error.
    pub fn error(origin: &str, path: &str, message: impl Into<String>) -> Problem {
        Problem { severity: Severity::Error, origin: origin.into(), path: path.into(), message: message.into() }
    }

    /// Whether it stops the configuration from being used.
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: ", self.severity)?;
        for place in [&self.origin, &self.path].into_iter().filter(|place| !place.is_empty()) {
            write!(f, "{place}: ")?;
        }
        f.write_str(&self.message)
    }
}

/// Everything that is wrong. It prints one problem a line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problems(pub Vec<Problem>);

impl Problems {
    /// Fails with the errors among `problems`, if there are any.
    pub(crate) fn refuse_errors(mut problems: Vec<Problem>) -> Result<(), Problems> {
        problems.retain(Problem::is_error);
        if problems.is_empty() { Ok(()) } else { Err(Problems(problems)) }
    }
}

impl From<Problem> for Problems {
    fn from(problem: Problem) -> Problems {
        Problems(vec![problem])
    }
}

impl fmt::Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(Problem::to_string).collect::<Vec<_>>().join("\n"))
    }
}

impl std::error::Error for Problems {}

/// The name that `given` is most like, and how alike they are, from 0 to 1.
pub(crate) fn nearest<'a>(given: &str, names: impl IntoIterator<Item = &'a str>) -> Option<(&'a str, f64)> {
    // No real name is longer, and comparing costs the product of the lengths.
    let given = given.chars().take(100).collect::<String>().to_lowercase();
    let likeness = |name: &str| {
        let name = name.to_lowercase();
        let contains = given.len() > 2 && name.len() > 2 && (name.contains(&given) || given.contains(&name));
        let alike = strsim::normalized_damerau_levenshtein(&given, &name);
        if contains { alike.max(0.5 + alike / 4.0) } else { alike }
    };
    let scored = names.into_iter().map(|name| (name, likeness(name)));
    scored.reduce(|best, next| if next.1 > best.1 { next } else { best })
}

/// The form in which names are compared when letter case and separators do not matter.
pub(crate) fn loosely(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}
