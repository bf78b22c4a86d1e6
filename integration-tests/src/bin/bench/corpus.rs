//! Seeded web requests, one in twenty a server error, as log records of up to about 400 bytes.

use std::net::Ipv4Addr;

use fastrand::Rng;
use jiff::Timestamp;
use trawl_integration_tests::config::T0;

/// From one request to the next.
pub const STEP_MILLIS: u64 = 7;
pub const COLUMNS: &str = "time,status,request_id,app,host,region,remote_addr,verb,url,agent,size,took_ms";

#[derive(Clone, Copy, Debug)]
pub enum Shape {
    /// JSON with the same fields on every line.
    Flat,
    /// JSON with objects, lists, escapes, and fields that come and go.
    Nested,
    /// JSON with an array of two objects.
    Hops,
    /// The elements of a JSON array.
    Elements,
    /// The [`COLUMNS`], with quotes around one.
    Csv,
    /// The same between tabs.
    Tabs,
    /// `name=value` pairs after a time in this `strftime` format.
    Pairs(&'static str),
    Syslog,
    /// A message, and below each error a stack trace.
    Multiline,
    Xml,
}

pub struct Request {
    pub time: Timestamp,
    pub status: u16,
    id: u128,
    app: &'static str,
    replica: u8,
    region: &'static str,
    ip: Ipv4Addr,
    verb: &'static str,
    agent: &'static str,
    account: u32,
    size: u32,
    took: f64,
}

pub fn requests(seed: u64) -> impl Iterator<Item = Request> {
    const AGENTS: [&str; 2] =
        ["Go-http-client/2.0", "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0"];
    let mut random = Rng::with_seed(seed);
    let pick = |random: &mut Rng, choices: &[&'static str]| choices[random.usize(..choices.len())];
    (0..).map(move |n| Request {
        app: pick(&mut random, &["ledger", "catalog", "sessions", "mailer", "router"]),
        region: pick(&mut random, &["eu-west-1", "us-east-2"]),
        verb: pick(&mut random, &["GET", "GET", "POST", "DELETE"]),
        agent: pick(&mut random, &AGENTS),
        status: if random.u8(..20) == 0 { 502 } else { [200, 200, 204, 401][random.usize(..4)] },
        time: Timestamp::from_millisecond(((T0 + seed * 900) * 1000 + n * STEP_MILLIS) as i64).expect("a time in 2024"),
        id: random.u128(..),
        replica: random.u8(..12),
        ip: Ipv4Addr::new(203, 0, 113, random.u8(..)),
        account: random.u32(..400_000),
        size: random.u32(100..70_000),
        took: f64::from(random.u32(..90_000)) / 100.0,
    })
}

pub fn lines(shape: Shape, seed: u64) -> impl Iterator<Item = String> {
    requests(seed).map(move |request| request.written(shape))
}

impl Request {
    pub fn written(&self, shape: Shape) -> String {
        let Self { time, status, id, app, replica, region, ip, verb, agent, account, size, took } = self;
        let (host, url) = (format!("{app}-{replica}.{region}.internal"), format!("/api/accounts/{account}/statements"));
        let head = || format!(r#"{{"time":"{time:.3}","status":{status},"request_id":"{id:032x}","app":"{app}""#);
        let pairs = || {
            format!(
                r#"status={status} request_id={id:032x} app={app} host={host} region={region} remote_addr={ip} verb={verb} url={url} agent="{agent}" size={size} took_ms={took:.2}"#
            )
        };
        match shape {
            Shape::Flat | Shape::Elements => format!(
                r#"{},"host":"{host}","region":"{region}","remote_addr":"{ip}","verb":"{verb}","url":"{url}","agent":"{agent}","size":{size},"took_ms":{took:.2},"note":"served from tier {}"}}"#,
                head(),
                replica % 3
            ),
            Shape::Nested => {
                let (mut user, mut error) = (String::new(), String::new());
                if id % 2 == 0 {
                    user = format!(r#","user":{{"id":{account},"roles":["reader","r{replica}"]}}"#);
                }
                if *status >= 400 {
                    error = format!(r#","error":"could not open \"C:\\data\\{size}\"\n\tat caf\u00e9""#);
                }
                format!(
                    r#"{},"host":{{"name":"{app}-{replica}","region":"{region}"}}{user},"http":{{"verb":"{verb}","url":"{url}","client":{{"ip":"{ip}","agent":"{agent}"}},"size":{size}}}{error},"took_ms":{took:.2}}}"#,
                    head()
                )
            }
            Shape::Hops => format!(
                r#"{},"host":"{host}","hops":[{{"ip":"{ip}","agent":"{agent}"}},{{"verb":"{verb}","url":"{url}"}}]}}"#,
                head()
            ),
            Shape::Csv => {
                format!(
                    r#"{time:.3},{status},{id:032x},{app},{host},{region},{ip},{verb},{url},"{agent}",{size},{took:.2}"#
                )
            }
            Shape::Tabs => self.written(Shape::Csv).replace('"', "").replace(',', "\t"),
            Shape::Pairs(format) => format!("{} {}", time.strftime(format), pairs()),
            Shape::Syslog => format!("<134>{} {host} {app}[{size}]: {}", time.strftime("%b %e %T"), pairs()),
            Shape::Multiline => {
                let frame = |depth| format!("\n\tat com.example.{app}.Handler.step{depth}(Handler.java:{size})");
                let trace: String = (0..if *status >= 400 { 8 } else { 0 }).map(frame).collect();
                format!("{} {}{trace}", time.strftime("%F %T,%3f"), pairs())
            }
            Shape::Xml => format!(
                r#"<request time="{time:.3}" id="{id:032x}"><host>{host}</host><hop ip="{ip}">{agent}</hop><hop verb="{verb}" status="{status}">{url}</hop></request>"#
            ),
        }
    }
}

/// A file that holds the same records `times` over.
pub fn document(shape: Shape, records: &[Request], times: usize) -> String {
    let (head, separator, tail) = match shape {
        Shape::Elements => (r#"{"items":["#.into(), ",", "]}"),
        Shape::Csv => (format!("{COLUMNS}\n"), "\n", "\n"),
        Shape::Tabs => (format!("#Fields: {}\n", COLUMNS.replace(',', "\t")), "\n", "\n"),
        _ => (String::new(), "\n", "\n"),
    };
    let block = Vec::from_iter(records.iter().map(|record| record.written(shape))).join(separator);
    [&head, &vec![block.as_str(); times].join(separator), tail].concat()
}
