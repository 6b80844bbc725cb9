//! The matrix product that both networks use on the CPU, with the instruction set chosen at run time.

mod aligned;
pub mod arithmetic;
#[cfg(target_arch = "x86_64")]
pub mod bytes;
pub mod product;
pub mod rounding;

pub use aligned::Aligned;
