//! One client type for services in this process and services across the network.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use http::header::AUTHORIZATION;
use http::{HeaderValue, Request, Response};
use tonic::Status;
use tonic::body::Body;
use tonic::service::Routes;
use tonic::transport::Endpoint;
use tower::util::BoxCloneSyncService;
use tower::{BoxError, ServiceExt, service_fn};

use crate::{Tls, telemetry};

/// The largest message between services. A job's whole configuration has to fit.
pub const MAX_INTERNAL_MESSAGE: usize = 256 << 20;

/// Builds a generated client, or server, that takes the large messages of internal calls.
#[macro_export]
macro_rules! roomy {
    ($stub:expr) => {
        $stub.max_decoding_message_size($crate::MAX_INTERNAL_MESSAGE)
    };
}

/// Gives a type a method for the client of each public service, over the [`Channel`] in one of its fields.
#[macro_export]
macro_rules! clients {
    ($field:tt) => {
        $crate::clients! {
            $field,
            access: access_service_client::AccessServiceClient,
            artifacts: artifact_service_client::ArtifactServiceClient,
            cluster: cluster_service_client::ClusterServiceClient,
            config: config_service_client::ConfigServiceClient,
            jobs: job_service_client::JobServiceClient,
            lake: lake_service_client::LakeServiceClient,
            schedules: schedule_service_client::ScheduleServiceClient,
            state: state_service_client::StateServiceClient,
        }
    };
    ($field:tt, $($name:ident: $module:ident::$client:ident,)*) => {$(
        pub fn $name(&self) -> trawl_proto::v1::$module::$client<$crate::Channel> {
            $crate::roomy!(trawl_proto::v1::$module::$client::new(self.$field.clone()))
        }
    )*};
}

/// What the generated clients send their calls through.
#[derive(Clone)]
pub struct Channel(BoxCloneSyncService<Request<Body>, Response<Body>, BoxError>);

impl Channel {
    /// Wraps any HTTP service that speaks gRPC.
    pub fn new<S>(service: S) -> Self
    where
        S: tower::Service<Request<Body>, Response = Response<Body>> + Clone + Send + Sync + 'static,
        S::Error: Into<BoxError>,
        S::Future: Send,
    {
        Self(BoxCloneSyncService::new(service.map_err(Into::into)))
    }

    /// Puts `layer` in front. It is given each request, and this channel to pass it on to.
    pub fn behind<F>(self, layer: impl Fn(Request<Body>, Self) -> F + Clone + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Response<Body>, Status>> + Send + 'static,
    {
        Self::new(service_fn(move |request| {
            let answer = layer(request, self.clone());
            async { Ok::<_, BoxError>(answer.await.unwrap_or_else(Status::into_http)) }
        }))
    }

    /// Makes one call. A failure to deliver it is an answer like any other.
    pub async fn send(self, request: Request<Body>) -> Response<Body> {
        self.oneshot(request).await.unwrap_or_else(|error| Status::from_error(error).into_http())
    }

    /// Calls the server at `url`, connecting on first use and again after a loss.
    pub fn remote(url: &str, token: &str) -> Result<Self, BoxError> {
        Self::with_tls(url, token, &Tls::default())
    }

    /// Like [`remote`](Self::remote), with certificates of its own for an `https` URL.
    pub fn with_tls(url: &str, token: &str, tls: &Tls) -> Result<Self, BoxError> {
        Self::watchful(url, token, tls, Duration::from_secs(30))
    }

    /// Like [`remote`](Self::remote), but its calls fail once the server has been silent for `patience`.
    pub(crate) fn watchful(url: &str, token: &str, tls: &Tls, patience: Duration) -> Result<Self, BoxError> {
        let mut bearer = HeaderValue::try_from(format!("Bearer {token}"))?;
        bearer.set_sensitive(true);
        let endpoint = Endpoint::from_shared(url.to_owned())?
            .connect_timeout(patience.min(Duration::from_secs(5)))
            .http2_keep_alive_interval(patience / 3)
            .keep_alive_timeout(patience * 2 / 3);
        Ok(Self::new(tls.connect(&endpoint).map_request(move |mut request: Request<Body>| {
            request.headers_mut().insert(AUTHORIZATION, bearer.clone());
            telemetry::propagate(request.headers_mut());
            request
        })))
    }
}

impl tower::Service<Request<Body>> for Channel {
    type Response = Response<Body>;
    type Error = BoxError;
    type Future = std::pin::Pin<Box<dyn Future<Output = Result<Self::Response, BoxError>> + Send>>;

    fn poll_ready(&mut self, cx: &mut std::task::Context<'_>) -> std::task::Poll<Result<(), BoxError>> {
        self.0.poll_ready(cx)
    }

    fn call(&mut self, request: Request<Body>) -> Self::Future {
        self.0.call(request)
    }
}

/// The in-memory transport. Services that call one another get its channel before any of them exists.
#[derive(Clone, Default)]
pub struct Switchboard(Arc<OnceLock<Routes>>);

impl Switchboard {
    /// Puts calls through to `routes` from now on.
    pub fn connect(&self, routes: Routes) {
        self.0.get_or_init(|| routes.prepare());
    }

    /// A channel to the connected services.
    pub fn channel(&self) -> Channel {
        let board = self.clone();
        telemetry::answering(Channel::new(service_fn(move |request: Request<Body>| {
            let routes = board.0.get().cloned();
            async move {
                match routes {
                    Some(routes) => routes.oneshot(request).await,
                    None => Ok(Status::unavailable("Trawl is starting").into_http()),
                }
            }
        })))
    }
}

/// How a service reaches the others.
#[derive(Clone)]
pub struct Peers {
    pub store: Channel,
    pub coordinator: Channel,
    pub artifact: Channel,
}

impl Peers {
    /// All services behind one channel.
    pub fn together(channel: Channel) -> Self {
        Self { store: channel.clone(), coordinator: channel.clone(), artifact: channel }
    }

    clients! {
        store,
        config_store: config_store_service_client::ConfigStoreServiceClient,
        job_store: job_store_service_client::JobStoreServiceClient,
        lake_store: lake_store_service_client::LakeStoreServiceClient,
        reap_store: reap_store_service_client::ReapStoreServiceClient,
        schedule_store: schedule_store_service_client::ScheduleStoreServiceClient,
        task_store: task_store_service_client::TaskStoreServiceClient,
    }
    clients! { coordinator, dispatch: dispatch_service_client::DispatchServiceClient, }
    clients! { artifact, artifacts: artifact_service_client::ArtifactServiceClient, }
}
