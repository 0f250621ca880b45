//! The instructions in a call depend neither on how many ops exist nor on who declared this one.

use std::process::Command;

const LEAN: &str = env!("CARGO_BIN_EXE_lean");
const CROWDED: &str = env!("CARGO_BIN_EXE_crowded");

/// The instructions per call, and the number of ops in the program.
fn count(program: &str, call: &str) -> (u64, usize) {
    let output = Command::new("valgrind")
        .args(["--tool=callgrind", "--callgrind-out-file=/dev/null", "--toggle-collect=*counted_calls*"])
        .args([program, call])
        .output()
        .expect("valgrind is installed");
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(output.status.success(), "{stderr}");
    let collected = stderr.lines().find_map(|line| line.split_once("Collected :")).unwrap().1;
    let per_call = collected.trim().parse::<u64>().unwrap() / calls::CALLS;
    println!("{call}: {per_call} instructions per call, with {} ops linked", stdout.trim());
    assert!(per_call > 0);
    (per_call, stdout.trim().parse().unwrap())
}

#[test]
#[ignore = "needs valgrind and --release"]
fn more_ops_cost_no_instruction() {
    for call in ["standard", "user", "rowwise"] {
        let ((lean, few), (crowded, many)) = (count(LEAN, call), count(CROWDED, call));
        assert_eq!((crowded, many), (lean, few + 2000));
    }
}

#[test]
#[ignore = "needs valgrind and --release"]
fn a_users_op_costs_what_a_standard_one_does() {
    let (standard, user) = (count(LEAN, "standard").0, count(LEAN, "user").0);
    assert!(standard.abs_diff(user) * 20 <= standard);
}
