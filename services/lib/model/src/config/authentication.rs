//! How an HTTP collector proves who it is.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Hidden, Pair};
use crate::schema::marks;

/// The ways to authenticate. User names, passwords and tokens are plain text, never expressions.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(tag = "authentication", rename_all = "camelCase", rename_all_fields = "camelCase")]
#[schemars(extend("x-default" = "none"))]
pub enum Authentication {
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
    BasicSecret {
        /// The id of a Secret with `username` and `password`.
        #[schemars(with = "marks::SecretId")]
        credentials_secret: String,
    },
    /// A token from a login request.
    Login {
        /// What the body sees as `username`.
        #[schemars(with = "marks::UserName", extend("default" = ""))]
        username: Hidden,
        /// What the body sees as `password`.
        #[schemars(with = "marks::Credential", extend("default" = ""))]
        password: Hidden,
        /// The login request.
        #[serde(flatten)]
        login: Login,
    },
    /// A token from a login request, with credentials from a Secret.
    LoginSecret {
        /// The id of a Secret with `username` and `password`.
        #[schemars(with = "marks::SecretId")]
        credentials_secret: String,
        /// The login request.
        #[serde(flatten)]
        login: Login,
    },
    /// A token from an OAuth 2 endpoint.
    Oauth {
        /// The client secret: a request field.
        #[schemars(with = "marks::RequestCredential", extend("default" = ""))]
        client_secret_param_value: Hidden,
        /// The token request.
        #[serde(flatten)]
        oauth: Oauth,
    },
    /// A token from an OAuth 2 endpoint, with the client secret from a Secret.
    OauthSecret {
        /// The id of a Secret with a `value`.
        #[schemars(with = "marks::SecretId")]
        text_secret: String,
        /// The token request.
        #[serde(flatten)]
        oauth: Oauth,
    },
    /// A token for a Google service account.
    #[serde(rename = "google_oauth")]
    GoogleOauth {
        /// The text of the account's JSON key file.
        #[schemars(with = "marks::Json", extend("x-secrecy" = "whole"))]
        service_account_credentials: Hidden,
        /// What the token is for.
        #[serde(flatten)]
        google: Google,
    },
    /// A token for a Google service account whose key file is in a Secret.
    #[serde(rename = "google_oauthSecret")]
    GoogleOauthSecret {
        /// The id of a Secret with a `value`.
        #[schemars(with = "marks::SecretId")]
        text_secret: String,
        /// What the token is for.
        #[serde(flatten)]
        google: Google,
    },
    /// A signature on each request.
    Hmac {
        /// The id of the HmacFunction that signs.
        #[schemars(with = "marks::HmacFunctionId")]
        hmac_function_id: String,
    },
    /// A fixed bearer token.
    Token {
        /// The token.
        #[schemars(with = "marks::Credential")]
        token: Hidden,
    },
    /// A fixed bearer token from a Secret.
    TokenSecret {
        /// The id of a Secret with a `value`.
        #[schemars(with = "marks::SecretId")]
        token_secret: String,
    },
}

/// Where a token is asked for, and how it is then sent.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TokenExchange {
    /// The URL to POST to: a request field.
    #[schemars(with = "marks::Request")]
    pub login_url: Hidden,
    /// The headers of that request.
    #[schemars(extend("x-secrecy" = "header"))]
    pub auth_request_headers: Vec<Pair>,
    /// The path of the token in the response; unset, the whole body is the token.
    pub token_resp_attribute: Option<String>,
    /// The header that carries the token in later requests.
    #[schemars(extend("default" = "Authorization"))]
    pub auth_header_key: String,
    /// That header's value: a request field over `token`.
    #[schemars(with = "marks::Request", extend("default" = "`Bearer ${token}`"))]
    pub auth_header_expr: Hidden,
}

/// A login request.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Login {
    /// The endpoint, and the use of its token.
    #[serde(flatten)]
    pub exchange: TokenExchange,
    /// The body: a request field over `username` and `password`.
    #[schemars(with = "marks::Request", extend("default" = "({username, password})"))]
    pub login_body: Hidden,
    /// Takes the token from the response's `Authorization` header instead of its body.
    pub get_auth_token_from_header: bool,
}

/// An OAuth 2 token request.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Oauth {
    /// The endpoint, and the use of its token.
    #[serde(flatten)]
    pub exchange: TokenExchange,
    /// The name under which the client secret is sent.
    #[schemars(extend("default" = "client_secret"))]
    pub client_secret_param_name: String,
    /// The other fields of the form. A refresh token is the one named `refresh_token`.
    #[schemars(extend("x-secrecy" = "login"))]
    pub auth_request_params: Vec<Pair>,
}

/// What a Google service account's token is for.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Google {
    /// The OAuth scopes to ask for.
    #[schemars(extend("x-needed" = true))]
    pub scopes: Vec<String>,
    /// The email address of the user to act as.
    pub subject: Option<String>,
}
