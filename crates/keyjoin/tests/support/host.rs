//! A host that takes every liberty that the protocol allows: it runs tasks out of order and more than once, mixes
//! the blocks of their attempts up, and reports on some twice.

use std::fs;
use std::ops::ControlFlow;

use fastrand::Rng;
use keyjoin_cluster::{Assignment, Host, Round};
use keyjoin_runtime::error::Error;
use keyjoin_runtime::progress::Progress;
use tempfile::TempDir;

/// Blocks, each with its reduce task's index.
type Emitted = Vec<(usize, Vec<u8>)>;

pub struct Unruly {
    rng: Rng,
    files: TempDir,
    /// The numbers of map and reduce tasks in each round.
    pub rounds: Vec<(usize, usize)>,
    /// Breaks the protocol, by losing a block.
    pub loses_a_block: bool,
}

impl Unruly {
    pub fn new(seed: u64) -> Self {
        Self {
            rng: Rng::with_seed(seed),
            files: tempfile::tempdir().unwrap(),
            rounds: Vec::new(),
            loses_a_block: false,
        }
    }

    fn attempt(&self, task: &str, blocks: &[Vec<u8>]) -> Result<(String, Emitted), Error> {
        let (mut assignment, mut emitted) = (Assignment::new(task.as_bytes())?, Vec::new());
        blocks.iter().try_for_each(|block| assignment.receive(block))?;
        let manifest = assignment.run(self.files.path(), &mut |index, block| {
            emitted.push((index, block.to_vec()));
            Ok(())
        })?;
        Ok((manifest, emitted))
    }
}

impl Host for Unruly {
    fn start(&mut self, _: u64, _: usize, _: &[(String, String)], _: &Progress) -> Result<usize, Error> {
        Ok(3)
    }

    fn run(
        &mut self,
        round: &Round,
        listen: &mut dyn FnMut(&str) -> ControlFlow<()>,
        _: &Progress,
    ) -> Result<(), Error> {
        self.rounds.push((round.maps.len(), round.reduces.len()));
        for file in &round.files {
            fs::copy(file, self.files.path().join(file.file_name().unwrap())).unwrap();
        }
        let mut partitions = vec![Vec::new(); round.reduces.len()];
        for (tasks, are_maps) in [(&round.maps, true), (&round.reduces, false)] {
            let mut order: Vec<usize> = (0..tasks.len()).collect();
            self.rng.shuffle(&mut order);
            for index in order {
                let mut blocks = if are_maps { Vec::new() } else { std::mem::take(&mut partitions[index]) };
                self.rng.shuffle(&mut blocks);
                if !blocks.is_empty() && std::mem::take(&mut self.loses_a_block) {
                    blocks.pop();
                }
                let attempts =
                    (0..1 + usize::from(self.rng.u8(..5) == 0)).map(|_| self.attempt(&tasks[index], &blocks));
                let attempts = attempts.collect::<Result<Vec<_>, _>>()?;
                for (partition, blocks) in partitions.iter_mut().enumerate().filter(|_| are_maps) {
                    let (_, emitted) = self.rng.choice(&attempts).unwrap();
                    blocks.extend(
                        emitted.iter().filter(|(to, _)| *to == partition).map(|(_, block)| block.clone()),
                    );
                }
                let unheard = self.rng.usize(..attempts.len());
                if attempts[unheard..].iter().any(|(manifest, _)| listen(manifest).is_break()) {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    fn stop(&mut self) {}
}
