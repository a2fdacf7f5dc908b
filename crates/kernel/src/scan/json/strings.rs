//! JSON's escapes, in both directions.

use crate::Buffer;

/// The value of a valid string's inside. Half a surrogate pair is written as if it were a character: that is
/// not UTF-8, and equals no other text.
#[inline]
pub(crate) fn unescape<'a>(inner: &'a [u8], scratch: &'a mut Buffer) -> &'a [u8] {
    if !inner.contains(&b'\\') {
        return inner;
    }
    scratch.clear();
    let mut rest = inner;
    while let Some(backslash) = rest.iter().position(|&byte| byte == b'\\') {
        scratch.extend(&rest[..backslash]);
        rest = &rest[backslash..];
        let Some(unit) = code_unit(rest) else {
            scratch.push(match rest[1] {
                b'b' => 0x08,
                b'f' => 0x0c,
                b'n' => b'\n',
                b'r' => b'\r',
                b't' => b'\t',
                same => same,
            });
            rest = &rest[2..];
            continue;
        };
        let following = if (0xd800..0xdc00).contains(&unit) { code_unit(&rest[6..]) } else { None };
        if let Some(Ok(character)) = char::decode_utf16([unit].into_iter().chain(following)).next() {
            scratch.extend(character.encode_utf8(&mut [0; 4]).as_bytes());
            rest = &rest[6 * character.len_utf16()..];
        } else {
            scratch.extend(&[0xed, 0x80 | (unit >> 6) as u8 & 0x3f, 0x80 | unit as u8 & 0x3f]);
            rest = &rest[6..];
        }
    }
    scratch.extend(rest);
    scratch
}

/// The number in a `\uXXXX` at the start of `text`.
fn code_unit(text: &[u8]) -> Option<u16> {
    let digits = text.strip_prefix(b"\\u")?.get(..4)?;
    digits.iter().try_fold(0, |unit, &digit| Some(unit << 4 | char::from(digit).to_digit(16)? as u16))
}

/// Appends `text` as a JSON string.
pub fn extend_string(out: &mut Buffer, mut text: &[u8]) {
    out.push(b'"');
    while let Some(special) = text.iter().position(|&byte| byte < b' ' || byte == b'"' || byte == b'\\') {
        out.extend(&text[..special]);
        match text[special] {
            b'\n' => out.extend(b"\\n"),
            b'\r' => out.extend(b"\\r"),
            b'\t' => out.extend(b"\\t"),
            byte @ (b'"' | b'\\') => out.extend(&[b'\\', byte]),
            control => out.extend(format!("\\u{control:04x}").as_bytes()),
        }
        text = &text[special + 1..];
    }
    out.extend(text);
    out.push(b'"');
}

/// Appends valid JSON without its line breaks and indentation. No string holds a raw line break.
pub(crate) fn extend_on_one_line(out: &mut Buffer, mut json: &[u8]) {
    while let Some(end) = memchr::memchr2(b'\n', b'\r', json) {
        out.extend(&json[..end]);
        json = json[end..].trim_ascii_start();
    }
    out.extend(json);
}
