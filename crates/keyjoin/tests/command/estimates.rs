//! Key suggestions, and the rows that they and `--explain` expect.

use std::fmt::Write;

use crate::folder::Folder;

const AIRPORTS: [&str; 3] = ["EWR", "JFK", "LGA"];
const HOURS: usize = 4000;

/// The columns `year`, `day`, `hour` and `time_hour`.
fn time(hour: usize) -> String {
    format!("2013,{},{},day {} hour {}", hour / 24, hour % 24, hour / 24, hour % 24)
}

/// There are 60,000 flights, and one row of weather for each airport and hour. The weather is sorted by airport, so
/// its first rows show each hour only once.
fn flights_and_weather() -> Folder {
    let (mut flights, mut random) =
        (String::from("year,day,hour,time_hour,delay,origin\n"), fastrand::Rng::with_seed(1));
    for flight in 0..60_000 {
        let origin = random.choice(AIRPORTS).unwrap();
        writeln!(flights, "{},{},{origin}", time(flight * HOURS / 60_000), random.u8(..20)).unwrap();
    }
    let mut weather = String::from("origin,year,day,hour,time_hour,wind\n");
    for airport in AIRPORTS {
        (0..HOURS)
            .for_each(|hour| writeln!(weather, "{airport},{},{}", time(hour), random.u8(..40)).unwrap());
    }
    Folder::new().with("flights.csv", flights).with("weather.csv", weather)
}

/// The first number of rows in a text, as in "about 60,000 rows".
fn rows_in(text: &str) -> f64 {
    let before = text.split_once(" row").unwrap_or_else(|| panic!("{text}")).0;
    before.rsplit(' ').next().unwrap().replace(',', "").parse().unwrap_or_else(|_| panic!("{text}"))
}

fn explained_rows(folder: &Folder, args: &str) -> String {
    let output = folder.run(&format!("{args} --explain")).output();
    output.lines().find_map(|line| line.strip_prefix("rows ")).unwrap().to_owned()
}

fn assert_near(text: &str, rows: f64) {
    assert!((0.75..1.33).contains(&(rows_in(text) / rows)), "expected about {rows} rows: {text}");
}

#[test]
fn a_key_of_two_columns_is_suggested_first() {
    let folder = flights_and_weather();
    for memory in ["32M", "1G"] {
        let suggest = || folder.run(&format!("flights.csv weather.csv --memory {memory}"));
        let ended = suggest();
        ended.assert_failed(2, "--on is missing");
        // The larger limit has room for every row.
        assert_eq!(ended.stderr.contains("estimates"), memory == "32M");
        let best = ended.stderr.lines().nth(1).unwrap();
        assert!(best.starts_with("  --on time_hour,origin "), "{}", ended.stderr);
        assert_near(best, 60_000.0);
        assert!(!ended.stderr.contains("--on year "), "{}", ended.stderr);
        assert_eq!(suggest().stderr, ended.stderr);
    }
    let swapped = folder.run("weather.csv flights.csv").stderr;
    assert!(swapped.contains("--on origin,time_hour "), "{swapped}");
}

#[test]
fn explain_warns_of_a_key_that_multiplies_rows() {
    let folder = flights_and_weather();
    for (key, rows) in [("origin,time_hour", 60e3), ("time_hour", 180e3), ("year", 720e6)] {
        let args = format!("flights.csv weather.csv --on {key}");
        assert_eq!(rows_in(&explained_rows(&folder, &format!("{args} --memory 1G"))), rows);
        assert_near(&explained_rows(&folder, &format!("{args} --memory 32M")), rows);
    }
}

#[test]
fn explain_counts_the_rows_of_small_inputs_exactly() {
    let folder = Folder::new()
        .with("l.csv", "k,a\n1,a\n1,b\n2,c\n,d\n5,e\n")
        .with("r.csv", "k,b\n1,p\n1,q\n2,r\n3,s\n,t\n");
    for how in ["inner", "left", "right", "full", "semi", "anti", "left --keep first", "inner --keep last"] {
        let args = format!("l.csv r.csv --on k --how {how} --quiet");
        let rows = folder.run(&args).output().lines().count() - 1;
        assert_eq!(rows_in(&explained_rows(&folder, &args)), rows as f64, "{how}");
    }
}

#[test]
fn a_large_file_is_sampled_beyond_its_start() {
    // Only the last half of the file has the right's key, and the file is too large to be read whole.
    let padding = "x".repeat(1000);
    let rows: String = (0..80_000).map(|row| format!("{},{padding}\n", row / 40_000)).collect();
    let folder = Folder::new().with("l.csv", format!("k,text\n{rows}")).with("r.csv", "k,b\n1,p\n");
    let expected = explained_rows(&folder, "l.csv r.csv --on k");
    assert_near(&expected, 40_000.0);
    assert!(expected.contains("estimated"), "{expected}");
    // Each row matches itself, although both samples are taken at the same places.
    let rows: String = (0..80_000).map(|row| format!("{row},{padding}\n")).collect();
    let folder = folder.with("l.csv", format!("k,text\n{rows}"));
    assert_near(&explained_rows(&folder, "l.csv l.csv --on k"), 80_000.0);
}
