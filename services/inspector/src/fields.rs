//! The fields of a query or a form.

use std::str::FromStr;

use url::form_urlencoded;

#[derive(Clone, Default)]
pub struct Fields(Vec<(String, String)>);

impl Fields {
    pub fn parse(encoded: &[u8]) -> Self {
        Self(form_urlencoded::parse(encoded).into_owned().collect())
    }

    pub fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.0.iter().filter(move |(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// The field as it was sent, if it was.
    pub fn given(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// The field without the space around it. Empty if it is absent.
    pub fn text(&self, name: &str) -> &str {
        self.given(name).unwrap_or_default().trim()
    }

    /// The field, unless it is absent or blank.
    pub fn filled(&self, name: &str) -> Option<&str> {
        Some(self.text(name)).filter(|text| !text.is_empty())
    }

    pub fn has(&self, name: &str) -> bool {
        self.filled(name).is_some()
    }

    pub fn number<T: FromStr>(&self, name: &str) -> Option<T> {
        self.text(name).parse().ok()
    }

    /// A query, with its `?`, of these fields after `changes`. It leaves out empty ones, and starts at the first page
    /// unless `changes` name another.
    pub fn with(&self, changes: &[(&str, &str)]) -> String {
        let is_kept = |name: &str| name != "page" && changes.iter().all(|(changed, _)| *changed != name);
        let kept = self.0.iter().map(|(name, value)| (name.as_str(), value.as_str())).filter(|(name, _)| is_kept(name));
        let pairs = kept.chain(changes.iter().copied()).filter(|(_, value)| !value.is_empty());
        form_urlencoded::Serializer::for_suffix(String::from("?"), 1).extend_pairs(pairs).finish()
    }
}

/// A query, with its `?`, of just these fields.
pub fn query(pairs: &[(&str, &str)]) -> String {
    Fields::default().with(pairs)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_changed_query_keeps_the_other_fields_as_text_and_starts_at_the_first_page() {
        let fields = Fields::parse(b"q=a%26b%3Dc&sort=state&page=7&empty=");
        assert_eq!(fields.with(&[("sort", "events")]), "?q=a%26b%3Dc&sort=events");
        assert_eq!(fields.with(&[("page", "8"), ("q", "")]), "?sort=state&page=8");
    }
}
