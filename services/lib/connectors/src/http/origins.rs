//! Which origins the configuration names: the only ones that get credentials and configured headers.

use trawl_expr::{Env, Map};
use url::Url;

use super::field::{Field, Scope};

/// Whether the URL setting `field` names the origin of `url`.
///
/// `configured` holds only what the configuration itself provides, so nothing that a server sent
/// (a discovered item, an attribute, state) can choose the origin.
pub(super) fn names(field: &Field, url: &Url, env: &Env, configured: &Map) -> bool {
    if written_origins(field.expr.source()).any(|named| covers(&named, url)) {
        return true;
    }
    let evaluate = |variables: &Map| Url::parse(Scope { env, variables, log: None }.text(field)?.trim()).ok();
    let mut blanked = configured.clone();
    for name in field.expr.fields() {
        blanked.entry(name).or_insert("".into());
    }
    evaluate(&blanked).is_some_and(|named| covers(&named, url))
        || evaluate(configured).is_some_and(|named| covers(&named, url) || covers_as_pattern(named, url))
}

fn written_origins(source: &str) -> impl Iterator<Item = Url> {
    source.match_indices("http").filter_map(|(start, _)| {
        let (scheme, rest) =
            source[start..].split_at_checked(if source[start..].starts_with("https") { 8 } else { 7 })?;
        let end = rest.find(|character: char| character.is_whitespace() || "/?#'\"`$\\".contains(character));
        scheme.ends_with("://").then(|| Url::parse(&format!("{scheme}{}", &rest[..end.unwrap_or(rest.len())])).ok())?
    })
}

/// The same origin, or the same host upgraded to TLS.
fn covers(named: &Url, url: &Url) -> bool {
    let upgraded = url.scheme() == "https" && named.port().is_none() && url.port().is_none();
    named.origin() == url.origin() || (upgraded && named.host() == url.host())
}

/// `https://${region}.api.example.com` names the hosts that differ from it in the first label only.
fn covers_as_pattern(mut named: Url, url: &Url) -> bool {
    let domain = named.domain().and_then(|host| host.split_once('.'));
    let Some((_, domain)) = domain.filter(|(first, domain)| first.contains("undefined") && domain.contains('.')) else {
        return false;
    };
    let same_domain = url.domain().and_then(|host| host.split_once('.')).is_some_and(|(_, other)| other == domain);
    same_domain && named.set_host(url.host_str()).is_ok() && covers(&named, url)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_configuration_can_name_an_origin() {
        let Some(variables) = json!({"base": "https://v.example"}).as_object().cloned() else { unreachable!() };
        let env = Env::new(variables, Map::new(), jiff::tz::TimeZone::UTC);
        for (setting, url, expected) in [
            ("https://a.example/x", "https://a.example:443/y", true),
            ("https://a.example/x", "https://a.example:8443/", false),
            ("https://a.example/x", "http://a.example/", false),
            ("http://a.example/x", "https://a.example/", true),
            ("big ? 'https://a.example' : 'https://b.example'", "https://a.example/", true),
            ("`${C.vars.base}${next}`", "https://v.example/page", true),
            ("'https://a.example' + next", "https://a.example.evil.example/", false),
            ("`${url}`", "https://a.example/", false),
            ("`https://${host}/x`", "https://a.example/", false),
            ("`https://api-${region}.a.example`", "https://api-eu.a.example/", true),
            ("`https://api-${region}.a.example`", "https://evil.example/.a.example", false),
        ] {
            let named = names(&Field::new("url", setting), &url.parse().unwrap(), &env, &Map::new());
            assert_eq!(named, expected, "{setting} and {url}");
        }
    }
}
