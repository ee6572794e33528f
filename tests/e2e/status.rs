//! `ibvigil status`, and what the commands that look once say of old errors and slow links.

use crate::{lab::*, paging_site::HARDWARE, support::*};

#[test]
fn status_tells_the_night_in_order_behind_tls_and_a_password() {
    let fabric = Fabric::default();
    let opensm = OpenSm::on(&fabric, "node0000").start();
    let dir = temp_dir("status");
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    let certificate = write_file(dir.path(), "server.crt", &identity.cert.pem());
    let key = write_file(dir.path(), "server.key", &identity.signing_key.serialize_pem());
    let hash = bcrypt::hash("s3cret", 4).unwrap();
    let web =
        format!("web = {{ cert_file = {certificate:?}, key_file = {key:?}, users.me = '{hash}' }}");
    let agent = Agent::beside(&opensm).arg("--fabric").config(&web).config(HARDWARE);
    let agent = agent.flag("--poll.interval", "200ms").start();
    let ask = |credentials: &str, more: &[&str]| {
        let url = format!("https://{credentials}{}", agent.address());
        outcome(
            ibvigil()
                .args(["status", "--agent", &url, "--agent.ca-file"])
                .arg(&certificate)
                .args(more),
        )
    };
    wait_until("all to be well", PATIENCE, || ask("me:s3cret@", &[]).1 == 0);
    let (said, code) = ask("me:wr0ng@", &[]);
    assert!(code == 3 && said.contains("--agent.username") && !said.contains("wr0ng"), "{said}");

    fabric.unlink_all("leaf02");
    wait_until("the dead leaf", PATIENCE, || {
        ask("me:s3cret@", &["--since", "1h"]).0.contains("  IBSwitchDown:")
    });
    // On the agent's host, its configuration has the address and the certificate.
    let local =
        web.replace("users.me", &format!("listen_address = '{}', users.me", agent.address()));
    let [local, password] = [("local.toml", &local[..]), ("password", "s3cret\n")]
        .map(|it| write_file(dir.path(), it.0, it.1));
    let (said, code) = outcome(
        ibvigil()
            .args(["status", "--agent.username", "me", "--agent.password-file"])
            .arg(password)
            .arg("--config.file")
            .arg(local),
    );
    assert!(
        code == 2
            && said.starts_with("CRITICAL IBSwitchDown")
            && said.contains("Leads to  IBNodesLost"),
        "{said}"
    );

    fabric.relink_all("leaf02");
    let story = wait_for("its end", PATIENCE, || {
        Some(ask("me:s3cret@", &["--since", "12h"]))
            .filter(|it| it.1 == 0 && !it.0.contains("not over"))
    });
    let order = r"(?s)not watching until.*\n\S[^\n]*IBSwitchDown: [^\n]*over after.*\n    \S[^\n]*node\[0008-0011\] went down.*OK: 0 active";
    assert!(regex::Regex::new(order).unwrap().is_match(&story.0), "{}", story.0);
}

#[test]
fn one_look_reports_standing_errors_with_their_age_and_a_link_unlike_its_peers() {
    let fabric = Fabric::start(Topology::default().with_link_options("leaf03", 5, "w=1"));
    let _opensm = OpenSm::on(&fabric, "node0000").start();
    fabric.set_counter("node0005", 1, "PortCounters.SymbolErrorCounter", 1800);
    let run = |args: &[&str]| outcome(fabric.ibvigil("node0005").args(args));
    let unknown = "node0005 mlx5_0[1] has 1800 errors of unknown age";
    let (said, code) = run(&["audit"]);
    assert!(
        code == 1 && said.contains(unknown) && said.contains("other links between such ports"),
        "{said}"
    );
    let (said, code) = run(&["trace", "NODE0005.cluster.example", "0,1,3"]);
    assert!(code == 1 && said.contains(unknown) && said.contains("to node0006"), "{said}");
    let (said, code) = run(&["check"]);
    assert!(code == 0 && said.contains("has 1800 errors of unknown age"), "{said}");

    let agent = Agent::on(&fabric, "node0005").arg("--fabric").eager();
    stdout_of(&mut agent.command(&["forget", "leaf03[5]"]));
    let state = agent.state_dir();
    let audit = || run(&["audit", "--path.state", state.to_str().unwrap()]).0;
    wait_until("an age", PATIENCE, || audit().contains("has 1800 errors, all more than"));
    assert!(!audit().contains("IBLinkDegraded"));
    fabric.set_counter("node0005", 1, "PortCounters.SymbolErrorCounter", 1801);
    wait_until("a new error", PATIENCE, || {
        audit().contains("has 1801 errors, some from the last 10 min")
    });
}
