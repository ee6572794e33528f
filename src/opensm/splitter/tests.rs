use super::*;

fn split(wrapping: Wrapping, text: &str) -> (Vec<String>, u64) {
    let mut splitter = Splitter::new(wrapping);
    let mut records = Vec::new();
    let mut sink = |record: &Record<'_>| records.push(record.excerpt().to_string());
    splitter.push(text.as_bytes(), &mut sink);
    splitter.finish(&mut sink);
    (records, splitter.take_skipped().0)
}

#[test]
fn every_spelling_of_a_header_starts_a_record() {
    for line in [
        "Apr 02 08:00:01 000100 [CE4D4740] 0x02 -> SUBNET UP\r\n",
        "\u{feff}opensm.log:17:APR  2 08:00:01 000100 [4740] 0x02 → SUBNET\u{a0}UP",
        "> > Apr 02 08:00:01\n> > 000100 [CE4D4740]\n> > 0x02 -&gt; SUBNET UP\n",
        "Apr 02 08:00:01 000100 [CE4D4740] 0x02 -> SUBNET\rUP\r",
        "\x1b[32m\x1b[K17\x1b[m:Apr 02 08:00:01 000100 [4740] 0x02 -> \x1b[1mSUBNET\x1b[m UP\n",
        "Wed Apr 02 08:00:01 2025 000100 [CE4D4740] 0x02 -> SUBNET UP\n",
        "Apr  2 08:00:01 sm01 OpenSM[812]: SUBNET UP#012\n",
        "2025-04-02T08:00:01.000100+02:00 sm01 OpenSM[812]: SUBNET UP\n",
        "Wed 2025-04-02 08:00:01 CEST sm01 opensm[812]: SUBNET UP\n",
        "Apr 02 08:00:01 sm01 opensm[8]: Apr 02 08:00:01 000100 [4740] 0x02 -> SUBNET UP\n",
    ] {
        let expected = (vec!["Apr 02 08:00:01 SUBNET UP".to_owned()], 0);
        assert_eq!(split(Wrapping::Possible, line), expected, "{line}");
    }
}

/// A byte at a time, no record takes the short way.
#[test]
fn plain_records_come_out_the_same_by_the_short_way() {
    let plain = "Apr 02 08:00:01 000100 [CE4D4740] 0x02 -> SUBNET UP\n";
    let lines = [
        plain,
        "Apr 02 08:00:02 000200 [0000ab12] 0x80 ->  Exiting SM \n",
        "Apr 02 08:00:03 000300 [CE4D4740] 0x01 ->\n",
        "Apr 02 08:00:04 000400 [CE4D4740] 0x01 -> range [9, 9]\r\n",
        "Apr 02 08:00:05 000500 [CE4D4740] 0x01 -> cut Apr 02 08:00:06 000600 [1] 0x02 -> next\n",
        "Apr 02 08:00:99 000700 [CE4D4740] 0x02 -> no time\n",
        "Apr 02 08:00:08 000800 [CE4D474G] 0x02 -> no thread\n",
        "Apr 02 08:00:01 sm01 OpenSM[812]: SUBNET UP\n",
        "Entering MASTER state\n",
        "\t\tlid....1\n",
        "stray [\n",
    ];
    let read = |log: &str, piece| {
        let (mut splitter, mut records) = (Splitter::new(Wrapping::Possible), Vec::new());
        let mut sink = |record: &Record<'_>| records.push(format!("{record:?}"));
        log.as_bytes().chunks(piece).for_each(|bytes| splitter.push(bytes, &mut sink));
        splitter.finish(&mut sink);
        (records, splitter.take_skipped())
    };
    for (one, other) in lines.iter().flat_map(|one| lines.map(|other| (*one, other))) {
        let log = [one, other, plain, one, plain, other, plain, plain].concat();
        assert_eq!(read(&log, log.len()), read(&log, 1), "{log}");
    }
}

#[test]
fn other_programs_and_echoes_are_left_out_of_a_journal() {
    let journal = "Apr 02 08:00:01 sm01 OpenSM[812]: Entering MASTER state\n\
                       Apr 02 08:00:01 sm01 opensm[812]: Entering MASTER state\n\
                       Apr 02 08:00:02 sm01 sshd[9]: ERR 5430: not ours\n\
                       Apr 02 08:00:02 sm01 kernel: opensm is a word\n\
                       Apr 02 08:00:03 sm01 OpenSM[812]: Exiting SM\n";
    let records = ["Apr 02 08:00:01 Entering MASTER state", "Apr 02 08:00:03 Exiting SM"];
    assert_eq!(split(Wrapping::Possible, journal), (records.map(String::from).into(), 2));
}

#[test]
fn indented_lines_go_on_a_record_and_stray_ones_are_counted() {
    let log = "title\nApr 02 08:00:01 000100 [1] 0x01 -> dump:\n\t\tlid....1\n\nSUBNET UP\n";
    assert_eq!(split(Wrapping::Never, log), (vec!["Apr 02 08:00:01 dump: lid....1".into()], 2));
}

#[test]
fn a_record_of_several_lines_has_one_space_between_words() {
    let log = "Apr 02 08:00:01 000100 [1] 0x01 -> a b\n c  d\n\te\tf \r\n \n g\n";
    assert_eq!(split(Wrapping::Never, log).0, ["Apr 02 08:00:01 a b c d e f g"]);
}

#[test]
fn a_pause_passes_on_whole_records_only() {
    let mut splitter = Splitter::new(Wrapping::Never);
    let mut after = |text: &str| {
        let mut records = Vec::new();
        let mut sink = |record: &Record<'_>| records.push(record.message.to_owned());
        splitter.push(text.as_bytes(), &mut sink);
        splitter.pause(&mut sink);
        records
    };
    assert_eq!(after("Apr 02 08:00:01 000100 [1] 0x02 -> one\nApr 02 08:0"), ["one"]);
    assert_eq!(after("0:02 000100 [1] 0x02 -> t"), [""; 0]);
    assert_eq!(after("wo\n\tand"), [""; 0]);
    assert_eq!(after(" more\n"), ["two and more"]);
    assert_eq!(splitter.take_skipped(), (0, 0));
}

#[test]
fn a_last_line_with_no_newline_is_a_record_only_in_a_pasted_log() {
    let log = "Apr 02 08:00:01 000100 [1] 0x02 -> one\nApr 02 08:00:02 000100 [1] 0x02 -> tw";
    assert_eq!(split(Wrapping::Never, log).0.len(), 1);
    assert_eq!(split(Wrapping::Possible, log).0.len(), 2);
}

#[test]
fn an_endless_line_is_cut_and_counted_and_costs_no_record() {
    let mut splitter = Splitter::new(Wrapping::Never);
    let mut records = 0;
    let endless = "x[".repeat(1 << 19);
    for text in [&endless, "\n", &endless, "Apr 02 08:00:01 000100 [1] 0x02 -> one\n"] {
        splitter.push(text.as_bytes(), &mut |_| records += 1);
        assert!(splitter.pending.len() <= LONGEST_RECORD);
    }
    splitter.finish(&mut |_| records += 1);
    assert_eq!(records, 1);
    assert_eq!(splitter.take_skipped().1, 2);
}

/// Each record as its stamp, host, writer and message, the same wherever the text is cut.
fn described(wrapping: Wrapping, text: &str) -> Vec<String> {
    let [whole, bytewise] = [usize::MAX, 1].map(|chunk| {
        let (mut splitter, mut records) = (Splitter::new(wrapping), Vec::new());
        let mut sink = |it: &Record<'_>| {
            let host = it.host.unwrap_or("-");
            records.push(format!("{} {host} {:x} {}", it.stamp, it.writer, it.own));
        };
        text.as_bytes().chunks(chunk).for_each(|chunk| splitter.push(chunk, &mut sink));
        splitter.finish(&mut sink);
        records
    });
    assert_eq!(whole, bytewise);
    whole
}

#[test]
fn every_envelope_is_opened_for_the_agent_too() {
    let logged = "Apr 02 08:00:01 000100 [4740] 0x02 -> SUBNET UP";
    let journal = r#"{"__REALTIME_TIMESTAMP":"1743580801000100","_HOSTNAME":"sm01","_PID":"812","#;
    for (line, source) in [
        ("Apr  2 08:00:01 sm01 OpenSM[812]: SUBNET UP", "sm01 812"),
        ("Apr  2 08:00:01 OpenSM[812]: SUBNET UP", "- 812"),
        ("Apr  2 08:00:01 sm01 daemon.info OpenSM[812]: SUBNET UP", "sm01 812"),
        ("Wed 2025-04-02 08:00:01 CEST sm01 opensm[812]: SUBNET UP", "sm01 812"),
        ("2025-04-02T08:00:01.000100+02:00 sm01 OpenSM[812]: SUBNET UP", "sm01 812"),
        ("2025-04-02T08:00:01.000100+02:00 sm01 OpenSM: SUBNET UP", "sm01 0"),
        ("Apr  2 08:00:01 sm01 OpenSM: SUBNET UP#012", "sm01 0"),
        ("messages:7:<14>Apr  2 08:00:01 sm01 OpenSM: SUBNET UP", "sm01 0"),
        ("<14>1 2025-04-02T08:00:01.1+02:00 sm01 OpenSM 812 - - \u{feff}SUBNET UP", "sm01 812"),
        (r#"<14>1 2025-04-02T08:00:01Z sm01 OpenSM - - [a b="\]"][c] SUBNET UP"#, "sm01 0"),
        (&format!("Apr 02 08:00:01 sm01 opensm[8]: {logged}"), "sm01 4740"),
        (&format!("Apr 02 08:00:01 sm01 opensm: {logged}"), "sm01 4740"),
        (&format!(r#"{journal}"SYSLOG_IDENTIFIER":"OpenSM","MESSAGE":"SUBNET UP"}}"#), "sm01 812"),
        (&format!(r#"{journal}"_COMM":"opensm","MESSAGE":{:?}}}"#, b"SUBNET UP\n"), "sm01 812"),
        (&format!(r#"{{"log":"{}\n"}}"#, logged.replace('>', r"\u003e")), "- 4740"),
        (r#"{"log":"SUBNET UP\n","time":"2025-04-02T08:00:01.1Z"}"#, "- 0"),
        (&format!("2025-04-02T06:00:01.123456789Z {logged}"), "- 4740"),
        ("[pod/sm-0/sm] 2025-04-02T08:00:01.123456789Z SUBNET UP", "- 0"),
        (&format!("2025-04-02T06:00:01.123456789+00:00 stdout F {logged}"), "- 4740"),
        ("[Apr-02-2025 08:00:01:000][4740] 0x02 -> SUBNET UP", "- 4740"),
        ("[2025-04-02 08:00:01.000100] [4740] 0x02 -> SUBNET UP", "- 4740"),
    ] {
        for wrapping in [Wrapping::Never, Wrapping::Possible] {
            let expected = format!("Apr 02 08:00:01 {source} SUBNET UP");
            assert_eq!(described(wrapping, &format!("{line}\n")), [expected], "{line}");
        }
    }
}

#[test]
fn another_programs_lines_are_no_records() {
    for line in [
        "Apr  2 08:00:01 sm01 kernel: opensm: SUBNET UP",
        "Apr  2 08:00:01 sm01 systemd[1]: opensm.service: Exiting SM",
        "<14>1 2025-04-02T08:00:01Z sm01 cron 812 - - Exiting SM",
        r#"{"__REALTIME_TIMESTAMP":"1","SYSLOG_IDENTIFIER":"cron","MESSAGE":"Exiting SM"}"#,
        "2025-04-02T08:00:01Z Errors during initialization",
        "-I- Discovering\n-E- Link is down\nERROR: no\nOpenSM 3.3 is what we run",
        "slot[3] -> 7\nslot[1234] -> 7",
    ] {
        assert_eq!(described(Wrapping::Possible, line), [""; 0], "{line}");
    }
}

#[test]
fn a_line_with_no_date_takes_that_of_its_neighbours() {
    let log = "1 23:59:58 000100 [4740] 0x02 -> one\n\
               Apr 02 23:59:59 000100 [4740] 0x02 -> two\n\
               [00:00:01:000][4740] 0x02 -> three\n\
               000513 [4740] 0x02 -> four\n";
    let stamps = ["Apr 02 23:59:58", "Apr 02 23:59:59", "Apr 03 00:00:01", "Apr 03 00:00:01"];
    let expected = stamps.iter().zip(["one", "two", "three", "four"]);
    let expected: Vec<_> = expected.map(|(stamp, text)| format!("{stamp} - 4740 {text}")).collect();
    assert_eq!(described(Wrapping::Possible, log), expected);
}

#[test]
fn terminal_output_counts_unless_the_log_repeats_it() {
    let terminal = "-----\nOpenSM 3.3.24\n Unrecognized token: \"x\"\n-----\nOpenSM 3.3.24\n\n\
                    Entering DISCOVERING state\n\n$ ibdiagnet\n-E- not OpenSM's\n";
    let messages = ["OpenSM 3.3.24", "Unrecognized token: \"x\"", "Entering DISCOVERING state"];
    let alone = messages.map(|it| format!("Jan 01 00:00:00 - 0 {it}"));
    assert_eq!(described(Wrapping::Possible, terminal), alone);
    let log = format!("{terminal}Apr 02 08:00:01 000100 [1] 0x03 -> OpenSM 3.3.24\nExiting SM\n");
    let beside = ["0 Unrecognized token: \"x\"", "1 OpenSM 3.3.24"];
    assert_eq!(
        described(Wrapping::Never, &log),
        beside.map(|it| format!("Apr 02 08:00:01 - {it}"))
    );
}

#[test]
fn short_lines_are_never_taken_for_a_long_one() {
    for width in 1..9 {
        let mut splitter = Splitter::new(Wrapping::Possible);
        let text = format!("\t{}\n", "x".repeat(width)).repeat(40_000);
        splitter.push(text.as_bytes(), &mut |_| {});
        splitter.finish(&mut |_| {});
        assert_eq!(splitter.take_skipped(), (40_000, 0));
    }
}
