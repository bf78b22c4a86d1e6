//! Parquet's hybrid of run-length encoding and bit packing, used for levels and dictionary indices.

/// Shorter runs take less room packed.
const MIN_RUN: usize = 32;

/// Appends values that are given as (value, how many times).
pub(super) fn write_runs(runs: impl Iterator<Item = (u8, u32)>, width: u32, out: &mut Vec<u8>) {
    let (mut loose, mut runs) = (Vec::new(), runs.peekable());
    while let Some((value, count)) = runs.next() {
        let mut count = count as usize;
        while let Some((_, more)) = runs.next_if(|(next, _)| *next == value) {
            count += more as usize;
        }
        // Packed values come in groups of eight, which only the last may leave unfilled.
        let fill = loose.len().wrapping_neg() % 8;
        if count < fill + MIN_RUN {
            loose.resize(loose.len() + count, value.into());
            continue;
        }
        loose.resize(loose.len() + fill, value.into());
        write_packed(&loose, width, out);
        loose.clear();
        write_varint((count - fill) << 1, out);
        out.push(value);
    }
    write_packed(&loose, width, out);
}

/// Appends values of `width` bits each.
pub(super) fn write_packed(values: &[u16], width: u32, out: &mut Vec<u8>) {
    if values.is_empty() {
        return;
    }
    write_varint(values.len().div_ceil(8) << 1 | 1, out);
    let end = out.len() + values.len().div_ceil(8) * width as usize;
    match width {
        8 => out.extend(values.iter().map(|&value| value as u8)),
        16 => out.extend(values.iter().flat_map(|value| value.to_le_bytes())),
        _ => {
            for group in values.chunks(8) {
                let bits = group.iter().rev().fold(0, |bits, &value| bits << width | u64::from(value));
                let group_end = out.len() + width as usize;
                out.extend_from_slice(&bits.to_le_bytes());
                out.truncate(group_end);
            }
        }
    }
    out.resize(end, 0);
}

fn write_varint(mut number: usize, out: &mut Vec<u8>) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}
