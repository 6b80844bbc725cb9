//! Compiles the CUDA kernels to PTX, if the `cuda` feature is on.

use std::env;
use std::path::Path;
use std::process::Command;

const KERNELS: &str = "src/vgg16/cuda/kernels.cu";

fn main() {
    println!("cargo::rerun-if-changed={KERNELS}");
    if env::var_os("CARGO_FEATURE_CUDA").is_none() {
        return;
    }
    println!("cargo::rerun-if-env-changed=NVCC");
    let ptx = Path::new(&env::var_os("OUT_DIR").expect("Cargo sets it")).join("kernels.ptx");
    let mut nvcc = Command::new(env::var_os("NVCC").unwrap_or_else(|| "nvcc".into()));
    // The oldest architecture that CUDA 13 knows. The driver compiles PTX for any newer card.
    nvcc.args(["--ptx", "-arch=compute_75", "--Werror=all-warnings", KERNELS, "-o"]).arg(ptx);
    assert!(nvcc.status().expect("the cuda feature needs nvcc on the PATH").success(), "nvcc failed on {KERNELS}");
}
