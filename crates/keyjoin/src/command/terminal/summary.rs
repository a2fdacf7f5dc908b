//! The few lines that say what a join did.

use console::{Alignment, measure_text_width, pad_str};
use keyjoin_engine::options::Options;
use keyjoin_engine::report::{Counts, Report, UnmatchedKey};
use keyjoin_runtime::words::{self, counted, grouped};

use super::style::style;

/// Returns `label` followed by `text`, with line breaks between words so that it fits `width`. Later lines are
/// indented.
pub fn wrapped(label: &str, text: &str, width: usize) -> String {
    let (mut lines, mut column) = (label.to_owned(), measure_text_width(label));
    let mut words = text.split(' ').peekable();
    let mut is_first = true;
    while let Some(word) = words.next() {
        // An option stays with its value, so that the two can be copied.
        let value = if word.starts_with("--") { words.next() } else { None };
        let word = value.map_or_else(|| word.to_owned(), |value| format!("{word} {value}"));
        let gap = if std::mem::take(&mut is_first) { "" } else { " " };
        let fits = gap.is_empty() || column + measure_text_width(&word) < width;
        lines += if fits { gap } else { "\n    " };
        column = if fits { column + gap.len() } else { 4 } + measure_text_width(&word);
        lines += &word;
    }
    lines
}

/// The summary's line for one input: the cells that are aligned in columns, and the text after them.
struct SummaryLine {
    cells: [String; 4],
    rest: String,
    all_matched: bool,
}

fn line(role: &str, counts: &Counts) -> SummaryLine {
    let mut notes = Vec::new();
    if counts.unmatched > 0 {
        let empty = if counts.empty_keys > 0 {
            format!(" ({} with no key)", grouped(counts.empty_keys))
        } else {
            String::new()
        };
        notes.push(format!("{} unmatched{empty}", grouped(counts.unmatched)));
    }
    notes.extend((counts.rejected > 0).then(|| format!("{} rejected", grouped(counts.rejected))));
    let share = if counts.rows == 0 {
        String::new()
    } else {
        format!("{} matched", words::share(counts.matched, counts.rows))
    };
    SummaryLine {
        cells: [role.to_owned(), counts.name.clone(), counted(counts.rows, "row"), share],
        rest: notes.join(", "),
        all_matched: counts.matched == counts.rows,
    }
}

fn unmatched_keys(keys: &[UnmatchedKey]) -> String {
    let shown = keys.iter().map(|UnmatchedKey { key, rows, exact }| match rows {
        Some(rows @ 2..) => format!(
            "{} ({}{})",
            words::quoted_key(key),
            if *exact { "" } else { "about " },
            counted(*rows, "row")
        ),
        _ => words::quoted_key(key),
    });
    shown.collect::<Vec<_>>().join(", ")
}

pub fn summary(report: &Report, options: &Options, width: usize) -> String {
    let mut kinds: Vec<String> = options
        .rights
        .iter()
        .map(|right| format!("{}{}", right.how, if right.as_of.is_some() { " as-of" } else { "" }))
        .collect();
    kinds.dedup();
    let spill = if report.spilled_bytes > 0 {
        format!(", {} spilled", words::size(report.spilled_bytes))
    } else {
        String::new()
    };
    let rows_out = style().bold().apply_to(counted(report.rows_out, "row"));
    let mut text =
        format!("{rows_out} out of the {} join in {:.2} s{spill}\n", kinds.join(", then "), report.seconds);

    let probed: Vec<&Counts> =
        report.right.iter().map(|right| right.probed.as_deref().unwrap_or(&report.left)).collect();
    let lines: Vec<[SummaryLine; 2]> = probed
        .iter()
        .zip(&report.right)
        .map(|(left, right)| [line("left", left), line("right", right)])
        .collect();
    let widths: [usize; 4] = std::array::from_fn(|cell| {
        lines.iter().flatten().map(|line| measure_text_width(&line.cells[cell])).max().unwrap_or(0)
    });
    for (pair, left) in lines.iter().zip(probed) {
        for (SummaryLine { cells, rest, all_matched }, is_left) in pair.iter().zip([true, false]) {
            let [role, name, rows, share] = std::array::from_fn(|cell| {
                pad_str(
                    &cells[cell],
                    widths[cell],
                    if cell < 2 { Alignment::Left } else { Alignment::Right },
                    None,
                )
            });
            // Unmatched right rows are normal, so only the left side's share is coloured.
            let colour = if !is_left {
                style()
            } else if *all_matched {
                style().green()
            } else {
                style().yellow()
            };
            let aligned =
                format!("  {}  {name}  {rows}  {}", style().dim().apply_to(role), colour.apply_to(share));
            let gap =
                if measure_text_width(&aligned) + 2 + rest.len() <= width { "  " } else { "\n         " };
            text += &if rest.is_empty() { format!("{aligned}\n") } else { format!("{aligned}{gap}{rest}\n") };
        }
        if !left.commonest_unmatched.is_empty() {
            let label = format!("  {} ", style().dim().apply_to("unmatched left keys:"));
            text += &(wrapped(&label, &unmatched_keys(&left.commonest_unmatched), width) + "\n");
        }
    }
    text + &wrapped(
        &format!("  {} ", style().dim().apply_to(format!("{}:", report.strategy))),
        &report.reason,
        width,
    ) + "\n"
}
