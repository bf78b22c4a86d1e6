//! Finds the items of a REST collector or a health check.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use serde_json::Value;
use trawl_expr::Map;
use trawl_model::config::{Discovery, ResponseFormat};

use super::items::{Extraction, ItemError};
use super::pager::{Count, PageSink, Pager};
use super::scheme::Scheme;
use crate::http::{Call, Client, Response, Spool, Template, say};
use crate::{Failure, Fault, Found, Item, Log};

pub(in crate::sources) struct Discoverer(Way);

enum Way {
    Fixed(Vec<Item>),
    Document(Spool, Extraction),
    Http(Box<(Template, Scheme)>, Extraction),
}

impl Discoverer {
    pub fn new(conf: &Discovery) -> Result<Self, Failure> {
        Ok(Self(match conf {
            Discovery::None => Way::Fixed(vec![Item::default()]),
            Discovery::List { item_list } => {
                Way::Fixed(item_list.iter().filter_map(|id| super::items::item(id.as_str().into())).collect())
            }
            Discovery::Json { manual_discover_result, discover_data_field } => {
                let text = Bytes::from(manual_discover_result.expose().to_owned());
                Way::Document(
                    text.into(),
                    Extraction::new(discover_data_field.as_deref(), Some(ResponseFormat::Json), None)?,
                )
            }
            Discovery::Http(conf) => {
                let (field, code) = (conf.discover_data_field.as_deref(), conf.format_result_code.as_deref());
                let request = (Template::discover(conf), Scheme::new(&conf.pagination, false)?);
                Way::Http(Box::new(request), Extraction::new(field, conf.discover_response_format, code)?)
            }
        }))
    }

    pub fn template(&self) -> Option<&Template> {
        match &self.0 {
            Way::Http(request, _) => Some(&request.0),
            _ => None,
        }
    }

    pub async fn discover(&self, client: &Arc<Client>, found: &mut dyn Found, log: &dyn Log) -> Result<(), Failure> {
        match &self.0 {
            Way::Fixed(items) => {
                for item in items {
                    found.push(item.clone()).await?;
                }
                Ok(())
            }
            Way::Document(text, extraction) => match extraction.push_items(text, &client.context.env, found).await {
                Ok(_) => Ok(()),
                Err(ItemError::Push(failure)) => Err(failure),
                Err(error) => Err(Failure::permanent(format!("manualDiscoverResult gives no items, because {error}"))),
            },
            Way::Http(request, extraction) => {
                let mut call = self.call_for(client, &request.0, &Item::default());
                // The answer holds the very fields that are to be kept out of sight.
                call.confidential = !client.context.collector.remove_fields.is_empty();
                // Each attempt starts from the first page. Doubling gets to the end in twice the requests of one pass.
                let factor = 2_u64.saturating_pow(found.earlier_attempts());
                let pager = Pager::new(client, &request.1, call.clone(), log).with_more_pages(factor);
                let mut sink =
                    Items { client, extraction, found, log, confidential: call.confidential, is_first: true };
                pager.run(None, &mut sink).await.map_err(|mut failure| {
                    if failure.fault == Fault::Unfinished {
                        failure.message = format!("discovery is incomplete. {failure}");
                    }
                    failure
                })
            }
        }
    }

    /// The first request for an item. Its expressions see the range, the state and the item's fields.
    pub fn call_for<'a>(&self, client: &Client, template: &'a Template, item: &Item) -> Call<'a> {
        let mut call = Call::new(template, client.context.range_variables());
        let fields = if self.template().is_some() { &mut call.received } else { &mut call.configured };
        fields.extend(item.fields.clone());
        // Many records have a `state` of their own, which is seen only while the collector has none.
        let state = &client.context.state;
        if !item.fields.contains_key("state") || state.as_object().is_some_and(|members| !members.is_empty()) {
            call.received.extend(Map::from_iter([("state".to_owned(), state.clone())]));
        }
        call
    }
}

/// Takes the items out of each page.
struct Items<'a> {
    client: &'a Client,
    extraction: &'a Extraction,
    found: &'a mut dyn Found,
    log: &'a dyn Log,
    confidential: bool,
    is_first: bool,
}

#[async_trait]
impl PageSink for Items<'_> {
    async fn take(&mut self, page: &Response) -> Result<Count, Failure> {
        let is_first = std::mem::take(&mut self.is_first);
        let taken = match self.extraction.push_items(&page.body, &self.client.context.env, self.found).await {
            Ok(taken) => taken,
            Err(ItemError::Push(failure)) => return Err(failure),
            // Some APIs leave an empty array out. The first page has shown that its name is right.
            Err(error @ ItemError::Absent(_)) if !is_first => {
                say!(self.log, Warn, "a page of discovery gives no items, because {error}");
                0
            }
            Err(error) => {
                let report = &self.client.report;
                let answer = if self.confidential { report.request(&page.request) } else { report.answer(page) };
                let message = format!("the answer to discovery cannot be used, because {error}. {answer}");
                return Err(Failure::permanent(self.client.context.redactor.clean(&message)));
            }
        };
        Ok(Count { taken, reshaped: self.extraction.has_code() })
    }

    /// Discovery is repeated whole, and the coordinator drops the items that it has already.
    async fn reached(&mut self, _: Value) -> Result<(), Failure> {
        Ok(())
    }
}
