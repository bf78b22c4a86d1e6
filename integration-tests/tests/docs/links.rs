//! Links between the pages, and to the repository's files.

use std::collections::BTreeSet;

use super::Page;
use crate::checkout;

/// As GitHub makes them.
fn anchors(page: &Page) -> BTreeSet<String> {
    let mut anchors = BTreeSet::new();
    for heading in &page.headings {
        let plain = heading.to_lowercase().replace(|c: char| !c.is_alphanumeric() && !" -_".contains(c), "");
        let anchor = plain.replace(' ', "-");
        let mut choices = [anchor.clone()].into_iter().chain((1..).map(|number| format!("{anchor}-{number}")));
        choices.find(|choice| anchors.insert(choice.clone()));
    }
    anchors
}

#[test]
fn every_link_leads_to_a_file_and_a_heading_and_the_readme_to_every_page() {
    let pages = Page::all();
    let files = Vec::from_iter(pages.iter().map(|page| checkout(&page.path).canonicalize().unwrap()));
    let (mut broken, mut unlisted) = (Vec::new(), BTreeSet::from_iter(&files));
    for (page, own) in pages.iter().zip(&files) {
        for link in page.links.iter().filter(|link| !link.starts_with("https://")) {
            let (path, anchor) = link.split_once('#').unwrap_or((link, ""));
            let file = if path.is_empty() { Ok(own.clone()) } else { own.with_file_name(path).canonicalize() };
            let target = file.as_ref().ok().and_then(|file| files.iter().position(|other| other == file));
            if file.is_err() || !(anchor.is_empty() || target.is_some_and(|at| anchors(&pages[at]).contains(anchor))) {
                broken.push(format!("{}: {link}", page.path));
            }
            if page.path == "README.md" {
                unlisted.retain(|other| *other != own && file.as_ref().ok() != Some(other));
            }
        }
    }
    assert!(broken.is_empty(), "these links lead nowhere: {broken:#?}");
    assert!(unlisted.is_empty(), "the README has no link to {unlisted:#?}");
}
