//! Divides a join's plan into two stages. The map tasks render each row's cells in the output's format, as pieces.
//! The reduce tasks match the rows, and splice the pieces into output rows.

use keyjoin_engine::options::How;
use keyjoin_engine::plan::{EntryPlan, JoinPlan, Pieces};
use keyjoin_kernel::render::{Item, Piece};
use keyjoin_runtime::side::Side;

/// Moves the work of rendering `pieces` to the map tasks, which store the results in the `entries` that they
/// shuffle. Afterwards, `pieces` only copies each rendered piece out of an entry.
fn render_before_shuffle(pieces: &mut Pieces, entries: &mut EntryPlan) {
    let Pieces { list, derived } = &mut entries.pieces;
    let first_derived = derived.len();
    derived.append(&mut pieces.derived);
    for piece in pieces.list.iter_mut().filter(|piece| !piece.items.is_empty()) {
        let mut items = std::mem::replace(&mut piece.items, vec![Item::ready_piece(list.len())]);
        if let [Item::Derived(index)] = &mut items[..] {
            *index += first_derived;
        }
        list.push(Piece { items, syntax: piece.syntax, ..Piece::default() });
    }
}

/// Returns how the map tasks turn left and right rows into entries, and changes the plan to join those entries.
pub(super) fn divide(plan: &mut JoinPlan) -> [EntryPlan; 2] {
    let (mut left, mut right) = (EntryPlan::of_keys(&plan.left_keys), EntryPlan::of_keys(&plan.build.keys));
    for output in [&mut plan.main].into_iter().chain(&mut plan.unmatched_left) {
        render_before_shuffle(&mut output.rows.left, &mut left);
    }
    render_before_shuffle(&mut plan.build.pieces, &mut right);
    for layout in
        plan.main.right_only.iter_mut().chain(plan.unmatched_right.iter_mut().map(|file| &mut file.rows))
    {
        render_before_shuffle(&mut layout.left, &mut right);
    }
    plan.build.size_ratio = 1.0;
    [left, right]
}

/// Whether any output includes the unmatched rows of a side.
pub(super) fn writes_unmatched(plan: &JoinPlan, side: Side) -> bool {
    match side {
        Side::Left => plan.how.keeps_unmatched_left() || plan.unmatched_left.is_some(),
        Side::Right => plan.rescans_right(),
    }
}

/// Changes the plan so that it does not write the unmatched rows of a side. Another task has copies of the same
/// rows, and writes them.
pub(super) fn leave_unmatched(plan: &mut JoinPlan, side: Side) {
    match side {
        Side::Left => (plan.how, plan.unmatched_left) = (How::Inner, None),
        Side::Right => (plan.main.right_only, plan.unmatched_right) = (None, None),
    }
}
