//! The coordinator's use of the host during one run. The host is started when it is first needed, and is stopped
//! when the run ends, whether it succeeded or not.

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

use crate::error::cluster_error;
use crate::host::{Host, Round};
use crate::private_folder::private_folder;
use crate::protocol::{JobConfig, TaskDescription, TaskKind, TaskReport, TaskSplit, VERSION};

pub(super) struct HostSession<'a> {
    host: &'a mut dyn Host,
    /// How many tasks the host can run at once. It is `None` until the host has started.
    slots: Option<usize>,
    /// The temporary directory that holds the files to ship.
    folder: TempDir,
    unshipped: Vec<PathBuf>,
    files: usize,
    progress: &'a Progress,
    pub report: ClusterReport,
    pub spilled_bytes: u64,
}

impl<'a> HostSession<'a> {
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

    /// Returns the name and the path for a new file. The caller writes the file, and the next round ships it.
    pub fn new_file(&mut self, kind: &str) -> (String, PathBuf) {
        self.files += 1;
        let name = format!("keyjoin-{kind}-{}", self.files);
        let path = self.folder.path().join(&name);
        self.unshipped.push(path.clone());
        (name, path)
    }

    pub fn ship(&mut self, kind: &str, bytes: &[u8]) -> Result<String> {
        let (name, path) = self.new_file(kind);
        std::fs::write(&path, bytes)
            .map_err(|error| cluster_error(&format!("write {}", path.display()), error))?;
        Ok(name)
    }

    /// Runs a round of tasks. The tasks without a split are reduce tasks, and must come last.
    ///
    /// Calls `take` with one report for each task, in the order of the tasks, until it returns `Break`.
    pub fn run(
        &mut self,
        job: &JobConfig,
        tasks: Vec<(TaskKind, Option<TaskSplit>)>,
        table: Option<&dyn MatchIndex>,
        mut take: impl FnMut(TaskReport) -> ControlFlow<()>,
    ) -> Result<()> {
        let not_text = |_| usage("on a cluster, the names of side files must be valid Unicode");
        let (job, task_count) = (self.ship("job", &serde_json::to_vec(job).or_else(not_text)?)?, tasks.len());
        let mut round = Round { files: std::mem::take(&mut self.unshipped), ..Round::default() };
        for (index, (kind, split)) in tasks.into_iter().enumerate() {
            let list = if split.is_some() { &mut round.maps } else { &mut round.reduces };
            let task = TaskDescription {
                version: VERSION.to_owned(),
                job: job.clone(),
                index,
                task_count,
                kind,
                split,
            };
            list.push(serde_json::to_string(&task).map_err(|error| cluster_error("describe a task", error))?);
        }
        let (mut early, mut next, mut flow) = (HashMap::new(), 0, ControlFlow::Continue(()));
        let mut unusable = None;
        let mut listen = |report: &str| {
            // Ignore late reports from an earlier round that was stopped, and a second report from the same task.
            let report = serde_json::from_str::<TaskReport>(report).ok();
            let is_new = |report: &TaskReport| {
                report.job == job && report.index >= next && !early.contains_key(&report.index)
            };
            if let Some(mut report) = report.filter(is_new) {
                // Merge the marks at once, because they are too large to keep while an earlier task is still
                // running. If the round turns out to be invalid, the table is discarded anyway.
                if let (Some(table), Ok(output)) = (table, &mut report.result)
                    && let Err(error) = std::mem::take(&mut output.marks).add_to(table)
                {
                    unusable = Some(error);
                    return ControlFlow::Break(());
                }
                early.insert(report.index, report);
            }
            while flow.is_continue()
                && let Some(report) = early.remove(&next)
            {
                next += 1;
                self.report.tasks += 1;
                self.report.task_seconds += report.seconds;
                if let Ok(output) = &report.result {
                    self.report.shuffled_bytes += output.sent_bytes;
                    self.spilled_bytes += output.spilled_bytes;
                }
                flow = take(report);
            }
            flow
        };
        self.host.run(&round, &mut listen, self.progress)?;
        if let Some(error) = unusable {
            return Err(error.into());
        } else if flow.is_continue() && next < task_count {
            return Err(cluster_error(
                "finish the job",
                format!("the cluster has not reported on task {next}"),
            )
            .into());
        }
        Ok(())
    }

    /// Stops the host. Returns the cluster's report, and the bytes that the tasks have spilled.
    pub fn finish(self) -> (ClusterReport, u64) {
        let (mut report, spilled_bytes, stopping) = (self.report.clone(), self.spilled_bytes, Instant::now());
        drop(self);
        report.startup_seconds += stopping.elapsed().as_secs_f64();
        (report, spilled_bytes)
    }
}

impl Drop for HostSession<'_> {
    fn drop(&mut self) {
        self.host.stop();
    }
}
