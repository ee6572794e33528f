//! Running `audit` and `trace`, and reading what they print.

use std::ffi::OsStr;

use serde_json::Value;

use crate::lab::Fabric;

pub struct Run {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

pub fn run(fabric: &Fabric, host: &str, args: &[impl AsRef<OsStr>]) -> Run {
    let mut command = fabric.ibvigil(host);
    let output = command.args(args).args(["--config.file", "/dev/null"]).output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    let code = output.status.code().unwrap_or_else(|| panic!("{}: {stderr}", output.status));
    Run { code, stdout, stderr }
}

/// The JSON report of a command that must exit with `code`.
#[track_caller]
pub fn report(fabric: &Fabric, host: &str, args: &[&str], code: i32) -> Value {
    let run = run(fabric, host, &[args, &["--format", "json"]].concat());
    assert_eq!(run.code, code, "{}{}", run.stdout, run.stderr);
    serde_json::from_str(&run.stdout).unwrap_or_else(|_| panic!("no JSON: {}", run.stderr))
}

#[track_caller]
pub fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("not a list: {value}"))
}

/// One text field of each item.
#[track_caller]
pub fn each<'a>(items: &'a Value, field: &str) -> Vec<&'a str> {
    list(items).iter().map(|item| item[field].as_str().unwrap()).collect()
}

/// `leaf02[5]`, or `leaf02` where no port is given.
pub fn label(port: &Value) -> String {
    let name = port["name"].as_str().unwrap();
    port["port"].as_u64().map_or(name.into(), |number| format!("{name}[{number}]"))
}

/// The culprits of the report's only finding of this name.
#[track_caller]
pub fn blamed(report: &Value, name: &str) -> Vec<String> {
    let found: Vec<_> = list(&report["findings"]).iter().filter(|it| it["name"] == name).collect();
    assert_eq!(found.len(), 1, "{name} in {report:#}");
    list(&found[0]["culprits"]).iter().map(label).collect()
}
