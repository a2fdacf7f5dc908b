//! Runs numbered jobs on several threads, with the same result and the same error as on one thread.

mod halt;
mod lock;
mod pool;
mod semaphore;
mod sequencer;

pub use self::halt::Ticket;
pub use self::lock::{locked, unlocked};
pub use self::pool::{for_each, share};
pub use self::semaphore::{Permit, Semaphore};
pub use self::sequencer::{Sequencer, Turn};
