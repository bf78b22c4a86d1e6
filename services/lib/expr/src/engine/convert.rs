//! Carries values between JSON and JavaScript. An integer that a float would round travels as a `BigInt`.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use rquickjs::object::Property;
use rquickjs::{Array, Coerced, Ctx, Exception, FromJs, Function, IntoJs, Object, Result, Type, TypedArray};
use serde_json::{Number, Value};

use crate::Map;

type JsValue<'js> = rquickjs::Value<'js>;

/// The greatest integer that no other shares a float with.
pub(crate) const MAX_SAFE_INTEGER: f64 = 9_007_199_254_740_991.0;
/// The fewest digits of an integer past [`MAX_SAFE_INTEGER`].
const WIDE_DIGITS: usize = 16;

/// The value of one field, in whichever form the caller has it.
#[derive(Clone, Copy, Debug)]
pub enum Arg<'a> {
    /// The field is absent.
    Undefined,
    /// `null`.
    Null,
    /// A boolean.
    Bool(bool),
    /// A number. Pass integers beyond 2^53 as [`Arg::Json`], which keeps their digits.
    Number(f64),
    /// A string, without quotes or escapes.
    Str(&'a str),
    /// The JSON text of any value.
    Json(&'a str),
    /// Any value.
    Value(&'a Value),
}

impl<'a> Arg<'a> {
    pub(crate) fn fields(names: &[String], scope: &'a Map) -> Vec<Arg<'a>> {
        names.iter().map(|name| scope.get(name).map_or(Arg::Undefined, Arg::Value)).collect()
    }

    /// A string's characters, if they are at hand.
    pub(crate) fn plain_text(self) -> Option<&'a str> {
        match self {
            Arg::Str(text) => Some(text),
            Arg::Json(json) => json.strip_circumfix('"', '"').filter(|text| !text.contains('\\')),
            _ => None,
        }
    }

    #[inline]
    pub(super) fn to_js<'js>(self, ctx: &Ctx<'js>) -> Result<JsValue<'js>> {
        match self {
            Arg::Undefined => Ok(JsValue::new_undefined(ctx.clone())),
            Arg::Null => Ok(JsValue::new_null(ctx.clone())),
            Arg::Bool(value) => Ok(JsValue::new_bool(ctx.clone(), value)),
            Arg::Number(number) => Ok(JsValue::new_number(ctx.clone(), number)),
            Arg::Str(text) => text.into_js(ctx),
            Arg::Json(text) => from_json_text(ctx, text),
            Arg::Value(value) => from_json(ctx, value),
        }
    }
}

#[inline]
fn from_json_text<'js>(ctx: &Ctx<'js>, text: &str) -> Result<JsValue<'js>> {
    match text.as_bytes() {
        [b'0'..=b'9' | b'-', ..] if let Ok(small) = text.parse() => Ok(JsValue::new_int(ctx.clone(), small)),
        [b'0'..=b'9' | b'-', ..]
            if text.len() < WIDE_DIGITS
                && let Ok(number) = text.parse() =>
        {
            Ok(JsValue::new_float(ctx.clone(), number))
        }
        [b'"', inner @ .., b'"'] if !inner.contains(&b'\\') => text[1..text.len() - 1].into_js(ctx),
        bytes if bytes.split(|byte| !byte.is_ascii_digit()).any(|digits| digits.len() >= WIDE_DIGITS) => {
            ctx.globals().get::<_, Function>("$$parse")?.call((text,))
        }
        _ => ctx.json_parse(text),
    }
}

fn from_json<'js>(ctx: &Ctx<'js>, value: &Value) -> Result<JsValue<'js>> {
    match value {
        Value::Null => Arg::Null.to_js(ctx),
        Value::Bool(value) => value.into_js(ctx),
        Value::Number(number) => from_json_text(ctx, number.as_str()),
        Value::String(text) => text.as_str().into_js(ctx),
        Value::Array(items) => {
            let array = Array::new(ctx.clone())?;
            for (index, item) in items.iter().enumerate() {
                array.set(index, from_json(ctx, item)?)?;
            }
            Ok(array.into_value())
        }
        Value::Object(members) => {
            let object = Object::new(ctx.clone())?;
            for (key, member) in members {
                // Defined, not assigned, so that a member named `__proto__` is only a member.
                object.prop(
                    key.as_str(),
                    Property::from(from_json(ctx, member)?).writable().enumerable().configurable(),
                )?;
            }
            Ok(object.into_value())
        }
    }
}

/// A float as JSON: whole numbers are integers, and NaN and the infinities are null.
pub(crate) fn json_number(number: f64) -> Value {
    if number.fract() == 0.0 && number.abs() <= MAX_SAFE_INTEGER {
        (number as i64).into()
    } else if (1e-6..1e21).contains(&number.abs()) {
        // `Display` has the shortest digits and no exponent, as JavaScript does in this range.
        number.to_string().parse::<Number>().map_or(Value::Null, Value::Number)
    } else {
        number.into()
    }
}

/// What `JSON.stringify` makes of a value.
pub(super) fn to_json<'js>(ctx: &Ctx<'js>, value: JsValue<'js>) -> Result<Option<Value>> {
    Ok(match value.type_of() {
        Type::Undefined => None,
        Type::Bool => value.as_bool().map(Value::Bool),
        Type::Int | Type::Float => value.as_number().map(json_number),
        Type::String => Some(Value::String(value.get::<Text>()?.0)),
        // Going through text keeps cycles, depth and size under the engine's limits.
        _ => match ctx.json_stringify(value)? {
            Some(text) => {
                Some(serde_json::from_str(&without_lone_surrogates(&text.to_string()?)).map_err(|error| {
                    Exception::throw_range(ctx, &format!("the result cannot be kept as JSON: {error}"))
                })?)
            }
            None => None,
        },
    })
}

/// `substring` can cut an emoji in half. `JSON.stringify` escapes such halves, and no other surrogates.
fn without_lone_surrogates(json: &str) -> Cow<'_, str> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\\\\|(\\ud[89a-f]..)").expect("a valid pattern"));
    if !json.contains("\\ud") {
        return json.into();
    }
    ESCAPE.replace_all(json, |found: &Captures| if found.get(1).is_some() { "\u{fffd}" } else { r"\\" })
}

/// Any value, as the text that JavaScript makes of it.
pub(crate) struct Text(pub String);

impl<'js> FromJs<'js> for Text {
    fn from_js(_: &Ctx<'js>, value: JsValue<'js>) -> Result<Text> {
        let text = value.get::<Coerced<rquickjs::String>>()?.0;
        // Half a surrogate pair is three invalid bytes, but one character.
        let repaired = |_| text.to_string_lossy().map(|lossy| lossy.replace("\u{fffd}\u{fffd}\u{fffd}", "\u{fffd}"));
        text.to_string().or_else(repaired).map(Text)
    }
}

/// A `Uint8Array`.
pub(crate) struct Bytes(pub Vec<u8>);

impl<'js> FromJs<'js> for Bytes {
    fn from_js(_: &Ctx<'js>, value: JsValue<'js>) -> Result<Bytes> {
        let array: TypedArray<u8> = value.get()?;
        // SAFETY: the bytes are copied before any JavaScript can run and resize or detach their buffer.
        Ok(Bytes(unsafe { array.as_bytes() }.unwrap_or_default().to_vec()))
    }
}

impl<'js> IntoJs<'js> for Bytes {
    fn into_js(self, ctx: &Ctx<'js>) -> Result<JsValue<'js>> {
        // A copy, so that the bytes count towards the memory limit.
        Ok(TypedArray::<u8>::new_copy(ctx.clone(), self.0)?.into_value())
    }
}

/// JSON that a native function returns.
pub(crate) struct Json(pub Value);

impl<'js> IntoJs<'js> for Json {
    fn into_js(self, ctx: &Ctx<'js>) -> Result<JsValue<'js>> {
        from_json(ctx, &self.0)
    }
}
