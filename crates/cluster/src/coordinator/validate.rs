//! `--validate` on a cluster: one input's keys are shuffled alone, before any row is written.

use keyjoin_engine::join::KeyStats;
use keyjoin_engine::join::validate::{KeyPlaces, refusal};
use keyjoin_engine::options::Validate;
use keyjoin_runtime::error::Result;
use keyjoin_runtime::side::Side;

use super::join::ClusterJoin;
use super::rounds::{Rounds, Tasks};
use crate::protocol::{Deal, Work};

/// Fails if a key repeats on one side. A second round then finds the lines of a few such keys for the message.
pub(super) fn check_unique(
    join: &ClusterJoin,
    rounds: &mut Rounds,
    side: Side,
    rule: Validate,
) -> Result<()> {
    let (input, index) = ([join.left, join.right][side as usize], rounds.job.input_of(side));
    let hashed = rounds.reduce_tasks(rounds.text_bytes(index), join.context)?;
    let maps = Tasks::new(format!("checking the keys of {}", input.name()), vec![index], &|_| Work::DealKeys);
    let tasks = Tasks { reduces: vec![Work::CountRepeats(side); hashed], ..maps };
    let stats = rounds.shuffle(
        Deal { hashed, ..Deal::default() },
        &tasks,
        join.context,
        |stats: &mut KeyStats, done, _| {
            stats.merge(done.stats.keys);
            Ok(())
        },
    )?;
    let Some(keys @ [_, ..]) = stats.repeated.as_deref() else { return Ok(()) };

    let locate = |_| Work::Locate(keys.to_vec());
    let tasks = Tasks::new(format!("finding the repeated keys in {}", input.name()), vec![index], &locate);
    let found = rounds.round(&tasks, join.context, |found: &mut Vec<KeyPlaces>, done, _| {
        found.resize(keys.len(), KeyPlaces::default());
        found.iter_mut().zip(done.places).for_each(|(found, later)| found.add(later));
        Ok(())
    })?;
    Err(refusal(&stats, found, input, &join.plan.left_keys, rule))
}
