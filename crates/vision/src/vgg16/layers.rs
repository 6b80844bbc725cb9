//! VGG-16 up to fc7, with its tensors named as in `timm/vgg16.tv_in1k`.

/// A layer with a bias and a ReLU. Its weights are laid out outputs × inputs × taps.
#[derive(Clone, Copy, Debug)]
pub struct Layer {
    pub name: &'static str,
    pub inputs: usize,
    pub outputs: usize,
    /// The side of its square kernel.
    pub kernel: usize,
}

const fn conv(name: &'static str, inputs: usize, outputs: usize) -> Layer {
    Layer { name, inputs, outputs, kernel: 3 }
}

/// Padded 3×3 convolutions. Each block ends in a 2×2 max pool.
pub const BLOCKS: [&[Layer]; 5] = [
    &[conv("features.0", 3, 64), conv("features.2", 64, 64)],
    &[conv("features.5", 64, 128), conv("features.7", 128, 128)],
    &[conv("features.10", 128, 256), conv("features.12", 256, 256), conv("features.14", 256, 256)],
    &[conv("features.17", 256, 512), conv("features.19", 512, 512), conv("features.21", 512, 512)],
    &[conv("features.24", 512, 512), conv("features.26", 512, 512), conv("features.28", 512, 512)],
];

/// fc6 and fc7, whose kernels cover their whole input.
pub const DENSE: [Layer; 2] = [
    Layer { name: "pre_logits.fc1", inputs: 512, outputs: FC7, kernel: 7 },
    Layer { name: "pre_logits.fc2", inputs: FC7, outputs: FC7, kernel: 1 },
];

pub const FC7: usize = 4096;

/// A mean and a maximum for each channel of each block.
pub const BLOCK_STATISTICS: usize = 2 * (64 + 128 + 256 + 512 + 512);

impl Layer {
    pub fn shape(&self) -> [usize; 4] {
        [self.outputs, self.inputs, self.kernel, self.kernel]
    }

    /// The number of weights that feed one output.
    pub fn fan_in(&self) -> usize {
        self.inputs * self.kernel * self.kernel
    }
}

/// ImageNet's, for red, green and blue from 0 to 1.
pub const MEAN: [f32; 3] = [0.485, 0.456, 0.406];
pub const DEVIATION: [f32; 3] = [0.229, 0.224, 0.225];

/// A pixel as the network was trained to see it.
pub fn normalise(pixel: [u8; 3]) -> [f32; 3] {
    std::array::from_fn(|channel| (f32::from(pixel[channel]) / 255.0 - MEAN[channel]) / DEVIATION[channel])
}
