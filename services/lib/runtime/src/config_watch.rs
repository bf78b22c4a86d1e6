//! Hearing of changes to the stored configuration.

use std::collections::HashMap;

use tokio::sync::watch;
use trawl_proto::v1::WatchConfigRequest;
use trawl_proto::v1::config_store_service_client::ConfigStoreServiceClient;

use crate::{Backoff, Channel};

/// The version of what is in effect in each group, kept current across outages of the store until it is dropped.
pub fn watch_config(store: Channel) -> watch::Receiver<HashMap<String, u64>> {
    let (sender, receiver) = watch::channel(HashMap::new());
    tokio::spawn(async move {
        let follow = async {
            let (mut client, mut backoff) = (ConfigStoreServiceClient::new(store), Backoff::default());
            loop {
                if let Ok(mut stream) = client.watch_config(WatchConfigRequest {}).await {
                    while let Ok(Some(change)) = stream.get_mut().message().await {
                        sender.send_replace(change.versions);
                    }
                }
                backoff.wait().await;
            }
        };
        tokio::select! {
            () = sender.closed() => {}
            () = follow => {}
        }
    });
    receiver
}
