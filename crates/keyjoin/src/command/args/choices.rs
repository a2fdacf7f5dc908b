//! Lets clap parse an option that takes one of a few words.

use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::parse::values::Choices;

/// Returns a parser that accepts the words of `choices`, and gives the value that the word stands for.
pub(super) fn one_of<T: Copy + Send + Sync>(choices: Choices<T>) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(choices.words())
        .map(move |word| choices.find(&word).expect("clap has checked it"))
}
