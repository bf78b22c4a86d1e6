//! Small pieces of page.

use maud::{Html, ToHtml, html};

use super::Tone;
use crate::visit::Visit;

pub fn badge(tone: Tone, text: impl ToHtml) -> Html {
    html! { span.badge.(tone) { (text) } }
}

/// What stands where there is nothing to list.
pub fn empty(heading: &str, advice: Html) -> Html {
    html! { div.empty { h3 { (heading) } p { (advice) } } }
}

/// A titled box, with `aside` at the other end of its title.
pub fn card(title: &str, aside: Html, content: Html) -> Html {
    html! { section.card { header { h2 { (title) } div.actions { (aside) } } (content) } }
}

/// One figure in a `dl.figures`.
pub fn figure(name: &str, value: impl ToHtml, detail: impl ToHtml) -> Html {
    html! { div.card { dt { (name) } dd { (value) small { (detail) } } } }
}

/// A table of `rows`. A heading that ends in `#` is over numbers.
pub fn table(headings: &[&str], rows: Html) -> Html {
    html! {
        div.scroll { table {
            thead {
                tr {
                    @for heading in headings { th.number[heading.ends_with('#')] { (heading.trim_end_matches('#')) } }
                }
            }
            tbody { (rows) }
        } }
    }
}

/// Links, each a name and an address, of which the one named `current` is this page.
pub fn tabs<'a>(current: &str, links: impl IntoIterator<Item = (&'a str, String)>) -> Html {
    html! {
        nav.tabs aria-label="Pages" {
            @for (name, address) in links {
                a href=(address) aria-current=[(name == current).then_some("page")] { (name) }
            }
        }
    }
}

/// Links that set one field of the query, each a name and a value.
pub fn choices(visit: &Visit, field: &str, choices: &[(&str, &str)]) -> Html {
    html! {
        nav.choices aria-label=(field) {
            @for (name, value) in choices {
                a href=(visit.fields.with(&[(field, value)]))
                    aria-current=[(visit.fields.text(field) == *value).then_some("true")] { (name) }
            }
        }
    }
}

/// A text field whose label is above it, and its hint below.
pub fn field(label: &str, name: &str, value: &str, hint: &str) -> Html {
    html! {
        label.field {
            span { (label) } input name=(name) value=(value) autocomplete="off" spellcheck="false"; small { (hint) }
        }
    }
}

pub fn checkbox(label: &str, name: &str, is_checked: bool) -> Html {
    html! { label.check { input type="checkbox" name=(name) checked[is_checked]; (label) } }
}

/// The options of a `select`, after one with no value that is named `any`.
pub fn options(any: &str, values: impl IntoIterator<Item = impl AsRef<str>>, chosen: &str) -> Html {
    html! {
        option value="" { (any) }
        @for value in values { option value=(value.as_ref()) selected[value.as_ref() == chosen] { (value.as_ref()) } }
    }
}

pub fn search(visit: &Visit, prompt: &str) -> Html {
    html! { input type="search" name="q" value=(visit.fields.text("q")) placeholder=(prompt) aria-label=(prompt); }
}

/// Carries fields of the request on through a form.
pub fn carry(visit: &Visit, names: &[&str]) -> Html {
    html! {
        @for name in names { @for value in visit.fields.all(name) { input type="hidden" name=(name) value=(value); } }
    }
}

/// Links to the first page and to the one that has the token `next`, if there are such.
pub fn pager(visit: &Visit, next: &str) -> Html {
    let is_first = !visit.fields.has("page");
    html! {
        @if !is_first || !next.is_empty() {
            nav.pager aria-label="Paging" {
                @if !is_first { a.button.small href=(visit.fields.with(&[])) { "First page" } }
                @if !next.is_empty() {
                    a.button.small rel="next" href=(visit.fields.with(&[("page", next)])) { "Next page" }
                }
            }
        }
    }
}

/// The part of a whole list that the query's `page` names, and the next page's token.
pub fn page_of<'a, T>(visit: &Visit, all: &'a [T], size: usize) -> (&'a [T], String) {
    let start = visit.fields.number("page").unwrap_or(0).min(all.len());
    let end = all.len().min(start + size);
    (&all[start..end], if end < all.len() { end.to_string() } else { String::new() })
}
