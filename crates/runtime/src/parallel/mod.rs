//! Threads that work in parallel on numbered jobs, and yet give the result and the error that one thread would.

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
