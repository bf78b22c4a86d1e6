use std::collections::BTreeMap;

use jiff::tz::TimeZone;

use crate::tests::{check, object, outcome_in};
use crate::{Env, Expr, Map, Secret};

fn run(env: &Env, source: &str) -> String {
    outcome_in(env, &Expr::compile(source).unwrap(), &Map::new())
}

#[test]
fn time_functions() {
    check(
        r#"{"t": 1718202181.123}"#,
        &[
            ("C.Time.strftime(t, '%Y-%m-%dT%H:%M:%S.%LZ')", r#""2024-06-12T14:23:01.123Z""#),
            (
                "[`${t}`, new Date(t * 1000), '2024-06-12T14:23Z'].map(d => C.Time.strftime(d, '%H:%M'))",
                r#"["14:23","14:23","14:23"]"#,
            ),
            ("[missing, NaN, 'soon', ''].map(d => C.Time.strftime(d, '%Y'))", "[null,null,null,null]"),
            ("C.Time.strptime('2024-06-12 x', '%Y-%m-%d').getTime()", "1718150400000"),
            ("C.Time.strptime('2024-06-12 x', '%Y-%m-%d', true, true)", "null"),
            ("C.Time.adjustTZ(1718202181, 'Asia/Tokyo') / 1000 - 1718202181", "32400"),
            ("C.Time.adjustTZ(t, 'Nowhere')", "undefined"),
            ("[C.Time.clamp(1, 2, 4), C.Time.clamp(3, 2, 4), C.Time.clamp(5, 2, 4, 0)]", "[2,3,0]"),
            ("C.Time.timestampFinder(true).find('at 2024-06-12T14:23:01.5Z')", "1718202181.5"),
            ("[C.Time.timePartition(t), C.Time.timePartition(t, 'h')]", r#"["2024/06/12","2024/06/12/14"]"#),
            ("C.Time.s3TimePartition(t, 'h')", r#""hjhg-2024/ah-06/bj-12/aj-14""#),
        ],
    );
}

#[test]
fn local_time_is_the_zone_of_the_group() {
    let env = Env::new(Map::new(), Map::new(), TimeZone::get("America/New_York").unwrap());
    for (source, expected) in [
        ("new Date(2024, 5, 12, 10)", r#""2024-06-12T14:00:00.000Z""#),
        (
            "['2024-06-12T10:00', '2024-06-12 10:00:00', 'June 12, 2024 10:00', '06/12/2024 10:00', '2024-06-12T14:00Z', \
          '2024-06-12T16:00:00+02:00', '12 Jun 2024 14:00 GMT'].map(text => new Date(text).getUTCHours())",
            "[14,14,14,14,14,14,14]",
        ),
        (
            "[new Date('2024-06-12').getUTCHours(), Date.parse('06/12/2024') / 36e5 % 24, Date.parse('soon')]",
            "[0,4,null]",
        ),
        (
            "(d => [d.getHours(), d.getDate(), d.getTimezoneOffset(), d instanceof Date])(new Date(0))",
            "[19,31,300,true]",
        ),
        ("new Date(new Date(0).setHours(0, 0, 0, 0))", r#""1969-12-31T05:00:00.000Z""#),
        ("`${new Date(0)}`", r#""Wed Dec 31 1969 19:00:00 GMT-0500""#),
        ("new Date(0).toLocaleString('en-US', {timeZone: 'Asia/Tokyo'})", r#""1/1/1970, 9:00:00 AM""#),
        ("[C.Time.strftime(0, '%H'), C.Time.strftime(0, '%H', false)]", r#"["00","19"]"#),
    ] {
        assert_eq!(run(&env, source), expected, "{source}");
    }
}

#[test]
fn encoding_and_decoding() {
    check(
        "{}",
        &[
            (
                "[C.Encode.base64('é'), C.Encode.base64('é', true), C.Encode.base64('ff', false, 'hex')]",
                r#"["w6k=","w6k","/w=="]"#,
            ),
            (
                "[C.Decode.base64('w6\\nk'), C.Decode.base64('_w', 'utf8-valid'), C.Decode.base64('/w==', 'buffer')[0]]",
                r#"["é",null,255]"#,
            ),
            ("[C.Decode.gzip(C.Encode.gzip('é')), C.Decode.gzip(C.Encode.gzip('é', 'none'))]", r#"["é","é"]"#),
            (
                "[C.Decode.inflate('eJxLBAAAYgBi'), C.Decode.inflate(C.Encode.deflate('é', 'hex', true), 'hex', true)]",
                r#"["a","é"]"#,
            ),
            ("C.Decode.gzip('AAAA')", "throws TypeError: not gzip data, or too large"),
            (
                "[C.Encode.hex('254.6'), C.Decode.hex('0xCAFE'), C.Decode.hex('ffffffffffffffff'), C.Decode.hex('z')]",
                r#"["ff",51966,18446744073709551615,null]"#,
            ),
            (
                "[C.Encode.uri('a b&c'), C.Decode.uri('a%20b%3Bc'), C.Decode.uri(missing)]",
                r#"["a%20b%26c","a b;c",null]"#,
            ),
            ("[C.Encode.mime('é _'), C.Encode.mime('é', 'B')]", r#"["=?UTF-8?Q?=C3=A9_=5F?=","=?UTF-8?B?w6k=?="]"#),
            (
                "C.Decode.mime('Re: ' + C.Encode.mime('100% über alles', 'Q', 8) + ' =?iso-8859-1?q?=E9?=')",
                r#""Re: 100% über allesé""#,
            ),
            ("Buffer.concat([Buffer.from('a:'), Buffer.from('Yg==', 'base64')]).toString('hex')", r#""613a62""#),
            ("[btoa('a'), atob('YQ==')]", r#"["YQ==","a"]"#),
        ],
    );
}

/// The inputs are the usual test vectors of each algorithm.
#[test]
fn signatures_and_hashes() {
    check(
        r#"{"data": "what do ya want for nothing?"}"#,
        &[
            (
                "C.Crypto.createHmac(data, 'Jefe')",
                r#""5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843""#,
            ),
            ("C.Crypto.createHmac(data, Buffer.from('Jefe'), 'SHA1', 'base64')", r#""7/zfauXrL6LSdBbV8YTfnCWafHk=""#),
            ("C.Crypto.createHmac(data, C.Secret('absent').value)", "throws TypeError: createHmac has no secret"),
            (
                "[C.Mask.md5('abc'), C.Mask.md5('abc', 4), C.Mask.md5('abc', -2)]",
                r#"["900150983cd24fb0d6963f7d28e17f72","9001","72"]"#,
            ),
            ("C.Mask.crc32('123456789')", r#""cbf43926""#),
            ("[C.Mask.sha256('abc', 8), C.Mask.sha3_256('abc', 8)]", r#"["ba7816bf","3a985da7"]"#),
        ],
    );
}

#[test]
fn masks_networks_text_and_ids() {
    check(
        "{}",
        &[
            (
                "[C.Mask.CC('4111-1111-1111-1111'), C.Mask.CC('4111111111111112'), C.Mask.luhn('18', 1, '*')]",
                r#"["XXXX-XXXX-XXXX-1111","4111111111111112","1*"]"#,
            ),
            ("[C.Mask.repeat('abc'), C.Mask.random(7).length]", r#"["XXX",7]"#),
            (
                "['10.0.0.9', '10.0.1.9', '::1', missing].map(ip => C.Net.cidrMatch('10.0.0.0/24', ip))",
                "[true,false,false,false]",
            ),
            (
                "[C.Net.isPrivate('172.20.0.1'), C.Net.isIpV6('1.2.3.4'), C.Net.ipv6Normalize('2001:DB8:0::1')]",
                r#"[true,false,"2001:db8::1"]"#,
            ),
            ("[C.Text.entropy('abab'), C.Text.isASCII('é'), C.Text.isUTF8(Buffer.from([255]))]", "[1,false,false]"),
            (
                r#"C.Text.parseXml('<n:a xmlns:n="u" k="1"><b>x &amp; y</b><b j="2">z</b><c>-</c></n:a>', true, false, ['-'])"#,
                r#"{"a":{"k":"1","b":["x & y",{"j":"2","value":"z"}]}}"#,
            ),
            ("C.Text.parseXml('<a><b></a>')", "undefined"),
            ("C.Misc.zip(['a', 'b'], [1, 2])", r#"{"a":1,"b":2}"#),
            ("C.Misc.uuidv5('www.example.com', 'DNS')", r#""2ed6657d-e927-568b-95e1-2665a8aea6a2""#),
            ("[C.Misc.getUUIDVersion(C.Misc.uuidv4()), C.Misc.validateUUID('no')]", "[4,false]"),
        ],
    );
}

#[test]
fn variables_exposed_environment_and_current_secrets_are_visible() {
    let env = Env::new(object(r#"{"lag": {"minutes": 5}}"#), object(r#"{"REGION": "eu"}"#), TimeZone::UTC);
    assert_eq!(
        run(&env, "(C.vars.lag.minutes = 0, [C.vars.lag.minutes, C.env.REGION, C.env.PATH])"),
        r#"[5,"eu",null]"#
    );
    for value in ["old", "rotated"] {
        let secret = Secret { value: Some(value.into()), ..Secret::default() };
        env.clone().set_secrets(BTreeMap::from([("key".into(), secret)]));
        assert_eq!(run(&env, "C.Secret('key', 'text').value"), format!("\"{value}\""));
    }
    assert_eq!(run(&env, "[C.Secret('key').secretType, C.Secret('key', 'keypair')]"), r#"["text",null]"#);
}

#[test]
fn a_flow_has_one_community_id_in_both_directions() {
    check(
        r#"{"a": "1.2.3.4", "b": "5.6.7.8"}"#,
        &[
            ("C.Net.communityIDv1(a, b, 1122, 3344, 6)", r#""1:wCb3OG7yAFWelaUydu0D+125CLM=""#),
            ("C.Net.communityIDv1(b, a, '3344', '1122', 'TCP')", r#""1:wCb3OG7yAFWelaUydu0D+125CLM=""#),
            ("C.Net.communityIDv1(a, b, 8, 0, 1)", r#""1:crodRHL2FEsHjbv3UkRrfbs4bZ0=""#),
            ("C.Net.communityIDv1(b, a, 0, 0, 'icmp')", r#""1:crodRHL2FEsHjbv3UkRrfbs4bZ0=""#),
            ("C.Net.communityIDv1(a, missing, 1, 2, 6)", "undefined"),
            (
                "['10.0.0.0/8', '10.0.0/8', '10.0.0.256/8'].map(r => C.Net.IPv4_CIDR_REGEX.test(r))",
                "[true,false,false]",
            ),
            ("C.Text.hashCode('ab')", "5863208"),
        ],
    );
}
