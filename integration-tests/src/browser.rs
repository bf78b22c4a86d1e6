//! Headless Chromium, used as a person would: by the words on the page. Each step waits until it can be taken.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use serde_json::{Value, json};
use thirtyfour::error::{WebDriverError, WebDriverResult};
use thirtyfour::session::http::{Body, HttpClient};
use thirtyfour::{By, Key, WebDriver, WebElement};
use tokio::runtime::Runtime;
use trawl_testkit::ChromeDriver;

pub struct Browser {
    // Dropped in this order, since ending the session takes the driver.
    session: WebDriver,
    runtime: Runtime,
    _driver: ChromeDriver,
}

impl Browser {
    pub fn open(url: &str) -> Self {
        let (driver, runtime) = (ChromeDriver::start(), Runtime::new().expect("a runtime"));
        let options = json!({"binary": driver.browser(), "args": driver.browser_args()});
        let wanted = [("goog:chromeOptions", options), ("unhandledPromptBehavior", "accept".into())];
        let wanted = serde_json::Map::from_iter(wanted.map(|(name, value)| (name.to_owned(), value)));
        let connecting = WebDriver::builder(driver.url(), wanted).client(Transport::default()).connect();
        let browser = Self { session: runtime.block_on(connecting).expect("a browser"), runtime, _driver: driver };
        browser.go(url);
        browser
    }

    pub fn go(&self, url: &str) {
        self.runtime.block_on(self.session.goto(url)).expect("a page");
    }

    /// What a script's body returns.
    pub fn evaluate(&self, script: &str) -> Value {
        self.runtime.block_on(self.session.execute(script, Vec::new())).expect("a script to run").json().clone()
    }

    /// Clicks the visible link, button or label whose text starts so. Any question is answered with yes.
    #[track_caller]
    pub fn click(&self, text: &str) -> &Self {
        let path =
            format!("//main//*[self::a or self::button or self::label][starts-with(normalize-space(), '{text}')]");
        self.with(By::XPath(path), async |element| element.click().await.map(|()| true))
    }

    #[track_caller]
    pub fn click_on(&self, css: &str) -> &Self {
        self.with(By::Css(css), async |element| element.click().await.map(|()| true))
    }

    /// Types over what the field of this name holds.
    #[track_caller]
    pub fn fill(&self, name: &str, text: &str) -> &Self {
        self.with(By::Name(name), async |element| {
            element.send_keys(Key::Control + "a").await?;
            element.send_keys(text).await.map(|()| true)
        })
    }

    #[track_caller]
    pub fn choose_files(&self, paths: &[String]) -> &Self {
        self.with(By::Css("[type=file]"), async |element| element.send_keys(paths.join("\n")).await.map(|()| true));
        self.with(By::Css(format!("form:has(#chosen :nth-child({}))", 2 * paths.len())), async |_| Ok(true))
    }

    /// Waits until an element shows `text`, or holds it as its value.
    #[track_caller]
    pub fn sees(&self, css: &str, text: &str) -> &Self {
        self.with(By::Css(css), async |element| {
            Ok(element.text().await?.contains(text) || element.value().await?.is_some_and(|value| value.contains(text)))
        })
    }

    /// Tries `step` on the visible elements until it holds for one. Pages replace their parts, so errors may pass.
    #[track_caller]
    fn with(&self, by: By, step: impl AsyncFn(&WebElement) -> WebDriverResult<bool>) -> &Self {
        let attempt = async || {
            for element in self.session.find_all(by.clone()).await? {
                if element.is_displayed().await? && step(&element).await? {
                    return Ok(true);
                }
            }
            WebDriverResult::Ok(false)
        };
        let deadline = Instant::now() + Duration::from_secs(90);
        loop {
            match self.runtime.block_on(attempt()) {
                Ok(true) => return self,
                last if Instant::now() > deadline => {
                    panic!("gave up on {by:?} ({last:?}) in {}", self.evaluate("return document.body.innerText"))
                }
                _ => std::thread::sleep(Duration::from_millis(50)),
            }
        }
    }
}

/// The driver's own client would turn on features of reqwest that the product does not have.
struct Transport(reqwest::Client);

impl Default for Transport {
    fn default() -> Self {
        Self(reqwest::Client::builder().no_proxy().build().expect("an HTTP client"))
    }
}

#[async_trait::async_trait]
impl HttpClient for Transport {
    async fn send(&self, request: http::Request<Body<'_>>) -> WebDriverResult<http::Response<Bytes>> {
        let request = request.map(|body| if let Body::Json(json) = body { json.to_string() } else { String::new() });
        let exchange = async {
            let response = self.0.execute(request.try_into()?).await?;
            let (status, mut whole) = (response.status(), http::Response::new(response.bytes().await?));
            *whole.status_mut() = status;
            reqwest::Result::Ok(whole)
        };
        exchange.await.map_err(|error| WebDriverError::HttpError(error.to_string()))
    }

    async fn new(&self) -> Arc<dyn HttpClient> {
        Arc::new(Self::default())
    }
}
