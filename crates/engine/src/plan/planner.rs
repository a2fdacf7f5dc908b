//! Plans all the joins of a run together, since each must carry what the later ones need.

use keyjoin_formats::entries::JoinedRows;
use keyjoin_formats::input::{OpenInput, PageReservation, ScanPlan};
use keyjoin_formats::open::SinkPlan;
use keyjoin_formats::output::OutputFormat;
use keyjoin_kernel::Column;
use keyjoin_kernel::cell::Syntax;
use keyjoin_kernel::key::{Hasher, KeyColumn, KeyReader, OrdinalReader};
use keyjoin_kernel::table::EntryShape;
use keyjoin_runtime::budget::Budget;
use keyjoin_runtime::error::Result;
use serde::{Deserialize, Serialize};

use super::catalog::{Catalog, MissingFact, Relation};
use super::chain::{Carried, ChainOutput, carried_after};
use super::columns::{ColumnChooser, OutputColumns};
use super::condition::Condition;
use super::custom::customise;
use super::join_plan::{EntryPlan, JoinPlan, OutputPlan, Pieces, RowLayout};
use super::layout::JoinLayouts;
use super::spec::JoinSpec;
use super::template::RowTemplate;
use super::typed::TypedColumns;
use super::{columns, layout, typed};
use crate::custom::Custom;

/// The formats of a run's outputs.
#[derive(Clone, Serialize, Deserialize)]
pub struct OutputFormats {
    /// The format of the main output.
    pub main: OutputFormat,
    /// For each join, the formats of its files of unmatched left and right rows.
    pub unmatched: Vec<[Option<OutputFormat>; 2]>,
}

/// Everything that a run's plans are made from. The same values always give the same plans, which lets each task
/// of a cluster make them for itself.
pub struct Planner<'a, 'r> {
    /// The joins, in order.
    pub specs: &'r [JoinSpec<'a>],
    /// The left input, and then the right input of each join.
    pub inputs: &'r [OpenInput],
    /// The formats of the outputs.
    pub formats: &'r OutputFormats,
    /// The user's own logic, if that writes the rows.
    pub custom: Option<Custom<'a>>,
    /// The hash function for keys.
    pub hasher: Hasher,
    /// The memory of each join.
    pub budget: &'r Budget,
}

/// An output with its columns chosen, before it is divided among the joins.
struct ChosenOutput<'r> {
    columns: OutputColumns,
    format: &'r OutputFormat,
    /// The inputs that its rows come from.
    inputs: std::ops::Range<usize>,
}

/// The columns of all of a run's outputs, and the conditions of its joins.
struct ResolvedNames<'r> {
    conditions: Vec<Condition>,
    main: ChosenOutput<'r>,
    unmatched: Vec<[Option<ChosenOutput<'r>>; 2]>,
}

impl<'a, 'r> Planner<'a, 'r> {
    /// Returns a plan for each join, or else a fact that the caller must find out before it asks again.
    pub fn plan(&self) -> Result<Result<Vec<JoinPlan<'a>>, MissingFact>> {
        let mut catalog = Catalog::new(self.inputs);
        let resolved = self.resolve_names(&mut catalog);
        // Without that fact, neither a success nor an error can be trusted.
        if let Some(fact) = catalog.missing.take() {
            return Ok(Err(fact));
        }
        let resolved = resolved?;
        let (budgets, pages) = self.require_memory(&resolved)?;
        let mut plans = self.lay_out(&resolved, budgets)?;
        if let Some(custom) = self.custom {
            customise(&mut plans[0], custom, &self.formats.main, &mut catalog)?;
        }
        for (join, plan) in plans.iter_mut().enumerate() {
            self.plan_scans(plan, join, &catalog, &pages);
        }
        Ok(Ok(plans))
    }

    fn resolve_names(&self, catalog: &mut Catalog) -> Result<ResolvedNames<'r>> {
        let (mut conditions, mut unmatched, mut left) = (Vec::new(), Vec::new(), catalog.relation(0));
        loop {
            let join = conditions.len();
            let right = catalog.relation(join + 1);
            conditions.push(Condition::new(self.specs, &conditions, [&left, &right], catalog)?);
            let merged = columns::merge(&self.specs[join], &conditions[join], [&left, &right]);
            let mut as_read = |format: &'r Option<OutputFormat>, relation: &Relation| {
                let format = format.as_ref()?;
                let columns = columns::as_read(relation, format.syntax, catalog);
                Some(ChosenOutput { columns, format, inputs: relation.inputs.clone() })
            };
            let [for_left, for_right] = &self.formats.unmatched[join];
            unmatched.push([as_read(for_left, &left), as_read(for_right, &right)]);
            if conditions.len() == self.specs.len() {
                let (format, specs) = (&self.formats.main, self.specs);
                let chooser = ColumnChooser {
                    specs,
                    conditions: &conditions,
                    left: &left,
                    right: &right,
                    merged: &merged,
                    catalog,
                };
                let main =
                    ChosenOutput { columns: chooser.choose(format.syntax)?, format, inputs: merged.inputs };
                return Ok(ResolvedNames { conditions, main, unmatched });
            }
            left = merged;
        }
    }

    /// Plans an output's sink. Returns it with the template of the rows that have a left row, and the template of
    /// those that have none. The two differ only for Parquet. `is_handed_on` says that the rows come from an
    /// earlier join.
    fn plan_sink(
        &self,
        output: &ChosenOutput,
        is_handed_on: bool,
        budget: &mut Budget,
    ) -> Result<(SinkPlan, [RowTemplate<'r>; 2])> {
        let ChosenOutput { columns, format, inputs } = output;
        let fill = self.specs[0].options.columns.fill.as_deref().filter(|_| inputs.len() > 1);
        let (sink, [with_left, without]) = if format.syntax == Syntax::Packed {
            let joins = &self.specs[inputs.start..inputs.end - 1];
            let typed = TypedColumns { columns, inputs: self.inputs, first_input: inputs.start, joins };
            // The sink fetches the left's columns batch by batch, and batches do not outlast a join.
            let plan = typed.plan(fill, format.self_contained || is_handed_on, budget);
            let packed = typed.packed(&plan);
            (SinkPlan::Typed { format: (*format).clone(), plan }, packed)
        } else {
            let named = columns.renamed || self.inputs[inputs.clone()].iter().any(|input| input.schema.named);
            let names = columns.list.iter().map(|column| column.name.clone()).collect();
            (SinkPlan::Text { format: (*format).clone(), names, named }, [columns.clone(), columns.clone()])
        };
        let template = |columns| RowTemplate::new(columns, format, fill, self.inputs);
        Ok((sink, [template(with_left)?, template(without)?]))
    }

    /// Takes from each join's budget what its Parquet inputs and outputs cannot do without. Returns the budgets, and
    /// for each input the part that is for its pages.
    fn require_memory(
        &self,
        ResolvedNames { conditions, main, unmatched }: &ResolvedNames,
    ) -> Result<(Vec<Budget>, Vec<PageReservation>)> {
        let last = self.specs.len() - 1;
        let (mut budgets, mut pages) = (vec![self.budget.clone(); self.specs.len()], Vec::new());
        for (join, budget) in budgets.iter_mut().enumerate() {
            let written = unmatched[join].iter().flatten().chain((join == last).then_some(main));
            let encoded = written.filter(|output| output.format.syntax == Syntax::Packed);
            let all = unmatched.iter().flatten().flatten().chain([main]).map(|output| &output.columns);
            let scanned = [0, join + 1].into_iter().skip(usize::from(join > 0));
            let read =
                scanned.map(|input| (&self.inputs[input], columns_used(input, all.clone(), conditions)));
            pages.extend(typed::require_memory(
                read,
                encoded.map(|output| &output.columns),
                self.inputs,
                budget,
            )?);
        }
        Ok((budgets, pages))
    }

    fn lay_out(
        &self,
        ResolvedNames { conditions, main, unmatched }: &ResolvedNames,
        mut budgets: Vec<Budget>,
    ) -> Result<Vec<JoinPlan<'a>>> {
        let last = self.specs.len() - 1;
        // The main output is number 0 among the outputs that the chain carries cells for.
        let (main_sink, [template, right_only_template]) =
            self.plan_sink(main, last > 0, &mut budgets[last])?;
        let mut outputs = vec![ChainOutput { template, join: last }];
        let mut side_files = Vec::new();
        for (join, [left, right]) in unmatched.iter().enumerate() {
            let left = left
                .as_ref()
                .map(|output| self.plan_sink(output, join > 0, &mut budgets[join]))
                .transpose()?;
            let left = left.map(|(sink, [template, _])| {
                outputs.push(ChainOutput { template, join });
                (sink, outputs.len() - 1)
            });
            let right =
                right.as_ref().map(|output| self.plan_sink(output, false, &mut budgets[join])).transpose()?;
            let right = right.map(|(sink, [template, _])| {
                let piece = template.first_piece(0..template.columns.list.len(), join + 1);
                OutputPlan { sink, rows: layout::of_one_piece(piece, &template), right_only: None }
            });
            side_files.push((left, right));
        }

        let (mut plans, mut incoming) = (Vec::new(), Vec::<Carried>::new());
        for (join, ((unmatched_left, unmatched_right), budget)) in
            side_files.into_iter().zip(budgets).enumerate()
        {
            let joined_left =
                (join > 0).then(|| JoinedRows::new(EntryShape::bare(incoming.len()), &self.inputs[..=join]));
            let pieces = incoming.into_iter().zip(0..).collect();
            let layouts =
                JoinLayouts { join, inputs: self.inputs, outputs: &outputs, conditions, incoming: pieces };
            let (spec, condition) = (&self.specs[join], &conditions[join]);
            incoming = carried_after(join, &outputs, conditions);
            let keeps_right = spec.right.how.keeps_right();
            let main_plan = if join == last {
                let all = 0..right_only_template.columns.list.len();
                let right_only = keeps_right.then(|| layouts.right_only_piece(&right_only_template, all));
                let right_only = right_only.map(|piece| layout::of_one_piece(piece, &right_only_template));
                OutputPlan { sink: main_sink.clone(), rows: layouts.rows(0), right_only }
            } else {
                let right_only = keeps_right.then(|| layouts.right_only_handed_on(&incoming));
                OutputPlan { sink: SinkPlan::Entries, rows: layouts.handed_on(&incoming), right_only }
            };
            let [left_keys, right_keys] = self.key_readers(condition, &layouts);
            let held = main.columns.of_input(join + 1).count() + condition.keys().count();
            let build = EntryPlan {
                keys: right_keys,
                pieces: main_plan.rows.right.clone(),
                numbered: keeps_right || unmatched_right.is_some(),
                matcher: condition.matcher.clone(),
                size_ratio: (held as f64 / self.inputs[join + 1].schema.names.len().max(1) as f64).min(1.0),
            };
            plans.push(JoinPlan {
                spec: spec.clone(),
                how: spec.right.how,
                condition: condition.description.clone(),
                has_binary_key: condition.terms.iter().any(|term| term.is_binary),
                left_keys,
                build,
                main: main_plan,
                unmatched_left: unmatched_left.map(|(sink, output)| OutputPlan {
                    sink,
                    rows: layouts.rows(output),
                    right_only: None,
                }),
                unmatched_right,
                custom: None,
                joined_left,
                scans: Default::default(),
                budget,
            });
        }
        Ok(plans)
    }

    /// Returns the readers of the left's and the right's keys.
    fn key_readers(&self, condition: &Condition, layouts: &JoinLayouts) -> [KeyReader; 2] {
        let left = (0..condition.terms.len()).map(|term| layouts.left_key(term)).collect();
        let right = condition.terms.iter().map(|term| term.key_column(&term.right)).collect();
        let shared = OrdinalReader::default();
        [left, right].map(|mut columns: Vec<KeyColumn>| {
            let ordinals =
                OrdinalReader { columns: columns.split_off(condition.keys().count()), ..shared.clone() };
            KeyReader { ordinals, ..KeyReader::new(columns, self.hasher) }
        })
    }

    /// Says which columns the join's scans must decode, and which late names would make the plan wrong.
    fn plan_scans(&self, plan: &mut JoinPlan, join: usize, catalog: &Catalog, pages: &[PageReservation]) {
        let scanned = |layout: &RowLayout| layout.left.columns().collect::<Vec<_>>();
        let keys = |reader: &KeyReader| reader.all_columns().flat_map(Column::sources).collect::<Vec<_>>();
        let mut right = keys(&plan.build.keys);
        right.extend(Pieces::columns(&plan.build.pieces));
        right.extend(
            plan.main
                .right_only
                .iter()
                .chain(plan.unmatched_right.iter().map(|file| &file.rows))
                .flat_map(scanned),
        );
        let mut left = keys(&plan.left_keys);
        left.extend(
            [&plan.main].into_iter().chain(&plan.unmatched_left).flat_map(|file| scanned(&file.rows)),
        );
        let mut scan = |input: usize, columns| {
            self.inputs[input].plan_scans(
                columns,
                catalog.watches[input].clone(),
                pages[input].clone(),
                &mut plan.budget,
            )
        };
        // The left rows of a later join come from no input.
        let left = if join == 0 { scan(0, left) } else { ScanPlan::default() };
        plan.scans = [left, scan(join + 1, right)];
    }
}

/// The top-level columns of an input that some output or condition uses.
fn columns_used<'c>(
    input: usize,
    outputs: impl Iterator<Item = &'c OutputColumns>,
    conditions: &[Condition],
) -> Vec<usize> {
    let mut used: Vec<usize> = Vec::new();
    for column in outputs.flat_map(|columns| &columns.list) {
        used.extend(column.source.column.sources().filter(|_| column.source.input == input));
        used.extend(column.fallback.iter().filter(|_| input == 0).flat_map(Column::sources));
    }
    let compared =
        conditions.iter().flat_map(|condition| &condition.terms).flat_map(|term| [&term.left, &term.right]);
    used.extend(compared.filter(|source| source.input == input).flat_map(|source| source.column.sources()));
    used.sort_unstable();
    used.dedup();
    used
}
