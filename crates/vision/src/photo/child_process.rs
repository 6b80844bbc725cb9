//! Decodes AVIF in a child process. The AV1 decoder aborts where it panics, and one bad photo must not
//! end the daemon at every start.

use std::io::{self, Read, Write};
use std::process::{Command, ExitCode, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::process::{Resource, Rlimit, setrlimit};

use super::{DecodeError, Frame};

const ARGUMENT: &str = "--decode-avif";
/// Several times what the largest photo takes. A file can hold any number of pictures that are never shown.
const MAX_CPU_SECONDS: u64 = 20;

static CAN_BE_CHILD: AtomicBool = AtomicBool::new(false);

/// For the start of `main`. In the child it does the work, and gives the status to exit with.
pub fn run_if_child() -> Option<ExitCode> {
    CAN_BE_CHILD.store(true, Ordering::Relaxed);
    (std::env::args_os().nth(1)? == ARGUMENT).then(|| decode_standard_input().unwrap_or(ExitCode::from(2)))
}

/// Writes the frame, or else the reason.
fn decode_standard_input() -> io::Result<ExitCode> {
    // It fails only where the limit is lower already.
    let _ = setrlimit(Resource::Cpu, Rlimit { current: Some(MAX_CPU_SECONDS), maximum: Some(MAX_CPU_SECONDS) });
    let mut file = Vec::new();
    io::stdin().read_to_end(&mut file)?;
    let (status, reply) = match Frame::from_avif(&file) {
        Ok(frame) => (ExitCode::SUCCESS, frame.into_bytes()),
        Err(error) => (ExitCode::FAILURE, error.to_string().into_bytes()),
    };
    io::stdout().write_all(&reply).and_then(|()| io::stdout().flush()).map(|()| status)
}

pub(super) fn decode_avif(file: &[u8]) -> Result<Frame, DecodeError> {
    if !CAN_BE_CHILD.load(Ordering::Relaxed) {
        return Frame::from_avif(file);
    }
    let run = || {
        // Linux's own name for it holds even once an upgrade has replaced the file.
        let program = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
        let mut child = Command::new(program)
            .arg(ARGUMENT)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()?;
        let sent = child.stdin.take().expect("piped").write_all(file);
        child.wait_with_output().and_then(|output| sent.map(|()| output))
    };
    let output = run().map_err(|error| DecodeError::Unavailable(format!("the AVIF decoder did not run: {error}")))?;
    let frame = match output.status.code() {
        Some(0) => Frame::from_bytes(output.stdout),
        Some(1) => return Err(DecodeError::Invalid(String::from_utf8_lossy(&output.stdout).into_owned())),
        _ => None,
    };
    frame.ok_or_else(|| DecodeError::Invalid("the photo made the AVIF decoder fail".to_owned()))
}
