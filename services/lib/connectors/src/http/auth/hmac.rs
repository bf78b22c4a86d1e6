//! Signs a request with an HMAC function.

use serde_json::{Value, json};
use trawl_expr::{Env, Expr, Map};
use trawl_model::config::HmacFunction;
use url::{Position, Url};

use crate::http::field::{Field, Scope, plain_text};
use crate::http::request::{self, Request, query_pairs};
use crate::{Failure, Log};

pub(super) struct Signer {
    builders: Vec<Field>,
    delimiter: Field,
    /// Named for the header that it fills.
    header: Field,
}

impl Signer {
    pub fn new(function: &HmacFunction) -> Result<Self, Failure> {
        let compile = |name: &str, source: &str| match Expr::compile(source) {
            Ok(expr) => Ok(Field { name: name.trim().to_owned(), expr }),
            Err(error) => Err(Failure::permanent(format!("HMAC function {}: {name}: {error}", function.id))),
        };
        let delimiter = Expr::or_literal(function.string_delim.as_deref().unwrap_or("''"));
        Ok(Self {
            builders: function
                .string_builders
                .iter()
                .map(|source| compile("stringBuilders", source))
                .collect::<Result<_, _>>()?,
            delimiter: Field { name: "stringDelim".into(), expr: delimiter },
            header: compile(&function.header_name, &function.header_expression)?,
        })
    }

    pub fn fields(&self) -> impl Iterator<Item = &Field> {
        self.builders.iter().chain([&self.delimiter, &self.header])
    }

    pub fn sign(&self, request: &mut Request, env: &Env, log: &dyn Log) -> Result<(), Failure> {
        let mut variables = variables(request);
        let scope = Scope { env, variables: &variables, log: Some(log) };
        let text = |field| scope.exact_value(field).map(plain_text);
        let signed =
            self.builders.iter().filter_map(text).collect::<Vec<_>>().join(&text(&self.delimiter).unwrap_or_default());
        variables.insert("signatureString".into(), signed.into());

        let signature = Scope { env, variables: &variables, log: Some(log) }.text(&self.header);
        let signature =
            signature.ok_or_else(|| Failure::transient("the HMAC function's headerExpression gave no value"))?;
        request.headers.extend([request::header(&self.header.name, &signature)?]);
        Ok(())
    }
}

fn variables(request: &Request) -> Map {
    let headers = request
        .headers
        .iter()
        .map(|(name, value)| (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into()));
    let mut headers: Map = headers.collect();
    headers.sort_keys();
    let mut variables = Map::from_iter([
        ("method".to_owned(), request.method.as_str().into()),
        ("urlObj".to_owned(), url_object(&request.url)),
        ("headers".to_owned(), headers.into()),
    ]);
    variables.extend(request.body.as_ref().map(|body| ("body".to_owned(), String::from_utf8_lossy(body).into())));
    variables
}

/// The properties of a JavaScript `URL`, with `searchParams` as a plain object.
fn url_object(url: &Url) -> Value {
    let parameters: Map =
        query_pairs(url.query().unwrap_or_default()).map(|pair| (pair.name, pair.value.into())).collect();
    json!({
        "href": url.as_str(),
        "origin": url.origin().ascii_serialization(),
        "protocol": url::quirks::protocol(url),
        "host": url::quirks::host(url),
        "hostname": url::quirks::hostname(url),
        "port": url::quirks::port(url),
        "pathname": url.path(),
        "search": url::quirks::search(url),
        "path": &url[Position::BeforePath..Position::AfterQuery],
        "searchParams": parameters,
    })
}
