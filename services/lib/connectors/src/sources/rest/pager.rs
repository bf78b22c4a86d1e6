//! The loop over one item's pages, and the rules that end it.

use std::collections::HashSet;
use std::pin::pin;
use std::sync::Arc;

use async_trait::async_trait;
use futures::future::maybe_done;
use serde_json::{Value, json};
use trawl_expr::Map;
use url::Url;
use xxhash_rust::xxh3::xxh3_64;

use super::link_header;
use super::position::{Position, Progress};
use super::scheme::{self, Counter, Kind, Scheme};
use super::variables::{add_attributes, is_cursor, is_link};
use crate::http::{Call, Client, Response, Scope, say};
use crate::{Failure, Fault, Log};

/// Takes the pages: as events, or as discovered items.
#[async_trait]
pub(super) trait PageSink: Send {
    async fn take(&mut self, page: &Response) -> Result<Count, Failure>;
    async fn reached(&mut self, cursor: Value) -> Result<(), Failure>;
}

/// What a page came to.
#[derive(Clone, Copy)]
pub(super) struct Count {
    pub taken: u64,
    /// Custom code chose them, so their number says nothing of the page.
    pub reshaped: bool,
}

struct Page {
    response: Response,
    attributes: Map,
    digest: Option<u64>,
}

/// What follows a page.
enum Next {
    Page(Position),
    /// With the reason, for the log.
    End(&'static str),
}

/// One attempt at one item.
pub(super) struct Pager<'a> {
    client: &'a Arc<Client>,
    scheme: &'a Scheme,
    /// The call for the first page.
    first: Call<'a>,
    log: &'a dyn Log,
    /// The attributes to read from each response.
    names: Vec<String>,
    /// Those of them that the request reads.
    used: Vec<String>,
    /// How many pages this attempt may fetch.
    allowance: u64,
}

impl<'a> Pager<'a> {
    pub fn new(client: &'a Arc<Client>, scheme: &'a Scheme, mut first: Call<'a>, log: &'a dyn Log) -> Self {
        let names = match &scheme.kind {
            Kind::Body(names) if names.is_empty() => first.unbound_names(),
            Kind::Body(names) | Kind::Header(names) => names.clone(),
            Kind::Counted(counter) => counter.total_names(),
            Kind::Single | Kind::Link { .. } => Vec::new(),
        };
        let used = names.iter().filter(|name| first.template.reads(name)).cloned().collect();
        first.reserved.clone_from(&names);
        Self { client, scheme, first, log, names, used, allowance: scheme.max_pages }
    }

    /// Allows `factor` times `maxPages`.
    pub fn with_more_pages(self, factor: u64) -> Self {
        Self { allowance: self.allowance.saturating_mul(factor), ..self }
    }

    /// Fetches the pages from `cursor` on.
    pub async fn run(&self, cursor: Option<Value>, sink: &mut dyn PageSink) -> Result<(), Failure> {
        let mut position = self.resume(cursor).await?;
        let (mut allowance, mut fullest) = (self.allowance, 0);
        let (mut seen, mut fetched_early) = (HashSet::new(), None);
        while position.progress != Progress::Done {
            self.check_way_on(&position, allowance)?;
            let page = match fetched_early.take() {
                Some(page) => page,
                None => self.fetch(&position).await,
            }?;
            allowance -= 1;
            if position.pages == 0 && matches!(self.scheme.kind, Kind::Body(_) | Kind::Header(_) | Kind::Link { .. }) {
                position.mark(xxh3_64(page.response.request.url.as_str().as_bytes()), &mut seen);
            }
            if page.digest.is_some() && page.digest == position.digest {
                return self.repeated_page(&position, &page);
            }

            let decided = self.decide_early(&position, &page, &mut seen)?;
            let likely = match &decided {
                Some(Next::Page(next)) => Some(next.clone()),
                Some(Next::End(_)) => None,
                None => self.likely_after_count(&position, &page),
            };
            let likely =
                likely.filter(|next| !self.scheme.stops_when_empty && self.check_way_on(next, allowance).is_ok());
            let mut early = pin!(maybe_done(async { Some(self.fetch(likely.as_ref()?).await) }));
            let next = {
                let mut delivery = pin!(self.deliver(&position, &page, decided, sink));
                tokio::select! {
                    biased;
                    next = &mut delivery => next,
                    () = &mut early => delivery.await,
                }?
            };
            drop(page);
            if next.progress == Progress::More {
                early.as_mut().await;
                fetched_early = early.take_output().flatten();
            }

            // A short page is probably the last, so the request that proves it is not counted against `maxPages`.
            let records = next.records.saturating_sub(position.records);
            if allowance == 0 && records < fullest {
                (allowance, fullest) = (1, 0);
            } else if allowance > 0 {
                fullest = fullest.max(records);
            }
            position = next;
        }
        Ok(())
    }

    async fn resume(&self, cursor: Option<Value>) -> Result<Position, Failure> {
        let Some(cursor) = cursor else { return Ok(Position::default()) };
        let mut position: Position = serde_json::from_value(cursor)
            .map_err(|error| Failure::permanent(format!("the saved page cursor cannot be read: {error}")))?;
        if position.is_withheld() {
            position.restore(&self.client.draft(&self.first, self.log).await?.url);
        }
        say!(self.log, Debug, "resuming after page {}", position.pages);
        Ok(position)
    }

    /// Refuses a position that must not be fetched. Checked before each request, so a later attempt is refused alike.
    fn check_way_on(&self, position: &Position, allowance: u64) -> Result<(), Failure> {
        let pages = position.pages;
        let by_attribute = matches!(self.scheme.kind, Kind::Body(_) | Kind::Header(_));
        let (fault, why) = if position.progress == Progress::Cycle {
            (
                Fault::Permanent,
                format!("page {pages} leads back to an earlier page, so the cursors go round in a cycle"),
            )
        } else if by_attribute && pages > 0 && position.link.is_none() && self.cursors(&position.attributes).is_empty()
        {
            let names = position.attributes.iter().filter(|(_, value)| is_cursor(value)).map(|(name, _)| name.as_str());
            let names = names.collect::<Vec<_>>().join(" and ");
            (
                Fault::Unfinished,
                format!("page {pages} has a cursor in {names}, but no URL, parameter, header or body uses it"),
            )
        } else if allowance == 0 {
            (Fault::Unfinished, format!("stopped at maxPages ({}) with pages left", self.scheme.max_pages))
        } else {
            return Ok(());
        };
        let url = self.client.outline(&self.first).map(|request| self.client.report.source(&request.url));
        Err(Failure::new(fault, format!("{}: {why}", url.unwrap_or_else(|| self.first.template.url.name.clone()))))
    }

    fn call_at(&self, position: &Position) -> Call<'a> {
        let mut call = self.first.clone();
        add_attributes(&mut call.received, &position.attributes);
        call.link = position.link.as_ref().and_then(|link| Url::parse(link).ok());
        if let Kind::Counted(counter) = &self.scheme.kind {
            call.counters = counter.parameters(position);
            call.received.extend(call.counters.clone());
        }
        call
    }

    async fn fetch(&self, position: &Position) -> Result<Page, Failure> {
        let response = self.client.send(&self.call_at(position), self.log).await?;
        let kind = &self.scheme.kind;
        let in_body = if matches!(kind, Kind::Header(_)) { Vec::new() } else { self.names.clone() };
        let attributes = response.attributes(in_body).await.and_then(|found| match found {
            // The last page had a cursor in its body, so this is an error sent with status 200.
            None if position.pages > 0 && matches!(kind, Kind::Body(_)) => Err("it is neither JSON nor XML".into()),
            found => Ok(found.unwrap_or_default()),
        });
        let mut attributes = attributes.map_err(|why| {
            Failure::transient(format!(
                "cannot look for the next page, because {why}. {}",
                self.client.report.answer(&response)
            ))
        })?;
        if matches!(kind, Kind::Header(_) | Kind::Counted(_)) {
            for (name, value) in self.names.iter().filter_map(|name| Some((name, response.header(name)?))) {
                attributes.entry(name).or_insert(value.into());
            }
        }
        if !self.names.is_empty() {
            let found = || self.client.context.redactor.clean(&json!(attributes).to_string());
            say!(self.log, Debug, "page {}: looked for {:?} and found {}", position.pages + 1, self.names, found());
        }
        let digest = if matches!(kind, Kind::Counted(_)) { response.body.examine(scheme::digest).await } else { None };
        Ok(Page { response, attributes, digest })
    }

    /// Some APIs answer a number past the end with the last page. One that does so from the start is not paging at all.
    fn repeated_page(&self, position: &Position, page: &Page) -> Result<(), Failure> {
        if let Kind::Counted(counter) = &self.scheme.kind
            && counter
                .has_more(position, &page.attributes)
                .unwrap_or(position.pages == 1 && position.records >= counter.size)
        {
            let (answer, field) = (self.client.report.answer(&page.response), &counter.number_field);
            return Err(Failure::new(
                Fault::Unfinished,
                format!("the API ignores {field:?}, and sent the same page again. {answer}"),
            ));
        }
        say!(self.log, Debug, "paging stopped after page {}: the next page was the same again", position.pages);
        Ok(())
    }

    /// What follows the page, if that is known without counting its records.
    fn decide_early(&self, position: &Position, page: &Page, seen: &mut HashSet<u64>) -> Result<Option<Next>, Failure> {
        let Page { response, attributes, .. } = page;
        let mut next = Position { attributes: Map::new(), link: None, pages: position.pages + 1, ..position.clone() };
        let end = |reason| Ok(Some(Next::End(reason)));
        let link = match &self.scheme.kind {
            Kind::Single => return end("pagination is off"),
            _ if self.is_last(position, page) => return end("lastPageExpr is true"),
            Kind::Counted(_) => return Ok(None),
            Kind::Link { next, current } => {
                let target = |relation: &String| link_header::target(&response.headers, relation);
                match target(next) {
                    None => return end("there is no next link"),
                    link if link == current.as_ref().and_then(target) => {
                        return end("the next link is the current one");
                    }
                    link => link,
                }
            }
            _ if self.used.is_empty() => {
                attributes.values().filter_map(Value::as_str).find(|text| is_link(text)).map(Into::into)
            }
            _ => None,
        };

        let mark = if let Some(link) = link {
            let url = response.url.join(&link).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
            let url = url.ok_or_else(|| {
                Failure::permanent(format!("the next link is not an HTTP URL. {}", self.client.report.answer(response)))
            })?;
            if url == response.request.url || url == response.url {
                return end("the next link is the current one");
            }
            xxh3_64(next.link.insert(url.into()).as_bytes())
        } else {
            next.attributes.clone_from(attributes);
            let cursors = self.cursors(attributes);
            if cursors.is_empty() {
                // A cursor that nothing uses is kept, for `check_way_on` to refuse until the configuration is mended.
                let unused = self.used.is_empty() && position.link.is_none() && attributes.values().any(is_cursor);
                return if unused { Ok(Some(Next::Page(next))) } else { end("no attribute has a value") };
            }
            if cursors == self.cursors(&position.attributes) {
                return end("the cursor is the same as the last");
            }
            let [last, following] = [position, &next].map(|position| self.client.outline(&self.call_at(position)));
            if last.is_some() && last == following {
                return end("the next request would be the same as the last");
            }
            xxh3_64(json!(cursors).to_string().as_bytes())
        };
        next.mark(mark, seen);
        Ok(Some(Next::Page(next)))
    }

    /// The values that tell one request from another.
    fn cursors<'v>(&'v self, attributes: &'v Map) -> Vec<(&'v String, &'v Value)> {
        self.used
            .iter()
            .filter_map(|name| Some((name, attributes.get(name).filter(|value| is_cursor(value))?)))
            .collect()
    }

    fn is_last(&self, position: &Position, page: &Page) -> bool {
        let Some(field) = &self.scheme.last_page else { return false };
        let call = self.call_at(&Position {
            attributes: page.attributes.clone(),
            number: position.number,
            ..Position::default()
        });
        let variables = call.configured.into_iter().chain(call.received).collect();
        let scope = Scope { env: &self.client.context.env, variables: &variables, log: Some(self.log) };
        scope.exact_value(field).is_some_and(|value| value != false && value != "" && value.as_f64() != Some(0.0))
    }

    /// The next numbered page, if a total promises that there is one.
    fn likely_after_count(&self, position: &Position, page: &Page) -> Option<Position> {
        let Kind::Counted(counter) = &self.scheme.kind else { return None };
        let next = after_count(counter, position, page, counter.size);
        (counter.steps_by_page() && counter.has_more(&next, &page.attributes)?).then_some(next)
    }

    /// Hands the page over, and says where that leaves the item.
    async fn deliver(
        &self,
        position: &Position,
        page: &Page,
        decided: Option<Next>,
        sink: &mut dyn PageSink,
    ) -> Result<Position, Failure> {
        let count = sink.take(&page.response).await?;
        let pages = position.pages + 1;
        say!(self.log, Debug, "page {pages} gave {}", count.taken);
        let next = match (decided, &self.scheme.kind) {
            (Some(Next::Page(_)), _) if self.scheme.stops_when_empty && count.taken == 0 => {
                Next::End("it has no events, and stopOnEmptyResults is on")
            }
            (None, Kind::Counted(counter)) => self.decide_by_count(counter, position, page, count).await,
            (decided, _) => decided.unwrap_or(Next::End("pagination is off")),
        };
        let next = match next {
            Next::Page(next) => next,
            Next::End(reason) => {
                say!(self.log, Debug, "paging stopped after page {pages}: {reason}");
                Position { progress: Progress::Done, pages, ..Position::default() }
            }
        };
        if let Some(cursor) = self.storable(&next).await? {
            sink.reached(cursor).await?;
        }
        Ok(next)
    }

    async fn decide_by_count(&self, counter: &Counter, position: &Position, page: &Page, count: Count) -> Next {
        let Count { taken, reshaped } = count;
        let records = if !reshaped && (taken == 0 || taken == counter.size) {
            Some(taken)
        } else {
            page.response.body.examine(move |body| scheme::records_in(body.text().ok()?, taken, reshaped)).await
        };
        let next = after_count(counter, position, page, records.unwrap_or(counter.size));
        match (records, counter.has_more(&next, &page.attributes)) {
            (Some(0), Some(true)) => {
                say!(self.log, Warn, "page {} is empty, although its total promises more records", next.pages);
                Next::End("it has no records")
            }
            (Some(0), _) => Next::End("it has no records"),
            (_, Some(false)) => Next::End("the total is reached"),
            (None, None) => Next::End("it has neither an array of records nor a total"),
            _ => Next::Page(next),
        }
    }

    /// The position with no credential in it. If one cannot be taken out, a retry starts from an earlier page.
    async fn storable(&self, position: &Position) -> Result<Option<Value>, Failure> {
        let redactor = &self.client.context.redactor;
        if !position.holds_secret(redactor) {
            return Ok(Some(json!(position)));
        }
        let mut stored = position.clone();
        stored.withhold(&self.client.draft(&self.first, self.log).await?.url, redactor);
        if stored.holds_secret(redactor) {
            say!(self.log, Debug, "the cursor after page {} is not saved, as it holds a credential", position.pages);
            return Ok(None);
        }
        Ok(Some(json!(stored)))
    }
}

fn after_count(counter: &Counter, position: &Position, page: &Page, records: u64) -> Position {
    let mut next = Position { pages: position.pages + 1, digest: page.digest, ..position.clone() };
    counter.advance(&mut next, records);
    next
}
