//! The jobs under `examples/`.

use crate::folder::{Folder, MODES};

fn example(name: &str) -> Folder {
    let source = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples").join(name);
    source.read_dir().unwrap().map(Result::unwrap).fold(Folder::new(), |folder, file| {
        folder.with(&format!("{name}/{}", file.file_name().display()), std::fs::read(file.path()).unwrap())
    })
}

const USERS_WITH_ROLES: &str = "\
1,林晓,店主,320.50
2,陈默,买家,1800
3,黄莺,站长,76.125
4,吴桐,买家,0
5,郑远,店主,9500.10
6,何雨,买家,42
7,许诺,站长,615.8
";

const STUDENTS_WITH_SCHOOLS: &str = r#"{"student_id":1,"student_name":"高原","school_id":2,"school_name":"明德中学","school_address":"长沙"}
{"student_id":2,"student_name":"苏晴","school_id":1,"school_name":"青山中学","school_address":"杭州"}
{"student_id":3,"student_name":"唐宁","school_id":2,"school_name":"明德中学","school_address":"长沙"}
{"student_id":4,"student_name":"白露","school_id":3,"school_name":"海滨中学","school_address":"厦门"}
{"student_id":5,"student_name":"江帆","school_id":2,"school_name":"明德中学","school_address":"长沙"}
{"student_id":6,"student_name":"叶青","school_id":1,"school_name":"青山中学","school_address":"杭州"}
"#;

#[test]
fn roles_puts_each_name_in_place_of_its_id() {
    for mode in MODES {
        let ended =
            example("roles").run(&format!("roles/user.csv roles/role.csv --on 3=1 --replace 3=2 {mode}"));
        assert_eq!(ended.output(), USERS_WITH_ROLES);
    }
}

#[test]
fn roles_runs_reduce_side_from_one_directory() {
    let folder = example("roles");
    folder.run("roles --right-files 'role*' --on 3=1 --replace 3=2 --strategy reduce-side -o out/").output();
    assert_eq!(folder.list("out"), ["_SUCCESS", "part-r-00000.csv"]);
    assert_eq!(folder.read("out/part-r-00000.csv"), USERS_WITH_ROLES);
}

#[test]
fn schools_keeps_every_student() {
    for (mode, part) in
        MODES.into_iter().zip(["part-m-00000.jsonl", "part-m-00000.jsonl", "part-r-00000.jsonl"])
    {
        let folder = example("schools");
        folder.run(&format!("schools --right-files 'school*' --on school_id -o out/ {mode}")).output();
        assert_eq!(folder.list("out"), ["_SUCCESS", part]);
        assert_eq!(folder.read("out/_SUCCESS"), "");
        assert_eq!(folder.read(&format!("out/{part}")), STUDENTS_WITH_SCHOOLS);
    }
}
