//! Tampers with a run's system calls. strace counts them for each thread and for each kind of call.

use std::fs;

use crate::scene::Scene;

const LOG: &str = "strace.log";

/// The wrapper that applies each `CALLS:ACTION`, and logs those calls with the paths of their descriptors.
pub fn injecting(injections: &[&str]) -> String {
    let calls: Vec<&str> = injections.iter().map(|injection| injection.split(':').next().unwrap()).collect();
    let injections: String = injections.iter().map(|injection| format!(" -e inject={injection}")).collect();
    // Asking for a status keeps each call on one line when threads overlap.
    format!(
        "strace -f --quiet=all -y -s 0 -o {LOG} -e status=!detached -e trace={}{injections}",
        calls.join(",")
    )
}

pub fn words(wrapper: &str) -> Vec<&str> {
    wrapper.split(' ').collect()
}

pub fn log(scene: &Scene) -> String {
    fs::read_to_string(scene.path(LOG)).unwrap_or_default()
}

pub fn clear_log(scene: &Scene) {
    fs::write(scene.path(LOG), "").unwrap();
}

/// The calls that were made to fail.
pub fn injected(scene: &Scene) -> Vec<String> {
    log(scene).lines().filter(|line| line.contains("(INJECTED)")).map(str::to_owned).collect()
}
