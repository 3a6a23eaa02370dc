//! `zgc-agent profile`

use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};

use zgc_agent::{Jvm, Printable};

use super::outcome::{Failure, Outcome, conclude, write_json};
use super::output_file::OutputFile;
use super::source::Reading;

/// Write a JVM's tables, flags and version, and nothing of its heap, for `--like`
#[derive(clap::Args)]
pub struct Args {
    /// A core, or the folder of a JDK, which is then started briefly
    #[arg(value_name = "CORE|JDK")]
    source: PathBuf,
    #[command(flatten)]
    reading: Reading,
    /// The profile to write
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
    /// Options with which to start the JDK, such as -XX:+ZGenerational
    #[arg(last = true, value_name = "JVM_OPTION")]
    jvm_options: Vec<OsString>,
}

impl Args {
    pub fn run(self, out: &mut dyn Write) -> Outcome {
        let file = OutputFile::create(&self.output, &[&self.source])?;
        let failure = |error| Failure::new(format_args!("{}: {error}", self.source.display()));
        let scratch = self.source.is_dir().then(tempfile::tempdir).transpose();
        let scratch = scratch.map_err(|cause| {
            Failure::new(format_args!("cannot make a temporary folder: {cause}; set TMPDIR"))
        })?;
        let core = match &scratch {
            Some(folder) => self.start_jvm(folder.path())?,
            None if self.jvm_options.is_empty() => self.source.clone(),
            None => {
                return Err(Failure::new("a core has its options already; drop those after --"));
            }
        };
        let jvm = Jvm::open_with(core, &self.reading.options()).map_err(failure)?;
        let profile = jvm.profile().map_err(failure)?;
        file.write(|file| {
            let mut text = Vec::new();
            write_json(&mut text, &profile).and_then(|()| file.write_all(&text))
        })?;

        let (version, layout) = (jvm.version(), jvm.heap().layout());
        if self.reading.json {
            write_json(out, &serde_json::json!({ "vm_release": version, "layout": layout }))?;
        } else {
            let (name, version) = (self.output.display(), Printable(&version));
            writeln!(out, "Wrote {name}: the profile of {version}, whose layout is {layout}.")?;
        }
        Ok(conclude(jvm.damage()))
    }

    /// Gives the core that it leaves in `folder`.
    #[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
    fn start_jvm(&self, folder: &Path) -> Result<PathBuf, Failure> {
        let core = folder.join("core");
        zgc_agent::snapshot::write_new_jvm(&self.source, &self.jvm_options, &core)
            .map_err(Failure::new)?;
        Ok(core)
    }

    #[cfg(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))))]
    fn start_jvm(&self, _: &Path) -> Result<PathBuf, Failure> {
        Err(Failure::new("starting a JDK needs Linux; give a core of it"))
    }
}
