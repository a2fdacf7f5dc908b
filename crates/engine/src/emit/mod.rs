//! Emitters turn matched rows into output.
//!
//! An [`Emitter`] is given a batch of left rows with each row's matches, and does not know which matcher or
//! strategy found them. The `splice` copies the rows' pieces together, and the `mapper` calls the user's own code.
//! The `reducer` calls the user's code too, but for a whole key at a time.

mod channel;
mod emitter;
mod mapper;
mod reducer;
mod splice;

pub(crate) use self::channel::{ChannelBatch, OutputChannel};
pub(crate) use self::emitter::{EmitBuffers, EntryIter, MatchStore, MatchedRows};
pub(crate) use self::mapper::MapperEmitter;
pub(crate) use self::reducer::ReducerEmitter;
pub(crate) use self::splice::{SpliceEmitter, Wanted};
