//! A set of daemons, and all that can go wrong around them.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::extract::Path;
use axum::http::StatusCode;
use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tokio::process::Command;
use tokio::time::sleep;

use crate::support::daemon::{Daemon, Setup};
use crate::support::{photo, serve};

#[derive(Clone, Debug)]
pub enum Fault {
    Kill,
    Freeze,
    /// Freezes each replica in turn until its leases have run out, whichever holds them.
    ExpireLeases,
    /// Ends in a kill if `true`, when events have been read and cannot be committed.
    FullDisk(bool),
    /// The command takes `down` and `up`. `true` as above.
    Outage(String, bool),
    BadPhotoHost,
    Retrain,
    Rollback,
}

pub struct Site {
    pub replicas: Vec<(Setup, Daemon)>,
    pub is_host_bad: Arc<AtomicBool>,
    pub random: Xoshiro256PlusPlus,
    pub kills: usize,
}

pub fn photo_of(number: u8) -> Vec<u8> {
    photo([5 * number, 40, 240 - 5 * number], number.into())
}

pub async fn photo_host(is_bad: Arc<AtomicBool>) -> String {
    let answer = async move |Path(number): Path<u8>| match number % 4 {
        _ if !is_bad.load(Ordering::Relaxed) => Ok(photo_of(number)),
        0 => Err(StatusCode::FORBIDDEN),
        1 => Err(StatusCode::SERVICE_UNAVAILABLE),
        slow => {
            // Just within the daemon's timeout, or past it.
            sleep(Duration::from_secs(if slow == 2 { 1 } else { 4 })).await;
            Ok(photo_of(number))
        }
    };
    serve(axum::Router::new().route("/{number}", axum::routing::get(answer))).await
}

async fn run(command: String) {
    let output = Command::new("sh").args(["-c", &command]).output().await.unwrap();
    assert!(output.status.success(), "{command}: {}", String::from_utf8_lossy(&output.stderr));
}

async fn freeze(pid: Pid, time: Duration) {
    kill_process(pid, Signal::STOP).unwrap();
    sleep(time).await;
    kill_process(pid, Signal::CONT).unwrap();
}

impl Site {
    async fn kill(&mut self, victim: usize) {
        let status = self.replicas[victim].1.stop(Signal::KILL).await;
        let signal = std::os::unix::process::ExitStatusExt::signal(&status);
        assert_eq!(signal, Some(9), "it had died by itself:\n{}", self.replicas[victim].1.log());
        self.kills += 1;
    }

    async fn restart(&mut self, victim: usize) {
        let (setup, daemon) = &mut self.replicas[victim];
        *daemon = setup.launch("serve", "listening on ").await;
    }

    /// Everything is up again when it returns.
    pub async fn suffer(&mut self, fault: &Fault) {
        let victim = self.random.random_range(..self.replicas.len());
        let pid = self.replicas[victim].1.pid();
        let a_while = Duration::from_millis(self.random.random_range(1000..3500));
        match fault {
            Fault::Kill => {
                sleep(a_while).await;
                self.kill(victim).await;
                self.restart(victim).await;
            }
            Fault::Freeze => freeze(pid, a_while).await,
            Fault::ExpireLeases => {
                for (_, daemon) in &self.replicas {
                    freeze(daemon.pid(), goeswith::catalog::LEASE_TIME + 2 * a_while).await;
                }
            }
            // Every write to a file then fails, which takes no privileges to arrange.
            Fault::FullDisk(ends_in_kill) => {
                let limit = |bytes| run(format!("prlimit --pid {} --fsize={bytes}:", pid.as_raw_nonzero()));
                limit("0").await;
                sleep(a_while).await;
                if *ends_in_kill {
                    self.kill(victim).await;
                    self.restart(victim).await;
                } else {
                    limit("unlimited").await;
                }
            }
            Fault::Outage(control, ends_in_kill) => {
                run(format!("{control} down")).await;
                sleep(a_while).await;
                if *ends_in_kill {
                    self.kill(victim).await;
                }
                run(format!("{control} up")).await;
                if *ends_in_kill {
                    self.restart(victim).await;
                }
            }
            Fault::BadPhotoHost => {
                self.is_host_bad.store(true, Ordering::Relaxed);
                sleep(a_while).await;
                self.is_host_bad.store(false, Ordering::Relaxed);
            }
            Fault::Retrain => drop(self.replicas[victim].1.post("/v1/models", Value::Null).await),
            Fault::Rollback => {
                let daemon = &self.replicas[victim].1;
                let (_, list) = daemon.get("/v1/models").await;
                let models = list["models"].as_array().into_iter().flatten();
                let others = Vec::from_iter(
                    models.filter(|model| model["has_file"] == true && model["number"] != list["active"]),
                );
                if let Some(model) = rand::seq::IndexedRandom::choose(&others[..], &mut self.random) {
                    daemon.post(&format!("/v1/models/{}/activate", model["number"]), Value::Null).await;
                }
            }
        }
    }
}
