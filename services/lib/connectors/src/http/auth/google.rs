//! The signed assertion that a Google service account trades for a token (RFC 7523).

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use serde::Deserialize;
use serde_json::json;
use trawl_model::config::Google;

use crate::Failure;
use crate::http::{Field, Template};

const TOKEN_URL: &str = "https://oauth2.googleapis.com/token";
/// The longest that Google accepts.
const LIFETIME_SECONDS: i64 = 3600;

#[derive(Deserialize)]
struct KeyFile {
    client_email: String,
    private_key: String,
    private_key_id: Option<String>,
    token_uri: Option<String>,
}

/// The token request, to the `token_uri` of the key file, and the assertion in it.
pub(super) fn token_request(key_file: &str, conf: &Google) -> Result<(Template, String), Failure> {
    let unusable = |why| Failure::transient(format!("the Google service account credentials {why}"));
    // The parser's own message could quote the key.
    let file: KeyFile = serde_json::from_str(key_file.trim_start_matches('\u{feff}'))
        .map_err(|_| unusable("are not a JSON key file with client_email and private_key"))?;
    let key = private_key(&file.private_key).ok_or_else(|| unusable("hold no RSA private key in PEM form"))?;
    let url = file.token_uri.as_deref().unwrap_or(TOKEN_URL);

    let now = jiff::Timestamp::now().as_second();
    let mut header = json!({"alg": "RS256", "typ": "JWT"});
    let mut claims = json!({"iss": file.client_email, "scope": conf.scopes.join(" "), "aud": url, "iat": now, "exp": now + LIFETIME_SECONDS});
    if let Some(id) = &file.private_key_id {
        header["kid"] = id.as_str().into();
    }
    if let Some(subject) = &conf.subject {
        claims["sub"] = subject.trim().into();
    }
    let signed = [header, claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    let mut signature = vec![0; key.public_modulus_len()];
    key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), signed.as_bytes(), &mut signature)
        .map_err(|_| unusable("hold a key that cannot sign"))?;

    let grant_type = Field::literal("grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer");
    let template = Template::form(Field::literal("token_uri", url), vec![grant_type], Vec::new());
    Ok((template, format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature))))
}

fn private_key(pem: &str) -> Option<RsaKeyPair> {
    let body: String = pem.split("-----").nth(2)?.split_whitespace().collect();
    let der = BASE64_STANDARD.decode(body).ok()?;
    RsaKeyPair::from_pkcs8(&der).or_else(|_| RsaKeyPair::from_der(&der)).ok()
}
