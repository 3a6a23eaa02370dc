//! The emulated machine, whose parts are in the folder that `ZGC_AARCH64` names.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, PoisonError};

use crate::support::{Config, classes, run};

/// A configuration's name. It may end in `_signed`, or in `_64k` or `_39bit` for another kernel.
#[derive(Clone, Copy)]
pub struct Guest(pub &'static str);

impl Guest {
    fn parts(self) -> (&'static str, &'static str) {
        self.0.split_once('_').unwrap_or((self.0, ""))
    }

    pub fn config(self) -> Config {
        Config::named(self.parts().0)
    }

    pub fn variant(self) -> &'static str {
        self.parts().1
    }

    /// The folder with the files of a scene, which is played unless an earlier run has left them.
    pub fn scene(self, name: &str) -> PathBuf {
        static MACHINE: Mutex<()> = Mutex::new(());
        let folder = env::var_os("ZGC_AARCH64").expect("ZGC_AARCH64 is unset; see docs/aarch64.md");
        let folder = Path::new(&folder);
        let scene = folder.join("cores").join(self.0).join(name);
        let _one_at_a_time = MACHINE.lock().unwrap_or_else(PoisonError::into_inner);
        if !scene.exists() {
            let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/real_jvm/aarch64/take.sh");
            let programs = ["zgc-agent", "step"].map(|program| folder.join(program));
            run(Command::new(script)
                .arg(folder)
                .args([self.0, name])
                .arg(classes())
                .args(programs));
        }
        scene
    }
}

/// Makes a module `$test` with one ignored test for each guest, which calls `$test`.
macro_rules! on_guests {
    ($test:ident: $($guest:ident),+) => {
        mod $test {
            $(
                #[test]
                #[ignore = "needs an emulated machine: see docs/aarch64.md"]
                fn $guest() {
                    super::$test(super::Guest(stringify!($guest)));
                }
            )+
        }
    };
}
pub(super) use on_guests;
