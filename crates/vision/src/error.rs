//! Why features could not be extracted.

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// From candle, the CUDA driver or one of its libraries.
    #[error(transparent)]
    Device(#[from] candle_core::Error),
    /// The weights, the settings or the network's results are wrong.
    #[error("{0:#}")]
    Invalid(anyhow::Error),
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// Whether the same call might yet succeed, as when another process frees the card's memory.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Device(error) => {
                mentions(error, &["CUDA_ERROR_", "CUDNN_STATUS_", "CUBLAS_STATUS_"]) && !mentions(error, &PERMANENT)
            }
            Self::Invalid(_) => false,
        }
    }

    pub fn is_out_of_memory(&self) -> bool {
        matches!(self, Self::Device(error) if is_out_of_memory(error))
    }
}

const PERMANENT: [&str; 7] =
    ["NOT_SUPPORTED", "BAD_PARAM", "INVALID_VALUE", "_MISMATCH", "SUBLIBRARY", "_PTX", "NO_BINARY"];

/// The driver, cuDNN and cuBLAS each have a status of their own for it.
pub(crate) fn is_out_of_memory(error: &candle_core::Error) -> bool {
    mentions(error, &["CUDA_ERROR_OUT_OF_MEMORY", "_ALLOC_FAILED", "_ALLOCATION_FAILED"])
}

/// candle keeps little of a status but its text.
fn mentions(error: &candle_core::Error, statuses: &[&str]) -> bool {
    let text = error.to_string();
    statuses.iter().any(|status| text.contains(status))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_run_may_pass_and_an_unsupported_one_will_not() {
        let is_transient = |status: &str| Error::from(candle_core::Error::Cuda(status.into())).is_transient();
        assert!(is_transient("CUDNN_STATUS_EXECUTION_FAILED"));
        assert!(!is_transient("CUDNN_STATUS_NOT_SUPPORTED"));
    }
}
