//! The packaged configuration file is the reference for every key.

use ibvigil::config::Config;
use toml::{Table, Value};

const FILE: &str = include_str!("../../packaging/ibvigil.toml");

fn uncommented(wanted: impl Fn(&str) -> bool) -> Table {
    let lines = FILE.lines().filter(|line| wanted(line));
    let text: Vec<_> = lines.map(|line| line.strip_prefix('#').unwrap_or(line)).collect();
    text.join("\n").parse().unwrap()
}

/// Each value under its dotted key.
fn flatten(prefix: &str, table: &Table) -> Vec<String> {
    let entry = |(key, value): (&String, &Value)| match value {
        Value::Table(inner) => flatten(&format!("{prefix}{key}."), inner),
        value => vec![format!("{prefix}{key} = {value}")],
    };
    table.iter().flat_map(entry).collect()
}

/// The keys that the schema has and `table` lacks. A refusal lists them, unset ones included.
fn missing_keys(prefix: &str, table: &Table) -> Vec<String> {
    let refusal = Config::parse(&format!("{prefix}no_such_key = 0")).unwrap_err().to_string();
    let choices = refusal.split_once("`no_such_key`, expected").map_or("", |it| it.1);
    let keys = choices.split('`').skip(1).step_by(2).map(|alias| alias.replace('-', "_"));
    let here = keys.filter(|key| !table.contains_key(key)).map(|key| format!("{prefix}{key}"));
    let tables = table.iter().filter_map(|(key, value)| Some((key, value.as_table()?)));
    let below = tables.flat_map(|(key, inner)| missing_keys(&format!("{prefix}{key}."), inner));
    here.chain(below).collect()
}

#[test]
fn it_changes_nothing_and_shows_the_true_defaults() {
    assert_eq!(Config::parse(FILE).unwrap(), Config::default());
    let shown = flatten("", &uncommented(|line| !line.ends_with("# example")));
    let defaults = flatten("", &Table::try_from(Config::default()).unwrap());
    let in_one_only = |it: &&String| shown.contains(it) != defaults.contains(it);
    let differences: Vec<_> = shown.iter().chain(&defaults).filter(in_one_only).collect();
    assert!(differences.is_empty(), "update packaging/ibvigil.toml: {differences:#?}");
}

#[test]
fn it_covers_every_key_with_a_valid_value() {
    let everything = uncommented(|_| true);
    Config::parse(&everything.to_string()).unwrap();
    assert_eq!(missing_keys("", &everything), [""; 0], "add these to packaging/ibvigil.toml");
    assert!(missing_keys("web.", &Table::new()).contains(&"web.key_file".to_owned()));
}
