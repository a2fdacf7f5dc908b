//! How numbers and users' text appear in messages.

pub use keyjoin_storage::printable;

/// Puts text from the data or the command line in quotes, makes it safe to print, and cuts it to 60 characters.
pub fn quoted(text: &str) -> String {
    const LONGEST: usize = 60;
    match text.char_indices().nth(LONGEST) {
        Some((cut, _)) => format!("\"{}…\"", printable(&text[..cut])),
        None => format!("\"{}\"", printable(text)),
    }
}

/// Lists the first 30 names in quotes, and says how many more there are.
pub fn listed<T: AsRef<str>>(names: &[T]) -> String {
    const MOST: usize = 30;
    let shown: Vec<String> = names.iter().take(MOST).map(|name| quoted(name.as_ref())).collect();
    match names.len() {
        0 => "none".to_owned(),
        1..=MOST => shown.join(", "),
        all => format!("{} and {} more", shown.join(", "), grouped((all - MOST) as u64)),
    }
}

/// Writes a number with commas between its thousands, as in "1,234,567".
pub fn grouped(number: u64) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

/// Writes a number of things, such as "1 row" or "2,000 rows".
pub fn counted(number: u64, thing: &str) -> String {
    format!("{} {thing}{}", grouped(number), if number == 1 { "" } else { "s" })
}

/// Writes a size in the largest unit of which it has at least one, as in "1.5 MiB".
pub fn size(bytes: u64) -> String {
    match (bytes.max(1).ilog2() / 10).min(4) {
        0 => counted(bytes, "byte"),
        power => {
            let amount = format!("{:.1}", bytes as f64 / (1_u64 << (10 * power)) as f64);
            format!("{} {}iB", amount.trim_end_matches(".0"), ["K", "M", "G", "T"][power as usize - 1])
        }
    }
}

/// Writes `part` as a percentage of `whole`. Rounding never gives 0% or 100%: those appear only when exact.
pub fn share(part: u64, whole: u64) -> String {
    match (u128::from(part) * 1000).checked_div(whole.into()) {
        _ if part == 0 => "0%".to_owned(),
        Some(0) => "<0.1%".to_owned(),
        Some(thousandths @ 1..1000) => format!("{}.{}%", thousandths / 10, thousandths % 10),
        _ => "100%".to_owned(),
    }
}

/// Writes a key with each of its parts in quotes, as in `"a"` or `("a", "b")`.
pub fn quoted_key(parts: &[String]) -> String {
    if let [only] = parts { quoted(only) } else { format!("({})", listed(parts)) }
}

/// Returns the `--memory` option that allows at least `bytes`.
pub fn memory_option(bytes: u64) -> String {
    format!("--memory {}M", bytes.div_ceil(1 << 20))
}

/// Names a delimiter, as in `tab` or `','`.
pub fn delimiter(byte: u8) -> String {
    match byte {
        b'\t' => "tab".to_owned(),
        0..b' ' => format!("'\\x{byte:02x}'"),
        _ => format!("'{}'", char::from(byte)),
    }
}

/// Quotes a word, if that is needed for a POSIX shell to take it literally.
pub fn shell_word(word: &str) -> String {
    let is_safe = word.chars().all(|character| character.is_alphanumeric() || "_=.,-%/".contains(character));
    printable(&if is_safe { word.to_owned() } else { format!("'{}'", word.replace('\'', "'\\''")) })
}
