//! Tokens, of whose secrets only hashes are kept.

use async_trait::async_trait;
use tonic::Status;
use trawl_proto::timestamp;
use trawl_proto::v1::{
    CreateTokenRequest, CreateTokenResponse, FindTokenRequest, FindTokenResponse, ListTokensRequest,
    ListTokensResponse, RevokeTokenRequest, RevokeTokenResponse, Role, Token,
};
use trawl_runtime::auth::{self, MAX_NAME_BYTES, RESERVED_NAMES};
use trawl_runtime::request::{self, invalid};

use crate::db::{Db, Result, Tx, Write, args};

const SELECT: &str = "SELECT name, role, created_ms, creator FROM tokens";

type Row = (Vec<u8>, i64, i64, String);

fn shown((name, role, created_ms, creator): Row) -> Token {
    let name = String::from_utf8_lossy_owned(name);
    Token { name, role: role as i32, create_time: Some(timestamp(created_ms)), creator }
}

struct Issue {
    request: CreateTokenRequest,
    hash: Vec<u8>,
    creator: String,
}

/// A reply is stored for its request's repeats, so this one holds no secret.
#[derive(prost::Message)]
struct Issued {
    #[prost(message, tag = "1")]
    token: Option<Token>,
    #[prost(bytes, tag = "2")]
    hash: Vec<u8>,
}

pub async fn create(db: &Db, request: CreateTokenRequest, creator: String) -> Result<CreateTokenResponse> {
    let name = request::required("name", &request.name)?;
    if name.len() > MAX_NAME_BYTES || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.@".contains(&byte))
    {
        return Err(invalid("name", "use at most 64 letters, digits and `_-.@`").into());
    }
    if RESERVED_NAMES.iter().any(|reserved| reserved.eq_ignore_ascii_case(name)) {
        return Err(invalid("name", format!("`{name}` is one of the server's own names in the audit log")).into());
    }
    if request.role() == Role::Unspecified {
        return Err(invalid("role", "is required: ROLE_VIEWER, ROLE_OPERATOR or ROLE_ADMIN").into());
    }
    let secret = auth::new_secret();
    let issued = db.write(Issue { request, hash: auth::hash(&secret), creator }).await?;
    let is_repeat = issued.hash != auth::hash(&secret);
    Ok(CreateTokenResponse { token: issued.token, secret: if is_repeat { String::new() } else { secret } })
}

#[async_trait]
impl Write for Issue {
    type Reply = Issued;

    fn request_id(&self) -> &str {
        &self.request.request_id
    }

    async fn apply(&self, tx: &mut Tx) -> Result<Issued> {
        let CreateTokenRequest { name, role, .. } = &self.request;
        let row: Row = (name.as_bytes().to_vec(), (*role).into(), tx.now_ms, self.creator.clone());
        let sql = "INSERT INTO tokens VALUES ($1, $2, $3, $4, $5) ON CONFLICT (name) DO NOTHING";
        if tx.run(sql, args![row.0.clone(), self.hash.clone(), row.1, row.2, &row.3]).await? == 0 {
            return Err(Status::already_exists(format!("there is already a token `{name}`")).into());
        }
        Ok(Issued { token: Some(shown(row)), hash: self.hash.clone() })
    }
}

#[async_trait]
impl Write for RevokeTokenRequest {
    type Reply = RevokeTokenResponse;

    fn request_id(&self) -> &str {
        &self.request_id
    }

    async fn apply(&self, tx: &mut Tx) -> Result<RevokeTokenResponse> {
        let name = request::required("name", &self.name)?;
        if RESERVED_NAMES.contains(&name) {
            return Err(invalid("name", "the server's own tokens are replaced by starting it with others").into());
        }
        match tx.run("DELETE FROM tokens WHERE name = $1", args![name.as_bytes().to_vec()]).await? {
            0 => Err(Status::not_found("there is no token of that name").into()),
            _ => Ok(RevokeTokenResponse {}),
        }
    }
}

/// The time that a look-up takes can tell at most about the hash, which says nothing of a secret.
pub async fn find(tx: &mut Tx, request: FindTokenRequest) -> Result<FindTokenResponse> {
    Ok(FindTokenResponse { token: tx.row(&format!("{SELECT} WHERE hash = $1"), args![request.hash]).await?.map(shown) })
}

pub async fn list(tx: &mut Tx, request: ListTokensRequest) -> Result<ListTokensResponse> {
    let size = request::page_size(request.page_size);
    let sql = format!("{SELECT} WHERE name > $1 ORDER BY name LIMIT $2");
    let rows = tx.rows(&sql, args![request.page_token.into_bytes(), size + 1]).await?;
    let mut tokens: Vec<_> = rows.into_iter().map(shown).collect();
    let next_page_token = request::end_page(&mut tokens, size, |token| token.name.clone());
    Ok(ListTokensResponse { tokens, next_page_token })
}
