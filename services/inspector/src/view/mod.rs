//! What the pages share. Maud escapes all text, and nothing here or in a page bypasses that.

pub mod chart;
pub mod editor;
pub mod layout;
pub mod parts;
pub mod words;

use maud::{Output, ToHtml, html};

/// What a colour means, the same on every page. It is rendered as a CSS class.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tone {
    Good,
    Busy,
    Warn,
    Bad,
    Quiet,
}

impl ToHtml for Tone {
    fn append_html_to(&self, output: &mut Output) {
        output.push(match self {
            Self::Good => "good",
            Self::Busy => "busy",
            Self::Warn => "warn",
            Self::Bad => "bad",
            Self::Quiet => "quiet",
        });
    }
}

/// A message at the top of a page.
pub struct Notice(pub Tone, pub String);

impl Notice {
    pub fn good(text: impl Into<String>) -> Self {
        Self(Tone::Good, text.into())
    }

    pub fn warn(text: impl Into<String>) -> Self {
        Self(Tone::Warn, text.into())
    }

    pub fn bad(text: impl Into<String>) -> Self {
        Self(Tone::Bad, text.into())
    }
}

impl ToHtml for Notice {
    fn append_html_to(&self, output: &mut Output) {
        let role = if self.0 == Tone::Bad { "alert" } else { "status" };
        output.push(html! { p.notice.(self.0) role=(role) { (self.1) } });
    }
}
