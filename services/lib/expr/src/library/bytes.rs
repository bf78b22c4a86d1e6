//! Encodings, digests and compression, by the names that Node.js gives them.

use aws_lc_rs::{digest, hmac};
use base64::engine::general_purpose::{GeneralPurpose, NO_PAD, STANDARD, URL_SAFE_NO_PAD};
use base64::{Engine, alphabet};
use md5::{Digest, Md5};
use sirocco::Format;

/// As much as the largest event.
const MAX_INFLATED_BYTES: usize = 128 << 20;

/// The bytes that text stands for. As in Node.js, base64 and hex give what they can of malformed text.
pub(super) fn from_text(text: &str, encoding: &str) -> Option<Vec<u8>> {
    match encoding.to_ascii_lowercase().as_str() {
        "utf8" | "utf-8" => Some(text.into()),
        "latin1" | "binary" | "ascii" => Some(text.encode_utf16().map(|unit| unit as u8).collect()),
        "utf16le" | "utf-16le" | "ucs2" | "ucs-2" => Some(text.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        "hex" => hex::decode(&text[..text.bytes().take_while(u8::is_ascii_hexdigit).count() & !1]).ok(),
        "base64" | "base64url" => {
            let either_alphabet = text.bytes().take_while(|byte| *byte != b'=').filter_map(|byte| match byte {
                b'+' | b'-' => Some(b'+'),
                b'/' | b'_' => Some(b'/'),
                _ => byte.is_ascii_alphanumeric().then_some(byte),
            });
            let mut digits: Vec<u8> = either_alphabet.collect();
            if digits.len() % 4 == 1 {
                digits.pop();
            }
            GeneralPurpose::new(&alphabet::STANDARD, NO_PAD.with_decode_allow_trailing_bits(true)).decode(digits).ok()
        }
        _ => None,
    }
}

pub(super) fn to_text(bytes: &[u8], encoding: &str) -> Option<String> {
    match encoding.to_ascii_lowercase().as_str() {
        "utf8" | "utf-8" => Some(String::from_utf8_lossy(bytes).into_owned()),
        "latin1" | "binary" | "ascii" => Some(encoding_rs::mem::decode_latin1(bytes).into_owned()),
        "utf16le" | "utf-16le" | "ucs2" | "ucs-2" => from_charset(bytes, "utf-16le"),
        "hex" => Some(hex::encode(bytes)),
        "base64" => Some(STANDARD.encode(bytes)),
        "base64url" => Some(URL_SAFE_NO_PAD.encode(bytes)),
        _ => None,
    }
}

/// Text in a character set that a MIME header names.
pub(super) fn from_charset(bytes: &[u8], label: &str) -> Option<String> {
    Some(encoding_rs::Encoding::for_label(label.as_bytes())?.decode_without_bom_handling(bytes).0.into_owned())
}

pub(super) fn digest(name: &str, data: &[u8]) -> Option<Vec<u8>> {
    let algorithm = match name {
        "md5" => return Some(Md5::digest(data).to_vec()),
        "sha3_256" => &digest::SHA3_256,
        "sha3_512" => &digest::SHA3_512,
        _ => hmac_algorithm(name)?.digest_algorithm(),
    };
    Some(digest::digest(algorithm, data).as_ref().to_vec())
}

pub(super) fn hmac(name: &str, key: &[u8], data: &[u8]) -> Option<Vec<u8>> {
    Some(hmac::sign(&hmac::Key::new(hmac_algorithm(name)?, key), data).as_ref().to_vec())
}

fn hmac_algorithm(name: &str) -> Option<hmac::Algorithm> {
    match name.to_ascii_lowercase().replace('-', "").as_str() {
        "sha1" => Some(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY),
        "sha224" => Some(hmac::HMAC_SHA224),
        "sha256" => Some(hmac::HMAC_SHA256),
        "sha384" => Some(hmac::HMAC_SHA384),
        "sha512" => Some(hmac::HMAC_SHA512),
        _ => None,
    }
}

pub(super) fn compress(format: &str, data: &[u8]) -> Vec<u8> {
    sirocco::compress(container(format), sirocco::deflate::Level::DEFAULT, data)
}

pub(super) fn decompress(format: &str, data: &[u8]) -> Option<Vec<u8>> {
    sirocco::decompress(container(format), data, MAX_INFLATED_BYTES).ok()
}

fn container(format: &str) -> Format {
    match format {
        "gzip" => Format::Gzip,
        "zlib" => Format::Zlib,
        _ => Format::Deflate,
    }
}
