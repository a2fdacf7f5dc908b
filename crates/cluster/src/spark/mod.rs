//! Spark as the host: `spark-submit` runs a small driver, which takes rounds from a socket on the loopback address.

mod launch;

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

use self::launch::{Launcher, Running};
use super::protocol::broken;
use super::{Host, Round};

/// How often a wait looks whether the run is cancelled or Spark has gone.
const TICK: Duration = Duration::from_millis(20);

pub(crate) struct Spark {
    launcher: Launcher,
    running: Option<Running>,
    driver: Option<(TcpStream, Receiver<Reply>)>,
    has_started: bool,
}

/// What the driver is told, a line each.
#[derive(Serialize)]
#[serde(tag = "do", rename_all = "lowercase")]
enum Request<'a> {
    Start { program: &'a std::path::Path, memory: u64, threads: usize, environment: &'a [(String, String)] },
    Run(&'a Round),
    Cancel,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Reply {
    Slots(usize),
    Manifest(String),
    /// A round has ended, perhaps because it was cancelled.
    Ended(()),
    /// A task has failed with this message, as often as Spark allows.
    Task(String),
    /// Spark has failed for a reason of its own.
    Spark(String),
}

impl Spark {
    /// Finds Spark, and starts nothing yet.
    pub fn find(cluster: &Cluster) -> Result<Self, Error> {
        Ok(Self { launcher: Launcher::find(cluster)?, running: None, driver: None, has_started: false })
    }

    /// Waits until `poll` gives something.
    fn wait<T>(&mut self, progress: &Progress, mut poll: impl FnMut(&Self) -> Option<T>) -> Result<T, Error> {
        loop {
            progress.check_cancelled().map_err(|_| Error::Cancelled)?;
            let has_ended = self.running.as_mut().is_none_or(Running::has_ended);
            match poll(self) {
                Some(found) => return Ok(found),
                None if has_ended => return Err(self.failure(None)),
                None => {}
            }
        }
    }

    fn reply(&mut self, progress: &Progress) -> Result<Reply, Error> {
        self.wait(progress, |spark| match spark.driver.as_ref()?.1.recv_timeout(TICK) {
            Err(RecvTimeoutError::Disconnected) => {
                std::thread::sleep(TICK);
                None
            }
            reply => reply.ok(),
        })
    }

    /// A driver that has gone is noticed when its reply is waited for.
    fn request(&mut self, request: &Request) -> Result<(), Error> {
        let line = serde_json::to_string(request).map_err(|error| broken("talk to Spark", error))? + "\n";
        self.driver.iter_mut().for_each(|(stream, _)| _ = stream.write_all(line.as_bytes()));
        Ok(())
    }

    fn failure(&mut self, reason: Option<&str>) -> Error {
        self.running
            .as_mut()
            .map_or_else(|| broken("run Spark", "it is not running"), |running| running.failure(reason))
    }
}

/// Passes a connection on if its first line is the token, and then its replies.
fn listen(
    stream: TcpStream,
    token: &str,
    connections: &SyncSender<(TcpStream, Receiver<Reply>)>,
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
        let (listener, port) = bind().map_err(|error| broken("listen for Spark's driver", error))?;
        // Any user of the machine can connect, and the driver is told the credentials.
        let mut random = [0; 16];
        getrandom::fill(&mut random).map_err(|error| broken("make a token for Spark's driver", error))?;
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
        self.request(&Request::Start { program: &program, memory, threads, environment })?;
        match self.reply(progress)? {
            Reply::Slots(slots) => {
                self.has_started = true;
                Ok(slots)
            }
            Reply::Spark(reason) | Reply::Task(reason) => Err(self.failure(Some(&reason))),
            Reply::Manifest(_) | Reply::Ended(()) => Err(self.failure(None)),
        }
    }

    fn run(
        &mut self,
        round: &Round,
        listen: &mut dyn FnMut(&str) -> ControlFlow<()>,
        progress: &Progress,
    ) -> Result<(), Error> {
        self.request(&Request::Run(round))?;
        let mut is_broken_off = false;
        loop {
            match self.reply(progress)? {
                Reply::Manifest(manifest) if !is_broken_off && listen(&manifest).is_break() => {
                    is_broken_off = true;
                    self.request(&Request::Cancel)?;
                }
                Reply::Manifest(_) | Reply::Slots(_) => {}
                Reply::Task(message) if !is_broken_off => {
                    let lines: Vec<String> = message.lines().map(printable).collect();
                    return Err(Error::Cluster(format!("{} (in a task on the cluster)", lines.join("\n"))));
                }
                Reply::Spark(reason) if !is_broken_off => return Err(self.failure(Some(&reason))),
                Reply::Ended(()) | Reply::Task(_) | Reply::Spark(_) => return Ok(()),
            }
        }
    }

    fn stop(&mut self) {
        // The driver stops its application when the socket closes, as it does if this process is killed.
        let was_connected =
            self.driver.take().is_some_and(|(stream, _)| stream.shutdown(Shutdown::Both).is_ok());
        if let Some(running) = self.running.take() {
            // An application that is still starting has written nothing, and may be waiting for a master that never answers.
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
