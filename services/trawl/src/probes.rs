//! What a platform asks of a server: whether it is alive, whether it is ready, and its metrics.

use http::header::{AUTHORIZATION, CONTENT_TYPE, WWW_AUTHENTICATE};
use http::{Request, Response, StatusCode};
use tonic::body::Body;
use tonic::service::Routes;
use tonic::{Code, Status};
use tonic_health::ServingStatus;
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus::Serving;
use tonic_health::pb::health_client::HealthClient;
use tonic_health::server::HealthReporter;
use tower::{BoxError, ServiceExt, service_fn};
use trawl_proto::v1::GetLogLevelsRequest;
use trawl_proto::v1::cluster_service_client::ClusterServiceClient;
use trawl_runtime::Channel;

/// The names of the gRPC health services.
pub const READINESS: &str = "";
const LIVENESS: &str = "liveness";

/// A process's health. It starts alive, and not ready.
pub struct Probes {
    pub reporter: HealthReporter,
    service: Channel,
}

impl Probes {
    pub async fn new() -> Self {
        let (reporter, service) = tonic_health::server::health_reporter();
        reporter.set_service_status(READINESS, ServingStatus::NotServing).await;
        reporter.set_service_status(LIVENESS, ServingStatus::Serving).await;
        Self { reporter, service: Channel::new(Routes::new(service).prepare()) }
    }

    /// Answers probes, and leaves other requests to `rest`.
    pub fn before(&self, rest: Channel) -> Channel {
        let health = self.service.clone();
        Channel::new(service_fn(move |request: Request<Body>| {
            let (health, rest) = (health.clone(), rest.clone());
            async move {
                let service = match request.uri().path() {
                    "/readyz" => READINESS.into(),
                    "/livez" => LIVENESS.into(),
                    path if path.starts_with("/grpc.health.") => return health.oneshot(request).await,
                    _ => return rest.oneshot(request).await,
                };
                Ok(match HealthClient::new(health).check(HealthCheckRequest { service }).await?.get_ref().status() {
                    Serving => text(StatusCode::OK, "ok\n".into()),
                    _ => text(StatusCode::SERVICE_UNAVAILABLE, "not serving\n".into()),
                })
            }
        }))
    }

    /// Answers probes, and tells other callers to use TLS.
    pub fn alone(&self) -> Channel {
        const ADVICE: &str = "this port needs TLS: use https://";
        self.before(Channel::new(service_fn(async |request: Request<Body>| {
            let is_call = request.uri().path().starts_with("/trawl.") || request.uri().path().starts_with("/grpc.");
            Ok::<_, BoxError>(match is_call {
                true => Status::failed_precondition(ADVICE).into_http(),
                false => text(StatusCode::BAD_REQUEST, format!("{ADVICE}\n")),
            })
        })))
    }
}

/// Answers `/metrics`, and leaves other requests to `rest`. With a `gated` API, it asks for a token that the API takes.
pub fn metrics_before(rest: Channel, gated: Option<Channel>) -> Channel {
    Channel::new(service_fn(move |request: Request<Body>| {
        let (rest, gated) = (rest.clone(), gated.clone());
        async move {
            if request.uri().path() != "/metrics" {
                return rest.oneshot(request).await;
            }
            if let Some(gated) = gated {
                // Any viewer's call would do. This one needs no other process.
                let mut call = tonic::Request::new(GetLogLevelsRequest {});
                let token = request.headers().get(AUTHORIZATION).map(|token| (AUTHORIZATION, token.clone()));
                call.metadata_mut().as_mut().extend(token);
                if let Err(status) = ClusterServiceClient::new(gated).get_log_levels(call).await {
                    return Ok(refusal(&status));
                }
            }
            Ok(text(StatusCode::OK, crate::telemetry::prometheus_text()?))
        }
    }))
}

fn refusal(status: &Status) -> Response<Body> {
    let is_stranger = status.code() == Code::Unauthenticated;
    let code = if is_stranger { StatusCode::UNAUTHORIZED } else { StatusCode::SERVICE_UNAVAILABLE };
    let mut response = text(code, format!("{}\n", status.message()));
    response.headers_mut().extend(is_stranger.then(|| (WWW_AUTHENTICATE, http::HeaderValue::from_static("Bearer"))));
    response
}

fn text(status: StatusCode, text: String) -> Response<Body> {
    let mut response = Response::new(Body::new(text));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, http::HeaderValue::from_static("text/plain; version=0.0.4"));
    response
}
