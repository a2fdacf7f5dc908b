//! The two sides of a join.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Side {
    Left,
    Right,
}

impl Side {
    pub fn name(self) -> &'static str {
        if self == Self::Left { "left" } else { "right" }
    }

    /// This side's form of an input option.
    pub fn option(self, name: &str) -> String {
        format!("--{}-{name}", self.name())
    }
}
