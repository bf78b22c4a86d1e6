//! Who is signed in. Tokens stay in this process's memory: a browser holds only a random key.

use std::collections::HashMap;
use std::time::Duration;

use axum::http::HeaderMap;
use axum::http::header::{COOKIE, HOST, ORIGIN};
use parking_lot::Mutex;
use tokio::time::Instant;
use trawl_runtime::auth::{hash, new_secret};

use crate::view::Notice;

const SESSION_LIFE: Duration = Duration::from_secs(12 * 3600);
const INVITATION_LIFE: Duration = Duration::from_secs(10 * 60);
/// For each token, so that nobody can push out another's sessions.
const MAX_SESSIONS: usize = 100;
const MAX_NOTICES: usize = 10;

struct Entry {
    token: String,
    ends: Instant,
    /// For the next page that is shown.
    notices: Vec<Notice>,
}

/// Entries by the hash of their key.
#[derive(Default)]
struct Keyring(Mutex<HashMap<Vec<u8>, Entry>>);

impl Keyring {
    fn add(&self, token: &str, life: Duration) -> String {
        let (mut entries, now) = (self.0.lock(), Instant::now());
        entries.retain(|_, entry| entry.ends > now);
        let own = || entries.iter().filter(|(_, entry)| entry.token == token);
        if let Some(oldest) = own().min_by_key(|(_, entry)| entry.ends).filter(|_| own().count() >= MAX_SESSIONS) {
            let oldest = oldest.0.clone();
            entries.remove(&oldest);
        }
        let key = new_secret().replace("trawl_", "");
        entries.insert(hash(&key), Entry { token: token.into(), ends: now + life, notices: Vec::new() });
        key
    }

    fn with<T>(&self, key: &str, read: impl FnOnce(&mut Entry) -> T) -> Option<T> {
        self.0.lock().get_mut(&hash(key)).filter(|entry| entry.ends > Instant::now()).map(read)
    }

    fn take(&self, key: &str) -> Option<String> {
        self.0.lock().remove(&hash(key)).filter(|entry| entry.ends > Instant::now()).map(|entry| entry.token)
    }
}

#[derive(Default)]
pub struct Sessions {
    open: Keyring,
    invitations: Keyring,
}

impl Sessions {
    /// A code that can be redeemed for `token`.
    pub fn invite(&self, token: &str) -> String {
        self.invitations.add(token, INVITATION_LIFE)
    }

    pub fn redeem(&self, code: &str) -> Option<String> {
        self.invitations.take(code)
    }

    /// Starts a session, and returns the `Set-Cookie` for it.
    pub fn open(&self, request: &HeaderMap, token: &str) -> String {
        cookie(request, &self.open.add(token, SESSION_LIFE), SESSION_LIFE)
    }

    /// Ends the request's session, and returns the `Set-Cookie` that removes it.
    pub fn close(&self, request: &HeaderMap) -> String {
        self.open.take(key(request));
        cookie(request, "", Duration::ZERO)
    }

    pub fn token(&self, request: &HeaderMap) -> Option<String> {
        self.open.with(key(request), |entry| entry.token.clone())
    }

    pub fn tell(&self, request: &HeaderMap, notice: Notice) {
        self.open.with(key(request), |entry| {
            entry.notices.push(notice);
            entry.notices.truncate(MAX_NOTICES);
        });
    }

    pub fn take_notices(&self, request: &HeaderMap) -> Vec<Notice> {
        self.open.with(key(request), |entry| std::mem::take(&mut entry.notices)).unwrap_or_default()
    }
}

/// A header as text. Empty if it is absent.
pub fn header(headers: &HeaderMap, name: impl axum::http::header::AsHeaderName) -> &str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

/// Browsers share cookies among a host's ports, and two servers must not sign each other out.
fn cookie_name(request: &HeaderMap) -> String {
    let port = header(request, HOST).rsplit(':').next().and_then(|port| port.parse::<u16>().ok());
    format!("trawl_session_{}", port.unwrap_or(0))
}

fn key(request: &HeaderMap) -> &str {
    let name = cookie_name(request);
    let cookies = request.get_all(COOKIE).into_iter().flat_map(|line| line.as_bytes().split(|byte| *byte == b';'));
    let mut pairs = cookies.filter_map(|pair| str::from_utf8(pair).ok()?.trim().split_once('='));
    pairs.find(|(found, _)| *found == name).map_or("", |(_, key)| key)
}

fn cookie(request: &HeaderMap, key: &str, life: Duration) -> String {
    let is_https = header(request, ORIGIN).starts_with("https:") || header(request, "x-forwarded-proto") == "https";
    let secure = if is_https { "; Secure" } else { "" };
    format!("{}={key}; Path=/; Max-Age={}; HttpOnly; SameSite=Lax{secure}", cookie_name(request), life.as_secs())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn browser(set_cookie: &str) -> HeaderMap {
        let pair = set_cookie.split(';').next().unwrap();
        HeaderMap::from_iter([(COOKIE, format!("other=1; {pair}").parse().unwrap())])
    }

    #[test]
    fn a_code_works_once_and_is_no_session() {
        let sessions = Sessions::default();
        let code = sessions.invite("secret");
        assert_eq!(sessions.token(&browser(&format!("trawl_session_0={code}"))), None);
        assert_eq!([sessions.redeem(&code), sessions.redeem(&code)], [Some("secret".into()), None]);
    }

    #[test]
    fn an_entry_ends_with_its_life() {
        let keyring = Keyring::default();
        let key = keyring.add("secret", Duration::ZERO);
        assert_eq!((keyring.with(&key, |_| ()), keyring.take(&key)), (None, None));
    }

    #[test]
    fn many_sessions_push_out_only_those_of_their_own_token() {
        let sessions = Sessions::default();
        let open = |token| browser(&sessions.open(&HeaderMap::new(), token));
        let other = open("other");
        let many: Vec<_> = (0..2 * MAX_SESSIONS).map(|_| open("busy")).collect();
        assert_eq!(many.iter().filter_map(|one| sessions.token(one)).count(), MAX_SESSIONS);
        assert_eq!(sessions.token(&other).unwrap(), "other");
    }
}
