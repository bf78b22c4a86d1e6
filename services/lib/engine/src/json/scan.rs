//! Finds where a JSON value ends, and checks it on the way. Each function answers `None` for invalid JSON.

use wide::{i8x32, u8x32};

use super::Field;

/// How deep arrays and objects may nest inside one member.
const MAX_DEPTH: u32 = u128::BITS;

/// A bit for each quote, backslash or control character: all that can interrupt a string.
#[inline(always)]
pub(super) fn specials(block: &[u8; 32]) -> u64 {
    // Flipping two bits puts the quote next to the control characters, and those at the bottom of the signed bytes.
    const FLIP: u8 = 0x82;
    let flipped = |byte: u8| i8x32::splat((byte ^ FLIP).cast_signed());
    let block = i8x32::from_array((u8x32::from_array(*block) ^ u8x32::splat(FLIP)).to_array().map(u8::cast_signed));
    (!block.simd_gt(flipped(b'"')) | block.simd_eq(flipped(b'\\'))).to_bitmask().into()
}

/// The next of the [`specials`].
#[inline(always)]
pub(super) fn find_special(bytes: &[u8], mut at: usize) -> Option<usize> {
    while let Some(block) = bytes.get(at..)?.first_chunk() {
        match specials(block) {
            0 => at += 32,
            found => return Some(at + found.trailing_zeros() as usize),
        }
    }
    match bytes.last_chunk() {
        Some(block) => {
            let found = specials(block) >> (32 - (bytes.len() - at));
            (found != 0).then(|| at + found.trailing_zeros() as usize)
        }
        None => bytes[at..].iter().position(|&byte| matches!(byte, b'"' | b'\\' | ..0x20)).map(|found| at + found),
    }
}

#[inline(always)]
pub(super) fn skip_space(bytes: &[u8], mut at: usize) -> usize {
    while let Some(b' ' | b'\t' | b'\n' | b'\r') = bytes.get(at) {
        std::hint::cold_path();
        at += 1;
    }
    at
}

/// The end of the string whose opening quote is at `start`, and whether it has escapes.
#[inline(always)]
fn string_end(bytes: &[u8], start: usize) -> Option<(usize, bool)> {
    if let Some(block) = bytes.get(start + 1..)?.first_chunk::<32>() {
        let first = specials(block).trailing_zeros() as usize;
        if block.get(first) == Some(&b'"') {
            return Some((start + first + 2, false));
        }
    }
    any_string_end(bytes, start)
}

/// Apart from the case of a short, plain string, whose loop then keeps more in registers.
#[inline(never)]
fn any_string_end(bytes: &[u8], start: usize) -> Option<(usize, bool)> {
    let (mut at, mut escaped) = (start + 1, false);
    loop {
        at = find_special(bytes, at)?;
        if bytes[at] == b'"' {
            return Some((at + 1, escaped));
        }
        escaped = true;
        at += match &bytes[at..] {
            [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => 2,
            [b'\\', b'u', rest @ ..] if rest.get(..4)?.iter().all(u8::is_ascii_hexdigit) => 6,
            _ => return None,
        };
    }
}

/// The end of one or more digits.
#[inline(always)]
fn digits_end(bytes: &[u8], start: usize) -> Option<usize> {
    let mut at = start;
    // Eight at a time, since a loop over digits mispredicts on each number of another length.
    while let Some(word) = bytes.get(at..)?.first_chunk() {
        let offsets = u64::from_le_bytes(*word) ^ 0x3030_3030_3030_3030;
        let others = (offsets.wrapping_add(0x7676_7676_7676_7676) | offsets) & 0x8080_8080_8080_8080;
        if others != 0 {
            at += others.trailing_zeros() as usize / 8;
            return (at > start).then_some(at);
        }
        at += 8;
    }
    at += bytes[at..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    (at > start).then_some(at)
}

/// The end of a number, `true`, `false` or `null`.
#[inline(always)]
fn word_end(bytes: &[u8], start: usize) -> Option<usize> {
    let first_digit = match bytes.get(start..)? {
        [b'0'..=b'9', ..] => start,
        [b'-', ..] => start + 1,
        [b't', b'r', b'u', b'e', ..] | [b'n', b'u', b'l', b'l', ..] => return Some(start + 4),
        [b'f', b'a', b'l', b's', b'e', ..] => return Some(start + 5),
        _ => return None,
    };
    let mut at = digits_end(bytes, first_digit)?;
    if bytes[first_digit] == b'0' && at > first_digit + 1 {
        return None;
    }
    if bytes.get(at) == Some(&b'.') {
        at = digits_end(bytes, at + 1)?;
    }
    if let Some(b'e' | b'E') = bytes.get(at) {
        let signed = matches!(bytes.get(at + 1), Some(b'+' | b'-'));
        at = digits_end(bytes, at + 1 + usize::from(signed))?;
    }
    Some(at)
}

/// Reads `"name":` at `start`. Gives the end of the name and the end of the colon.
#[inline(always)]
pub(super) fn label_end(bytes: &[u8], start: usize) -> Option<(usize, usize)> {
    if bytes.get(start) != Some(&b'"') {
        return None;
    }
    let (name_end, _) = string_end(bytes, start)?;
    let colon = skip_space(bytes, name_end);
    (bytes.get(colon) == Some(&b':')).then_some((name_end, colon + 1))
}

/// The end of the array or object at `at`.
#[inline(never)]
fn container_end(bytes: &[u8], mut at: usize) -> Option<usize> {
    // One bit for each open container, the innermost lowest, set if it is an object.
    let (mut objects, mut depth) = (0u128, 0);
    let closer = |objects: u128| if objects & 1 == 1 { b'}' } else { b']' };
    loop {
        at = skip_space(bytes, at);
        let mut expects_value = false;
        match *bytes.get(at)? {
            b'"' => at = string_end(bytes, at)?.0,
            b'{' | b'[' if depth == MAX_DEPTH => return None,
            opener @ (b'{' | b'[') => {
                objects = objects << 1 | u128::from(opener == b'{');
                depth += 1;
                at = skip_space(bytes, at + 1);
                expects_value = *bytes.get(at)? != closer(objects);
            }
            _ => at = word_end(bytes, at)?,
        }
        while !expects_value {
            at = skip_space(bytes, at);
            match *bytes.get(at)? {
                b',' => expects_value = true,
                byte if byte != closer(objects) => return None,
                _ if depth == 1 => return Some(at + 1),
                _ => (objects, depth) = (objects >> 1, depth - 1),
            }
            at += 1;
        }
        if objects & 1 == 1 {
            at = label_end(bytes, skip_space(bytes, at))?.1;
        }
    }
}

/// The value that starts at `start`, and its end.
#[inline(always)]
pub(crate) fn value(text: &str, start: usize) -> Option<(Field<'_>, usize)> {
    let bytes = text.as_bytes();
    let (end, is_json) = match *bytes.get(start)? {
        b'"' => string_end(bytes, start)?,
        b'{' | b'[' => (container_end(bytes, start)?, true),
        _ => (word_end(bytes, start)?, true),
    };
    // SAFETY: each kind of value starts and ends with an ASCII character of `text`.
    let json = unsafe { text.get_unchecked(start..end) };
    Some((if is_json { Field::Json(json) } else { Field::Quoted(json) }, end))
}

/// The elements of a valid array.
pub(crate) fn elements(array: &str) -> impl Iterator<Item = Field<'_>> {
    let mut delimiter = 0;
    std::iter::from_fn(move || {
        let (element, end) = value(array, skip_space(array.as_bytes(), delimiter + 1))?;
        delimiter = skip_space(array.as_bytes(), end);
        Some(element)
    })
}
