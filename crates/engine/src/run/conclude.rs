//! The end of a run: its last check, its report, and its outputs made ready to commit.

use keyjoin_storage::write::Output;

use super::{Run, Targets};
use crate::error::Result;
use crate::insight::{self, Joined};
use crate::join::Outcome;
use crate::rejects::Rejects;
use crate::{Counts, Report, Strategy};

/// What a stage leaves.
pub(crate) struct Finished {
    strategy: Strategy,
    reason: String,
    rows_out: u64,
    left: Counts,
    right: Counts,
    warnings: Vec<String>,
    /// Its outputs that are to be committed.
    outputs: Vec<Output>,
}

impl Finished {
    pub fn new(joined: Joined, mut outputs: Vec<Output>, rejects: Option<&Rejects>) -> Result<Self> {
        // The next stage waits for a stream's end, and there is nothing of one to commit.
        outputs.extract_if(.., |output| output.is_stream()).try_for_each(|mut stream| stream.seal())?;
        let (left, right) = (joined.left_counts(), joined.right_counts());
        let warnings = insight::warnings(&joined, &left, &right, rejects.map(Rejects::name));
        let Outcome { strategy, ref reason, rows_out, .. } = *joined.outcome;
        Ok(Self { strategy, reason: reason.clone(), rows_out, left, right, warnings, outputs })
    }
}

/// The outputs that all stages share. They are created first, so that a bad place for one costs no work.
pub(crate) struct SideFiles {
    pub rejects: Option<Rejects>,
    report: Option<Output>,
}

impl SideFiles {
    pub fn create(targets: &Targets) -> Result<Self> {
        Ok(Self {
            rejects: targets.rejects.as_ref().map(Rejects::new).transpose()?,
            report: targets.report.as_ref().map(Output::create).transpose()?,
        })
    }
}

impl Run<'_> {
    /// Returns the report, as `amend` leaves it, and the sealed outputs in the order in which to commit them.
    pub fn conclude(
        &self,
        mut stages: Vec<Finished>,
        side_files: SideFiles,
        amend: impl FnOnce(Report) -> Report,
    ) -> Result<(Report, Vec<Output>)> {
        if let Some(percent) = self.options.min_match {
            let joins = self.steps.iter().zip(&stages);
            insight::check_share(
                percent,
                joins.map(|(step, stage)| {
                    (step.right.how, &stage.left, &stage.right.name[..], &stage.warnings[..])
                }),
            )?;
        }
        self.context.progress.check_cancelled()?;
        self.context.progress.begin("committing".to_owned(), None);
        let mut outputs: Vec<Output> =
            stages.iter_mut().rev().flat_map(|stage| stage.outputs.drain(..)).collect();
        outputs.extend(side_files.rejects.map(Rejects::finish).transpose()?);
        outputs.iter_mut().try_for_each(Output::seal)?;
        let (spilled_bytes, seconds) = (self.context.temp.written(), self.started.elapsed().as_secs_f64());
        let report = amend(Report { spilled_bytes, seconds, ..report(stages) });
        if let Some(mut file) = side_files.report {
            file.write(
                format!("{}\n", serde_json::to_string_pretty(&report).expect("a report is plain data"))
                    .as_bytes(),
            )?;
            file.seal()?;
            outputs.push(file);
        }
        // The main output is committed last, so whoever sees it can rely on the side files being there.
        outputs.reverse();
        Ok((report, outputs))
    }
}

fn report(stages: Vec<Finished>) -> Report {
    let (mut report, is_chain) = (Report::default(), stages.len() > 1);
    for (index, stage) in stages.into_iter().enumerate() {
        if index == 0 {
            report.left = stage.left.clone();
        }
        if index == 0 || (stage.strategy == Strategy::ReduceSide && report.strategy == Strategy::MapSide) {
            (report.strategy, report.reason) = (stage.strategy, stage.reason);
        }
        report.rows_out = stage.rows_out;
        report.warnings.extend(stage.warnings);
        report.right.push(Counts { probed: is_chain.then(|| Box::new(stage.left)), ..stage.right });
    }
    if is_chain && report.strategy == Strategy::MapSide {
        report.reason = "every right input fits in memory".to_owned();
    }
    report
}
