//! How numbers and users' text appear in messages.

pub use keyjoin_storage::printable;

/// Text from the data or the command, in quotes, safe to print and cut to a readable length.
pub fn quoted(text: &str) -> String {
    const LONGEST: usize = 60;
    match text.char_indices().nth(LONGEST) {
        Some((cut, _)) => format!("\"{}…\"", printable(&text[..cut])),
        None => format!("\"{}\"", printable(text)),
    }
}

/// The first of some names, in quotes, and how many more there are.
pub fn listed<T: AsRef<str>>(names: &[T]) -> String {
    const MOST: usize = 30;
    let shown: Vec<String> = names.iter().take(MOST).map(|name| quoted(name.as_ref())).collect();
    match names.len() {
        0 => "none".to_owned(),
        1..=MOST => shown.join(", "),
        all => format!("{} and {} more", shown.join(", "), grouped((all - MOST) as u64)),
    }
}

/// A number with commas between its thousands.
pub fn grouped(number: u64) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

/// A number of things, such as "1 row" or "2,000 rows".
pub fn counted(number: u64, thing: &str) -> String {
    format!("{} {thing}{}", grouped(number), if number == 1 { "" } else { "s" })
}

/// A size in the largest unit that leaves at least 1.
pub fn size(bytes: u64) -> String {
    match (bytes.max(1).ilog2() / 10).min(4) {
        0 => counted(bytes, "byte"),
        power => {
            let amount = format!("{:.1}", bytes as f64 / (1_u64 << (10 * power)) as f64);
            format!("{} {}iB", amount.trim_end_matches(".0"), ["K", "M", "G", "T"][power as usize - 1])
        }
    }
}

/// A percentage that is 0% or 100% only if it is exactly that.
pub fn share(part: u64, whole: u64) -> String {
    match (u128::from(part) * 1000).checked_div(whole.into()) {
        _ if part == 0 => "0%".to_owned(),
        Some(0) => "<0.1%".to_owned(),
        Some(thousandths @ 1..1000) => format!("{}.{}%", thousandths / 10, thousandths % 10),
        _ => "100%".to_owned(),
    }
}

/// A key of one or more parts, each in quotes.
pub fn quoted_key(parts: &[String]) -> String {
    if let [only] = parts { quoted(only) } else { format!("({})", listed(parts)) }
}

/// The option that allows at least this much memory.
pub fn memory_option(bytes: u64) -> String {
    format!("--memory {}M", bytes.div_ceil(1 << 20))
}

/// A delimiter by its name.
pub fn delimiter(byte: u8) -> String {
    match byte {
        b'\t' => "tab".to_owned(),
        0..b' ' => format!("'\\x{byte:02x}'"),
        _ => format!("'{}'", char::from(byte)),
    }
}

/// A word as a POSIX shell takes it literally.
pub fn shell_word(word: &str) -> String {
    let is_safe = word.chars().all(|character| character.is_alphanumeric() || "_=.,-%/".contains(character));
    printable(&if is_safe { word.to_owned() } else { format!("'{}'", word.replace('\'', "'\\''")) })
}
