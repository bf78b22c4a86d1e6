//! Seeded JSON log lines of about 400 bytes, one in twenty a server error.

use fastrand::Rng;
use trawl_integration_tests::config::T0;

#[derive(Clone, Copy, Debug)]
pub enum Shape {
    /// The same fields on every line.
    Flat,
    /// Objects, lists, escapes, and fields that come and go.
    Nested,
}

pub fn lines(shape: Shape, seed: u64) -> impl Iterator<Item = String> {
    let mut random = Rng::with_seed(seed);
    (0..).map(move |n: i64| {
        let mut pick = |choices: &[&'static str]| choices[random.usize(..choices.len())];
        let (app, region) = (pick(&["ledger", "catalog", "sessions", "mailer", "router"]), pick(&["eu-west-1", "us-east-2"]));
        let (verb, agent) = (pick(&["GET", "GET", "POST", "DELETE"]), pick(&["Go-http-client/2.0", "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0"]));
        let status = if random.u8(..20) == 0 { 502 } else { [200, 200, 204, 401][random.usize(..4)] };
        let time = jiff::Timestamp::from_millisecond((T0 + seed * 900) as i64 * 1000 + n * 7).expect("a time in 2024");
        let (request, replica, ip) = (random.u128(..), random.u8(..12), format!("203.0.113.{}", random.u8(..)));
        let (account, size, took) = (random.u32(..400_000), random.u32(100..70_000), f64::from(random.u32(..90_000)) / 100.0);
        let head = format!(r#"{{"time":"{time:.3}","status":{status},"request_id":"{request:032x}","app":"{app}""#);
        let url = format!("/api/accounts/{account}/statements");
        match shape {
            Shape::Flat => format!(
                r#"{head},"host":"{app}-{replica}.{region}.internal","region":"{region}","remote_addr":"{ip}","verb":"{verb}","url":"{url}","agent":"{agent}","size":{size},"took_ms":{took:.2},"note":"served from tier {}"}}"#,
                replica % 3
            ),
            Shape::Nested => {
                let user = if random.bool() { format!(r#","user":{{"id":{account},"roles":["reader","r{replica}"]}}"#) } else { String::new() };
                let error = if status >= 400 { format!(r#","error":"could not open \"C:\\data\\{size}\"\n\tat caf\u00e9""#) } else { String::new() };
                format!(
                    r#"{head},"host":{{"name":"{app}-{replica}","region":"{region}"}}{user},"http":{{"verb":"{verb}","url":"{url}","client":{{"ip":"{ip}","agent":"{agent}"}},"size":{size}}}{error},"took_ms":{took:.2}}}"#
                )
            }
        }
    })
}
