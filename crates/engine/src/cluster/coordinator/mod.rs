//! The process that the user started: it plans, has the host run rounds of tasks, adds their results up, and commits.

mod hot_keys;
mod map_side;
mod reduce_side;
mod rounds;
mod session;
mod splits;
mod stage;
mod validate;

use keyjoin_storage::read::{Listing, PinnedPart};
use keyjoin_storage::write::SharedDirectory;

use self::session::Session;
use self::stage::Stage;
use super::Host;
use super::protocol::Written;
use crate::error::{Result, Stop, usage};
use crate::run::{Handover, Run, SideFiles};
use crate::words::{self, counted};
use crate::{Cluster, Error, Options, Progress, Report};

/// What a task may use unless the user says otherwise. Nodes are shared, so what they have free is no guide.
const TASK_MEMORY: u64 = 1 << 30;

/// The options of each task. The coordinator has the same, so that a table that fits here fits there.
fn for_tasks(options: &Options) -> Options {
    Options {
        memory: options.memory.or(Some(TASK_MEMORY)),
        threads: options.threads.or(Some(1)),
        cluster: Some(options.cluster.clone().unwrap_or_default()),
        ..options.clone()
    }
}

fn open<'a>(options: &'a Options, progress: &'a Progress) -> Result<Run<'a>> {
    let run = Run::open(options, progress)?;
    if !run.targets.main.is_directory() {
        return usage(
            "a cluster's tasks each write a part: name a directory with -o DIR/, with the last slash",
        );
    }
    Ok(run)
}

pub(crate) fn explain(cluster: &Cluster, options: &Options, progress: &Progress) -> Result<String> {
    let options = for_tasks(options);
    let mut run = open(&options, progress)?;
    let lines = run.explain()?;
    let size = splits::size(cluster.split_bytes, run.left.text_bytes().unwrap_or(0), 0, 1);
    Ok(format!(
        "{lines}cluster   {}: about {} of the left; each task may use {}\n",
        words::printable(&cluster.master),
        counted(splits::cut(&run.left.listing.parts, run.left.sample.expansion, size).len() as u64, "split"),
        words::size(run.context.budget.memory as u64),
    ))
}

/// Runs a join as tasks on a host.
pub fn run_on(host: &mut dyn Host, options: &Options, progress: &Progress) -> Result<Report, Error> {
    let options = for_tasks(options);
    open(&options, progress).and_then(|run| coordinate(run, host)).map_err(Stop::into_error)
}

/// The joins of a chain run one after another, each reading the files that the one before has left.
fn coordinate(mut run: Run, host: &mut dyn Host) -> Result<Report> {
    let ((format, between), side_files) = (run.formats()?, SideFiles::create(&run.targets)?);
    let directory = SharedDirectory::create(&run.targets.main)?;
    // It is dropped first, so no task writes to the directory while that is cleaned up.
    let mut session = Session::new(host, directory.workspace(), run.options, run.context.progress)?;
    let (mut finished, mut pending, mut joined) = (Vec::new(), Vec::new(), None);
    for (index, (step, right)) in run.steps.iter().zip(&mut run.rights).enumerate() {
        let (is_last, mut context) = (index + 1 == run.steps.len(), run.context.clone());
        let (mut own_left, handover) = match joined.take() {
            Some((listing, handover)) => {
                (Some(Handover::clone(&handover).into_input(listing, &mut context)?), Some(handover))
            }
            None => (None, None),
        };
        let name = format!("the join with {}", right.name());
        let limit = context.budget.memory as u64;
        let uploads = run.targets.all().len() - usize::from(run.options.report.is_some());
        let stage = Stage {
            index,
            step,
            inputs: [own_left.as_mut().unwrap_or(&mut run.left), right],
            format: if is_last { format.clone() } else { between.clone() },
            is_last,
            unmatched: &run.targets.unmatched[index],
            rejects: side_files.rejects.as_ref(),
            // A task stages each of its files beside the output.
            remote_bytes: context.stores.memory(limit)
                + uploads as u64 * run.targets.main.upload_memory(limit),
            context,
        };
        let (stage, written, handover) = stage.run(&mut session, handover)?;
        let mut for_next_join = Vec::new();
        for part in written {
            match part {
                Written::Final(part) => pending.push(part),
                Written::ForNextJoin(part) => for_next_join.push(part),
            }
        }
        joined = Some((
            Listing {
                name,
                parts: PinnedPart::parts(&for_next_join, &run.context.stores)?,
                ..Listing::default()
            },
            handover,
        ));
        finished.push(stage);
    }
    let (cluster, spilled_in_tasks) = session.finish();
    let amend = |report: Report| Report {
        cluster: Some(cluster),
        spilled_bytes: report.spilled_bytes + spilled_in_tasks,
        ..report
    };
    let (report, side_outputs) = run.conclude(finished, side_files, amend)?;
    directory.commit(pending, side_outputs)?;
    Ok(report)
}
