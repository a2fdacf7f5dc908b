//! Outputs that are not plain new files.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt, symlink};
use std::process::Stdio;

use crate::scene::{PLACES, Place, SPILLING, Scene, Tree};
use crate::support::{Ended, Running, system};

const ROWS: usize = 1000;

fn run_to(scene: &Scene, output: &str) -> Ended {
    Ended::of(&mut scene.command(&[], &format!("{SPILLING} -o {output}")))
}

fn set_mode(scene: &Scene, path: &str, mode: u32) {
    fs::set_permissions(scene.path(path), Permissions::from_mode(mode)).unwrap();
}

fn mode(scene: &Scene, path: &str) -> u32 {
    scene.path(path).metadata().unwrap().mode() & 0o7777
}

#[test]
fn a_symlink_stays_and_what_it_leads_to_is_replaced() {
    for place in PLACES {
        let scene = Scene::new(place, ROWS);
        symlink(place.path(), scene.path("link")).unwrap();
        let output = if place == Place::File { "link" } else { "link/ --overwrite" };
        for before in [place.earlier(), Tree::default()] {
            scene.put(&before);
            scene.assert_committed(&run_to(&scene, output));
            assert!(scene.path("link").is_symlink());
        }
    }
}

#[test]
fn a_failed_run_through_a_symlink_changes_nothing() {
    for place in PLACES {
        let scene = Scene::new(place, ROWS);
        symlink(place.path(), scene.path("link")).unwrap();
        fs::write(scene.path("left.csv"), scene.read("left.csv") + "1,2,3\n").unwrap();
        scene.assert_harmless(&run_to(&scene, "link --overwrite"), 1, &["left.csv:1002"]);
    }
}

#[test]
fn a_loop_of_symlinks_is_an_error() {
    let scene = Scene::new(Place::File, ROWS);
    symlink("link", scene.path("link")).unwrap();
    scene.assert_harmless(&run_to(&scene, "link"), 1, &["link", "symbolic links"]);
}

#[test]
fn a_fifo_is_written_to_and_stays() {
    let scene = Scene::new(Place::File, ROWS);
    let fifo = scene.path("fifo");
    system::make_fifo(&fifo);
    let reader = std::thread::spawn(move || fs::read_to_string(fifo).unwrap());
    run_to(&scene, "fifo").assert_success();
    assert!(scene.path("fifo").metadata().unwrap().file_type().is_fifo());
    assert!(reader.join().unwrap() == scene.joined);
    assert_eq!(scene.tree(), scene.place.earlier());
}

#[test]
fn dev_null_is_written_to_and_stays() {
    let scene = Scene::new(Place::File, ROWS);
    run_to(&scene, "/dev/null --rejects /dev/null --report report.json").assert_success();
    assert!(fs::metadata("/dev/null").unwrap().file_type().is_char_device());
    assert!(scene.read("report.json").contains("\"rows_out\": 1001"));
    assert_eq!(scene.tree(), scene.place.earlier());
}

#[test]
fn dev_stdout_is_whatever_standard_output_is() {
    let scene = Scene::new(Place::File, ROWS);
    let command = || scene.command(&[], &format!("{SPILLING} -o /dev/stdout"));
    let mut running = Running::start(command().stdout(Stdio::piped()));
    assert!(std::io::read_to_string(running.stdout()).unwrap() == scene.joined);
    running.finish().assert_success();

    let appended = File::options().append(true).open(scene.path(scene.place.path())).unwrap();
    Ended::of(command().stdout(appended)).assert_success();
    assert_eq!(scene.tree(), scene.place.holding(&format!("earlier\n{}", scene.joined)));
}

#[test]
fn an_input_by_another_name_is_refused() {
    let scene = Scene::new(Place::File, ROWS);
    let inputs = || [scene.read("left.csv"), scene.read("right.csv")];
    let before = inputs();
    symlink("left.csv", scene.path("soft.csv")).unwrap();
    symlink(".", scene.path("here")).unwrap();
    fs::hard_link(scene.path("right.csv"), scene.path("hard.csv")).unwrap();
    for name in ["left.csv", "out/../right.csv", "soft.csv", "hard.csv", "here/left.csv"] {
        for option in ["", "out/joined.csv --report", "out/joined.csv --rejects"] {
            scene.assert_harmless(&run_to(&scene, &format!("{option} {name}")), 2, &[name, "an input"]);
        }
    }
    let appended = File::options().append(true).open(scene.path("left.csv")).unwrap();
    scene.assert_harmless(&Ended::of(scene.command(&[], SPILLING).stdout(appended)), 2, &["an input"]);
    let mut redirected = scene.command(&[], "- right.csv --on k -o left.csv");
    redirected.stdin(File::open(scene.path("left.csv")).unwrap());
    scene.assert_harmless(&Ended::of(&mut redirected), 2, &["an input"]);
    assert!(inputs() == before);
}

#[test]
fn a_directory_that_holds_or_lies_in_an_input_is_refused() {
    let scene = Scene::new(Place::Directory, ROWS);
    symlink(scene.place.rows_path(), scene.path("part.csv")).unwrap();
    for left in ["out/joined", "out", "part.csv", "out/joined/part-*"] {
        let ended = Ended::of(&mut scene.replacing(&[], &format!("{left} right.csv --on 1")));
        scene.assert_harmless(&ended, 2, &["out/joined/", "an input"]);
    }
}

#[test]
fn two_outputs_in_one_place_are_refused() {
    for place in PLACES {
        let scene = Scene::new(place, ROWS);
        symlink(place.rows_path(), scene.path("link")).unwrap();
        let ended = Ended::of(&mut scene.replacing(&[], &format!("{SPILLING} --report link")));
        scene.assert_harmless(&ended, 2, &["another output"]);
    }
}

#[test]
fn another_hard_link_keeps_the_earlier_output() {
    for place in PLACES {
        let scene = Scene::new(place, ROWS);
        fs::hard_link(scene.path(place.rows_path()), scene.path("backup")).unwrap();
        scene.assert_committed(&Ended::of(&mut scene.replacing(&[], SPILLING)));
        assert_eq!(scene.read("backup"), "earlier\n");
    }
}

#[test]
fn a_replaced_output_keeps_its_permissions() {
    for (place, wanted) in PLACES.into_iter().flat_map(|place| [(place, 0o600), (place, 0o664)]) {
        let scene = Scene::new(place, ROWS);
        let files = place.earlier().0.into_keys().filter(|path| !path.ends_with('/'));
        files.for_each(|path| set_mode(&scene, &path, wanted));
        if place == Place::Directory {
            set_mode(&scene, place.path(), 0o710);
        }
        scene.assert_committed(&Ended::of(&mut scene.replacing(&[], SPILLING)));
        assert_eq!(mode(&scene, place.rows_path()), wanted);
        assert_eq!(mode(&scene, place.path()), if place == Place::File { wanted } else { 0o710 });
    }
}

#[test]
fn a_new_output_obeys_the_umask() {
    for place in PLACES {
        let scene = Scene::new(place, ROWS);
        scene.put(&Tree::default());
        let masked = ["sh", "-c", r#"umask 027; exec "$@""#, "sh"];
        scene.assert_committed(&Ended::of(&mut scene.replacing(&masked, SPILLING)));
        assert_eq!(mode(&scene, place.rows_path()), 0o640);
        assert_eq!(mode(&scene, place.path()), if place == Place::File { 0o640 } else { 0o750 });
    }
}

#[test]
#[ignore = "needs unshare and user namespaces"]
fn what_may_not_be_written_is_left_alone() {
    let cases = [
        (Place::File, "out/joined.csv"),
        (Place::File, "out"),
        (Place::File, "spill"),
        (Place::Directory, "out/joined/"),
        (Place::Directory, "spill"),
    ];
    for (place, path) in cases {
        let scene = Scene::new(place, ROWS);
        set_mode(&scene, path, 0o555);
        // In a user namespace of its own, even root is bound by permissions.
        let ended = Ended::of(&mut scene.replacing(&["unshare", "-U"], SPILLING));
        set_mode(&scene, path, 0o755);
        scene.assert_harmless(&ended, 1, &[path, "Permission denied"]);
    }
}
