//! Tokens' secrets: how they are made, hashed and compared.

use aws_lc_rs::constant_time::verify_slices_are_equal;
use aws_lc_rs::digest::{SHA256, digest};
use http::HeaderMap;
use http::header::AUTHORIZATION;

/// A new secret of 256 random bits. The prefix lets scanners find one that has leaked.
pub fn new_secret() -> String {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).expect("the system has a random number generator");
    format!("trawl_{}", hex::encode(bytes))
}

/// What is kept of a secret. Secrets are random, so a slow hash would add nothing.
pub fn hash(secret: &str) -> Vec<u8> {
    digest(&SHA256, secret.trim().as_bytes()).as_ref().to_vec()
}

/// The hash of a request's bearer token.
pub(super) fn presented(headers: &HeaderMap) -> Option<Vec<u8>> {
    let (scheme, secret) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    (scheme.eq_ignore_ascii_case("bearer") && !secret.trim().is_empty()).then(|| hash(secret))
}

/// The tokens that a server is started with. They are not in the database, so they work while it is down.
#[derive(Clone)]
pub struct ServerTokens {
    admin: Option<Vec<u8>>,
    cluster: Option<Vec<u8>>,
    old_cluster: Option<Vec<u8>>,
}

impl ServerTokens {
    /// Takes the first admin token and the token that services send. With no cluster token, no internal RPC can be
    /// called over the network.
    pub fn new(admin: Option<&str>, cluster: Option<&str>) -> Result<Self, String> {
        let kept = |variable: &str, secret: Option<&str>| match secret.map(str::trim) {
            None | Some("") => Ok(None),
            Some(secret) if secret.bytes().all(|byte| byte.is_ascii_graphic()) => Ok(Some(hash(secret))),
            Some(_) => Err(format!("{variable} may hold only ASCII letters, digits and punctuation")),
        };
        let tokens = Self {
            admin: kept("TRAWL_TOKEN", admin)?,
            cluster: kept("TRAWL_CLUSTER_TOKEN", cluster)?,
            old_cluster: None,
        };
        if tokens.admin.is_some() && tokens.admin == tokens.cluster {
            return Err("TRAWL_TOKEN and TRAWL_CLUSTER_TOKEN must differ, or users could make internal calls".into());
        }
        Ok(tokens)
    }

    /// Accepts a second cluster token, so that processes can change theirs one at a time.
    pub fn with_old_cluster(self, secret: Option<&str>) -> Result<Self, String> {
        match secret.map(hash) {
            Some(hash) if self.is_admin(&hash) => Err("TRAWL_TOKEN and TRAWL_OLD_CLUSTER_TOKEN must differ".into()),
            old_cluster => Ok(Self { old_cluster, ..self }),
        }
    }

    pub(super) fn is_admin(&self, hash: &[u8]) -> bool {
        same(&self.admin, hash)
    }

    pub(super) fn is_cluster(&self, hash: &[u8]) -> bool {
        same(&self.cluster, hash) || same(&self.old_cluster, hash)
    }
}

fn same(known: &Option<Vec<u8>>, hash: &[u8]) -> bool {
    known.as_ref().is_some_and(|known| verify_slices_are_equal(known, hash).is_ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sent(authorization: &'static str) -> Option<Vec<u8>> {
        presented(&HeaderMap::from_iter([(AUTHORIZATION, http::HeaderValue::from_static(authorization))]))
    }

    #[test]
    fn a_token_read_from_a_file_works_with_its_newline_and_any_case_of_the_scheme() {
        let tokens = ServerTokens::new(Some("first\r\n"), None).unwrap();
        assert!(tokens.is_admin(&sent("bearer  first").unwrap()));
        assert!(!tokens.is_admin(&sent("Bearer First").unwrap()));
        assert!(!tokens.is_cluster(&sent("Bearer first").unwrap()));
    }

    #[test]
    fn an_empty_variable_is_no_token() {
        let tokens = ServerTokens::new(Some(""), Some(" ")).unwrap();
        assert!(!tokens.is_admin(&hash("")) && !tokens.is_cluster(&hash("")));
        assert_eq!([sent("Bearer "), sent("Bearer"), sent("Basic first")], [None, None, None]);
    }

    #[test]
    fn tokens_that_could_not_be_sent_or_told_apart_are_refused() {
        assert!(ServerTokens::new(Some("same"), Some("same")).err().unwrap().contains("must differ"));
        assert!(ServerTokens::new(None, Some("clé")).err().unwrap().starts_with("TRAWL_CLUSTER_TOKEN"));
    }
}
