//! What a cluster's coordinator and tasks do with files. With `KEYJOIN_TEST_URL`, these run in that directory on
//! HDFS or S3.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use keyjoin_storage::read::{Bundle, Bytes, Listing, Part};
use keyjoin_storage::write::{Output, PendingPart, SharedDirectory, Target, Workspace, commit_all};
use keyjoin_storage::{Result, StoreOptions, Stores};
use serde::Serialize;
use serde::de::DeserializeOwned;

struct Job {
    stores: Stores,
    home: PathBuf,
    folder: tempfile::TempDir,
}

/// As it arrives in another process.
fn sent<T: Serialize + DeserializeOwned>(value: &T) -> T {
    serde_json::from_str(&serde_json::to_string(value).unwrap()).unwrap()
}

fn written(target: &Target, bytes: &[u8]) -> Result<Output> {
    let mut output = Output::create(target)?;
    output.write(bytes)?;
    output.seal().map(|()| output)
}

fn text(part: &Part) -> Result<String> {
    let mut text = String::new();
    let read = part.open(&Arc::default())?.into_stream().read_to_string(&mut text);
    read.map(|_| text).map_err(|error| part.read_error(error))
}

impl Job {
    fn new() -> Self {
        let folder = tempfile::Builder::new().prefix("job").tempdir().unwrap();
        let remote = |url| Path::new(&url).join(folder.path().file_name().unwrap());
        let home = std::env::var_os("KEYJOIN_TEST_URL").map_or(folder.path().to_owned(), remote);
        Self { stores: Stores::new(StoreOptions::default()), home, folder }
    }

    fn task(&self) -> Stores {
        Stores::new(sent(&self.stores.options_for_tasks()))
    }

    fn put(&self, name: &str, bytes: &[u8]) -> Part {
        std::fs::create_dir_all(self.folder.path().join(name).parent().unwrap()).unwrap();
        let path = self.home.join(name);
        commit_all(vec![written(&Target::new(&path, false, &self.stores).unwrap(), bytes).unwrap()]).unwrap();
        Listing::new(&path, &self.stores).unwrap().parts.remove(0)
    }

    fn directory(&self, overwrite: bool) -> Result<SharedDirectory> {
        SharedDirectory::create(&Target::new(&self.home.join("a/out/"), overwrite, &self.stores)?)
    }

    fn attempt(&self, workspace: &Workspace, name: &str, text: &str) -> Result<PendingPart> {
        let target = sent(workspace).part(&self.task(), name)?;
        written(&target, text.as_bytes())?.hand_over().map(|part| sent(&part))
    }

    fn committed(&self) -> Vec<String> {
        assert_eq!(
            Listing::new(&self.home.join("a/out/_SUCCESS"), &self.stores).unwrap().parts[0].size(),
            Some(0)
        );
        let parts = Listing::new(&self.home, &self.stores).unwrap().parts;
        let shown =
            |part: &Part| format!("{} {}", part.path().file_name().unwrap().display(), text(part).unwrap());
        parts.iter().map(shown).collect()
    }

    fn assert_nothing_staged(&self) {
        for entry in walkdir::WalkDir::new(self.folder.path()) {
            assert!(!entry.unwrap().file_name().as_encoded_bytes().starts_with(b"."));
        }
    }
}

#[test]
fn only_the_chosen_attempts_are_committed() {
    let job = Job::new();
    let directory = job.directory(false).unwrap();
    let workspace = directory.workspace();
    let attempts =
        [("part-m-00000.csv", "loser"), ("part-m-00000.csv", "winner"), ("part-m-00001.csv", "only")];
    let mut parts = Vec::from(attempts.map(|(name, text)| job.attempt(&workspace, name, text).unwrap()));
    let straggler = written(&workspace.part(&job.task(), "part-m-00001.csv").unwrap(), b"slow").unwrap();
    let scratch = written(&workspace.scratch(&job.task(), "csv").unwrap(), b"aside").unwrap().keep().unwrap();
    assert_eq!(text(&sent(&scratch).part(&job.task()).unwrap()).unwrap(), "aside");
    assert!(Listing::new(&job.home, &job.stores).is_err(), "something shows before the commit");

    directory.commit(parts.split_off(1), Vec::new()).unwrap();
    drop(straggler.hand_over());
    assert!(job.attempt(&workspace, "part-m-00002.csv", "late").is_err());
    assert!(text(&scratch.part(&job.task()).unwrap()).is_err());
    assert_eq!(job.committed(), ["part-m-00000.csv winner", "part-m-00001.csv only"]);
    job.assert_nothing_staged();
}

#[test]
fn an_earlier_job_is_replaced_only_by_a_commit() {
    let job = Job::new();
    let run = |overwrite, names: &[&str], text| {
        let directory = job.directory(overwrite)?;
        let parts =
            names.iter().map(|name| job.attempt(&directory.workspace(), name, text).unwrap()).collect();
        directory.commit(parts, Vec::new())
    };
    run(false, &["part-m-00000", "part-m-00001"], "old").unwrap();
    assert!(run(false, &[], "new").unwrap_err().to_string().contains("--overwrite"));
    assert!(run(true, &["part-m-00000"; 2], "new").unwrap_err().to_string().contains("two parts"));
    assert_eq!(job.committed(), ["part-m-00000 old", "part-m-00001 old"]);

    run(true, &["part-m-00000", "part-r-00000"], "new").unwrap();
    assert_eq!(job.committed(), ["part-m-00000 new", "part-r-00000 new"]);
    job.assert_nothing_staged();
}

#[test]
fn one_process_writes_parts_in_turn() {
    let job = Job::new();
    let (target, name) =
        (Target::new(&job.home.join("a/out/"), false, &job.stores).unwrap(), |n| format!("part-m-{n:05}"));
    target.name_parts(name);
    let (mut output, long) = (Output::create(&target).unwrap(), "b".repeat(Target::UNNAMED_BYTES));
    output.write(b"a").unwrap();
    output.next_part().unwrap();
    ["b", &long].iter().try_for_each(|text| output.write(text.as_bytes())).unwrap();
    output.seal().unwrap();
    commit_all(vec![output]).unwrap();
    assert_eq!(job.committed(), ["part-m-00000 a".to_owned(), format!("part-m-00001 b{long}")]);
}

#[test]
fn a_pinned_part_is_one_version() {
    let job = Job::new();
    job.put("day=1/a.csv", b"first");
    let listed = Listing::new(&job.home, &job.stores).unwrap().parts.remove(0);
    let pinned = sent(&listed.pin().unwrap());
    let part = pinned.part(&job.task()).unwrap();
    assert_eq!((part.name(), part.partitions()), (listed.name(), listed.partitions()));
    assert_eq!((text(&part).unwrap(), &part.partitions()[0].name[..]), ("first".to_owned(), "day"));

    job.put("day=1/a.csv", b"and second");
    let error = text(&pinned.part(&job.task()).unwrap()).unwrap_err();
    assert!(error.to_string().contains("changed during the run"), "{error}");
}

#[test]
fn a_bundle_holds_files_and_pipes() {
    let job = Job::new();
    let pipe = Listing::of_reader("pipe", Box::new(&b"piped"[..])).parts.remove(0);
    assert!(pipe.pin().is_none());
    let (parts, file) =
        ([job.put("a.csv", b"stored"), job.put("b.csv", b""), pipe], job.folder.path().join("bundle"));
    let bundle = sent(&Bundle::write(&parts, &file).unwrap());
    let shipped = bundle.parts(&file).unwrap();
    assert!(shipped.iter().map(Part::name).eq(parts.iter().map(Part::name)));
    assert_eq!(shipped.iter().map(|part| text(part).unwrap()).collect::<Vec<_>>(), ["stored", "", "piped"]);

    std::fs::write(&file, "cut").unwrap();
    assert!(bundle.parts(&file).is_err());
}

#[test]
fn any_range_of_any_slice_can_be_read_from_several_threads() {
    let (job, mut random) = (Job::new(), fastrand::Rng::with_seed(1));
    let mut bytes = vec![0; 12 << 20];
    random.fill(&mut bytes);
    let Bytes::Ranged(whole) = job.put("random", &bytes).peek().unwrap() else { panic!("a file has ranges") };
    let check = |mut random: fastrand::Rng| {
        for _ in 0..20 {
            let start = random.usize(..bytes.len());
            let expected = &bytes[start..random.usize(start..=bytes.len())];
            let (slice, mut offset) = (whole.slice(start as u64..(start + expected.len()) as u64), 0);
            for _ in 0..random.usize(1..8) {
                let most = 1 << random.u32(..21);
                let mut read = vec![0; random.usize(..=most).min(expected.len() - offset)];
                slice.read_at(offset as u64, &mut read).unwrap();
                assert!(read == expected[offset..][..read.len()]);
                offset += read.len();
            }
        }
    };
    std::thread::scope(|scope| {
        (0..3).map(|_| random.fork()).for_each(|random| _ = scope.spawn(|| check(random)))
    });
}
