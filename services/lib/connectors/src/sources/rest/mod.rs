//! The REST collector: [`discovery`] finds the items, and a [`pager`] fetches the pages of each.

pub(super) mod discovery;
mod items;
mod link_header;
mod pager;
mod position;
mod scheme;
#[cfg(test)]
mod tests;
mod variables;

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::{Value, json};
use trawl_engine::Body;
use trawl_expr::Map;
use trawl_model::config::Rest;

use self::discovery::Discoverer;
use self::pager::{Count, PageSink, Pager};
use self::scheme::Scheme;
use crate::http::{Client, Response, Template};
use crate::{Failure, Feed, Found, Item, Log, Source, SourceContext};

pub(super) struct RestSource {
    client: Arc<Client>,
    discoverer: Discoverer,
    template: Template,
    scheme: Scheme,
    capture_headers: bool,
}

impl RestSource {
    pub fn new(conf: &Rest, context: &SourceContext) -> Result<Self, Failure> {
        let discoverer = Discoverer::new(&conf.discovery)?;
        let template = Template::collect(&conf.collect, &conf.http);
        Ok(Self {
            client: Client::new(context, &conf.http, discoverer.template().into_iter().chain([&template]))?,
            scheme: Scheme::new(&conf.pagination, conf.stop_on_empty_results)?,
            discoverer,
            template,
            capture_headers: conf.capture_headers,
        })
    }
}

#[async_trait]
impl Source for RestSource {
    async fn discover(&self, found: &mut dyn Found, log: &dyn Log) -> Result<(), Failure> {
        self.discoverer.discover(&self.client, found, log).await
    }

    async fn collect(
        &self,
        item: &Item,
        cursor: Option<Value>,
        feed: &mut dyn Feed,
        log: &dyn Log,
    ) -> Result<(), Failure> {
        let call = self.discoverer.call_for(&self.client, &self.template, item);
        Pager::new(&self.client, &self.scheme, call, log).run(cursor, &mut Events { source: self, feed }).await
    }
}

/// Hands each page to the feed.
struct Events<'a> {
    source: &'a RestSource,
    feed: &'a mut dyn Feed,
}

#[async_trait]
impl PageSink for Events<'_> {
    async fn take(&mut self, page: &Response) -> Result<Count, Failure> {
        let body = Body::Seekable(Box::new(page.body.reader()));
        let mut part = self.source.client.report.part(&page.request, page.elapsed, body);
        if self.source.capture_headers {
            let headers: Map =
                page.headers.keys().map(|name| (name.to_string(), page.header(name.as_str()).into())).collect();
            part.fields.insert("__collectible".into(), json!({"resHeaders": headers}));
        }
        let reshaped = self.source.client.context.collector.input.custom_command().is_some();
        Ok(Count { taken: self.feed.read(part).await?, reshaped })
    }

    async fn reached(&mut self, cursor: Value) -> Result<(), Failure> {
        self.feed.reached(cursor).await
    }
}
