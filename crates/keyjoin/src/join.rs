//! The builder of a join.

use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use keyjoin_engine::options::{How, Options, Right};
use keyjoin_engine::report::Report;
use keyjoin_formats::options::{Destination, Format, Lent, Source};
use keyjoin_runtime::error::Error;
use keyjoin_runtime::progress::Progress;

use crate::borrowed;
use crate::input::Input;

/// How often the progress hook is called.
const TICK: Duration = Duration::from_millis(100);

type Hook<'a> = Box<dyn FnMut(&Progress) + Send + 'a>;

/// A join that has not run yet. Its methods take the same values as the command's options of the same names, and
/// [`configure`](Self::configure) sets any other option. By default it writes to standard output.
#[must_use = "a join does nothing until it is run"]
pub struct Join<'a> {
    options: Options,
    /// The left input and then each right one. They are kept here because `options` cannot hold a borrowed reader.
    inputs: Vec<Option<Input<'a>>>,
    writer: Option<Box<dyn Write + Send + 'a>>,
    progress: Arc<Progress>,
    hook: Option<Hook<'a>>,
    pub(crate) header: Vec<String>,
}

impl From<Options> for Join<'_> {
    fn from(options: Options) -> Self {
        Self {
            options,
            inputs: Vec::new(),
            writer: None,
            progress: Arc::default(),
            hook: None,
            header: Vec::new(),
        }
    }
}

impl<'a> Join<'a> {
    /// Creates an inner join of two inputs. The rows come out in the order of `left`.
    pub fn new(left: impl Into<Input<'a>>, right: impl Into<Input<'a>>) -> Self {
        let left = left.into();
        let options = Options { left: Source::Path(left.name.clone()), ..Options::default() };
        Self { inputs: vec![Some(left)], ..options.into() }.then(right)
    }

    /// Joins the result with one more input. Later calls of [`on`](Self::on), [`as_of`](Self::as_of) and
    /// [`how`](Self::how) apply to that input.
    pub fn then(mut self, right: impl Into<Input<'a>>) -> Self {
        let right = right.into();
        self.options.rights.push(Right { source: Source::Path(right.name.clone()), ..Right::default() });
        self.inputs.resize_with(self.options.rights.len(), || None);
        self.inputs.push(Some(right));
        self
    }

    /// The keys: `id`, `rid=id` (left=right), `year,team`, `3=1` (positions) or `user.id`.
    pub fn on(self, keys: impl Into<String>) -> Self {
        self.configure_right(|right| right.on = Some(keys.into()))
    }

    /// Makes this an as-of join on the time columns `times`, such as `at` or `at=since` (left=right). A left row
    /// matches the right row with the latest time that is not after its own.
    pub fn as_of(self, times: impl Into<String>) -> Self {
        self.configure_right(|right| right.as_of = Some(times.into()))
    }

    /// The kind of join.
    pub fn how(self, how: How) -> Self {
        self.configure_right(|right| right.how = how)
    }

    /// The columns to write, such as `a,right.b,left.2 as c`.
    pub fn select(self, columns: impl Into<String>) -> Self {
        self.configure(|options| options.columns.select = Some(columns.into()))
    }

    /// Writes a file, or a directory of parts if the path ends with a separator. The output appears only if the
    /// whole join succeeds.
    pub fn output(mut self, path: impl Into<PathBuf>) -> Self {
        self.writer = None;
        self.configure(|options| options.output.destination = Destination::Path(path.into()))
    }

    /// Writes to a writer, and flushes it at the end. If the join fails, the writer may have received some rows.
    pub fn write_to(self, writer: impl Write + Send + 'a) -> Self {
        Self { writer: Some(Box::new(writer)), ..self }
    }

    /// Sets the output's format. The default comes from the output's extension, or else from the left input.
    pub fn to(self, format: Format) -> Self {
        self.configure(|options| options.output.format = Some(format))
    }

    /// The most bytes of memory that the join may use.
    pub fn memory(self, bytes: u64) -> Self {
        self.configure(|options| options.memory = Some(bytes))
    }

    /// Sets any other options.
    pub fn configure(mut self, change: impl FnOnce(&mut Options)) -> Self {
        change(&mut self.options);
        self
    }

    /// Sets any other options of the right input that was added last.
    pub fn configure_right(self, change: impl FnOnce(&mut Right)) -> Self {
        self.configure(|options| options.rights.last_mut().map_or((), change))
    }

    /// Calls `hook` from another thread ten times a second while the join runs.
    pub fn on_progress(self, hook: impl FnMut(&Progress) + Send + 'a) -> Self {
        Self { hook: Some(Box::new(hook)), ..self }
    }

    /// A handle through which any thread can watch or cancel the join.
    pub fn progress(&self) -> Arc<Progress> {
        self.progress.clone()
    }

    /// Runs the join to its end.
    pub fn run(self) -> Result<Report, Error> {
        self.drive(|options, progress| match &options.cluster {
            Some(cluster) => keyjoin_cluster::run(cluster, options, progress),
            None => keyjoin_engine::run_locally(options, progress),
        })
    }

    /// Says what the join would do: the formats found, the keys, the strategy and the output's columns.
    pub fn explain(self) -> Result<String, Error> {
        self.drive(|options, progress| match &options.cluster {
            Some(cluster) => keyjoin_cluster::explain(cluster, options, progress),
            None => keyjoin_engine::explain(options, progress),
        })
    }

    /// Calls `engine` on this thread, while other threads serve the readers, the writer and the progress hook.
    pub(crate) fn drive<T>(self, engine: impl FnOnce(&Options, &Progress) -> T) -> T {
        let Self { options, inputs, writer, progress, hook, .. } = self;
        let progress = &*progress;
        std::thread::scope(|scope| {
            // The other threads end when `options` and `_running` are dropped. So both must be dropped inside the
            // scope, which waits for those threads.
            let (mut options, (_running, ended)) = (options, channel::<()>());
            let rights = options.rights.iter_mut().map(|right| &mut right.source);
            for (source, input) in [&mut options.left].into_iter().chain(rights).zip(inputs) {
                if let Some(Input { name, reader: Some(reader) }) = input {
                    *source =
                        Source::Reader(Lent::new(name.to_string_lossy(), borrowed::reader(scope, reader)));
                }
            }
            if let Some(writer) = writer {
                let lent = Lent::new("the output", borrowed::writer(scope, writer));
                options.output.destination = Destination::Writer(lent);
            }
            if let Some(mut hook) = hook {
                scope.spawn(move || {
                    while ended.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                        hook(progress);
                    }
                });
            }
            engine(&options, progress)
        })
    }
}
