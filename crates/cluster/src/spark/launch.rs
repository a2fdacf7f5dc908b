//! Finds and runs `spark-submit`. Its log goes to a file, and not to the user's terminal.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use keyjoin_engine::options::{Cluster, Program};
use keyjoin_runtime::error::Error;
use keyjoin_runtime::words::printable;
use tempfile::{NamedTempFile, TempDir};

use crate::error::cluster_error;
use crate::private_folder::private_folder;

/// How often a waiting coordinator checks whether the run was cancelled or Spark has exited.
pub(super) const TICK: Duration = Duration::from_millis(20);

const DRIVER: &str = include_str!("driver.py");

/// Spark copies these variables into its Hadoop settings, which it stores on HDFS when it runs on YARN. So
/// `spark-submit` must not inherit them. Tasks get the keys from the driver instead.
const S3_KEYS: [&str; 3] = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"];

pub(super) struct SparkLauncher {
    cluster: Cluster,
    spark_submit: PathBuf,
    /// The Python whose `pyspark` package provides Spark. It is `None` for any other Spark, which chooses its own.
    python: Option<PathBuf>,
    program: PathBuf,
}

pub(super) struct DriverProcess {
    process: Child,
    /// The copy of the program that is shipped.
    pub program: PathBuf,
    log: NamedTempFile,
    _folder: TempDir,
}

impl SparkLauncher {
    pub fn find(cluster: &Cluster) -> Result<Self, Error> {
        let in_home = |home: PathBuf| which::which_in("spark-submit", Some(home.join("bin")), ".").ok();
        let of_pyspark = || {
            let script = "import importlib.util as u; print(u.find_spec('pyspark').submodule_search_locations[0], end='')";
            let python = cluster.python.as_deref().unwrap_or(Path::new("python3"));
            // Run Python in the root directory. It imports from its working directory, and must not run files that
            // lie among the user's data.
            let (python, root) = (which::which(python).ok()?, std::path::MAIN_SEPARATOR_STR);
            let found = Command::new(python)
                .args(["-c", script])
                .current_dir(root)
                .stdin(Stdio::null())
                .output()
                .ok()?;
            let home = String::from_utf8(found.stdout).ok().filter(|_| found.status.success())?;
            Some((in_home(home.into())?, cluster.python.clone()))
        };
        let (spark_submit, python) = std::env::var_os("SPARK_HOME")
            .and_then(|home| in_home(home.into()))
            .or_else(|| which::which("spark-submit").ok())
            .map(|spark_submit| (spark_submit, None))
            .or_else(of_pyspark)
            .ok_or_else(|| Error::Cluster("--cluster needs spark-submit, which is neither in $SPARK_HOME/bin nor on the PATH; pip install pyspark provides it".to_owned()))?;
        let program = match &cluster.program {
            Program::Command(path) => path.clone(),
            Program::OnPath => which::which("keyjoin").map_err(|error| {
                cluster_error("find the keyjoin command, to ship it to the cluster", error)
            })?,
        };
        Ok(Self { cluster: cluster.clone(), spark_submit, python, program })
    }

    /// Starts a driver that will connect to `port` and send `token`.
    pub fn launch(&self, port: u16, token: &str) -> Result<DriverProcess, Error> {
        let folder = private_folder(&std::env::temp_dir())?;
        let driver = folder.path().join("keyjoin_driver.py");
        let program = folder.path().join("keyjoin-program");
        let start = || {
            std::fs::write(&driver, DRIVER)?;
            std::fs::copy(&self.program, &program)?;
            let log = tempfile::Builder::new().prefix("keyjoin-spark-").suffix(".log").tempfile()?;
            let mut command = self.command(&driver, log.as_file())?;
            // Other users can read a command line, but not the environment.
            command.env("KEYJOIN_COORDINATOR", format!("{port} {token}"));
            Ok::<_, std::io::Error>((command.spawn()?, log))
        };
        let (process, log) =
            start().map_err(|error| cluster_error(&format!("run {}", self.spark_submit.display()), error))?;
        Ok(DriverProcess { process, program, log, _folder: folder })
    }

    fn command(&self, driver: &Path, log: &File) -> std::io::Result<Command> {
        let Cluster { master, spark_conf, .. } = &self.cluster;
        let mut command = Command::new(&self.spark_submit);
        command.args(["--master", master, "--deploy-mode", "client"]);
        for (name, value) in spark_conf {
            command.arg("--conf").arg(format!("{name}={value}"));
        }
        command.arg(driver).stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log.try_clone()?);
        for name in S3_KEYS {
            command.env_remove(name);
        }
        // With a local master, the executors are on this machine too, and Spark requires that they use the same
        // version of Python as the driver.
        let variable = if master.starts_with("local") { "PYSPARK_PYTHON" } else { "PYSPARK_DRIVER_PYTHON" };
        let is_chosen = ["PYSPARK_PYTHON", variable].iter().any(|name| std::env::var_os(name).is_some());
        command.envs(self.python.iter().filter(|_| !is_chosen).map(|python| (variable, python)));
        // A separate process group keeps Ctrl-C from reaching Spark. The coordinator gets it, and stops Spark
        // cleanly.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        Ok(command)
    }
}

impl DriverProcess {
    pub fn has_ended(&mut self) -> bool {
        !matches!(self.process.try_wait(), Ok(None))
    }

    /// Returns the error for a failure of Spark itself, and keeps the log file. Without a `reason`, the message
    /// quotes the first line of the log that mentions an error.
    pub fn failure(&mut self, reason: Option<&str>) -> Error {
        self.log.disable_cleanup(true);
        let log = String::from_utf8_lossy(&std::fs::read(self.log.path()).unwrap_or_default()).into_owned();
        let complaint = || {
            log.lines()
                .find(|line| line.contains("Exception") || line.contains("Error"))
                .or(log.lines().last())
        };
        let reason = printable(reason.or_else(complaint).unwrap_or("it ended without a word").trim());
        Error::Cluster(format!(
            "Spark failed: {reason}\n  its log is {}",
            printable(&self.log.path().to_string_lossy())
        ))
    }

    /// Kills the driver unless it ends by itself within `grace`.
    pub fn end(mut self, grace: Duration) {
        let since = Instant::now();
        while since.elapsed() < grace && !self.has_ended() {
            std::thread::sleep(TICK);
        }
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
