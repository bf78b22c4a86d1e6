//! How a collector's requests prove who sends them.

mod google;
mod grant;
mod hmac;
#[cfg(test)]
mod tests;
mod token;

use std::sync::Arc;

use reqwest::header::{HeaderName, HeaderValue};
use trawl_expr::{Env, Map};
use trawl_model::Catalog;
use trawl_model::config::{Authentication, Hidden};

use self::grant::Grant;
use self::hmac::Signer;
use self::token::Tokens;
use super::client::Client;
use super::field::{Field, Scope};
use super::request::{self, Request};
use super::template::Template;
use crate::{Failure, Log};

/// What one attempt carries to be let in.
#[derive(Default)]
pub(super) struct Pass {
    /// `username`, `password`, `token` and `authToken`, for the request's expressions.
    pub variables: Map,
    pub header: Option<(HeaderName, HeaderValue)>,
    /// The version of a token that can be renewed.
    pub version: Option<u64>,
}

/// A credential as the configuration gives it: in place, or by the id of a Secret.
enum Given<T> {
    Inline(T),
    Stored(String),
}

type Account = Given<(Hidden, Hidden)>;

impl<T> Given<T> {
    fn secret_id(&self) -> Option<&String> {
        match self {
            Self::Inline(_) => None,
            Self::Stored(id) => Some(id),
        }
    }
}

impl Given<Hidden> {
    fn text(&self, env: &Env) -> Result<String, Failure> {
        match self {
            Self::Inline(text) => Ok(text.expose().to_owned()),
            Self::Stored(id) => env.secret(id).and_then(|secret| secret.value).ok_or_else(|| lacking(id, "a value")),
        }
    }
}

impl Account {
    fn username_and_password(&self, env: &Env) -> Result<(String, String), Failure> {
        match self {
            Self::Inline((username, password)) => Ok((username.expose().to_owned(), password.expose().to_owned())),
            Self::Stored(id) => {
                let secret = env.secret(id).unwrap_or_default();
                let pair = secret.username.map(|username| (username, secret.password.unwrap_or_default()));
                pair.or(secret.api_key.zip(secret.secret_key)).ok_or_else(|| lacking(id, "a username and password"))
            }
        }
    }

    fn variables(&self, env: &Env) -> Result<Map, Failure> {
        let (username, password) = self.username_and_password(env)?;
        Ok(Map::from_iter([("username".to_owned(), username.into()), ("password".to_owned(), password.into())]))
    }
}

/// Transient, because setting the secret mends it with no deploy.
fn lacking(id: &str, what: &str) -> Failure {
    Failure::transient(format!("there is no secret {id} with {what}"))
}

pub(super) struct Auth(Scheme);

enum Scheme {
    None,
    Basic(Account),
    Bearer(Given<Hidden>),
    Hmac(Signer),
    /// A token from a login, sent in the header that `carrier` names and fills.
    Token {
        tokens: Arc<Tokens>,
        carrier: Field,
    },
}

impl Auth {
    pub fn new(conf: &Authentication, catalog: &Catalog) -> Result<Self, Failure> {
        use Authentication as Conf;
        let inline = |username: &Hidden, password: &Hidden| Given::Inline((username.clone(), password.clone()));
        let granted =
            |(grant, carrier): (Grant, Field)| Scheme::Token { tokens: Arc::new(Tokens::new(grant)), carrier };
        Ok(Self(match conf {
            Conf::None => Scheme::None,
            Conf::Basic { username, password } => Scheme::Basic(inline(username, password)),
            Conf::BasicSecret { credentials_secret } => Scheme::Basic(Given::Stored(credentials_secret.clone())),
            Conf::Token { token } => Scheme::Bearer(Given::Inline(token.clone())),
            Conf::TokenSecret { token_secret } => Scheme::Bearer(Given::Stored(token_secret.clone())),
            Conf::Login { username, password, login } => granted(Grant::login(login, inline(username, password))),
            Conf::LoginSecret { credentials_secret, login } => {
                granted(Grant::login(login, Given::Stored(credentials_secret.clone())))
            }
            Conf::Oauth { client_secret_param_value, oauth } => {
                granted(Grant::oauth(oauth, Given::Inline(client_secret_param_value)))
            }
            Conf::OauthSecret { text_secret, oauth } => {
                granted(Grant::oauth(oauth, Given::Stored(text_secret.clone())))
            }
            Conf::GoogleOauth { service_account_credentials, google } => {
                granted(Grant::google(google, Given::Inline(service_account_credentials.clone())))
            }
            Conf::GoogleOauthSecret { text_secret, google } => {
                granted(Grant::google(google, Given::Stored(text_secret.clone())))
            }
            Conf::Hmac { hmac_function_id: id } => {
                let function = catalog.hmac_functions.get(id);
                let function = function.ok_or_else(|| Failure::permanent(format!("there is no HMAC function {id}")))?;
                Scheme::Hmac(Signer::new(function)?)
            }
        }))
    }

    pub fn login_url(&self) -> Option<&Field> {
        match &self.0 {
            Scheme::Token { tokens, .. } => Some(&tokens.grant.template()?.url),
            _ => None,
        }
    }

    /// The expressions that it evaluates.
    pub fn fields(&self) -> Vec<&Field> {
        match &self.0 {
            Scheme::Hmac(signer) => signer.fields().collect(),
            Scheme::Token { tokens, carrier } => {
                tokens.grant.template().into_iter().flat_map(Template::fields).chain([carrier]).collect()
            }
            _ => Vec::new(),
        }
    }

    /// The Secret that holds its credentials.
    pub fn secret_id(&self) -> Option<&String> {
        match &self.0 {
            Scheme::None | Scheme::Hmac(_) => None,
            Scheme::Basic(account) => account.secret_id(),
            Scheme::Bearer(token) => token.secret_id(),
            Scheme::Token { tokens, .. } => tokens.grant.secret_id(),
        }
    }

    pub fn signs(&self) -> bool {
        matches!(self.0, Scheme::Hmac(_))
    }

    /// The credentials for one attempt. `refused` is the version of a token that has just met a 401.
    pub async fn pass(&self, client: &Arc<Client>, refused: Option<u64>, log: &dyn Log) -> Result<Pass, Failure> {
        let env = &client.context.env;
        let with_token = |mut variables: Map, token: &str| {
            variables.extend(["token", "authToken"].map(|name| (name.to_owned(), token.into())));
            variables
        };
        let (variables, name, value, version) = match &self.0 {
            Scheme::None | Scheme::Hmac(_) => return Ok(Pass::default()),
            Scheme::Basic(account) => {
                let (username, password) = account.username_and_password(env)?;
                (
                    account.variables(env)?,
                    "authorization",
                    Some(request::basic_authorization(&username, &password)),
                    None,
                )
            }
            Scheme::Bearer(token) => {
                let token = token.text(env)?;
                (with_token(Map::new(), token.trim()), "authorization", Some(format!("Bearer {}", token.trim())), None)
            }
            Scheme::Token { tokens, carrier } => {
                let (version, token) = tokens.current(client, refused, log).await?;
                let variables = with_token(tokens.grant.variables(env)?, &token);
                let value = Scope { env, variables: &variables, log: Some(log) }.text(carrier);
                (variables, carrier.name.as_str(), value, Some(version))
            }
        };
        Ok(Pass { variables, header: value.map(|value| request::header(name, &value)).transpose()?, version })
    }

    /// Adds the signature, if requests are signed.
    pub fn sign(&self, request: &mut Request, env: &Env, log: &dyn Log) -> Result<(), Failure> {
        match &self.0 {
            Scheme::Hmac(signer) => signer.sign(request, env, log),
            _ => Ok(()),
        }
    }
}
