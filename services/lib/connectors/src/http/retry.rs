//! Whether a failed request is sent again, and after how long.

use std::time::Duration;

use jiff::Timestamp;
use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use trawl_model::config::{RetryRules, RetryType};

use super::transport::Broken;
use crate::Fault;

/// A server that asks for more is not waited for: the task fails, and is taken up again later.
const LONGEST_WAIT: Duration = Duration::from_secs(24 * 3600);

/// The retries that one request has left.
pub(crate) struct Retries<'a> {
    rules: &'a RetryRules,
    used: u32,
}

impl<'a> Retries<'a> {
    pub fn new(rules: &'a RetryRules) -> Self {
        Self { rules, used: 0 }
    }

    /// The wait before the next attempt, if there is to be one.
    pub fn after_status(&mut self, status: StatusCode, headers: &HeaderMap) -> Option<Duration> {
        self.rules.codes.contains(&status.as_u16()).then(|| self.after_asking(self.asked_for(headers)))?
    }

    /// The wait before the next attempt, if there is to be one, when the server may have asked for a wait.
    pub fn after_asking(&mut self, asked: Option<Duration>) -> Option<Duration> {
        let backoff = self.backoff()?;
        Some(asked.map_or(backoff, |asked| with_jitter(asked).max(backoff))).filter(|wait| *wait <= LONGEST_WAIT)
    }

    /// The wait before the next attempt, if there is to be one.
    pub(super) fn after_break(&mut self, broken: &Broken) -> Option<Duration> {
        match broken {
            Broken::TimedOut(_) if self.rules.retry_connect_timeout => self.backoff(),
            Broken::Reset(_) if self.rules.retry_connect_reset => self.backoff(),
            _ => None,
        }
    }

    /// The wait that the response's header asks for.
    pub fn asked_for(&self, headers: &HeaderMap) -> Option<Duration> {
        let header = headers.get(self.rules.retry_header_name.trim()).filter(|_| self.rules.enable_header)?;
        parse_wait(header.to_str().ok()?.trim(), Timestamp::now())
    }

    fn backoff(&mut self) -> Option<Duration> {
        let rules = self.rules;
        let wait = match rules.kind {
            RetryType::None => return None,
            _ if self.used >= rules.limit => return None,
            RetryType::Static => rules.interval,
            RetryType::Backoff => {
                let longest = rules.max_interval.max(rules.interval);
                let grown = rules.interval.as_secs_f64() * rules.multiplier.powf(self.used.into());
                Duration::try_from_secs_f64(grown).map_or(longest, |grown| grown.min(longest))
            }
        };
        self.used += 1;
        Some(with_jitter(wait))
    }
}

/// Never less than was asked for, and enough more that tasks which failed together do not return together.
fn with_jitter(wait: Duration) -> Duration {
    wait.saturating_add((wait / 10).min(Duration::from_secs(5)).mul_f64(fastrand::f64()))
}

/// Seconds or an HTTP date, as RFC 9110 has it; or the epoch time or ISO 8601 of vendors' reset headers.
fn parse_wait(text: &str, now: Timestamp) -> Option<Duration> {
    let until_ms = match text.parse::<f64>() {
        Ok(seconds) if seconds < 1e9 => return Duration::try_from_secs_f64(seconds).ok(),
        Ok(epoch) => trawl_expr::time::from_epoch_number(epoch)?,
        Err(_) => {
            let date = jiff::fmt::rfc2822::parse(text).map(|date| date.timestamp());
            date.or_else(|_| text.parse()).ok()?.as_millisecond()
        }
    };
    Some(Duration::from_millis(until_ms.saturating_sub(now.as_millisecond()).max(0) as u64))
}

/// Outages, limits and refused credentials pass. Anything else is the request's own fault.
pub(super) fn fault_of(status: StatusCode) -> Fault {
    match status.as_u16() {
        401 | 403 | 407 | 408 | 423 | 425 | 429 | 500.. => Fault::Transient,
        _ => Fault::Permanent,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_is_seconds_a_date_or_an_epoch_time() {
        let now: Timestamp = "2024-06-12T00:00:00Z".parse().unwrap();
        for text in
            ["90", "90.0", "Wed, 12 Jun 2024 00:01:30 GMT", "2024-06-12T00:01:30Z", "1718150490", "1718150490000"]
        {
            assert_eq!(parse_wait(text, now), Some(Duration::from_secs(90)), "{text}");
        }
        assert_eq!(parse_wait("Tue, 11 Jun 2024 00:00:00 GMT", now), Some(Duration::ZERO));
        for text in ["soon", "-1", "NaN", ""] {
            assert_eq!(parse_wait(text, now), None, "{text}");
        }
    }

    #[test]
    fn long_waits_are_honoured_and_backing_off_goes_on_to_the_limit() {
        let rules = RetryRules {
            kind: RetryType::Backoff,
            interval: Duration::from_secs(10),
            limit: 4,
            multiplier: 2.0,
            max_interval: Duration::from_secs(50),
            codes: vec![429],
            enable_header: true,
            retry_header_name: "Retry-After".into(),
            retry_connect_timeout: true,
            retry_connect_reset: false,
        };
        let mut retries = Retries::new(&rules);
        assert_eq!(retries.after_status(StatusCode::NOT_FOUND, &HeaderMap::new()), None);
        assert_eq!(retries.after_break(&Broken::Reset(String::new())), None);
        for (asked, least) in [(600, 600), (0, 20), (1, 40), (1, 50)] {
            let headers = HeaderMap::from_iter([(reqwest::header::RETRY_AFTER, asked.into())]);
            let wait = retries.after_status(StatusCode::TOO_MANY_REQUESTS, &headers).unwrap();
            assert!((least..=least + 5).contains(&wait.as_secs()), "{wait:?}");
        }
        assert_eq!(retries.after_break(&Broken::TimedOut(String::new())), None);
    }
}
