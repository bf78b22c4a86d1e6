//! gRPC's deadlines. tonic keeps them only in its own server, and there only until an answer begins.

use std::time::Duration;

use tonic::Status;

use crate::{Channel, body};

/// Gives up on a call, or ends its stream, when the time in its `grpc-timeout` header has passed.
pub fn within_deadlines(inner: Channel) -> Channel {
    inner.behind(|mut request, inner| async {
        // Giving up here cancels whatever the call was forwarded to, so the header need not go along.
        let Some(header) = request.headers_mut().remove("grpc-timeout") else { return Ok(inner.send(request).await) };
        let limit = header.to_str().ok().and_then(parse);
        let limit = limit.ok_or_else(|| Status::invalid_argument("grpc-timeout is not a time such as 5S or 250m"))?;
        let mut passed = Box::pin(async move {
            tokio::time::sleep(limit).await;
            Status::deadline_exceeded("the call's deadline has passed")
        });
        tokio::select! {
            status = &mut passed => Err(status),
            response = inner.send(request) => Ok(response.map(|body| body::until(body, passed))),
        }
    })
}

/// The protocol allows eight digits and a unit.
fn parse(text: &str) -> Option<Duration> {
    let (count, unit) = text.split_at_checked(text.len().checked_sub(1)?)?;
    let unit = match unit {
        "H" => Duration::from_secs(3600),
        "M" => Duration::from_secs(60),
        "S" => Duration::from_secs(1),
        "m" => Duration::from_millis(1),
        "u" => Duration::from_micros(1),
        "n" => Duration::from_nanos(1),
        _ => return None,
    };
    unit.checked_mul(count.parse().ok()?)
}

#[cfg(test)]
mod tests {

    use http::{Request, Response};
    use tonic::Code;
    use tonic::body::Body;

    use super::*;

    #[tokio::test]
    async fn a_call_that_is_never_answered_ends_at_its_deadline() {
        let silent = tower::service_fn(|_| std::future::pending::<Result<Response<Body>, !>>());
        for (timeout, code) in [("1m", Code::DeadlineExceeded), ("1s", Code::InvalidArgument)] {
            let request = Request::builder().header("grpc-timeout", timeout).body(Body::empty()).unwrap();
            let response = within_deadlines(Channel::new(silent)).send(request).await;
            assert_eq!(Status::from_header_map(response.headers()).unwrap().code(), code);
        }
    }

    #[test]
    fn the_case_of_a_unit_matters() {
        let in_ms = |text| parse(text).map(|time| time.as_millis());
        assert_eq!(["2M", "2m", "99999999H"].map(in_ms), [120_000, 2, 99_999_999 * 3_600_000].map(Some));
        assert_eq!(["", "S", "5", "-5S", "5é"].map(in_ms), [None; 5]);
    }
}
