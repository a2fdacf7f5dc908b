//! Mappers and reducers, and the two examples of them.

#[expect(dead_code, reason = "its main is for users")]
#[path = "../../../examples/roles_mapper.rs"]
mod roles_mapper;
#[expect(dead_code, reason = "its main is for users")]
#[path = "../../../examples/schools_reducer.rs"]
mod schools_reducer;

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use keyjoin::{Error, Format, How, Input, Join, Options, Rows, Strategy};

fn example(path: &str) -> String {
    format!("{}/../../examples/{path}", env!("CARGO_MANIFEST_DIR"))
}

fn written_by(job: impl FnOnce(&str)) -> String {
    let folder = tempfile::tempdir().unwrap();
    let output = folder.path().join("out");
    job(output.to_str().unwrap());
    fs::read_to_string(output).unwrap()
}

#[test]
fn the_roles_example_names_each_role() {
    let rows = written_by(|out| {
        drop(roles_mapper::name_roles(&example("roles/user.csv"), &example("roles/role.csv"), out).unwrap())
    });
    assert!(rows.starts_with("id,name,role,balance\n1,林晓,店主,320.50\n2,陈默,买家,1800\n"), "{rows}");
    assert_eq!(rows.lines().count(), 8);
}

#[test]
fn the_schools_example_nests_the_students() {
    let (schools, students) = (example("schools/schools.jsonl"), example("schools/students.jsonl"));
    let rows = written_by(|out| drop(schools_reducer::nest_students(&schools, &students, out).unwrap()));
    let nested = |line| {
        let row: serde_json::Value = serde_json::from_str(line).unwrap();
        let ids =
            row["students"].as_array().unwrap().iter().map(|student| student["student_id"].as_u64().unwrap());
        (row["school"]["school_id"].as_u64().unwrap(), ids.collect())
    };
    let nested: BTreeMap<u64, Vec<u64>> =
        rows.lines().map(nested).filter(|(_, ids): &(_, Vec<_>)| !ids.is_empty()).collect();
    assert_eq!(nested, [(1, vec![2, 6]), (2, vec![1, 3, 5]), (3, vec![4])].into());
}

/// Rows of a key and a number. One key has a third of them, and some have none.
fn table(seed: u64, rows: usize) -> Vec<(String, usize)> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut key = || match rng.u8(..30) {
        0 => String::new(),
        1..10 => "hot".to_owned(),
        _ => format!("k{}", rng.usize(..300)),
    };
    (0..rows).map(|number| (key(), number)).collect()
}

fn join_of<'a>(left: &[(String, usize)], right: &[(String, usize)], table_bytes: Option<usize>) -> Join<'a> {
    let input = |name: &str, rows: &[(String, usize)]| {
        let text = rows
            .iter()
            .fold("key,number\n".to_owned(), |text, (key, number)| text + &format!("{key},{number}\n"));
        Input::reader(name, std::io::Cursor::new(text))
    };
    let overrides = |options: &mut Options| {
        (options.overrides.table_bytes, options.overrides.chunk_bytes) =
            (table_bytes, table_bytes.map(|_| 50));
        options.threads = Some(3);
    };
    Join::new(input("left.csv", left), input("right.csv", right)).on("key").configure(overrides)
}

fn numbers(rows: Rows) -> String {
    rows.map(|row| row[1].to_owned()).collect::<Vec<_>>().join(" ")
}

fn numbers_with(key: &str, rows: &[(String, usize)]) -> String {
    let with_key = rows.iter().filter(|(own, _)| own == key && !key.is_empty());
    with_key.map(|(_, number)| number.to_string()).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_mapper_sees_each_left_row_in_order_under_both_strategies() {
    let (left, right) = (table(1, 400), table(2, 900));
    let expected: String =
        left.iter().map(|(key, number)| format!("{number},{}\n", numbers_with(key, &right))).collect();
    for (table_bytes, strategy) in [(None, Strategy::MapSide), (Some(2000), Strategy::ReduceSide)] {
        let mut rows = Vec::new();
        let join = join_of(&left, &right, table_bytes).write_to(&mut rows);
        let report = join
            .map(|row, matches, out| Ok(out.row([row.get("number").unwrap(), &numbers(matches)])?))
            .unwrap();
        assert_eq!(String::from_utf8(rows).unwrap(), expected);
        assert_eq!((report.strategy, report.rows_out, &report.warnings[..]), (strategy, 400, &[][..]));
    }
}

#[test]
fn a_reducer_sees_each_key_once_with_its_rows_in_order() {
    let (left, right) = (table(3, 700), table(4, 900));
    let line = |(side, (key, number)): (usize, &(String, usize))| match (key.is_empty(), side) {
        (false, _) => format!("{key},{},{}", numbers_with(key, &left), numbers_with(key, &right)),
        (true, 0) => format!(",{number},"),
        (true, _) => format!(",,{number}"),
    };
    let expected: std::collections::BTreeSet<_> =
        left.iter().map(|row| (0, row)).chain(right.iter().map(|row| (1, row))).map(line).collect();
    let plain = join_of(&left, &right, None).write_to(std::io::sink()).run().unwrap();
    for table_bytes in [None, Some(2000)] {
        let mut rows = Vec::new();
        let join = join_of(&left, &right, table_bytes).write_to(&mut rows);
        // Written piecemeal, a long row is handed on before it ends.
        let report = join
            .reduce(|key, left, right, out| {
                Ok(write!(out, "{},{},{}", key.parts().concat(), numbers(left), numbers(right))?)
            })
            .unwrap();
        let mut lines: Vec<&str> = str::from_utf8(&rows).unwrap().lines().collect();
        lines.sort_unstable();
        assert!(lines.iter().eq(&expected));
        assert_eq!(
            (report.left.matched, report.left.empty_keys, &report.right),
            (plain.left.matched, plain.left.empty_keys, &plain.right)
        );
    }
}

#[test]
fn a_long_row_stays_in_one_part() {
    let folder = tempfile::tempdir().unwrap();
    let join = join_of(&table(5, 900), &table(6, 10), Some(2000))
        .output(folder.path())
        .configure(|options| options.overrides.part_bytes = Some(100));
    join.reduce(|_, mut left, _, out| Ok(left.try_for_each(|row| write!(out, "<{row}>"))?)).unwrap();
    let parts: Vec<String> = fs::read_dir(&folder)
        .unwrap()
        .map(|part| fs::read_to_string(part.unwrap().path()).unwrap())
        .collect();
    assert!(
        parts.len() > 3
            && parts.iter().all(|part| part.is_empty() || (part.starts_with('<') && part.ends_with(">\n")))
    );
}

#[test]
fn cells_are_values_and_rows_keep_their_types() {
    let late = format!(
        "{}{{\"id\":1,\"late\":null,\"tags\":[1, 2],\"say\":\"a \\\"b\\\"\"}}\n",
        "{\"id\":0}\n".repeat(9000)
    );
    let (calls, mut rows) = (AtomicU64::new(0), Vec::new());
    let join = Join::new(
        Input::reader("left.jsonl", late.as_bytes()),
        Input::reader("right.csv", "id,n\n1,\"0,7\"\n".as_bytes()),
    );
    let report = join.on("id").write_to(&mut rows).map(|row, mut matches, out| {
        calls.fetch_add(1, Relaxed);
        let Some(found) = matches.next() else { return Ok(()) };
        assert_eq!(row.cells().collect::<Vec<_>>(), [Some("1"), None, Some("[1, 2]"), Some("a \"b\"")]);
        Ok(write!(out, "[{row},{found}]")?)
    });
    assert_eq!((report.unwrap().rows_out, calls.into_inner()), (1, 9001));
    assert_eq!(
        str::from_utf8(&rows).unwrap(),
        format!("[{},{{\"id\":\"1\",\"n\":\"0,7\"}}]\n", late.lines().last().unwrap())
    );
}

#[test]
fn a_closures_error_comes_back_and_commits_nothing() {
    let (folder, rows) = (tempfile::tempdir().unwrap(), table(7, 50));
    let join = || join_of(&rows, &rows, None).output(folder.path().join("out.csv"));
    for ended in [
        join().map(|row, _, _| Ok(row[0].parse::<u8>().map(|_| ())?)),
        join().reduce(|_, _, _, _| Ok("x".parse::<u8>().map(|_| ())?)),
    ] {
        assert!(matches!(ended, Err(Error::Custom(error)) if error.is::<std::num::ParseIntError>()));
    }
    for refused in [join().how(How::Anti), join().select("key"), join().to(Format::Parquet)] {
        assert!(matches!(refused.map(|_, _, _| Ok(())), Err(Error::Usage(_))));
    }
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
}

#[test]
fn a_closure_cannot_write_record_batches() {
    #[derive(Debug)]
    struct Ignored;
    impl keyjoin::BatchConsumer for Ignored {
        fn start(&self, _: keyjoin::SchemaRef) -> Result<(), Error> {
            Ok(())
        }
        fn take(&self, _: keyjoin::RecordBatch) -> Result<(), Error> {
            Ok(())
        }
    }
    let (rows, batches) = (table(7, 50), keyjoin::Destination::Batches(std::sync::Arc::new(Ignored)));
    let join = join_of(&rows, &rows, None).configure(|options| options.output.destination = batches);
    assert!(
        matches!(join.map(|_, _, _| Ok(())), Err(Error::Usage(message)) if message.contains("record batches"))
    );
}

#[test]
fn a_reducer_gets_a_long_key_whole() {
    let key = "键".repeat(2000);
    let (left, right) = (format!("k,a\n{key},1\n{key}x,2\n"), format!("k,b\n{key},3\n"));
    let seen = std::sync::Mutex::new(BTreeMap::new());
    Join::new(Input::reader("l.csv", left.as_bytes()), Input::reader("r.csv", right.as_bytes()))
        .on("k")
        .write_to(Vec::new())
        .reduce(|key, left, right, _| {
            seen.lock().unwrap().insert(key.parts().concat(), (left.count(), right.count()));
            Ok(())
        })
        .unwrap();
    assert_eq!(seen.into_inner().unwrap(), BTreeMap::from([(format!("{key}x"), (1, 0)), (key, (1, 1))]));
}
