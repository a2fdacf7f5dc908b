//! Parquet's "RLE / bit-packing hybrid" of small numbers.

use keyjoin_kernel::Buffer;

use crate::parquet::varint;

/// Writes the definition levels of a column that is not nested, preceded by their size in bytes.
pub(super) fn write_presence(rows: usize, null_rows: &[u32], out: &mut Buffer) {
    let start = out.len();
    out.extend(&[0; 4]);
    if null_rows.is_empty() {
        write_varint(rows << 1, out);
        out.push(1);
    } else {
        write_varint(rows.div_ceil(8) << 1 | 1, out);
        let bits = out.append(rows.div_ceil(8));
        bits.fill(u8::MAX);
        null_rows.iter().for_each(|&row| bits[row as usize / 8] &= !(1 << (row % 8)));
    }
    out.overwrite(start, &((out.len() - start - 4) as u32).to_le_bytes());
}

/// Writes keys into a dictionary of `size` values, preceded by their width in bits.
pub(super) fn write_keys(keys: &[u32], size: usize, out: &mut Buffer) {
    /// A shorter run of one key is not worth a header.
    const RUN: usize = 32;
    let width = size.max(2).next_power_of_two().ilog2() as usize;
    out.push(width as u8);
    let (mut written, mut at) = (0, 0);
    while let Some(next) = keys.get(at..at + RUN) {
        if next.iter().fold(0, |differences, key| differences | (key ^ next[0])) != 0 {
            at += 8;
            continue;
        }
        write_packed(&keys[written..at], width, out);
        let len = keys[at..].iter().take_while(|&&key| key == next[0]).count();
        write_varint(len << 1, out);
        out.extend(&next[0].to_le_bytes()[..width.div_ceil(8)]);
        (written, at) = (at + len, at + len);
    }
    write_packed(&keys[written..], width, out);
}

fn write_packed(keys: &[u32], width: usize, out: &mut Buffer) {
    if keys.is_empty() {
        return;
    }
    // Keys are packed in groups of eight, and a page's last group is padded with zeros.
    write_varint(keys.len().div_ceil(8) << 1 | 1, out);
    let end = out.len() + keys.len().div_ceil(8) * width;
    let room = out.append(keys.len().div_ceil(8) * width + 8);
    room.fill(0);
    let (mut at, mut pending, mut bits) = (0, 0_u64, 0);
    for &key in keys {
        (pending, bits) = (pending | u64::from(key) << bits, bits + width);
        room[at..at + 8].copy_from_slice(&pending.to_le_bytes());
        (at, pending, bits) = (at + bits / 8, pending >> (bits / 8 * 8), bits % 8);
    }
    out.set_len(end);
}

fn write_varint(number: usize, out: &mut Buffer) {
    varint::write(number as u64, |byte| out.push(byte));
}
