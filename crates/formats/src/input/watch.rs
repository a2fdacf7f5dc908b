//! The names that a plan depends on, although the sample of a JSON input did not show them.

use std::collections::HashSet;

use keyjoin_kernel::{Batch, MAX_COLUMNS};

/// The names outside a sampled schema that a plan depends on.
#[derive(Clone, Debug, Default)]
pub struct WatchedNames {
    /// Whether any new name would change the plan.
    pub all: bool,
    /// The names that would change the plan, if not all would.
    pub names: HashSet<String>,
}

impl WatchedNames {
    /// Whether no name is watched.
    pub fn is_empty(&self) -> bool {
        !self.all && self.names.is_empty()
    }

    pub(crate) fn is_tripped_by(&self, batch: &Batch) -> bool {
        !self.is_empty() && batch.unknown_names().any(|name| self.all || self.names.contains(&name))
    }

    /// Search patterns for the watched names. However JSON escapes a name, the text contains at least one of them.
    pub(crate) fn needles(&self) -> Vec<String> {
        let mut needles: HashSet<String> =
            self.names.iter().map(|name| serde_json::Value::from(&name[..]).to_string()).collect();
        for unit in self.names.iter().flat_map(|name| name.encode_utf16()) {
            needles.insert(format!("\\u{:03x}", unit >> 4));
            needles.insert(format!("\\u{:03X}", unit >> 4));
            needles.extend((unit == u16::from(b'/')).then(|| "\\/".to_owned()));
            // Three hexadecimal digits may mix upper and lower case, so the first digit alone is a pattern too.
            needles.extend(
                (unit > 0xff)
                    .then(|| [format!("\\u{:x}", unit >> 12), format!("\\u{:X}", unit >> 12)])
                    .into_iter()
                    .flatten(),
            );
        }
        needles.into_iter().collect()
    }
}

/// Appends each name that is not yet in `seen` to `names`. Returns false if there are now too many columns.
pub fn add_names(
    found: impl Iterator<Item = String>,
    seen: &mut HashSet<String>,
    names: &mut Vec<String>,
) -> bool {
    for name in found {
        if !seen.contains(&name) {
            seen.insert(name.clone());
            names.push(name);
        }
    }
    names.len() <= MAX_COLUMNS
}
