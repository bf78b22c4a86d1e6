//! Reads `Link` headers (RFC 8288).

use reqwest::header::{HeaderMap, LINK};

/// The target of the first link that has this relation.
pub(super) fn target(headers: &HeaderMap, relation: &str) -> Option<String> {
    // Cribl's form lets users quote the name.
    let relation = relation.trim().trim_matches(['"', '\'']);
    headers.get_all(LINK).iter().find_map(|value| target_in(&String::from_utf8_lossy(value.as_bytes()), relation))
}

fn target_in(mut rest: &str, relation: &str) -> Option<String> {
    loop {
        let (target, after) = rest.split_once('<')?.1.split_once('>')?;
        // The parameters run up to the next target, since some servers leave out the comma.
        let parameters = split_outside_quotes(after, &['<']).next().unwrap_or_default();
        let has_relation = split_outside_quotes(parameters, &[';', ','])
            .filter_map(|parameter| parameter.split_once('='))
            .filter(|(name, _)| name.trim().eq_ignore_ascii_case("rel"))
            .flat_map(|(_, names)| names.split([' ', '\t', '"', '\'']))
            .any(|name| name.eq_ignore_ascii_case(relation));
        if has_relation {
            return Some(target.trim().to_owned()).filter(|target| !target.is_empty());
        }
        rest = &after[parameters.len()..];
    }
}

fn split_outside_quotes<'a>(text: &'a str, separators: &'a [char]) -> impl Iterator<Item = &'a str> {
    let (mut quoted, mut escaped) = (false, false);
    text.split(move |character| {
        quoted ^= character == '"' && !escaped;
        escaped = quoted && character == '\\' && !escaped;
        !quoted && separators.contains(&character)
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn the_first_link_with_the_relation_is_found_whatever_is_quoted_around_it(
            links in prop::collection::vec(
                (r#"[a,;="é?]{1,5}"#, r#"(; rel=next|[<>,;" \\é]){0,5}"#, r#"(?i-u)next|"next"|"last next"|prev|"nexts""#, "[ \t]?"),
                1..4,
            ),
        ) {
            let write = |(target, title, relation, space): &(String, String, String, String)| {
                format!("<{target}>{space};title={title:?};{space}rel{space}={space}{relation};type={title:?}{space}")
            };
            let header = Vec::from_iter(links.iter().map(write)).join(",");
            let next = links.iter().find(|link| link.2.to_lowercase().trim_end_matches('"').ends_with("next"));
            prop_assert_eq!(target_in(&header, "next"), next.map(|link| link.0.clone()), "{}", header);
            // A header that is cut short names no other page.
            for (end, _) in header.char_indices() {
                prop_assert!(target_in(&header[..end], "next").is_none_or(|found| links.iter().any(|link| link.0 == found)));
            }
        }
    }

    #[test]
    fn the_relation_is_found_among_other_links_and_parameters() {
        for (header, expected) in [
            (r#"<a>; rel="self", <b?x=1,2;3>; rel="next""#, Some("b?x=1,2;3")),
            (r#"<a>; rel="self" <b>; rel="next""#, Some("b")),
            (r#"<a>; title="\"; rel=next, <c>"; rel=prev, <b>; REL=Next"#, Some("b")),
            (r#"<b>;rel="last next""#, Some("b")),
            (r#"<a>; rel="next-archive""#, None),
            ("<a", None),
        ] {
            assert_eq!(target_in(header, "next").as_deref(), expected, "{header}");
        }
    }
}
