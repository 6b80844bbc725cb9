//! Stage 5: which of the scored candidates a reply has, and in what order.

pub(super) mod looks;
pub(super) mod page;
pub(super) mod slots;

pub use self::slots::CategorySets;
