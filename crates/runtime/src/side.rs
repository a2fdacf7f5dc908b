//! The two sides of a join.

/// One of the two inputs of a join.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Side {
    /// The probe side, whose rows are looked up.
    Left,
    /// The build side, whose rows go into the hash table.
    Right,
}

impl Side {
    /// Both sides, with the left one first.
    pub const BOTH: [Self; 2] = [Self::Left, Self::Right];

    /// Returns the opposite side.
    pub fn other(self) -> Self {
        if self == Self::Left { Self::Right } else { Self::Left }
    }

    /// Returns `left` or `right`, for use in messages.
    pub fn name(self) -> &'static str {
        if self == Self::Left { "left" } else { "right" }
    }

    /// Returns the option that sets `name` for this side only. For example, `header` gives `--left-header`.
    pub fn option(self, name: &str) -> String {
        format!("--{}-{name}", self.name())
    }
}
