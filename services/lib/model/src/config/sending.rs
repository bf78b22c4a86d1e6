//! What the network destinations share: how requests are sized, sent and retried, and where rejected events go.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Authentication, Hidden, Oauth, Pair, TokenExchange};
use crate::schema::marks::{self, inert, refused};

/// Cribl's settings for queues, connections and DNS. Here the source waits, and is the queue.
const INERT: &[&str] = &[
    "flushPeriodSec",
    "totalMemoryLimitKB",
    "failedRequestLoggingMode",
    "timeoutRetrySettings",
    "keepAlive",
    "keepAliveTime",
    "connectionTimeout",
    "useRoundRobinDns",
    "excludeSelf",
    "dnsResolvePeriodSec",
    "loadBalanceStatsPeriodSec",
    "pqStrictOrdering",
    "pqRatePerSec",
    "pqMode",
    "pqMaxBufferSize",
    "pqMaxBufferSizeBytes",
    "pqMaxBackpressureSec",
    "pqMaxFileSize",
    "pqMaxSize",
    "pqPath",
    "pqCompress",
    "pqOnBackpressure",
    "pqControls",
];

/// How batches of events are sent.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = inert(INERT))]
pub struct Sending {
    /// The most requests that a job has in flight on one executor.
    #[schemars(range(min = 1, max = 32), extend("default" = 5))]
    pub concurrency: usize,
    /// The most events in a request, in kilobytes before compression. A larger event is sent alone.
    #[serde(rename = "maxPayloadSizeKB")]
    #[schemars(range(min = 1, max = 512_000), extend("default" = 4096))]
    pub max_payload_size_kb: usize,
    /// The most events in a request.
    #[schemars(extend("x-none" = 0))]
    pub max_payload_events: Option<usize>,
    /// How long one request may take.
    #[serde(rename = "timeoutSec")]
    #[schemars(with = "marks::Seconds", extend("default" = 30, "minimum" = 1))]
    pub timeout: Duration,
    /// The headers of each request.
    #[schemars(extend("x-secrecy" = "header"))]
    pub extra_http_headers: Vec<Pair>,
    /// Headers whose values may be logged and exported, in any letter case.
    pub safe_headers: Vec<String>,
    /// Statuses to retry beside 408, 429 and 5xx, and the waits between retries.
    pub response_retry_settings: Vec<StatusRetry>,
    /// Waits as long as a `Retry-After` header asks.
    #[schemars(extend("default" = true))]
    pub response_honor_retry_after_header: bool,
    /// False asks not to verify certificates, which only an executor that allows it grants.
    #[schemars(extend("default" = true))]
    pub reject_unauthorized: bool,
    /// Whether an endpoint without a scheme is reached over TLS.
    pub tls: Option<Tls>,
    /// The folder or `s3://bucket/prefix` for rejected events, in place of the data directory.
    pub deadletter_path: Option<String>,
    /// The `filesystem` or `s3` destination whose place rejected events go to.
    #[schemars(with = "Option<marks::DestinationId>")]
    pub deadletter_output: Option<String>,
}

/// A status that is retried.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StatusRetry {
    /// The status.
    #[schemars(range(min = 300, max = 599))]
    pub http_status: u16,
    /// The wait before the first retry.
    #[schemars(with = "marks::Millis", extend("default" = 1000))]
    pub initial_backoff: Duration,
    /// The factor from one wait to the next.
    #[schemars(range(min = 1), extend("default" = 2))]
    pub backoff_rate: f64,
    /// The longest wait that backing off reaches.
    #[schemars(with = "marks::Millis", extend("default" = 10000))]
    pub max_backoff: Duration,
}

/// Cribl's TLS settings. Authorities are the executor's to give, and there are no client certificates.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[schemars(transform = inert(&["rejectUnauthorized", "minVersion", "maxVersion"]))]
#[schemars(transform = refused(&["servername", "certificateName", "caPath", "privKeyPath", "certPath", "passphrase"]))]
pub struct Tls {
    /// Switches TLS off.
    pub disabled: bool,
}

/// One URL, or several that share the load.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Receivers {
    /// The URL: a request field.
    #[schemars(with = "Option<marks::Request>")]
    pub url: Option<Hidden>,
    /// The URLs to take turns with, in place of `url`.
    pub urls: Vec<Receiver>,
    /// False puts `urls` out of use.
    #[schemars(extend("default" = true))]
    pub load_balanced: bool,
}

/// One of several URLs.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
pub struct Receiver {
    /// The URL: a request field.
    #[schemars(with = "marks::Request")]
    pub url: Hidden,
    /// Its share of the requests. With 0 it gets none.
    #[schemars(range(min = 0), extend("default" = 1))]
    pub weight: f64,
}

impl Receivers {
    /// Those that get requests.
    pub fn in_use(&self) -> Vec<Receiver> {
        match self.load_balanced && !self.urls.is_empty() {
            true => self.urls.iter().filter(|receiver| receiver.weight > 0.0).cloned().collect(),
            false => self.url.iter().map(|url| Receiver { url: url.clone(), weight: 1.0 }).collect(),
        }
    }
}

/// How a webhook or OTLP request proves who sends it.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(tag = "authType", rename_all = "camelCase", rename_all_fields = "camelCase")]
#[schemars(extend("x-default" = "none"))]
pub enum SenderAuth {
    /// None, or whatever the headers carry.
    None,
    /// HTTP basic authentication.
    Basic {
        /// The user name.
        #[schemars(with = "marks::UserName")]
        username: Hidden,
        /// The password.
        #[schemars(with = "marks::Credential", extend("default" = ""))]
        password: Hidden,
    },
    /// HTTP basic authentication from a Secret.
    CredentialsSecret {
        /// The id of a Secret with `username` and `password`.
        #[schemars(with = "marks::SecretId")]
        credentials_secret: String,
    },
    /// A fixed bearer token.
    Token {
        /// The token.
        #[schemars(with = "marks::Credential")]
        token: Hidden,
    },
    /// A fixed bearer token from a Secret.
    TextSecret {
        /// The id of a Secret with a `value`.
        #[schemars(with = "marks::SecretId")]
        text_secret: String,
    },
    /// A token from an OAuth 2 endpoint.
    Oauth {
        /// The client secret: a request field.
        #[schemars(with = "marks::RequestCredential")]
        secret: Hidden,
        /// The token request.
        #[serde(flatten)]
        login: SenderLogin,
    },
    /// A token from an OAuth 2 endpoint, with the client secret from a Secret.
    OauthSecret {
        /// The id of a Secret with a `value`.
        #[schemars(with = "marks::SecretId")]
        oauth_text_secret: String,
        /// The token request.
        #[serde(flatten)]
        login: SenderLogin,
    },
}

/// An OAuth 2 token request, under the names that destinations have for its fields.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = inert(&["tokenTimeoutSecs"]))]
pub struct SenderLogin {
    /// The URL to POST to: a request field.
    #[schemars(with = "marks::Request")]
    login_url: Hidden,
    /// The name under which the client secret is sent.
    #[schemars(extend("default" = "client_secret"))]
    secret_param_name: String,
    /// The path of the token in the response.
    token_attribute_name: Option<String>,
    /// The value of the `Authorization` header: a request field over `token`.
    #[schemars(with = "marks::Request", extend("default" = "`Bearer ${token}`"))]
    auth_header_expr: Hidden,
    /// The other fields of the form.
    #[schemars(extend("x-secrecy" = "login"))]
    oauth_params: Vec<Pair>,
    /// The headers of the token request.
    #[schemars(extend("x-secrecy" = "header"))]
    oauth_headers: Vec<Pair>,
}

impl From<SenderLogin> for Oauth {
    fn from(login: SenderLogin) -> Oauth {
        Oauth {
            exchange: TokenExchange {
                login_url: login.login_url,
                auth_request_headers: login.oauth_headers,
                token_resp_attribute: login.token_attribute_name,
                auth_header_key: "Authorization".into(),
                auth_header_expr: login.auth_header_expr,
            },
            client_secret_param_name: login.secret_param_name,
            auth_request_params: login.oauth_params,
        }
    }
}

impl From<SenderAuth> for Authentication {
    fn from(auth: SenderAuth) -> Authentication {
        match auth {
            SenderAuth::None => Self::None,
            SenderAuth::Basic { username, password } => Self::Basic { username, password },
            SenderAuth::CredentialsSecret { credentials_secret } => Self::BasicSecret { credentials_secret },
            SenderAuth::Token { token } => Self::Token { token },
            SenderAuth::TextSecret { text_secret } => Self::TokenSecret { token_secret: text_secret },
            SenderAuth::Oauth { secret, login } => {
                Self::Oauth { client_secret_param_value: secret, oauth: login.into() }
            }
            SenderAuth::OauthSecret { oauth_text_secret, login } => {
                Self::OauthSecret { text_secret: oauth_text_secret, oauth: login.into() }
            }
        }
    }
}
