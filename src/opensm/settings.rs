//! The settings of a running OpenSM that limit what can be seen of it.

use super::scan;

/// The short options that take a value, from OpenSM's `getopt` string.
const TAKES_A_VALUE: &str = "FciwOfdDglLstaumXRMUSPYZpnqkCGH";

#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub log_file: String,
    pub log_flags: u8,
    pub force_log_flush: bool,
    pub console: bool,
    pub sweep_interval: u32,
}

impl Settings {
    /// The file that `arguments` name.
    pub fn file(arguments: &[String]) -> Option<&str> {
        options(arguments)
            .into_iter()
            .find(|(name, _)| matches!(*name, "F" | "config"))
            .map(|it| it.1)
    }

    /// Upstream's defaults, then the file, then the command line.
    pub fn new(file: &str, arguments: &[String]) -> Self {
        let mut settings = Self {
            log_file: "/var/log/opensm.log".into(),
            log_flags: 0x03,
            force_log_flush: false,
            console: false,
            sweep_interval: 10,
        };
        let keys = file.lines().filter_map(|line| line.trim().split_once(char::is_whitespace));
        for (name, value) in keys.chain(options(arguments)) {
            let value = value.split(" #").next().unwrap_or_default().trim().trim_matches('"');
            match name {
                "log_file" | "f" => settings.log_file = value.into(),
                "log_flags" | "D" => {
                    settings.log_flags = scan::number(value).unwrap_or(settings.log_flags)
                }
                "force_log_flush" => settings.force_log_flush = value == "TRUE",
                "d" | "debug" => settings.force_log_flush |= value == "2",
                "v" | "verbose" => settings.log_flags = settings.log_flags << 1 | 1,
                "V" => (settings.log_flags, settings.force_log_flush) = (0xff, true),
                "console" | "q" => settings.console = matches!(value, "loopback" | "socket"),
                "sweep_interval" | "sweep" | "s" => {
                    settings.sweep_interval =
                        scan::number(value).unwrap_or(settings.sweep_interval);
                }
                _ => {}
            }
        }
        settings
    }
}

/// Each option with what follows it, which is its value if it takes one.
fn options(arguments: &[String]) -> Vec<(&str, &str)> {
    let mut options = Vec::new();
    for (index, argument) in arguments.iter().enumerate().filter(|(_, it)| it.is_ascii()) {
        let next = arguments.get(index + 1).map_or("", String::as_str);
        if let Some(long) = argument.strip_prefix("--") {
            options.push(long.split_once('=').unwrap_or((long, next)));
        } else if let Some(mut letters) = argument.strip_prefix('-') {
            while let Some((letter, rest)) = letters.split_at_checked(1) {
                options.push((letter, if rest.is_empty() { next } else { rest }));
                letters = if TAKES_A_VALUE.contains(letter) { "" } else { rest };
            }
        }
    }
    options
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_command_line_wins_over_the_file() {
        let arguments =
            ["opensm", "-Bvd2", "--config=/etc/a.conf", "-f", "/log/b"].map(String::from);
        assert_eq!(Settings::file(&arguments), Some("/etc/a.conf"));
        let file = "# log_flags 0xff\nlog_file /log/a\nconsole loopback\nsweep_interval 30\n";
        let expected = Settings {
            log_file: "/log/b".into(),
            log_flags: 0x07,
            force_log_flush: true,
            console: true,
            sweep_interval: 30,
        };
        assert_eq!(Settings::new(file, &arguments), expected);
    }
}
