//! Plain GETs, as a probe or a scraper makes them.

use std::process::Command;

/// The status, 0 if there was no answer, and the body. `options` are curl's.
pub fn get(url: &str, options: &[&str]) -> (u16, String) {
    let mut curl = Command::new(trawl_testkit::tool("curl"));
    curl.env_clear().args(["--silent", "--max-time", "60", "--write-out", "\n%{http_code}", url]).args(options);
    let output = String::from_utf8_lossy(&curl.output().expect("curl runs").stdout).into_owned();
    let (body, status) = output.rsplit_once('\n').expect("curl's last line");
    (status.parse().expect("a status"), body.to_owned())
}
