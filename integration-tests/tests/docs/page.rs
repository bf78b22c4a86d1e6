//! The manual's Markdown, taken apart.

use std::fs;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use crate::checkout;

#[derive(Default)]
pub struct Page {
    /// From the root of the repository.
    pub path: String,
    pub blocks: Vec<Block>,
    /// The code within its sentences and tables.
    pub spans: Vec<String>,
    /// The targets of its links and images.
    pub links: Vec<String>,
    pub headings: Vec<String>,
}

pub struct Block {
    /// The page and line, for a message.
    pub place: String,
    pub language: String,
    pub text: String,
}

impl Page {
    pub fn all() -> Vec<Page> {
        let names = fs::read_dir(checkout("docs")).unwrap().map(|entry| entry.unwrap().file_name());
        let mut paths = Vec::from_iter(names.map(|name| format!("docs/{}", name.display())));
        paths.retain(|path| path.ends_with(".md"));
        paths.extend(["README.md", "CONTRIBUTING.md"].map(String::from));
        paths.sort();
        paths.iter().map(|path| Page::read(path)).collect()
    }

    pub fn read(path: &str) -> Page {
        let source = fs::read_to_string(checkout(path)).unwrap();
        let (mut page, mut text) = (Page { path: path.into(), ..Page::default() }, String::new());
        for (event, range) in Parser::new_ext(&source, Options::ENABLE_TABLES).into_offset_iter() {
            match event {
                Event::Start(Tag::Heading { .. }) => text.clear(),
                Event::End(TagEnd::Heading(_)) => page.headings.push(text.clone()),
                Event::Start(Tag::CodeBlock(kind)) => {
                    let place = format!("{path}:{}", source[..range.start].matches('\n').count() + 1);
                    let language = if let CodeBlockKind::Fenced(name) = kind { name.to_string() } else { "".into() };
                    page.blocks.push(Block { place, language, text: String::new() });
                    text.clear();
                }
                Event::End(TagEnd::CodeBlock) => page.blocks.last_mut().unwrap().text = text.clone(),
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.to_string());
                }
                Event::Code(code) => {
                    text.push_str(&code);
                    page.spans.push(code.to_string());
                }
                Event::Text(more) => text.push_str(&more),
                _ => {}
            }
        }
        page
    }

    /// The first block that holds `text`.
    #[track_caller]
    pub fn block(&self, text: &str) -> &str {
        &self.blocks.iter().find(|block| block.text.contains(text)).expect("a block with that text").text
    }
}
