//! Buffers for vector instructions.

use std::ops::{Deref, DerefMut};

use bytemuck::{Pod, Zeroable};

pub const LINE_FLOATS: usize = 16;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct CacheLine([f32; LINE_FLOATS]);

/// Floats that start on a cache line, so that no vector straddles two.
#[derive(Default)]
pub struct Aligned(Vec<CacheLine>);

impl Aligned {
    /// `len` is rounded up to whole cache lines.
    pub fn zeros(len: usize) -> Self {
        Self(bytemuck::zeroed_vec(len.div_ceil(LINE_FLOATS)))
    }

    /// Scratch space of `len` floats, holding whatever was last written there.
    pub fn at_least(&mut self, len: usize) -> &mut [f32] {
        if self.len() < len {
            *self = Self::zeros(len);
        }
        &mut self[..len]
    }
}

impl Deref for Aligned {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        bytemuck::cast_slice(&self.0)
    }
}

impl DerefMut for Aligned {
    fn deref_mut(&mut self) -> &mut [f32] {
        bytemuck::cast_slice_mut(&mut self.0)
    }
}
