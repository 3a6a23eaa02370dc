//! Drives headless Chromium through the DevTools protocol, over a pipe: no port, and no driver.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;
use std::{env, fs, thread};

use serde_json::{Value, json};
use tempfile::TempDir;

const PATIENCE: Duration = Duration::from_secs(180);
const FLAGS: &str = "--headless --remote-debugging-pipe --disable-gpu --disable-quic \
    --no-first-run --disable-background-networking --disable-component-update --disable-sync";
/// Chromium reads commands from descriptor 3 and answers on 4.
const LAUNCHER: &str = r#"exec "$0" "$@" 3<&0 4>&1 </dev/null >&2"#;

/// A browser with one tab. An exception or a complaint of the page fails the test.
pub struct Chromium {
    child: Child,
    messages: Receiver<Value>,
    last_id: u64,
    session: Option<Value>,
    is_loaded: bool,
    profile: TempDir,
    /// Every address that the tab has asked for.
    pub requests: Vec<String>,
}

fn program() -> PathBuf {
    let folders: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    let names = ["chromium", "chromium-browser", "google-chrome"].into_iter();
    let mut on_path = names.flat_map(|name| folders.iter().map(move |folder| folder.join(name)));
    let named = env::var_os("ZGC_CHROMIUM").map(PathBuf::from);
    named
        .or_else(|| on_path.find(|path| path.is_file()))
        .expect("install chromium, or set ZGC_CHROMIUM")
}

impl Chromium {
    pub fn start() -> Self {
        let profile = TempDir::new().unwrap();
        // Chromium refuses to start its sandbox as root.
        let is_root = profile.path().metadata().unwrap().uid() == 0;
        let mut child = Command::new("sh")
            .args(["-c", LAUNCHER])
            .arg(program())
            .args(FLAGS.split_whitespace().chain(is_root.then_some("--no-sandbox")))
            .arg(format!("--user-data-dir={}", profile.path().display()))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(fs::File::create(profile.path().join("stderr")).unwrap())
            .spawn()
            .unwrap();
        let (sender, messages) = mpsc::channel();
        let mut answers =
            BufReader::new(child.stdout.take().unwrap()).split(0).map_while(Result::ok);
        thread::spawn(move || {
            answers.try_for_each(|it| sender.send(serde_json::from_slice(&it).ok()?).ok())
        });

        let (session, requests) = (None, Vec::new());
        let mut browser =
            Self { child, messages, last_id: 0, session, is_loaded: false, profile, requests };
        let tab = browser.call("Target.createTarget", json!({ "url": "about:blank" }));
        let tab = json!({ "targetId": tab["targetId"], "flatten": true });
        browser.session = Some(browser.call("Target.attachToTarget", tab)["sessionId"].take());
        for domain in ["Page", "Runtime", "Log", "Network"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser.resize(1440, 900);
        browser
    }

    fn receive(&mut self) -> Value {
        let message = self.messages.recv_timeout(PATIENCE).unwrap_or_else(|cause| {
            let said = fs::read_to_string(self.profile.path().join("stderr")).unwrap_or_default();
            panic!("Chromium does not answer: {cause}\n{said}")
        });
        let details = &message["params"];
        match message["method"].as_str().unwrap_or_default() {
            "Runtime.exceptionThrown" | "Page.javascriptDialogOpening" => panic!("{message:#}"),
            "Log.entryAdded" if details["entry"]["level"] == "error" => panic!("{message:#}"),
            "Page.loadEventFired" => self.is_loaded = true,
            "Network.requestWillBeSent" => {
                self.requests.push(details["request"]["url"].as_str().unwrap().to_owned());
            }
            _ => {}
        }
        message
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        self.last_id += 1;
        let mut command = json!({ "id": self.last_id, "method": method, "params": params });
        if let Some(session) = &self.session {
            command["sessionId"] = session.clone();
        }
        // If this fails Chromium is gone, and waiting for its answer says why.
        let _ = self.child.stdin.as_ref().unwrap().write_all(format!("{command}\0").as_bytes());
        loop {
            let mut message = self.receive();
            if message["id"] == self.last_id {
                assert!(message["error"].is_null(), "{method}: {message}");
                return message["result"].take();
            }
        }
    }

    /// Loads `page` afresh, even if only the fragment differs.
    pub fn open(&mut self, page: &Path, fragment: &str) {
        self.is_loaded = false;
        let url = format!("file://{}?{}#{fragment}", page.display(), self.last_id);
        self.call("Page.navigate", json!({ "url": url }));
        while !self.is_loaded
            || self.evaluate("location.protocol + document.readyState") != "file:complete"
        {
            self.receive();
        }
    }

    pub fn resize(&mut self, width: u32, height: u32) {
        let size =
            json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": false });
        self.call("Emulation.setDeviceMetricsOverride", size);
    }

    pub fn evaluate(&mut self, script: &str) -> Value {
        let request = json!({ "expression": script, "returnByValue": true, "awaitPromise": true });
        let mut outcome = self.call("Runtime.evaluate", request);
        assert!(outcome["exceptionDetails"].is_null(), "{script}: {outcome:#}");
        outcome["result"]["value"].take()
    }

    /// What `expression` gives for each element `it` that matches `selector`.
    pub fn each(&mut self, selector: &str, expression: &str) -> Vec<String> {
        let all = format!("[...document.querySelectorAll({})]", json!(selector));
        serde_json::from_value(self.evaluate(&format!("{all}.map((it) => String({expression}))")))
            .unwrap()
    }

    /// The text of the only element that matches `selector`.
    pub fn text(&mut self, selector: &str) -> String {
        let [text] = self.each(selector, "it.textContent").try_into().expect(selector);
        text
    }

    /// Clicks with the mouse, so that whatever covers the element gets the click instead.
    pub fn click(&mut self, selector: &str) {
        let middle = self.evaluate(&format!(
            "{{ const it = document.querySelector({}); it.scrollIntoView({{ block: 'nearest' }});
               const box = it.getBoundingClientRect();
               [box.x + box.width / 2, box.y + box.height / 2] }}",
            json!(selector)
        ));
        for kind in ["mousePressed", "mouseReleased"] {
            let event = json!({ "type": kind, "x": middle[0], "y": middle[1], "button": "left", "clickCount": 1 });
            self.call("Input.dispatchMouseEvent", event);
        }
    }

    /// Presses a key, with the effect that it has on the browser's own controls.
    pub fn press(&mut self, key: &str) {
        let (code, text) = match key {
            "Tab" => (9, ""),
            "Enter" => (13, "\r"),
            " " => (32, " "),
            _ => (0, ""),
        };
        for (kind, text) in [("keyDown", text), ("keyUp", "")] {
            let event =
                json!({ "type": kind, "key": key, "text": text, "windowsVirtualKeyCode": code });
            self.call("Input.dispatchKeyEvent", event);
        }
    }

    /// Types into whatever has the focus.
    pub fn write(&mut self, text: &str) {
        self.call("Input.insertText", json!({ "text": text }));
    }

    /// Goes so many entries forward in the history, or back.
    pub fn travel(&mut self, entries: i32) {
        self.evaluate(&format!(
            "new Promise((done) => {{ addEventListener('popstate', () => done()); history.go({entries}); }})"
        ));
    }

    /// Has the system ask for the dark theme.
    pub fn prefer_dark(&mut self) {
        let features = [json!({ "name": "prefers-color-scheme", "value": "dark" })];
        self.call("Emulation.setEmulatedMedia", json!({ "features": features }));
    }
}

impl Drop for Chromium {
    fn drop(&mut self) {
        // It shuts down when its pipe closes, which waiting does first.
        if thread::panicking() {
            let _ = self.child.kill();
        }
        let _ = self.child.wait();
    }
}
