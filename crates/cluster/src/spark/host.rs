//! The coordinator's end of the connection to the driver.

use std::io::{BufRead, BufReader, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::ops::ControlFlow;
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::time::Duration;

use keyjoin_engine::options::Cluster;
use keyjoin_runtime::error::Error;
use keyjoin_runtime::progress::Progress;
use keyjoin_runtime::words::printable;
use serde::{Deserialize, Serialize};

use super::launch::{DriverProcess, SparkLauncher, TICK};
use crate::error::cluster_error;
use crate::host::{Host, Round};

pub(crate) struct Spark {
    launcher: SparkLauncher,
    running: Option<DriverProcess>,
    driver: Option<(TcpStream, Receiver<DriverReply>)>,
    has_started: bool,
}

/// A request to the driver, which is sent as one line of JSON.
#[derive(Serialize)]
#[serde(tag = "do", rename_all = "lowercase")]
enum DriverRequest<'a> {
    Start { program: &'a std::path::Path, memory: u64, threads: usize, environment: &'a [(String, String)] },
    Run(&'a Round),
    Cancel,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum DriverReply {
    Slots(usize),
    Report(String),
    /// A round has ended, perhaps because it was cancelled.
    Ended(()),
    /// A task has failed with this message, and Spark will not retry it again.
    Task(String),
    /// Spark has failed for a reason of its own.
    Spark(String),
}

impl Spark {
    /// Finds Spark, but does not start it.
    pub fn find(cluster: &Cluster) -> Result<Self, Error> {
        Ok(Self { launcher: SparkLauncher::find(cluster)?, running: None, driver: None, has_started: false })
    }

    /// Calls `poll` until it returns a value. Fails if the run is cancelled or Spark exits first.
    fn wait<T>(&mut self, progress: &Progress, mut poll: impl FnMut(&Self) -> Option<T>) -> Result<T, Error> {
        loop {
            progress.check_cancelled().map_err(|_| Error::Cancelled)?;
            let has_ended = self.running.as_mut().is_none_or(DriverProcess::has_ended);
            match poll(self) {
                Some(found) => return Ok(found),
                None if has_ended => return Err(self.failure(None)),
                None => {}
            }
        }
    }

    fn reply(&mut self, progress: &Progress) -> Result<DriverReply, Error> {
        self.wait(progress, |spark| match spark.driver.as_ref()?.1.recv_timeout(TICK) {
            Err(RecvTimeoutError::Disconnected) => {
                std::thread::sleep(TICK);
                None
            }
            reply => reply.ok(),
        })
    }

    /// Sends a request. A failed write is ignored, because waiting for the reply finds out that the driver has
    /// exited.
    fn request(&mut self, request: &DriverRequest) -> Result<(), Error> {
        let line =
            serde_json::to_string(request).map_err(|error| cluster_error("talk to Spark", error))? + "\n";
        self.driver.iter_mut().for_each(|(stream, _)| _ = stream.write_all(line.as_bytes()));
        Ok(())
    }

    fn failure(&mut self, reason: Option<&str>) -> Error {
        self.running.as_mut().map_or_else(
            || cluster_error("run Spark", "it is not running"),
            |running| running.failure(reason),
        )
    }
}

/// Accepts a connection as the driver's if its first line is the token. Sends the connection to `connections`, and
/// then forwards the driver's replies until the connection closes.
fn listen(
    stream: TcpStream,
    token: &str,
    connections: &SyncSender<(TcpStream, Receiver<DriverReply>)>,
) -> Option<()> {
    stream.set_nonblocking(false).and_then(|()| stream.set_nodelay(true)).ok()?;
    let (mut reader, mut first) = (BufReader::new(stream.try_clone().ok()?), vec![0; token.len() + 1]);
    std::io::Read::read_exact(&mut reader, &mut first)
        .ok()
        .filter(|()| first.trim_ascii_end() == token.as_bytes())?;
    let (sender, replies) = sync_channel(64);
    connections.send((stream, replies)).ok()?;
    reader.lines().try_for_each(|line| sender.send(serde_json::from_str(&line.ok()?).ok()?).ok())
}

impl Host for Spark {
    fn start(
        &mut self,
        memory: u64,
        threads: usize,
        environment: &[(String, String)],
        progress: &Progress,
    ) -> Result<usize, Error> {
        let bind = || {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
            listener
                .set_nonblocking(true)
                .and_then(|()| listener.local_addr())
                .map(|address| (listener, address.port()))
        };
        let (listener, port) = bind().map_err(|error| cluster_error("listen for Spark's driver", error))?;
        // Any user of the machine can connect to the port, and the driver is sent credentials. So the driver must
        // prove who it is with a random token.
        let mut random = [0; 16];
        getrandom::fill(&mut random)
            .map_err(|error| cluster_error("make a token for Spark's driver", error))?;
        let token = format!("{:032x}", u128::from_le_bytes(random));
        let running = self.running.insert(self.launcher.launch(port, &token)?);
        let program = running.program.clone();

        let (connections, connected) = sync_channel(1);
        self.driver = Some(self.wait(progress, |_| {
            if let Ok((stream, _)) = listener.accept() {
                let (token, connections) = (token.clone(), connections.clone());
                std::thread::spawn(move || listen(stream, &token, &connections));
            }
            connected.recv_timeout(TICK).ok()
        })?);
        self.request(&DriverRequest::Start { program: &program, memory, threads, environment })?;
        match self.reply(progress)? {
            DriverReply::Slots(slots) => {
                self.has_started = true;
                Ok(slots)
            }
            DriverReply::Spark(reason) | DriverReply::Task(reason) => Err(self.failure(Some(&reason))),
            DriverReply::Report(_) | DriverReply::Ended(()) => Err(self.failure(None)),
        }
    }

    fn run(
        &mut self,
        round: &Round,
        listen: &mut dyn FnMut(&str) -> ControlFlow<()>,
        progress: &Progress,
    ) -> Result<(), Error> {
        self.request(&DriverRequest::Run(round))?;
        let mut is_cancelled = false;
        loop {
            match self.reply(progress)? {
                DriverReply::Report(report) if !is_cancelled && listen(&report).is_break() => {
                    is_cancelled = true;
                    self.request(&DriverRequest::Cancel)?;
                }
                DriverReply::Report(_) | DriverReply::Slots(_) => {}
                DriverReply::Task(message) if !is_cancelled => {
                    let lines: Vec<String> = message.lines().map(printable).collect();
                    return Err(Error::Cluster(format!("{} (in a task on the cluster)", lines.join("\n"))));
                }
                DriverReply::Spark(reason) if !is_cancelled => return Err(self.failure(Some(&reason))),
                DriverReply::Ended(()) | DriverReply::Task(_) | DriverReply::Spark(_) => return Ok(()),
            }
        }
    }

    fn stop(&mut self) {
        // The driver stops its application when the socket closes. The same happens if this process is killed.
        let was_connected =
            self.driver.take().is_some_and(|(stream, _)| stream.shutdown(Shutdown::Both).is_ok());
        if let Some(running) = self.running.take() {
            // Wait less for an application that is still starting. It has written nothing, and it may be waiting
            // for a master that never answers.
            let seconds = if !was_connected {
                0
            } else if self.has_started {
                30
            } else {
                8
            };
            running.end(Duration::from_secs(seconds));
        }
    }
}
