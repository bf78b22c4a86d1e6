//! Load shedding: a limit on users' calls that await their answer.

use std::sync::Arc;

use tokio::sync::Semaphore;
use tonic::Status;

use crate::Channel;
use crate::auth::is_public;
use crate::telemetry::metrics;

/// Room for so many calls at once. An open stream takes none, and nor does a call between services, so running jobs
/// never suffer for a flood of requests.
#[derive(Clone)]
pub struct Capacity {
    room: Arc<Semaphore>,
    limit: u32,
}

impl Capacity {
    /// Room for `limit` calls.
    pub fn new(limit: u32) -> Self {
        Self { room: Arc::new(Semaphore::new(limit as usize)), limit }
    }

    /// Answers UNAVAILABLE at once to the calls that there is no room for. They have had no effect.
    pub fn guard(&self, inner: Channel) -> Channel {
        let room = self.room.clone();
        inner.behind(move |request, inner| {
            let place = is_public(request.uri().path()).then(|| room.clone().try_acquire_owned()).transpose();
            async {
                let Ok(_place) = place else {
                    metrics::request_shed();
                    return Err(Status::unavailable("this server has no room for more calls: try again"));
                };
                Ok(inner.send(request).await)
            }
        })
    }

    /// Refuses new calls until those under way have been answered.
    pub async fn drain(&self) {
        let _ = self.room.acquire_many(self.limit).await;
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use http::{Request, Response};
    use tokio::time::timeout;
    use tonic::Code;
    use tonic::body::Body;
    use tower::service_fn;

    use super::*;

    #[tokio::test]
    async fn users_calls_beyond_the_limit_are_shed_and_services_calls_are_not() {
        let answer = service_fn(async |request: Request<Body>| {
            if request.uri().path().ends_with("ListJobs") {
                std::future::pending::<()>().await;
            }
            Ok::<_, !>(Response::new(Body::empty()))
        });
        let capacity = Capacity::new(1);
        let guarded = capacity.guard(Channel::new(answer));
        let refusal = async |rpc: &str| {
            let request = Request::post(format!("/trawl.v1.{rpc}")).body(Body::empty()).unwrap();
            Status::from_header_map(guarded.clone().send(request).await.headers()).map(|it| it.code())
        };
        let mut stuck = Box::pin(refusal("JobService/ListJobs"));
        assert!(timeout(Duration::ZERO, &mut stuck).await.is_err());
        assert_eq!(refusal("JobService/GetJob").await, Some(Code::Unavailable));
        assert_eq!(refusal("TaskStoreService/Checkpoint").await, None);
        assert!(timeout(Duration::ZERO, capacity.drain()).await.is_err());
        drop(stuck);
        capacity.drain().await;
        assert_eq!(refusal("JobService/GetJob").await, None);
    }
}
