//! The real binary, run as a user would run it, with the tiny stand-in for VGG-16 unless a test asks for the network.

use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Output, Stdio};
use std::sync::LazyLock;

use goeswith_vision::vgg16::Weights;
use reqwest::{Client, RequestBuilder};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tempfile::NamedTempFile;
use tokio::process::{Child, Command};

use super::{eventually, patience};

pub static WEIGHTS: LazyLock<PathBuf> = LazyLock::new(|| {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join("seeded-vgg16.safetensors");
    if Weights::open(&path).is_err() {
        let partial = NamedTempFile::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        std::fs::write(&partial, Weights::seeded(0).bytes()).unwrap();
        partial.persist(&path).unwrap();
    }
    path
});

/// This build, or the one in `TEST_PROGRAM`, as when a new test is to be seen to fail on an old release.
pub fn program() -> String {
    std::env::var("TEST_PROGRAM").unwrap_or_else(|_| env!("CARGO_BIN_EXE_goeswith").to_owned())
}

/// A data folder and the variables to run the binary with.
#[derive(Clone)]
pub struct Setup {
    pub data_dir: PathBuf,
    pub variables: Vec<(String, String)>,
}

impl Setup {
    pub fn new(data_dir: impl Into<PathBuf>) -> Self {
        Self { data_dir: data_dir.into(), variables: Vec::new() }.with("vision.network", "tiny")
    }

    /// The whole network, with seeded weights.
    pub fn with_vgg16(self) -> Self {
        self.with("vision.network", "fast").with("vision.backbones", "vgg16").with("vision.weights", WEIGHTS.display())
    }

    pub fn with(mut self, key: &str, value: impl ToString) -> Self {
        self.variables.push((format!("GOESWITH_{}", key.replace('.', "__").to_uppercase()), value.to_string()));
        self
    }

    /// Enough of them to open its catalog.
    pub fn settings(&self) -> goeswith::config::Settings {
        let mut settings = goeswith::config::Settings { data_dir: self.data_dir.clone(), ..Default::default() };
        let url = self.variables.iter().find(|(name, url)| name == "GOESWITH_CATALOG__URL" && !url.is_empty());
        settings.catalog.url = url.map(|(_, url)| url.clone().into());
        settings
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(program());
        command.env_clear().envs(self.variables.clone()).args(arguments).arg("--data-dir").arg(&self.data_dir);
        command.stdin(Stdio::null()).kill_on_drop(true);
        command
    }

    /// Standard output if the command succeeds, and otherwise that and standard error.
    pub async fn run(&self, arguments: &[&str]) -> Result<String, String> {
        let output = tokio::time::timeout(patience(), self.command(arguments).output()).await;
        let Output { status, stdout, stderr } = output.expect("the command did not end").unwrap();
        if status.success() {
            Ok(String::from_utf8(stdout).unwrap())
        } else {
            Err(String::from_utf8([stdout, stderr].concat()).unwrap())
        }
    }

    /// Starts `subcommand` on a free port, and waits for `before_url` to be written ahead of its URL.
    pub async fn launch(&self, subcommand: &str, before_url: &str) -> Daemon {
        let log = NamedTempFile::new().unwrap();
        let mut command = self.command(&[subcommand, "--listen", "127.0.0.1:0"]);
        let file = log.as_file();
        let process = command.stdout(file.try_clone().unwrap()).stderr(file.try_clone().unwrap()).spawn().unwrap();
        let mut daemon = Daemon {
            process,
            log,
            url: String::new(),
            client: goeswith::tls::http_client().no_proxy().build().unwrap(),
        };
        let address = eventually(async || {
            let log = daemon.log();
            let address =
                log.split_once(before_url).and_then(|(_, rest)| rest.strip_prefix("http://")?.split_once(['\n', '/']));
            assert!(address.is_some() || daemon.process.try_wait().unwrap().is_none(), "it exited:\n{log}");
            address.map(|(address, _)| address.to_owned()).ok_or(log.clone())
        });
        daemon.url = format!("http://{}", address.await);
        daemon
    }

    pub async fn serve(&self) -> Daemon {
        let daemon = self.launch("serve", "listening on ").await;
        eventually(async || {
            Some(daemon.get("/health/ready").await.0).filter(|&status| status == 200).ok_or_else(|| daemon.log())
        })
        .await;
        daemon
    }
}

pub struct Daemon {
    process: Child,
    log: NamedTempFile,
    pub url: String,
    pub client: Client,
}

impl Daemon {
    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap()
    }

    /// The status, and the body as JSON or else as a string.
    pub async fn send(&self, request: RequestBuilder) -> (u16, Value) {
        let response = request.send().await.unwrap_or_else(|error| panic!("{error}\n{}", self.log()));
        let status = response.status().as_u16();
        let text = response.text().await.unwrap();
        (status, serde_json::from_str(&text).unwrap_or(text.into()))
    }

    pub async fn get(&self, path: &str) -> (u16, Value) {
        self.send(self.client.get(format!("{}{path}", self.url))).await
    }

    pub async fn post(&self, path: &str, body: Value) -> (u16, Value) {
        self.send(self.client.post(format!("{}{path}", self.url)).json(&body)).await
    }

    /// The body must be accepted.
    pub async fn put(&self, path: &str, body: Value) -> Value {
        let (status, reply) = self.send(self.client.put(format!("{}{path}", self.url)).json(&body)).await;
        assert_eq!(status, 200, "{reply}");
        reply
    }

    pub async fn delete(&self, path: &str) {
        assert_eq!(self.send(self.client.delete(format!("{}{path}", self.url))).await.0, 204);
    }

    pub fn storefront_url(&self) -> String {
        let log = self.log();
        log.split_once("the storefront is at ").unwrap().1.lines().next().unwrap().to_owned()
    }

    /// A request to the storefront.
    pub fn shop(&self, path: &str) -> RequestBuilder {
        self.client.get(format!("{}/shop/{path}", self.storefront_url()))
    }

    /// Sends feedback to the storefront, and gives how many of the events it accepted.
    pub async fn feedback(&self, events: Value) -> u64 {
        let (status, receipt) =
            self.send(self.client.post(format!("{}/shop/feedback", self.storefront_url())).json(&events)).await;
        assert_eq!(status, 202, "{receipt}");
        receipt["accepted"].as_u64().unwrap()
    }

    /// Waits until the reply at `path` has the `expected` value at `pointer`, and gives the reply.
    pub async fn reply_when(&self, path: &str, pointer: &str, expected: Value) -> Value {
        eventually(async || {
            let (_, reply) = self.get(path).await;
            if reply.pointer(pointer) == Some(&expected) {
                Ok(reply)
            } else {
                Err(format!("{:?}\n{}", reply.pointer(pointer), self.log()))
            }
        })
        .await
    }

    /// Sends events that must all be accepted, and waits for them to take effect.
    pub async fn apply(&self, events: Value) -> Value {
        let (status, receipt) = self.post("/v1/events", events).await;
        assert_eq!((status, &receipt["rejected"]), (200, &json!([])));
        self.settled().await
    }

    pub async fn status_when(&self, holds: impl Fn(&Value) -> bool) -> Value {
        eventually(async || {
            let (_, status) = self.get("/v1/status").await;
            if holds(&status) { Ok(status) } else { Err(format!("{status}\n{}", self.log())) }
        })
        .await
    }

    pub async fn settled(&self) -> Value {
        self.status_when(|status| {
            status["items"]["pending"] == 0 && status["index_lag"] == 0 && status["model"]["training"] == false
        })
        .await
    }

    pub async fn match_ids(&self, request: Value) -> Vec<String> {
        let (status, reply) = self.post("/v1/matches", request).await;
        assert_eq!(status, 200, "{reply}");
        reply["matches"].as_array().unwrap().iter().map(|found| found["id"].as_str().unwrap().to_owned()).collect()
    }

    /// The value of the metric line that starts with `series`, or 0.
    pub async fn metric(&self, series: &str) -> f64 {
        let (_, text) = self.get("/metrics").await;
        text.as_str().unwrap().lines().find_map(|line| line.strip_prefix(series)?.trim().parse().ok()).unwrap_or(0.0)
    }

    /// The memory that it holds, leaving out files that the system can take back.
    pub fn megabytes(&self) -> u64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.pid().as_raw_nonzero())).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).unwrap();
        line.trim().trim_end_matches(" kB").parse::<u64>().unwrap() / 1024
    }

    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.process.id().unwrap_or_else(|| panic!("it exited:\n{}", self.log())) as i32).unwrap()
    }

    pub async fn stop(&mut self, signal: Signal) -> ExitStatus {
        kill_process(self.pid(), signal).unwrap();
        self.exit().await
    }

    pub async fn exit(&mut self) -> ExitStatus {
        eventually(async || self.process.try_wait().unwrap().ok_or("still running")).await
    }
}
