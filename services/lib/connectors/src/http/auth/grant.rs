//! The request that obtains a token, and the reading of its answer.

use std::sync::Arc;
use std::time::Duration;

use aws_lc_rs::digest;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::Timestamp;
use serde_json::Value;
use trawl_expr::{Env, Map};
use trawl_model::config::{Google, Hidden, Login, Method, Oauth, TokenExchange};

use super::{Account, Given, google};
use crate::http::request::{encode_pair, query_pairs};
use crate::http::{Call, Client, Field, Receive, Request, Response, Scope, Template, plain_text};
use crate::{Failure, Log};

const REFRESH_TOKEN: &str = "refresh_token";
/// Where the token is looked for when no attribute is configured.
const USUAL_ATTRIBUTES: [&str; 2] = ["access_token", "token"];
const LIFETIME_ATTRIBUTES: [&str; 2] = ["expires_in", "expiresIn"];
const MAX_TOKEN_BYTES: usize = 64 << 10;
/// An expression that holds one of these gives another value each time, like a signed assertion.
const EVER_CHANGING: [&str; 4] = ["Date", "C.Time", "random", "uuid"];

/// A way to obtain a token.
pub(super) struct Grant {
    kind: Kind,
    token_attribute: Option<String>,
    token_in_header: bool,
}

enum Kind {
    Login {
        template: Template,
        account: Account,
    },
    /// A stored client secret is its parameter's name and its id; an inline one is in the template.
    Oauth {
        template: Template,
        stored_secret: Option<(String, Given<Hidden>)>,
    },
    Google {
        conf: Google,
        key_file: Given<Hidden>,
    },
}

/// What a login gave.
pub(super) struct Granted {
    pub token: Result<String, Failure>,
    pub lifetime: Option<Duration>,
    pub refresh_token: Option<String>,
}

fn carrier(exchange: &TokenExchange) -> Field {
    Field::new(&exchange.auth_header_key, &exchange.auth_header_expr)
}

fn form(exchange: &TokenExchange, params: Vec<Field>) -> Template {
    Template::form(
        Field::new("loginUrl", &exchange.login_url),
        params,
        Field::from_pairs(&exchange.auth_request_headers),
    )
}

/// Each constructor also gives the header that carries the token.
impl Grant {
    pub fn login(conf: &Login, account: Account) -> (Self, Field) {
        let body = Some(Field::new("loginBody", &conf.login_body));
        let template =
            Template { method: Method::PostWithBody, body, posts_form: false, ..form(&conf.exchange, Vec::new()) };
        let token_attribute = conf.exchange.token_resp_attribute.clone();
        let kind = Kind::Login { template, account };
        (Self { kind, token_attribute, token_in_header: conf.get_auth_token_from_header }, carrier(&conf.exchange))
    }

    pub fn oauth(conf: &Oauth, secret: Given<&Hidden>) -> (Self, Field) {
        let name = conf.client_secret_param_name.trim();
        let mut params = Field::from_pairs(&conf.auth_request_params);
        let stored_secret = match secret {
            Given::Stored(id) => Some((name.to_owned(), Given::Stored(id))),
            Given::Inline(value) if value.is_empty() => None,
            Given::Inline(value) => {
                params.retain(|param| param.name != name);
                params.push(Field::new(name, value));
                None
            }
        };
        let kind = Kind::Oauth { template: form(&conf.exchange, params), stored_secret };
        let token_attribute = conf.exchange.token_resp_attribute.clone();
        (Self { kind, token_attribute, token_in_header: false }, carrier(&conf.exchange))
    }

    pub fn google(conf: &Google, key_file: Given<Hidden>) -> (Self, Field) {
        let kind = Kind::Google { conf: conf.clone(), key_file };
        let grant = Self { kind, token_attribute: Some("access_token".into()), token_in_header: false };
        (grant, Field::new("Authorization", "`Bearer ${token}`"))
    }
}

impl Grant {
    pub fn template(&self) -> Option<&Template> {
        match &self.kind {
            Kind::Login { template, .. } | Kind::Oauth { template, .. } => Some(template),
            Kind::Google { .. } => None,
        }
    }

    pub fn secret_id(&self) -> Option<&String> {
        match &self.kind {
            Kind::Login { account, .. } => account.secret_id(),
            Kind::Oauth { stored_secret, .. } => stored_secret.as_ref()?.1.secret_id(),
            Kind::Google { key_file, .. } => key_file.secret_id(),
        }
    }

    pub fn variables(&self, env: &Env) -> Result<Map, Failure> {
        match &self.kind {
            Kind::Login { account, .. } => account.variables(env),
            _ => Ok(Map::new()),
        }
    }

    /// A digest of all that decides whose token this is and how it is read. It is as secret as a password.
    pub fn identity(&self, env: &Env) -> Result<String, Failure> {
        let variables = self.variables(env)?;
        let scope = Scope { env, variables: &variables, log: None };
        let mut parts: Vec<Value> =
            vec![variables.clone().into(), self.token_attribute.clone().into(), self.token_in_header.into()];
        for field in self.template().into_iter().flat_map(Template::fields) {
            let source = field.expr.source();
            parts.push(field.name.as_str().into());
            if EVER_CHANGING.iter().any(|word| source.contains(word)) {
                parts.extend([source.into(), field.secret_texts(env).into()]);
            } else {
                parts.push(scope.value(field).into());
            }
        }
        match &self.kind {
            Kind::Oauth { stored_secret: Some((_, secret)), .. } => parts.push(secret.text(env)?.into()),
            Kind::Google { conf, key_file } => {
                parts.extend([key_file.text(env)?.into(), conf.scopes.clone().into(), conf.subject.clone().into()]);
            }
            _ => {}
        }
        Ok(hex::encode(digest::digest(&digest::SHA256, Value::from(parts).to_string().as_bytes())))
    }

    /// The login URL and the refresh token that the configuration gives, if it gives one.
    pub fn first_refresh_token(&self, client: &Client) -> Result<Option<(String, String)>, Failure> {
        let Some(template) = self.template() else { return Ok(None) };
        let request = client.outline(&self.call(template, &client.context.env)?);
        Ok(request.and_then(|request| Some((request.url.to_string(), refresh_token_in(request.body.as_deref()?)?))))
    }

    fn call<'a>(&self, template: &'a Template, env: &Env) -> Result<Call<'a>, Failure> {
        let mut call = Call::new(template, self.variables(env)?);
        (call.authenticate, call.confidential, call.receive) = (false, true, Receive::Start);
        if let Kind::Oauth { stored_secret: Some((name, secret)), .. } = &self.kind {
            call.params.push((name.clone(), secret.text(env)?.into()));
        }
        Ok(call)
    }

    /// Logs in, with `refresh_token` in place of the configured one.
    pub async fn request(
        &self,
        client: &Arc<Client>,
        refresh_token: Option<&str>,
        log: &dyn Log,
    ) -> Result<Granted, Failure> {
        let (env, redactor) = (&client.context.env, &client.context.redactor);
        let signed;
        let mut call = match &self.kind {
            Kind::Login { template, .. } | Kind::Oauth { template, .. } => self.call(template, env)?,
            Kind::Google { conf, key_file } => {
                signed = google::token_request(&key_file.text(env)?, conf)?;
                redactor.add(&signed.1);
                Call { params: vec![("assertion".into(), signed.1.as_str().into())], ..self.call(&signed.0, env)? }
            }
        };
        let amend = |request: &mut Request| {
            if let (Some(body), Some(token)) = (&mut request.body, refresh_token) {
                *body = with_refresh_token(body, token).into();
            }
        };
        call.amend = Some(&amend);
        // Whatever the status, it is the credentials that were refused, and no item is to blame.
        let response = client
            .send(&call, log)
            .await
            .map_err(|error| Failure::transient(format!("login failed: {}", error.failure)))?;

        let wanted = self.token_attribute.iter().map(|name| name.trim());
        let names = wanted.chain(USUAL_ATTRIBUTES).chain(LIFETIME_ATTRIBUTES).chain([REFRESH_TOKEN]);
        let found = response.attributes(names.map(str::to_owned).collect()).await.ok().flatten().unwrap_or_default();
        let token = self.token(&response, &found).ok_or_else(|| self.no_token(client, &response));
        let stated = LIFETIME_ATTRIBUTES.iter().find_map(|name| text_at(&found, name)?.parse().ok());
        let lifetime = stated.or_else(|| jwt_lifetime(token.as_ref().ok()?));
        let lifetime = lifetime.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        Ok(Granted { token, lifetime, refresh_token: text_at(&found, REFRESH_TOKEN) })
    }

    fn token(&self, response: &Response, found: &Map) -> Option<String> {
        if self.token_in_header {
            return response.header("authorization")?.split_whitespace().last().map(str::to_owned);
        }
        if let Some(name) = &self.token_attribute {
            return text_at(found, name.trim());
        }
        USUAL_ATTRIBUTES.iter().find_map(|name| text_at(found, name)).or_else(|| {
            let text = response.body.start(MAX_TOKEN_BYTES).ok()?;
            let token = text.trim().trim_matches('"');
            (!token.is_empty() && !token.starts_with(['{', '[', '<']) && !token.contains('\n'))
                .then(|| token.to_owned())
        })
    }

    /// Names the answer's keys and not its text, which may hold a token under another name.
    fn no_token(&self, client: &Client, response: &Response) -> Failure {
        let place = match &self.token_attribute {
            _ if self.token_in_header => "in an Authorization header".to_owned(),
            Some(name) => format!("at tokenRespAttribute {name:?}"),
            None => "(set tokenRespAttribute)".to_owned(),
        };
        let answer: Map = serde_json::from_reader(response.body.reader()).unwrap_or_default();
        let keys: Vec<_> = answer.keys().take(20).collect();
        let (request, status) = (client.report.request(&response.request), response.status);
        let message = format!("login failed: {request} answered {status} with no token {place}; its keys are {keys:?}");
        Failure::transient(client.context.redactor.clean(&message))
    }
}

fn text_at(found: &Map, name: &str) -> Option<String> {
    let value = found.get(name).filter(|value| value.is_string() || value.is_number())?;
    Some(plain_text(value.clone())).filter(|text| !text.is_empty())
}

/// The seconds that a JSON Web Token has left, by its own account.
fn jwt_lifetime(token: &str) -> Option<f64> {
    let claims: Value = serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?).ok()?;
    Some(claims["exp"].as_f64()? - Timestamp::now().as_second() as f64).filter(|left| *left > 0.0)
}

fn refresh_token_in(body: &[u8]) -> Option<String> {
    match serde_json::from_slice::<Map>(body) {
        Ok(members) => text_at(&members, REFRESH_TOKEN),
        Err(_) => {
            query_pairs(&String::from_utf8_lossy(body)).find(|pair| pair.name == REFRESH_TOKEN).map(|pair| pair.value)
        }
    }
}

fn with_refresh_token(body: &[u8], token: &str) -> String {
    if let Ok(mut members) = serde_json::from_slice::<Map>(body) {
        members.insert(REFRESH_TOKEN.into(), token.into());
        return Value::Object(members).to_string();
    }
    let form = String::from_utf8_lossy(body);
    let others = query_pairs(&form).filter(|pair| pair.name != REFRESH_TOKEN).map(|pair| pair.raw.to_owned());
    others.chain([encode_pair(REFRESH_TOKEN, token)]).collect::<Vec<_>>().join("&")
}
