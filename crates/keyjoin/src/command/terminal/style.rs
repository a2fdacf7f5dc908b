//! Colours for messages.

use console::Style;

/// Returns a style for standard error. `console` applies it only on a terminal, and only if `NO_COLOR` is not set.
pub(super) fn style() -> Style {
    Style::new().for_stderr()
}
