use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;

/// The kernels and candle free large buffers all the time, which glibc would hand back to the system.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// `println!` panics when its reader has gone, as `head` does.
fn end_quietly_if_output_closes() {
    const AS_BY_SIGPIPE: i32 = 141;
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| match panic.payload_as_str() {
        Some(text) if text.starts_with("failed printing to stdout: Broken pipe") => std::process::exit(AS_BY_SIGPIPE),
        _ => report(panic),
    }));
}

fn main() -> ExitCode {
    if let Some(status) = goeswith_vision::photo::child_process::run_if_child() {
        return status;
    }
    // SAFETY: this is the only thread so far.
    unsafe { goeswith::workers::set_candle_threads() };
    goeswith::tls::install();
    end_quietly_if_output_closes();
    let command = goeswith::cli::Cli::parse();
    let outcome = tokio::runtime::Runtime::new().map_err(Into::into).and_then(|runtime| {
        let outcome = runtime.block_on(command.run());
        // Lets a write to the embedded index finish, without waiting for ever on a stuck disk.
        runtime.shutdown_timeout(Duration::from_secs(10));
        outcome
    });
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
