//! Folders that a case file cannot describe: those with links, Parquet files, or names that are not UTF-8.

use std::fs;
use std::os::unix::fs::symlink;

use crate::folder::Folder;

fn with_meters() -> Folder {
    Folder::new().with("meters.csv", "meter,site\nm1,roof\n")
}

#[test]
fn a_parquet_column_must_agree_with_its_folder_even_if_it_is_not_selected() {
    let folder = with_meters().with("rows.csv", "meter,y\nm1,1\nm1,1\n").with("t/y=1/_SUCCESS", "");
    folder.run("rows.csv meters.csv --on meter --how semi -o t/y=1/p.parquet").output();
    assert_eq!(
        folder.run("t meters.csv --on meter --to csv").output(),
        "meter,y,site\nm1,1,roof\nm1,1,roof\n"
    );
    fs::rename(folder.path("t/y=1"), folder.path("t/y=2")).unwrap();
    for options in ["--to csv", "--to csv --select site", "-o out.parquet"] {
        let ended = folder.run(&format!("t meters.csv --on meter {options}"));
        ended.assert_failed(1, "t/y=2/p.parquet: row 1: the column \"y\" holds \"1\"");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_partition_folder_whose_name_is_not_utf8() {
    use std::os::unix::ffi::OsStrExt;
    let folder = with_meters().with("t/x/p.csv", "meter\nm1\n");
    fs::rename(folder.path("t/x"), folder.path("t").join(std::ffi::OsStr::from_bytes(b"town=Malm\xf6")))
        .unwrap();
    folder.run("t meters.csv --on meter").assert_failed(1, "t/town=Malm");
}

#[test]
fn a_table_is_found_through_a_link_and_from_inside() {
    let folder = with_meters().with("t/_delta_log/0.json", "{}").with("t/y=1/p.csv", "meter\nm1\n");
    fs::create_dir(folder.path("links")).unwrap();
    symlink("../t/y=1", folder.path("links/latest")).unwrap();
    for input in ["links", "links/latest", "'links/*/*.csv'"] {
        folder.run(&format!("{input} meters.csv --on meter")).assert_failed(2, "Delta");
    }
    let mut inside = folder.command("'*.csv' ../../meters.csv --on meter");
    crate::folder::wait(inside.current_dir(folder.path("t/y=1")).spawn().unwrap()).assert_failed(2, "Delta");
}

#[test]
fn a_broken_link_matters_only_among_the_input_files() {
    let folder = with_meters().with("t/a/p.csv", "meter\nm1\n");
    symlink("nowhere", folder.path("t/a/broken")).unwrap();
    for glob in ["t/*/*.csv", "t/**/*.csv"] {
        assert_eq!(folder.run(&format!("'{glob}' meters.csv --on meter")).output(), "meter,site\nm1,roof\n");
    }
    folder.run("t meters.csv --on meter").assert_failed(1, "t/a/broken");
    fs::remove_file(folder.path("t/a/broken")).unwrap();
    symlink("..", folder.path("t/a/loop")).unwrap();
    folder.run("t meters.csv --on meter").assert_failed(1, "a loop of links");
}

#[test]
#[ignore = "needs unshare and user namespaces"]
fn a_folder_is_read_where_the_folders_above_may_not_be_entered() {
    use std::os::unix::fs::PermissionsExt;
    let folder = Folder::new().with("locked/here/t/p.csv", "meter\nm1\n");
    // In a user namespace of its own, even root is bound by permissions.
    let script = r#"cd locked/here && chmod 0 .. && exec unshare -U "$0" t t --on meter"#;
    let mut shell = std::process::Command::new("sh");
    let ended = shell
        .args(["-c", script, env!("CARGO_BIN_EXE_keyjoin")])
        .current_dir(folder.path(""))
        .output()
        .unwrap();
    fs::set_permissions(folder.path("locked"), fs::Permissions::from_mode(0o700)).unwrap();
    assert_eq!(String::from_utf8_lossy(&ended.stdout), "meter\nm1\n", "{ended:?}");
}
