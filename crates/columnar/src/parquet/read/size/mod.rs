//! Finds out how much memory decoding takes, before it is taken.
//!
//! A few stored bytes can decode to any size: a dictionary's value may repeat, a list may be a run of one number,
//! and a string may share most of itself with the string before it. So there are three sources of sizes. Each
//! costs more than the one before, and is used only if that one leaves doubt.
//!
//! 1. The footer bounds a whole row group. If that fits, any batch of it fits.
//! 2. The page headers (`pages`) give the size of each page.
//! 3. The levels and lengths in the pages (`rows`) give the size of each row.
//!
//! Strings are decoded as views into their pages, so a decoded batch can be far smaller than its text. `arrays`
//! measures that text.

mod encodings;
mod groups;
mod pages;
mod peaks;
mod rows;
