//! Waiting out an outage of another service.

use std::time::Duration;

use tonic::{Code, Response, Status};

const FIRST_WAIT: Duration = Duration::from_millis(20);
const LONGEST_WAIT: Duration = Duration::from_secs(1);
/// A frozen peer accepts a call and never answers it.
const CALL_TIMEOUT: Duration = Duration::from_secs(30);

/// Pauses that double, with jitter, up to a second.
pub struct Backoff(Duration);

impl Default for Backoff {
    fn default() -> Self {
        Self(FIRST_WAIT)
    }
}

impl Backoff {
    /// Sleeps for the next pause.
    pub async fn wait(&mut self) {
        tokio::time::sleep(self.0.mul_f64(0.5 + fastrand::f64() / 2.0)).await;
        self.0 = (self.0 * 2).min(LONGEST_WAIT);
    }
}

/// Whether the call may succeed if it is made again. tonic reports a broken connection as any of these.
pub fn is_passing(status: &Status) -> bool {
    matches!(
        status.code(),
        Code::Unavailable | Code::Unknown | Code::DeadlineExceeded | Code::Cancelled | Code::Internal
    )
}

/// Makes a call that is safe to repeat until it is answered or refused, however long that takes.
pub async fn persist<T, F>(what: &str, mut call: impl FnMut() -> F) -> Result<T, Status>
where
    F: Future<Output = Result<Response<T>, Status>>,
{
    let mut backoff = Backoff::default();
    let mut reported = false;
    loop {
        let answer = tokio::time::timeout(CALL_TIMEOUT, call()).await;
        match answer.unwrap_or_else(|_| Err(Status::deadline_exceeded("no answer"))) {
            Err(status) if is_passing(&status) => {
                if !std::mem::replace(&mut reported, true) {
                    tracing::warn!("waiting to {what}: {}", status.message());
                }
                backoff.wait().await;
            }
            answer => return answer.map(Response::into_inner),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn an_outage_is_waited_out_and_a_refusal_is_not() {
        let mut answers = vec![Err(Status::aborted("fenced")), Ok(Response::new(7)), Err(Status::unavailable("down"))];
        assert_eq!(persist("test", || std::future::ready(answers.pop().unwrap())).await.unwrap(), 7);
        assert_eq!(
            persist("test", || std::future::ready(answers.pop().unwrap())).await.unwrap_err().code(),
            Code::Aborted
        );
    }
}
