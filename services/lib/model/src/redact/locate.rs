//! Which parts of an object are credentials.

use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::scan::{self, Found};
use crate::config::Hidden;
use crate::problem::loosely;
use crate::schema::{Secrecy, Site, Syntax};
use crate::{Kind, Object, placeholder};

/// The fields of a token request that are no secret, as `loosely` spells them.
const PUBLIC_LOGIN_FIELDS: [&str; 8] =
    ["granttype", "scope", "audience", "resource", "clientid", "tenantid", "username", "redirecturi"];
/// Headers that only describe a request. Exports hide them like any other, but hiding their values would garble logs.
const DESCRIPTIVE_HEADERS: [&str; 6] = ["accept", "content", "useragent", "host", "cachecontrol", "connection"];

/// What an export leaves out of one piece of text, in order: its credentials, and the path of a webhook, which may be
/// one. A [`Redactor`](super::Redactor) is not told of that path, since it may as well be a word that logs need.
pub fn withheld(object: &Object, site: &Site) -> Vec<Found> {
    let mut found = credentials(object, site);
    let is_webhook = object.body["type"].as_str().is_some_and(|kind| loosely(kind) == "webhook");
    if object.kind == Kind::Destination && is_webhook && site.name == "url" {
        let is_open = |path: &Found| !placeholder::find(&site.text[path.range.clone()]).is_empty();
        found.extend(scan::path(&site.text).filter(|path| !is_open(path)));
        // Of two that start together, the first gives the label.
        found.reverse();
    }
    scan::joined(found)
}

/// The credentials in one piece of text, in order.
fn credentials(object: &Object, site: &Site) -> Vec<Found> {
    let Some(secrecy) = site.secrecy else { return Vec::new() };
    let is_whole = match secrecy {
        Secrecy::Whole => true,
        Secrecy::Within => false,
        Secrecy::UserName => stands_in_for_password(object, site),
        Secrecy::Header if is_safe_header(object, &site.name) => return Vec::new(),
        Secrecy::Header => true,
        Secrecy::Parameter if object.kind == Kind::Variable && site.path.starts_with("value") => {
            let is_encrypted = object.body["type"].as_str().is_some_and(|kind| loosely(kind) == "encryptedstring");
            is_encrypted || scan::is_sensitive(&object.id) || scan::is_sensitive(&site.name)
        }
        Secrecy::Parameter => scan::is_sensitive(&site.name) && !only_refers(site),
        Secrecy::Login => !PUBLIC_LOGIN_FIELDS.contains(&loosely(&site.name).as_str()) && !only_refers(site),
    };
    // A placeholder is no credential, and its description has to reach whoever fills it.
    let blanks = placeholder::at(object, site).into_iter().map(|(range, _)| (range.clone(), "<".repeat(range.len())));
    let text = placeholder::replace(&site.text, blanks);
    let is_blank = |found: &Found| text[found.range.clone()].trim_matches(['\'', '"', '`', '<']).is_empty();
    let mut found =
        if is_whole { vec![Found { range: 0..text.len(), label: String::new() }] } else { scan::find(&text) };
    found.retain(|found| !is_blank(found));
    found
}

/// Some APIs take their key as the user name, with no password or a token one.
fn stands_in_for_password(object: &Object, site: &Site) -> bool {
    let password = object.body.pointer(&site.pointer.replace("/username", "/password"));
    password.is_none_or(|password| password.is_null() || password.as_str().is_some_and(|text| text.len() < 2))
}

fn is_safe_header(object: &Object, name: &str) -> bool {
    let lists = |names: &Value| {
        names.as_str().is_some_and(|names| names.split(',').any(|n| n.trim().eq_ignore_ascii_case(name)))
    };
    let safe = object.body.get("safeHeaders").unwrap_or(&object.body["collector"]["conf"]["safeHeaders"]);
    lists(safe) || safe.as_array().is_some_and(|safe| safe.iter().any(lists))
}

/// Whether the text is an expression with no text of its own, such as `` `${nextToken}` ``.
fn only_refers(site: &Site) -> bool {
    site.syntax == Syntax::Request && constant(site).is_none() && scan::literals(&site.text).is_empty()
}

fn constant(site: &Site) -> Option<String> {
    let Some(expression) = site.expression() else { return Some(site.text.clone()) };
    expression.constant().map(|value| value.as_str().map_or_else(|| value.to_string(), str::to_owned))
}

/// The credentials that a run of the object can send, as they would then be spelt.
pub fn values(object: &Object, sites: &[Site]) -> Vec<Hidden> {
    let mut values = Vec::new();
    // A Secret's parts are registered from the Secret itself, which may be replaced while a job runs.
    for site in sites.iter().filter(|site| site.in_use && object.kind != Kind::Secret) {
        let name = loosely(&site.name);
        let describes = DESCRIPTIVE_HEADERS.iter().any(|header| name.starts_with(header)) && !scan::is_sensitive(&name);
        if site.secrecy == Some(Secrecy::Header) && describes {
            continue;
        }
        for Found { range, .. } in credentials(object, site) {
            let part = &site.text[range];
            if part.len() == site.text.len() {
                values.extend(constant(site).map_or_else(|| scan::literals(part), |text| vec![text]));
            } else if part.contains("${") {
                values.extend(scan::literals(&format!("`{part}`")));
            } else {
                // A server echoes what it has decoded, from a URL or from JSON.
                let part = scan::unescape(part);
                values.extend([
                    scan::unescape(&part),
                    percent_decode_str(&part).decode_utf8_lossy().into_owned(),
                    part,
                ]);
            }
        }
    }
    values.into_iter().map(Hidden::from).collect()
}
