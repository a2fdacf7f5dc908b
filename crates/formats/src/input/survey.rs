//! A JSON input's names beyond its sample.
//!
//! A plan is made from the sample's names, and says which others would change it. A scan that meets one
//! stops; all the names are then learnt in a pass of their own, and the join starts over.

use std::collections::HashSet;

use aho_corasick::AhoCorasick;
use keyjoin_kernel::{Batch, Column, Fault, Path, Problem};
use keyjoin_runtime::context::Context;
use keyjoin_runtime::error::Result;
use keyjoin_runtime::parallel::Sequencer;

use super::text::add_names;
use super::{OpenInput, ScanPass, Source};

/// The names outside a sampled schema that a plan depends on.
#[derive(Clone, Debug, Default)]
pub struct WatchedNames {
    pub all: bool,
    pub names: HashSet<String>,
}

impl WatchedNames {
    pub fn is_empty(&self) -> bool {
        !self.all && self.names.is_empty()
    }

    pub(super) fn is_tripped_by(&self, batch: &Batch) -> bool {
        !self.is_empty() && batch.unknown_names().any(|name| self.all || self.names.contains(&name))
    }

    /// Byte strings of which any spelling of a watched name holds one.
    fn needles(&self) -> Vec<String> {
        let mut needles: HashSet<String> =
            self.names.iter().map(|name| serde_json::Value::from(&name[..]).to_string()).collect();
        for unit in self.names.iter().flat_map(|name| name.encode_utf16()) {
            needles.insert(format!("\\u{:03x}", unit >> 4));
            needles.insert(format!("\\u{:03X}", unit >> 4));
            needles.extend((unit == u16::from(b'/')).then(|| "\\/".to_owned()));
            // Three hex digits can mix cases in more ways than two.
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

impl OpenInput {
    /// Sets the names to watch for, of those that the schema lacks.
    pub(super) fn watch_for(&mut self, mut watch: WatchedNames, context: &Context) -> Result<()> {
        if self.schema.sampled {
            watch.names.extend(self.schema.names[self.schema.own..].iter().cloned());
            self.schema.names[..self.schema.own].iter().for_each(|name| _ = watch.names.remove(name));
            if !watch.is_empty() {
                self.allow_rescans(context)?;
            }
            self.watch = watch;
        }
        Ok(())
    }

    /// Whether a watched name may turn up, for a join that could not start over if one did. This only searches the
    /// text, which is several times faster than parsing it, and rules that out for most inputs.
    pub fn may_have_late_name(&self, context: &Context) -> Result<bool> {
        let Source::Text(text) = &self.source else { return Ok(false) };
        if self.watch.is_empty() {
            return Ok(false);
        }
        let Some(searcher) = AhoCorasick::new(self.watch.needles()).ok().filter(|_| !self.watch.all) else {
            return Ok(true);
        };
        self.reading(ScanPass::new(context, "searching"), || {
            text.search(self, searcher.max_pattern_len(), context, |text| searcher.is_match(text))
        })
    }

    /// Learns every name, in the order of first appearance.
    pub fn survey(&mut self, context: &mut Context) -> Result<()> {
        self.allow_rescans(context)?;
        let names = self.all_names(context)?;
        self.learn(names, context)
    }

    /// The names known so far, and then the others that its portion has.
    pub fn all_names(&mut self, context: &Context) -> Result<Vec<String>> {
        self.watch = WatchedNames::default();
        let known = self.schema.names[..self.schema.own].to_vec();
        let all = Sequencer::new((known.iter().cloned().collect::<HashSet<_>>(), known));
        self.scan(ScanPass::new(context, "learning the names in"), |seen: &mut HashSet<String>, visit| {
            // A thread's batches come in order, so what it has seen before is listed already.
            let mut new = Vec::new();
            add_names(visit.batch.unknown_names(), seen, &mut new);
            let mut all = all.wait(visit.ticket)?;
            let (seen, names) = &mut *all;
            if !add_names(new.into_iter(), seen, names) {
                return Err(Fault { at: visit.batch.offset(0), problem: Problem::TooManyColumns }.into());
            }
            all.pass();
            Ok(())
        })?;
        Ok(all.into_inner().1)
    }

    /// Takes these for all its names.
    pub fn learn(&mut self, names: Vec<String>, context: &mut Context) -> Result<()> {
        self.watch = WatchedNames::default();
        self.findings.names = Some(names.clone());
        if let Source::Text(text) = &mut self.source {
            text.learn(&names, &self.listing.parts, context)?;
        }
        let learnt = names.len() - self.schema.own;
        self.set_columns(names);
        self.schema.sampled = false;
        self.reserve_for_columns(learnt, context)
    }

    /// Whether any record has a value at a path. Returns `None` if only [`Self::search_for_path`] can tell.
    pub fn has_path(&self, path: &Path) -> Option<bool> {
        match &self.source {
            _ if !self.may_nest() || path.head >= self.schema.own => Some(false),
            Source::Parquet(parquet) => Some(parquet.files.column_type(path.head).has_member(&path.steps)),
            Source::Text(text)
                if text.sampled.has_member(&Column { index: None, path: Some(path.clone()) }) =>
            {
                Some(true)
            }
            _ => self.findings.paths.iter().find(|(searched, _)| searched == path).map(|&(_, found)| found),
        }
    }

    /// Reads the input until some record has a value at a path, and remembers whether one had.
    pub fn search_for_path(&mut self, path: Path, context: &Context) -> Result<()> {
        self.allow_rescans(context)?;
        let column = Column { index: None, path: Some(path.clone()) };
        let found = self.scan_until(ScanPass::new(context, "searching"), |(): &mut (), visit| {
            Ok(visit.batch.has_member(&column))
        })?;
        self.findings.paths.push((path, found));
        Ok(())
    }
}
