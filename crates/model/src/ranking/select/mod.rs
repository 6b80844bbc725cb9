//! Stage 5: which of the scored candidates a reply has, and in what order.

pub(super) mod looks;
pub(super) mod rounds;
pub mod shares;
