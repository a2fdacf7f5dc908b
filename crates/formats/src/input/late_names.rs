//! Finds the names that a JSON input has beyond its sample.
//!
//! A plan is made from the names in the sample, and lists the other names that would change it. A scan that meets
//! one of those stops. All names are then collected in a separate scan, and the join starts again.

use std::collections::HashSet;

use aho_corasick::AhoCorasick;
use keyjoin_kernel::{Column, Fault, Path, Problem};
use keyjoin_runtime::context::Context;
use keyjoin_runtime::error::Result;
use keyjoin_runtime::parallel::Sequencer;

use super::pass::ScanPass;
use super::source::OpenInput;
use super::watch::{WatchedNames, add_names};

impl OpenInput {
    /// Whether a watched name may occur in the input. A join that cannot start again asks this first. It only
    /// searches the text, which is several times faster than parsing it, and the answer is no for most inputs.
    pub fn may_have_late_name(&self, context: &Context) -> Result<bool> {
        if self.watch.is_empty() {
            return Ok(false);
        }
        let Some(searcher) = AhoCorasick::new(self.watch.needles()).ok().filter(|_| !self.watch.all) else {
            return Ok(true);
        };
        self.with_progress(ScanPass::new(context, "searching"), || {
            self.source.contains(self, &searcher, context)
        })
    }

    /// Scans the input for all its names, and makes them its columns in the order in which they first appear.
    pub fn survey(&mut self, context: &mut Context) -> Result<()> {
        self.allow_rescans(context)?;
        let names = self.all_names(context)?;
        self.learn(names, context)
    }

    /// Returns the names that are known already, followed by the other names in the input's range.
    pub fn all_names(&mut self, context: &Context) -> Result<Vec<String>> {
        self.watch = WatchedNames::default();
        let known = self.schema.names[..self.schema.own].to_vec();
        let all = Sequencer::new((known.iter().cloned().collect::<HashSet<_>>(), known));
        self.scan(ScanPass::new(context, "learning the names in"), |seen: &mut HashSet<String>, visit| {
            // A thread gets its batches in order, so any name that it has seen before is in the shared list
            // already.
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

    /// Makes these names the input's final columns.
    pub fn learn(&mut self, names: Vec<String>, context: &mut Context) -> Result<()> {
        self.watch = WatchedNames::default();
        self.learnt_facts.names = Some(names.clone());
        self.source.set_names(&names, &self.listing.parts, context)?;
        let learnt = names.len() - self.schema.own;
        self.set_columns(names);
        self.schema.sampled = false;
        self.reserve_for_columns(learnt, context)
    }

    /// Whether any record has a value at a path. Returns `None` if only [`Self::search_for_path`] can tell.
    pub fn has_path(&self, path: &Path) -> Option<bool> {
        if !self.may_nest() || path.head >= self.schema.own {
            return Some(false);
        }
        let searched = || self.learnt_facts.paths.iter().find(|(searched, _)| searched == path);
        self.source.has_path(path).or_else(|| searched().map(|&(_, found)| found))
    }

    /// Reads the input until a record has a value at a path, and remembers whether one was found.
    pub fn search_for_path(&mut self, path: Path, context: &Context) -> Result<()> {
        self.allow_rescans(context)?;
        let column = Column { index: None, path: Some(path.clone()) };
        let found = self.scan_until(ScanPass::new(context, "searching"), |(): &mut (), visit| {
            Ok(visit.batch.has_member(&column))
        })?;
        self.learnt_facts.paths.push((path, found));
        Ok(())
    }
}
