//! Plans a join whose rows a mapper or a reducer writes.

use keyjoin_formats::open::SinkPlan;
use keyjoin_formats::output::OutputFormat;
use keyjoin_kernel::cell::Syntax;
use keyjoin_kernel::render::{Item, Piece};
use keyjoin_runtime::error::Result;

use super::catalog::Catalog;
use super::columns;
use super::join_plan::{CustomPlan, EntryPlan, JoinPlan, Pieces};
use super::template::RowTemplate;
use crate::custom::{Custom, Logic, RowSchema};

/// The two pieces of an input's rows: the cells, and the line in the output's format.
fn pieces(input: usize, format: &OutputFormat, catalog: &mut Catalog) -> Result<Pieces> {
    let relation = catalog.relation(input);
    let (columns, all) = (columns::as_read(&relation, format.syntax, catalog), 0..relation.names.len());
    let line = RowTemplate::new(columns, format, None, catalog.inputs)?.first_piece(all.clone(), input);
    let items = (!all.is_empty()).then_some(Item::Columns(all)).into_iter().collect();
    Ok(Pieces {
        list: vec![Piece { items, syntax: Syntax::Packed, ..Piece::default() }, line],
        derived: Vec::new(),
    })
}

/// Turns the plan of a left join that writes every column into a plan for the user's own logic.
pub(super) fn customise<'a>(
    plan: &mut JoinPlan<'a>,
    Custom { logic, header }: Custom<'a>,
    format: &OutputFormat,
    catalog: &mut Catalog,
) -> Result<()> {
    // A reducer is given its key as text.
    let is_reducer = matches!(logic, Logic::Reduce(_));
    (plan.left_keys.keeps_long_keys, plan.build.keys.keeps_long_keys) = (is_reducer, is_reducer);
    // Each entry holds its row's text twice.
    let left = EntryPlan {
        pieces: pieces(0, format, catalog)?,
        size_ratio: 2.0,
        ..EntryPlan::of_keys(&plan.left_keys)
    };
    (plan.build.pieces, plan.build.size_ratio) = (pieces(1, format, catalog)?, 2.0);
    let schemas = [0, 1]
        .map(|input| RowSchema { names: catalog.inputs[input].schema.names.clone(), syntax: format.syntax });
    plan.main.sink = SinkPlan::Text { format: format.clone(), names: header.to_vec(), named: true };
    plan.custom = Some(CustomPlan { logic, left, schemas });
    Ok(())
}
