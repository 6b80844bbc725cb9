//! Headless Chromium, driven through the WebDriver at `TEST_CHROMEDRIVER`.

use std::process::Stdio;

use rustix::process::{Pid, Signal, geteuid, kill_process_group};
use serde_json::{Value, json};
use thirtyfour::{By, ChromiumLikeCapabilities, DesiredCapabilities, LoggingPrefsLogLevel, WebDriver};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use super::{eventually, service};

pub const ENTER: &str = "\u{e007}";
pub const TAB: &str = "\u{e004}";

pub struct Browser {
    session: WebDriver,
    /// The script at `TEST_AXE`.
    axe: Option<String>,
    _chromedriver: Chromedriver,
}

impl Browser {
    /// Returns `None` if `TEST_CHROMEDRIVER` is not set.
    pub async fn start() -> Option<Self> {
        let mut chromedriver = Chromedriver::spawn(&service("TEST_CHROMEDRIVER")?);
        let url = chromedriver.url().await;

        let mut capabilities = DesiredCapabilities::chrome();
        for flag in
            ["--headless", "--disable-gpu", "--disable-quic", "--disable-dev-shm-usage", "--disable-component-update"]
        {
            capabilities.add_arg(flag).unwrap();
        }
        if geteuid().is_root() {
            capabilities.add_arg("--no-sandbox").unwrap();
        }
        capabilities.set_browser_log_level(LoggingPrefsLogLevel::Severe).unwrap();

        let client = goeswith::tls::http_client().no_proxy().build().unwrap();
        let session = WebDriver::builder(url, capabilities).client(client).await.unwrap();
        // Dropping `Chromedriver` ends the browser, so the session need not block to quit when it is dropped.
        session.clone().leak().unwrap();
        let axe = service("TEST_AXE").map(|path| std::fs::read_to_string(path).unwrap());
        Some(Self { session, axe, _chromedriver: chromedriver })
    }

    /// A window cannot be as narrow as a phone, so this emulates the screen.
    pub async fn set_screen_size(&self, width: u32, height: u32) {
        let metrics = json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.session.cdp().send_raw("Emulation.setDeviceMetricsOverride", metrics).await.unwrap();
    }

    pub async fn open(&self, url: &str) {
        self.session.goto(url).await.unwrap();
    }

    /// Evaluates a JavaScript expression in the page.
    pub async fn value_of(&self, expression: &str) -> Value {
        self.session.execute(format!("return {expression}"), Vec::new()).await.unwrap().json().clone()
    }

    /// Waits until a JavaScript expression is true. On a timeout, the message has the page's text.
    pub async fn wait_for(&self, condition: &str) {
        eventually(async || match self.value_of(&format!("({condition}) || document.body.innerText")).await {
            Value::Bool(true) => Ok(()),
            page => Err(format!("{condition}: {page}")),
        })
        .await;
    }

    pub async fn wait_for_text(&self, text: &str) {
        self.wait_for(&format!("document.body.textContent.includes({})", json!(text))).await;
    }

    /// Waits for the element at `xpath`, gives it the focus, and types `keys`.
    pub async fn press(&self, xpath: &str, keys: &str) {
        eventually(async || self.session.find(By::XPath(xpath)).await?.send_keys(keys).await).await;
    }

    /// Fails on what axe-core finds serious or critical in the page as it is now.
    pub async fn check_accessibility(&self) {
        let Some(axe) = &self.axe else { return };
        let run = "const done = arguments[0];
            const summary = (fault) => [fault.id, fault.nodes.slice(0, 3).map((node) => node.html + node.failureSummary)];
            const isSerious = (fault) => fault.impact === 'serious' || fault.impact === 'critical';
            axe.run({resultTypes: ['violations']}).then(({violations}) => done(violations.filter(isSerious).map(summary)));";
        if self.value_of("typeof axe").await == "undefined" {
            self.session.cdp().send_raw("Runtime.evaluate", json!({"expression": axe})).await.unwrap();
        }
        assert_eq!(self.session.execute_async(run, Vec::new()).await.unwrap().json(), &json!([]));
    }

    /// Types where the focus is.
    pub async fn type_keys(&self, keys: &str) {
        self.session.action_chain().send_keys(keys).perform().await.unwrap();
    }

    /// Refused requests are logged as network errors. Any other error is a script's, or a request that the content
    /// security policy blocked.
    pub async fn check_that_no_script_failed(&self) {
        let mut errors = self.session.browser_log().await.unwrap();
        errors.retain(|entry| entry.source.as_deref() != Some("network"));
        assert!(errors.is_empty(), "{errors:?}");
    }
}

/// The driver's process. Dropping it kills its process group, which includes the browser.
struct Chromedriver(Child);

impl Chromedriver {
    fn spawn(program: &str) -> Self {
        Self(Command::new(program).arg("--port=0").stdout(Stdio::piped()).process_group(0).spawn().unwrap())
    }

    /// Waits for the driver to say which port it chose.
    async fn url(&mut self) -> String {
        let mut lines = BufReader::new(self.0.stdout.as_mut().unwrap()).lines();
        loop {
            let line = lines.next_line().await.unwrap().expect("chromedriver ended before it listened");
            if let Some((_, port)) = line.split_once("successfully on port ") {
                return format!("http://127.0.0.1:{}", port.trim_end_matches('.'));
            }
        }
    }
}

impl Drop for Chromedriver {
    fn drop(&mut self) {
        if let Some(group) = self.0.id().and_then(|id| Pid::from_raw(id as i32)) {
            let _ = kill_process_group(group, Signal::KILL);
        }
    }
}
