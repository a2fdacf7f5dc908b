//! Integers of variable length, which Parquet's encodings and Thrift's compact protocol both use.

use crate::error::Result;

/// Appends a number, seven bits to a byte with the lowest bits first.
pub(crate) fn write(mut number: u64, mut push: impl FnMut(u8)) {
    while number >= 0x80 {
        push(number as u8 | 0x80);
        number >>= 7;
    }
    push(number as u8);
}

/// Takes a number off the front of `bytes`.
pub(crate) fn take(bytes: &mut &[u8]) -> Result<u64> {
    let len = 1 + bytes.iter().take(10).position(|byte| byte & 0x80 == 0).ok_or("a number is cut off")?;
    let number = bytes[..len].iter().rev().fold(0, |number, byte| number << 7 | u64::from(byte & 0x7f));
    *bytes = &bytes[len..];
    Ok(number)
}

/// Takes a number whose lowest bit is its sign ("zigzag" encoding).
pub(crate) fn take_signed(bytes: &mut &[u8]) -> Result<i64> {
    take(bytes).map(|number| (number >> 1) as i64 ^ -((number & 1) as i64))
}
