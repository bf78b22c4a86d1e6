//! Lets the SDK send its requests through a [`Connector`](crate::Connector)'s client.

use aws_sdk_s3::config::SharedHttpClient;
use aws_sdk_s3::error::ConnectorError;
use aws_sdk_s3::primitives::SdkBody;
use aws_smithy_runtime_api::client::http::{HttpConnector, HttpConnectorFuture, SharedHttpConnector, http_client_fn};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};

pub fn through(client: reqwest::Client) -> SharedHttpClient {
    http_client_fn(move |_, _| SharedHttpConnector::new(Through(client.clone())))
}

#[derive(Debug)]
struct Through(reqwest::Client);

impl HttpConnector for Through {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let client = self.0.clone();
        HttpConnectorFuture::new(async move {
            let request = request.try_into_http1x().map_err(|error| ConnectorError::user(error.into()))?;
            // The client would resolve them, and ask for another key.
            if request.uri().path().split('/').any(|name| matches!(name, "." | "..")) {
                return Err(ConnectorError::user(
                    "a key with `.` or `..` between slashes cannot be reached here".into(),
                ));
            }
            let request = reqwest::Request::try_from(request.map(reqwest::Body::wrap));
            let request = request.map_err(|error| ConnectorError::user(error.into()))?;
            let response =
                client.execute(request).await.map_err(|error| ConnectorError::io(error.without_url().into()))?;
            let response = http::Response::<reqwest::Body>::from(response).map(SdkBody::from_body_1_x);
            HttpResponse::try_from(response).map_err(|error| ConnectorError::other(error.into(), None))
        })
    }
}
