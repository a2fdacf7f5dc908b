//! The progress bar of a long run.

use std::io::IsTerminal;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use keyjoin_engine::options::Options;
use keyjoin_engine::report::Report;
use keyjoin_runtime::error::Error;
use keyjoin_runtime::progress::Progress;

use crate::join::Join;

/// A run shorter than this shows no bar.
const DELAY: Duration = Duration::from_millis(500);

const WITH_TOTAL: &str =
    "{wide_msg} {bar:16.cyan/dim} {binary_bytes}/{binary_total_bytes}, {binary_bytes_per_sec}, {eta} left";
const WITHOUT_TOTAL: &str = "{wide_msg} {binary_bytes}, {binary_bytes_per_sec}";

static SHOWN: Mutex<Option<ProgressBar>> = Mutex::new(None);

fn show(bar: Option<ProgressBar>) {
    if let Some(old) = SHOWN.lock().ok().and_then(|mut shown| std::mem::replace(&mut *shown, bar)) {
        old.finish_and_clear();
    }
}

/// Removes the bar from the terminal.
pub fn restore() {
    show(None);
}

/// Runs a join and shows a progress bar. There is no bar if standard error is not a terminal, or if the rows are
/// printed to the terminal too.
pub fn run_under_bar(join: Join, options: &Options) -> Result<Report, Error> {
    let rows_scroll = options.output.destination.path().is_none() && std::io::stdout().is_terminal();
    if !std::io::stderr().is_terminal() || rows_scroll {
        return join.run();
    }
    let (started, mut name, mut bar) = (Instant::now(), String::new(), ProgressBar::hidden());
    let draw = move |progress: &Progress| {
        let phase = progress.phase();
        if phase.name == name {
            bar.set_position(phase.done.min(phase.total.unwrap_or(u64::MAX)));
        } else if started.elapsed() >= DELAY {
            let template = if phase.total.is_some() { WITH_TOTAL } else { WITHOUT_TOTAL };
            let style = ProgressStyle::with_template(template).expect("the template is valid");
            restore();
            // Start the bar at the bytes that are already done, so that they do not count towards the rate.
            bar = ProgressBar::new(phase.total.unwrap_or(0)).with_style(style).with_position(phase.done);
            bar.reset_eta();
            bar.set_message(phase.name.clone());
            show(Some(bar.clone()));
            name = phase.name;
        }
    };
    let ended = join.on_progress(draw).run();
    restore();
    ended
}
