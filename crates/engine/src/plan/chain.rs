//! Decides what each join of a chain hands on to the next.
//!
//! Rows are not printed and parsed again between joins. Each input renders its cells once, already in the syntax
//! of the output that they are for, and later joins only copy those bytes. A row between two joins is an entry
//! whose pieces are the [`Carried`] values. For example, with `--select a.x,b.y,c.z,a.w`:
//!
//! ```text
//! a ⋈ b hands on   | x,y | w | the key for c |
//! … ⋈ c writes       x,y  ,z,  w
//! ```
//!
//! So only the columns that are needed are carried, and each keeps its type. A later join's key is carried in its
//! canonical form, which was computed by the rules of the input that it came from.

use std::ops::Range;

use super::condition::Condition;
use super::template::RowTemplate;

/// An output whose rows have cells from more than one input, and the join that writes it.
pub(super) struct ChainOutput<'a> {
    pub template: RowTemplate<'a>,
    pub join: usize,
}

/// One piece of the rows between two joins.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Carried {
    /// The text of some neighbouring columns of the output with this index.
    Columns { output: usize, columns: Range<usize> },
    /// The left's own cell for a column of that output, which a later input replaces if it has a match.
    Fallback { output: usize, column: usize },
    /// The canonical form of the left column in a term of a later join.
    Key { join: usize, term: usize },
}

/// Lists what the join with this index hands on. Its rows have cells from the inputs up to `join + 1`.
pub(super) fn carried_after(join: usize, outputs: &[ChainOutput], conditions: &[Condition]) -> Vec<Carried> {
    let (is_joined, mut carried) = (|input: usize| input <= join + 1, Vec::new());
    for (output, ChainOutput { template, .. }) in
        outputs.iter().enumerate().filter(|(_, own)| own.join > join)
    {
        let mut start = 0;
        for run in
            template.columns.list.chunk_by(|a, b| is_joined(a.source.input) == is_joined(b.source.input))
        {
            let columns = start..start + run.len();
            start = columns.end;
            if is_joined(run[0].source.input) {
                carried.push(Carried::Columns { output, columns });
            } else {
                let with_fallback =
                    columns.filter(|&column| template.columns.list[column].fallback.is_some());
                carried.extend(with_fallback.map(|column| Carried::Fallback { output, column }));
            }
        }
    }
    for (later, condition) in conditions.iter().enumerate().skip(join + 1) {
        let terms = (0..condition.terms.len()).filter(|&term| is_joined(condition.terms[term].left.input));
        carried.extend(terms.map(|term| Carried::Key { join: later, term }));
    }
    carried
}
