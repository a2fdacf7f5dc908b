//! A JSON input's names beyond its sample.
//!
//! A plan is made from the sample's names, and says which others would change it. A scan that meets one
//! stops; all the names are then learnt in a pass of their own, and the join starts over.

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
    /// Whether a watched name may turn up, for a join that could not start over if one did. This only searches the
    /// text, which is several times faster than parsing it, and rules that out for most inputs.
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

    /// Learns every name, in the order of first appearance.
    pub fn survey(&mut self, context: &mut Context) -> Result<()> {
        self.allow_rescans(context)?;
        let names = self.all_names(context)?;
        self.learn(names, context)
    }

    /// The names known so far, and then the others that its range has.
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

    /// Reads the input until some record has a value at a path, and remembers whether one had.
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
