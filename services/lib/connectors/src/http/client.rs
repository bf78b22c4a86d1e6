//! Sends a collector's requests: pacing, credentials, redirects, timeouts and retries.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use reqwest::header::{CONTENT_LENGTH, CONTENT_TYPE, HOST, LOCATION};
use reqwest::{Method, StatusCode};
use tokio::time::{Instant, sleep, sleep_until, timeout};
use trawl_expr::Map;
use trawl_model::config::Http;
use url::{Origin, Url};

use super::auth::{Auth, Pass};
use super::call::{Attempt, Call, Receive, SendError};
use super::field::{Field, Scope};
use super::report::Report;
use super::request::Request;
use super::response::Response;
use super::retry::{self, Retries};
use super::spool::SpoolWriter;
use super::template::{self, Filling, Template};
use super::transport::{Broken, Transport};
use super::{origins, say};
use crate::{Failure, Log, SourceContext};

const MAX_REDIRECTS: usize = 10;
/// How much of a body is read when only its start is wanted.
const START_BYTES: u64 = 256 << 10;

/// What all of a job's tasks on one executor share: connections, the token and what a server asked of them.
pub(crate) struct Client {
    pub context: SourceContext,
    pub report: Report,
    http: Http,
    transport: Transport,
    auth: Auth,
    /// The URL settings of all the collector's requests.
    urls: Vec<Field>,
    uses_secrets: bool,
    /// An origin that answered 429, and until when it asked to be left alone.
    pause: Mutex<Option<(Origin, Instant)>>,
}

impl Client {
    /// `templates` are all the requests that the collector makes, apart from its login.
    pub fn new<'a>(
        context: &SourceContext,
        http: &Http,
        templates: impl IntoIterator<Item = &'a Template>,
    ) -> Result<Arc<Self>, Failure> {
        Self::with_secrecy(context, http, templates, false)
    }

    /// The same, for requests whose paths may be credentials, and are then never shown.
    pub fn with_secrecy<'a>(
        context: &SourceContext,
        http: &Http,
        templates: impl IntoIterator<Item = &'a Template>,
        hides_paths: bool,
    ) -> Result<Arc<Self>, Failure> {
        let auth = Auth::new(&http.authentication, &context.catalog)?;
        let templates: Vec<_> = templates.into_iter().collect();
        let urls = templates.iter().map(|template| &template.url).chain(auth.login_url()).cloned().collect();
        let fields: Vec<_> = templates.iter().flat_map(|template| template.fields()).chain(auth.fields()).collect();
        let uses_secrets = auth.secret_id().is_some() || fields.iter().any(|field| field.reads_secrets());
        Ok(Arc::new(Self {
            report: Report { redactor: context.redactor.clone(), safe_headers: http.safe_headers.clone(), hides_paths },
            transport: Transport::new(context.policy.clone(), http.reject_unauthorized),
            context: context.clone(),
            http: http.clone(),
            auth,
            urls,
            uses_secrets,
            pause: Mutex::default(),
        }))
    }

    /// Makes the call, and gives a response only if its status is 2xx or the call delivers events.
    pub async fn send(self: &Arc<Self>, call: &Call<'_>, log: &dyn Log) -> Result<Response, SendError> {
        let mut retries = Retries::new(&self.http.retry_rules);
        let (mut refused_token, mut may_renew) = (None, true);
        loop {
            // Waiting comes first, so that a token or a signature is never old when it is sent.
            self.await_turn().await?;
            let pass = self.pass(call, refused_token.take(), log).await?;
            let request = self.fill(call, &pass, Some(log))?;
            if let Some(until) = self.paused_until(&request.url) {
                sleep_until(until).await;
                continue;
            }

            let started = Instant::now();
            let (status, failure, wait) = match self.exchange_in_time(call, &pass, &request, log).await {
                Ok(response) if response.status.is_success() => return Ok(response),
                Ok(response)
                    if response.status == StatusCode::UNAUTHORIZED
                        && may_renew
                        && request.trusted
                        && pass.version.is_some() =>
                {
                    say!(log, Info, "{}; renewing the token", self.report.answer(&response));
                    (refused_token, may_renew) = (pass.version, false);
                    continue;
                }
                Ok(response) if call.delivers => return Ok(response),
                Ok(response) => {
                    let wait = retries.after_status(response.status, &response.headers);
                    if wait.is_some() && response.status == StatusCode::TOO_MANY_REQUESTS {
                        self.pause(&request.url, retries.asked_for(&response.headers));
                    }
                    (Some(response.status), self.refusal(&response), wait)
                }
                Err(broken) => {
                    let wait = retries.after_break(&broken);
                    let Failure { fault, message } = broken.into();
                    let message = format!("{}: {message}", self.report.request(&request));
                    (None, Failure::new(fault, self.context.redactor.clean(&message)), wait)
                }
            };
            let Some(wait) = wait else {
                let attempt = Attempt { request, status, elapsed: started.elapsed() };
                return Err(SendError { failure, attempt: Some(Box::new(attempt)) });
            };
            say!(log, Warn, "{failure}; trying again in {:.1} s", wait.as_secs_f64());
            sleep(wait).await;
        }
    }

    /// The request that the call would make at this moment, unsigned.
    pub async fn draft(self: &Arc<Self>, call: &Call<'_>, log: &dyn Log) -> Result<Request, Failure> {
        self.fill(call, &self.pass(call, None, log).await?, None)
    }

    /// The request that the call would make if there were no credentials, to compare with another.
    pub fn outline(&self, call: &Call<'_>) -> Option<Request> {
        self.fill(call, &Pass::default(), None).ok()
    }

    async fn await_turn(&self) -> Result<(), Failure> {
        let host = &self.context.host;
        if let Some(rate) = self.http.max_requests_per_second {
            let cost = Duration::try_from_secs_f64(rate.recip());
            let cost = cost.map_err(|_| Failure::permanent("maxRequestsPerSecond is too small"))?;
            // A budget for each rate, so that a corrected one does not wait for what the old one has booked.
            host.pace(&format!("{rate} requests"), cost).await?;
        }
        if self.uses_secrets {
            host.refresh_secrets().await?;
        }
        Ok(())
    }

    async fn pass(self: &Arc<Self>, call: &Call<'_>, refused: Option<u64>, log: &dyn Log) -> Result<Pass, Failure> {
        if call.authenticate { self.auth.pass(self, refused, log).await } else { Ok(Pass::default()) }
    }

    fn fill(&self, call: &Call, pass: &Pass, log: Option<&dyn Log>) -> Result<Request, Failure> {
        let mut variables = configured_variables(call, pass);
        variables.extend(call.received.clone());
        let scope = Scope { env: &self.context.env, variables: &variables, log };
        let filling = Filling { call, scope, redactor: &self.context.redactor, sorts_params: self.auth.signs() };
        let mut request = filling.request(|url| self.is_named(url, call, pass))?;
        if request.trusted {
            request.headers.extend(pass.header.clone());
        }
        if let Some(amend) = call.amend {
            amend(&mut request);
        }
        Ok(request)
    }

    fn is_named(&self, url: &Url, call: &Call, pass: &Pass) -> bool {
        let configured = configured_variables(call, pass);
        let mut settings = [&call.template.url].into_iter().chain(&self.urls);
        settings.any(|field| origins::names(field, url, &self.context.env, &configured))
    }

    fn paused_until(&self, url: &Url) -> Option<Instant> {
        let pause = self.pause.lock();
        pause
            .as_ref()
            .filter(|(origin, until)| *until > Instant::now() && *origin == url.origin())
            .map(|(_, until)| *until)
    }

    fn pause(&self, url: &Url, wait: Option<Duration>) {
        let until = wait.map(|wait| Instant::now() + wait).max(self.paused_until(url));
        if let Some(until) = until {
            *self.pause.lock() = Some((url.origin(), until));
        }
    }

    fn refusal(&self, response: &Response) -> Failure {
        let mut message = self.report.answer(response);
        if !response.request.trusted {
            message.push_str(" (no credentials or headers were sent, as the configuration does not name this origin)");
        }
        Failure::new(retry::fault_of(response.status), message)
    }

    async fn exchange_in_time(
        &self,
        call: &Call<'_>,
        pass: &Pass,
        request: &Request,
        log: &dyn Log,
    ) -> Result<Response, Broken> {
        let exchange = self.exchange(call, pass, request, log);
        let Some(limit) = self.http.timeout else { return exchange.await };
        let late = || Broken::TimedOut(format!("timed out after {} s", limit.as_secs_f64()));
        timeout(limit, exchange).await.map_err(|_| late())?
    }

    /// One attempt, with its redirects.
    async fn exchange(&self, call: &Call<'_>, pass: &Pass, first: &Request, log: &dyn Log) -> Result<Response, Broken> {
        let started = Instant::now();
        let mut hop = first.clone();
        for _ in 0..=MAX_REDIRECTS {
            let mut sent = hop.clone();
            if call.authenticate && sent.trusted {
                self.auth.sign(&mut sent, &self.context.env, log)?;
            }
            let shown =
                |describe: &dyn Fn() -> String| if call.confidential { "(not shown)".into() } else { describe() };
            let report = &self.report;
            say!(
                log,
                Debug,
                "request: {} [{}] {}",
                report.request(&sent),
                report.request_headers(&sent),
                shown(&|| report.request_body(&sent))
            );
            let mut response = self.receive(call, sent).await?;
            response.elapsed = started.elapsed();
            say!(
                log,
                Debug,
                "response: {} after {} ms, {} bytes [{}] {}",
                response.status,
                response.elapsed.as_millis(),
                response.body.len(),
                report.response_headers(&response),
                shown(&|| report.excerpt(&response)),
            );
            if call.delivers {
                return Ok(response);
            }
            match self.redirect(&hop, &response, |url| self.is_named(url, call, pass))? {
                Some(next) => hop = next,
                None if response.url == first.url => return Ok(response),
                None => return Ok(Response { request: first.clone(), ..response }),
            }
        }
        Err(Failure::permanent(format!("more than {MAX_REDIRECTS} redirects")).into())
    }

    async fn receive(&self, call: &Call<'_>, request: Request) -> Result<Response, Broken> {
        let silence = self.http.timeout.unwrap_or_default().max(call.silence);
        let silent =
            |_| Broken::TimedOut(format!("timed out, as the server sent nothing for {} s", silence.as_secs_f64()));
        let mut stream = timeout(silence, self.transport.send(&request)).await.map_err(silent)??;
        let (status, headers) = (stream.status(), std::mem::take(stream.headers_mut()));
        let receive = if status.is_success() { call.receive } else { Receive::Start };

        let mut body = SpoolWriter::new(&self.context.policy.spill_dir);
        while receive == Receive::Whole || (receive == Receive::Start && body.len() < START_BYTES) {
            match timeout(silence, stream.chunk()).await.map_err(silent).and_then(|piece| Ok(piece?)) {
                Ok(Some(piece)) => body.push(piece).await?,
                Err(broken) if status.is_success() => return Err(broken),
                // The status says what matters, even if its explanation is cut short.
                Ok(None) | Err(_) => break,
            }
        }
        let stream = (receive == Receive::HeadersOnly).then_some(stream);
        let (url, body) = (request.url.clone(), body.finish().await?);
        Ok(Response { request, url, status, headers, body, stream, elapsed: Duration::ZERO })
    }

    /// The request that follows a redirect. Credentials that are dropped on the way never come back.
    fn redirect(
        &self,
        from: &Request,
        response: &Response,
        is_named: impl Fn(&Url) -> bool,
    ) -> Result<Option<Request>, Failure> {
        let status = response.status.as_u16();
        let Some(location) = response.header(LOCATION.as_str()).filter(|_| matches!(status, 301..=303 | 307 | 308))
        else {
            return Ok(None);
        };
        let url = from.url.join(&location).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| Failure::permanent("it redirects to something that is not an HTTP URL"))?;
        let mut next = Request { trusted: from.trusted && is_named(&url), url, ..from.clone() };
        if status == 303 || (status < 303 && from.method == Method::POST) {
            (next.method, next.body) = (Method::GET, None);
            next.headers.remove(CONTENT_TYPE);
            next.headers.remove(CONTENT_LENGTH);
        }
        if next.url.origin() != from.url.origin() {
            next.headers.remove(HOST);
        }
        if from.trusted && !next.trusted {
            if next.body.is_some() {
                return Err(template::foreign(&next.url, "body"));
            }
            next.headers.clear();
        }
        Ok(Some(next))
    }
}

fn configured_variables(call: &Call, pass: &Pass) -> Map {
    let mut variables = pass.variables.clone();
    variables.retain(|name, _| !call.reserved.contains(name));
    variables.extend(call.configured.clone());
    variables
}
