//! Ends a run: checks `--min-match`, makes the report, and prepares the outputs to be committed.

use keyjoin_formats::rejects::Rejects;
use keyjoin_runtime::error::Result;
use keyjoin_storage::write::Output;

use super::open::Run;
use super::targets::Targets;
use crate::insight::{self, FinishedJoin};
use crate::join::JoinStats;
use crate::options::Strategy;
use crate::report::{ClusterReport, Counts, Report};

/// What is kept of a finished join for the report.
pub struct JoinSummary {
    strategy: Strategy,
    reason: String,
    rows_out: u64,
    left: Counts,
    right: Counts,
    warnings: Vec<String>,
    /// The join's outputs that have yet to be committed.
    outputs: Vec<Output>,
}

impl JoinSummary {
    /// Makes the counts and the warnings of a join, and takes its finished outputs.
    pub fn new(joined: FinishedJoin, mut outputs: Vec<Output>, rejects: Option<&Rejects>) -> Result<Self> {
        // Close streams now. They have nothing to commit, and the next join of a chain is waiting for their end.
        outputs.extract_if(.., |output| output.is_stream()).try_for_each(|mut stream| stream.seal())?;
        let (left, right) = (joined.left_counts(), joined.right_counts());
        let warnings = insight::warnings(&joined, &left, &right, rejects.map(Rejects::name));
        let JoinStats { strategy, ref reason, rows_out, .. } = *joined.stats;
        Ok(Self { strategy, reason: reason.clone(), rows_out, left, right, warnings, outputs })
    }
}

/// The outputs that all joins of a run share. They are created first, so that a bad path fails before any work.
pub struct SideFiles {
    /// The file of malformed rows.
    pub rejects: Option<Rejects>,
    report: Option<Output>,
}

impl SideFiles {
    /// Creates the files, which stay invisible until they are committed.
    pub fn create(targets: &Targets) -> Result<Self> {
        Ok(Self {
            rejects: targets.rejects.as_ref().map(Rejects::new).transpose()?,
            report: targets.report.as_ref().map(Output::create).transpose()?,
        })
    }
}

/// Checks `--min-match` and makes the report. Returns the report, and the sealed outputs in the order in which they
/// must be committed.
///
/// For a run on a cluster, `cluster` holds the cluster's report and the bytes that its tasks have spilled.
pub fn conclude(
    run: &Run,
    mut joins: Vec<JoinSummary>,
    side_files: SideFiles,
    cluster: Option<(ClusterReport, u64)>,
) -> Result<(Report, Vec<Output>)> {
    let (context, (cluster, spilled_in_tasks)) = (&run.chain.context, cluster.unzip());
    if let Some(percent) = run.options.min_match {
        let joins = run.options.rights.iter().zip(&joins);
        insight::check_share(
            percent,
            joins.map(|(right, join)| (right.how, &join.left, &join.right.name[..], &join.warnings[..])),
        )?;
    }
    context.progress.check_cancelled()?;
    context.progress.begin("committing".to_owned(), None);
    let mut outputs: Vec<Output> = joins.iter_mut().rev().flat_map(|join| join.outputs.drain(..)).collect();
    outputs.extend(side_files.rejects.map(Rejects::finish).transpose()?);
    outputs.iter_mut().try_for_each(Output::seal)?;
    let (spilled_bytes, seconds) =
        (context.temp.written() + spilled_in_tasks.unwrap_or(0), run.started.elapsed().as_secs_f64());
    let report = Report { spilled_bytes, seconds, cluster, ..report(joins) };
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

fn report(joins: Vec<JoinSummary>) -> Report {
    let (mut report, is_chain) = (Report::default(), joins.len() > 1);
    for (index, join) in joins.into_iter().enumerate() {
        if index == 0 {
            report.left = join.left.clone();
        }
        if index == 0 || (join.strategy == Strategy::ReduceSide && report.strategy == Strategy::MapSide) {
            (report.strategy, report.reason) = (join.strategy, join.reason);
        }
        report.rows_out = join.rows_out;
        report.warnings.extend(join.warnings);
        report.right.push(Counts { probed: is_chain.then(|| Box::new(join.left)), ..join.right });
    }
    if is_chain && report.strategy == Strategy::MapSide {
        report.reason = "every right input fits in memory".to_owned();
    }
    report
}
