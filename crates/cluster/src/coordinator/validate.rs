//! Checks `--validate` on a cluster. Before any row is written, a round shuffles only the keys of one input.

use keyjoin_engine::join::KeyStats;
use keyjoin_engine::join::validate::{KeyPlaces, refusal};
use keyjoin_engine::options::Validate;
use keyjoin_runtime::error::Result;
use keyjoin_runtime::side::Side;

use super::join::ClusterJoin;
use super::rounds::{RoundRunner, RoundTasks};
use crate::protocol::{ShufflePlan, TaskKind};

/// Fails if a key repeats on one side. A second round then finds the lines of a few such keys for the message.
pub(super) fn check_unique(
    join: &ClusterJoin,
    rounds: &mut RoundRunner,
    side: Side,
    rule: Validate,
) -> Result<()> {
    let (input, index) = ([join.left, join.right][side as usize], rounds.job.input_of(side));
    let hashed_tasks = rounds.reduce_tasks(rounds.text_bytes(index), join.context)?;
    let maps = RoundTasks::new(format!("checking the keys of {}", input.name()), vec![index], &|_| {
        TaskKind::ShuffleKeys
    });
    let tasks = RoundTasks { reduces: vec![TaskKind::CountRepeats(side); hashed_tasks], ..maps };
    let stats = rounds.shuffle(
        ShufflePlan { hashed_tasks, ..ShufflePlan::default() },
        &tasks,
        join.context,
        |stats: &mut KeyStats, output, _| {
            stats.merge(output.stats.keys);
            Ok(())
        },
    )?;
    let Some(keys @ [_, ..]) = stats.repeated.as_deref() else { return Ok(()) };

    let locate = |_| TaskKind::LocateKeys(keys.to_vec());
    let tasks =
        RoundTasks::new(format!("finding the repeated keys in {}", input.name()), vec![index], &locate);
    let found = rounds.round(&tasks, join.context, |found: &mut Vec<KeyPlaces>, output, _| {
        found.resize(keys.len(), KeyPlaces::default());
        found.iter_mut().zip(output.places).for_each(|(found, later)| found.add(later));
        Ok(())
    })?;
    Err(refusal(&stats, found, input, &join.plan.left_keys, rule))
}
