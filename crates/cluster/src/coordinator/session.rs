//! The host for the length of one run: started when it is first needed, and stopped however the run ends.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::Instant;

use keyjoin_engine::options::Options;
use keyjoin_engine::report::ClusterReport;
use keyjoin_kernel::matcher::MatchIndex;
use keyjoin_runtime::context::Context;
use keyjoin_runtime::error::{Result, usage};
use keyjoin_runtime::progress::Progress;
use tempfile::TempDir;

use crate::host::{Host, Round};
use crate::private_folder::private_folder;
use crate::protocol::{Job, Manifest, Split, Task, VERSION, Work, broken};

pub(super) struct Session<'a> {
    host: &'a mut dyn Host,
    /// How many tasks it can run at once, from when it has started.
    slots: Option<usize>,
    /// Holds the files to ship.
    folder: TempDir,
    unshipped: Vec<PathBuf>,
    files: usize,
    progress: &'a Progress,
    pub report: ClusterReport,
    pub spilled_bytes: u64,
}

impl<'a> Session<'a> {
    pub fn new(host: &'a mut dyn Host, options: &Options, progress: &'a Progress) -> Result<Self> {
        let temp_dir = options.temp_dir.clone().unwrap_or_else(keyjoin_storage::default_temp_dir);
        let folder = private_folder(&temp_dir)?;
        let report = ClusterReport::default();
        Ok(Self {
            host,
            slots: None,
            folder,
            unshipped: Vec::new(),
            files: 0,
            progress,
            report,
            spilled_bytes: 0,
        })
    }

    pub fn slots(&mut self, context: &Context) -> Result<usize> {
        if let Some(slots) = self.slots {
            return Ok(slots);
        }
        self.progress.begin("waiting for the cluster".to_owned(), None);
        let (started, budget) = (Instant::now(), &context.budget);
        let slots = self.host.start(
            budget.memory as u64,
            budget.threads,
            &context.stores.task_environment(),
            self.progress,
        )?;
        self.report.startup_seconds = started.elapsed().as_secs_f64();
        Ok(*self.slots.insert(slots.max(1)))
    }

    /// The name and the path of a file that the caller writes, and that goes out with the next round.
    pub fn new_file(&mut self, kind: &str) -> (String, PathBuf) {
        self.files += 1;
        let name = format!("keyjoin-{kind}-{}", self.files);
        let path = self.folder.path().join(&name);
        self.unshipped.push(path.clone());
        (name, path)
    }

    pub fn ship(&mut self, kind: &str, bytes: &[u8]) -> Result<String> {
        let (name, path) = self.new_file(kind);
        std::fs::write(&path, bytes).map_err(|error| broken(&format!("write {}", path.display()), error))?;
        Ok(name)
    }

    /// Runs tasks, of which those without a split are reduce tasks and come last. `take` gets one manifest of
    /// each, in the tasks' order, until it breaks off.
    pub fn run(
        &mut self,
        job: &Job,
        tasks: Vec<(Work, Option<Split>)>,
        table: Option<&dyn MatchIndex>,
        mut take: impl FnMut(Manifest) -> ControlFlow<()>,
    ) -> Result<()> {
        let not_text = |_| usage("on a cluster, the names of side files must be valid Unicode");
        let (job, of) = (self.ship("job", &serde_json::to_vec(job).or_else(not_text)?)?, tasks.len());
        let mut round = Round { files: std::mem::take(&mut self.unshipped), ..Round::default() };
        for (index, (work, split)) in tasks.into_iter().enumerate() {
            let list = if split.is_some() { &mut round.maps } else { &mut round.reduces };
            let task = Task { version: VERSION.to_owned(), job: job.clone(), index, of, work, split };
            list.push(serde_json::to_string(&task).map_err(|error| broken("describe a task", error))?);
        }
        let (mut early, mut next, mut flow) = (HashMap::new(), 0, ControlFlow::Continue(()));
        let mut unusable = None;
        let mut listen = |manifest: &str| {
            // What a round that was broken off still sends is passed over, as is a task's second manifest.
            let manifest = serde_json::from_str::<Manifest>(manifest).ok();
            let is_new = |manifest: &Manifest| {
                manifest.job == job && manifest.index >= next && !early.contains_key(&manifest.index)
            };
            if let Some(mut manifest) = manifest.filter(is_new) {
                // Marks are too large to hold while a slow task is waited for. A setback discards the table anyway.
                if let (Some(table), Ok(done)) = (table, &mut manifest.result)
                    && let Err(error) = std::mem::take(&mut done.marks).add_to(table)
                {
                    unusable = Some(error);
                    return ControlFlow::Break(());
                }
                early.insert(manifest.index, manifest);
            }
            while flow.is_continue()
                && let Some(manifest) = early.remove(&next)
            {
                next += 1;
                self.report.tasks += 1;
                self.report.task_seconds += manifest.seconds;
                if let Ok(done) = &manifest.result {
                    self.report.shuffled_bytes += done.sent_bytes;
                    self.spilled_bytes += done.spilled_bytes;
                }
                flow = take(manifest);
            }
            flow
        };
        self.host.run(&round, &mut listen, self.progress)?;
        if let Some(error) = unusable {
            return Err(error.into());
        } else if flow.is_continue() && next < of {
            return Err(
                broken("finish the job", format!("the cluster has not reported on task {next}")).into()
            );
        }
        Ok(())
    }

    /// Stops the host, and returns the report and the bytes that tasks have spilled.
    pub fn finish(self) -> (ClusterReport, u64) {
        let (mut report, spilled_bytes, stopping) = (self.report.clone(), self.spilled_bytes, Instant::now());
        drop(self);
        report.startup_seconds += stopping.elapsed().as_secs_f64();
        (report, spilled_bytes)
    }
}

impl Drop for Session<'_> {
    fn drop(&mut self) {
        self.host.stop();
    }
}
