//! Lists a bucket a page at a time.

use async_stream::try_stream;
use aws_sdk_s3::types::EncodingType;
use futures::StreamExt;
use futures::stream::BoxStream;
use percent_encoding::percent_decode_str;

use super::errors::failed;
use super::{Bucket, object};
use crate::{Depth, Entry, Result};

pub fn entries(bucket: Bucket, prefix: String, depth: Depth) -> BoxStream<'static, Result<Entry>> {
    try_stream! {
        let request = bucket.client().await?.list_objects_v2().bucket(bucket.name()).prefix(bucket.full_key(&prefix));
        let request = request.set_delimiter((depth == Depth::Level).then(|| "/".into()));
        // XML cannot carry every character that a key can hold.
        let mut pages = request.encoding_type(EncodingType::Url).into_paginator().send();
        while let Some(page) = pages.next().await {
            let page = page.map_err(|error| failed("list", &bucket.url(&prefix), &error))?;
            let own_key = |listed: Option<&str>| {
                let key = if page.encoding_type.is_some() { decode(listed?) } else { listed?.to_owned() };
                key.strip_prefix(&bucket.prefix).map(str::to_owned)
            };
            for listed in page.contents() {
                let Some(key) = own_key(listed.key()) else { continue };
                let object = object(&key, listed.e_tag(), listed.size, listed.last_modified);
                let marks_a_folder = object.size == 0 && (key.is_empty() || key.ends_with('/'));
                if !marks_a_folder {
                    yield Entry::Object(object);
                }
            }
            for folder in page.common_prefixes() {
                if let Some(key) = own_key(folder.prefix()) {
                    yield Entry::Folder(key);
                }
            }
        }
    }
    .boxed()
}

fn decode(key: &str) -> String {
    percent_decode_str(&key.replace('+', " ")).decode_utf8_lossy().into_owned()
}
