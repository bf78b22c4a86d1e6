//! The Rust functions that the library's JavaScript calls. `None` reaches it as `undefined`.

use std::net::IpAddr;
use std::sync::Arc;

use ipnet::IpNet;
use jiff::Timestamp;
use jiff::tz::{Offset, TimeZone};
use rquickjs::prelude::Func;
use rquickjs::{Ctx, Object, Result};
use uuid::Uuid;

use super::{bytes, community_id, lookup};
use crate::engine::{Bytes, Json, Text};
use crate::time::{self, Format};
use crate::{Env, xml};

pub(super) fn object<'js>(ctx: &Ctx<'js>, env: &Env) -> Result<Object<'js>> {
    let native = Object::new(ctx.clone())?;
    native.set("vars", Json(env.0.vars.clone().into()))?;
    native.set("env", Json(env.0.exposed_env.clone().into()))?;
    // Weak, because the engine is dropped once nothing else holds its `Env`.
    let surroundings = Arc::downgrade(&env.0);
    let secret = move |id: Text| serde_json::to_value(Env(surroundings.upgrade()?).secret(&id.0)?).ok().map(Json);
    native.set("secret", Func::from(secret))?;

    add_time(&native, env.timezone())?;
    lookup::add(&native, env)?;

    native
        .set("toBytes", Func::from(|text: Text, encoding: Text| bytes::from_text(&text.0, &encoding.0).map(Bytes)))?;
    native.set("toText", Func::from(|data: Bytes, encoding: Text| bytes::to_text(&data.0, &encoding.0)))?;
    native.set("fromCharset", Func::from(|data: Bytes, label: Text| bytes::from_charset(&data.0, &label.0)))?;
    native.set("isUtf8", Func::from(|data: Bytes| str::from_utf8(&data.0).is_ok()))?;
    native.set("digest", Func::from(|name: Text, data: Bytes| bytes::digest(&name.0, &data.0).map(Bytes)))?;
    native.set(
        "hmac",
        Func::from(|name: Text, key: Bytes, data: Bytes| bytes::hmac(&name.0, &key.0, &data.0).map(Bytes)),
    )?;
    native.set("compress", Func::from(|format: Text, data: Bytes| Bytes(bytes::compress(&format.0, &data.0))))?;
    native
        .set("decompress", Func::from(|format: Text, data: Bytes| bytes::decompress(&format.0, &data.0).map(Bytes)))?;
    let parse_xml = |text: Text, attributes: bool, namespaces: bool, non_values: Vec<String>| {
        let keep = xml::Keep { text_as: "value", attributes, namespaces, non_values: &non_values };
        xml::parse(&text.0, &keep).ok().map(|document| Json(document.into()))
    };
    native.set("parseXml", Func::from(parse_xml))?;

    native.set("uuidv4", Func::from(|| Uuid::new_v4().to_string()))?;
    native.set("uuidv5", Func::from(|name: Text, namespace: Text| uuid_v5(&name.0, &namespace.0)))?;
    native.set("address", Func::from(|text: Text| text.0.parse::<IpAddr>().ok().map(|address| address.to_string())))?;
    native.set("network", Func::from(|text: Text| text.0.parse::<IpNet>().ok().map(|network| network.to_string())))?;
    let contains =
        |range: Text, address: Text| Some(range.0.parse::<IpNet>().ok()?.contains(&address.0.parse::<IpAddr>().ok()?));
    native.set("contains", Func::from(contains))?;
    let flow = |from: Text, to: Text, from_port: Option<u16>, to_port: Option<u16>, protocol: Text, seed: u16| {
        community_id::of([&from.0, &to.0], from_port.zip(to_port), &protocol.0, seed)
    };
    native.set("communityId", Func::from(flow))?;
    Ok(native)
}

/// These take times in milliseconds, and zones by name.
fn add_time(native: &Object, local: &TimeZone) -> Result<()> {
    let local = local.clone();
    let zone = move |name: Text| time::zone(&name.0, &local).ok();
    let instant = |ms: f64| Timestamp::from_millisecond(ms as i64).ok().filter(|_| ms.is_finite());
    fn today(zone: &TimeZone) -> time::Context<'_> {
        time::Context::new(zone, Timestamp::now().as_millisecond())
    }

    let named = zone.clone();
    let offset = move |ms: f64, name: Text| Some(f64::from(named(name)?.to_offset(instant(ms)?).seconds()) * 1000.0);
    native.set("offset", Func::from(offset))?;
    let named = zone.clone();
    let from_wall = move |ms: f64, name: Text| {
        Some(named(name)?.to_timestamp(Offset::UTC.to_datetime(instant(ms)?)).ok()?.as_millisecond() as f64)
    };
    native.set("fromWall", Func::from(from_wall))?;
    let named = zone.clone();
    let format = move |ms: f64, pattern: Text, name: Text| {
        Some(Format::new(&pattern.0).format(instant(ms)?.as_millisecond(), &named(name)?))
    };
    native.set("format", Func::from(format))?;
    let named = zone.clone();
    let parse = move |text: Text, pattern: Text, name: Text, whole: bool| {
        let read = if whole { Format::parse_whole } else { Format::parse };
        read(&Format::new(&pattern.0), &text.0, &today(&named(name)?)).map(|ms| ms as f64)
    };
    native.set("parse", Func::from(parse))?;
    native.set(
        "find",
        Func::from(move |text: Text, name: Text| time::find(&text.0, &today(&zone(name)?)).map(|ms| ms as f64)),
    )?;
    native.set("fromEpoch", Func::from(|number: f64| time::from_epoch_number(number).map(|ms| ms as f64)))
}

fn uuid_v5(name: &str, namespace: &str) -> Option<String> {
    let namespace = match namespace {
        "DNS" => Uuid::NAMESPACE_DNS,
        "URL" => Uuid::NAMESPACE_URL,
        "OID" => Uuid::NAMESPACE_OID,
        "X500" => Uuid::NAMESPACE_X500,
        other => other.parse().ok()?,
    };
    Some(Uuid::new_v5(&namespace, name.as_bytes()).to_string())
}
