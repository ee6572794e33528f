//! `--alertmanager.url`, against real Alertmanagers.

use crate::{lab::*, listener_security::Authority, support::*};

const ALERT: &str = "IBSaSendFailures";

/// An agent whose log has just shown a burst of failed replies.
fn troubled(agent: AgentBuilder) -> Agent {
    let logs = temp_dir("log");
    let log = write_file(logs.path(), "opensm.log", "");
    let agent = agent.flag("--opensm.log", &log).env("TZ", "UTC").eager();
    append(&log, &record(1, SEND_FAILURE).repeat(10));
    wait_for(ALERT, PATIENCE, || agent.finding(ALERT));
    agent
}

#[test]
fn a_member_that_is_down_or_hangs_holds_up_nothing_and_catches_up() {
    let webhooks = [(); 3].map(|()| Webhook::start());
    let [hanging, mut down, well] =
        webhooks.each_ref().map(|webhook| Alertmanager::start(&webhook.alertmanager_config()));
    hanging.process().signal(Signal::SIGSTOP);
    down.stop();
    let urls =
        [&hanging, &down, &well].map(|member| format!("--alertmanager.url={}", member.url()));
    let config = "alertmanager = { resend = '5s', labels = { site = 'lab' } }\n\
                  thresholds = { clear_after = '1s', send_failures.window = '40s' }";
    let agent = troubled(Agent::outside().args(urls).config(config));
    let page = webhooks[2].wait_for(ALERT, "firing", PATIENCE);
    assert_eq!(page.labels["site"], "lab");
    wait_for_sum(&agent, "ibvigil_source_up", &[("target", &down.url())], 0.0);

    hanging.process().signal(Signal::SIGCONT);
    down.restart();
    for webhook in &webhooks {
        assert_eq!(webhook.wait_for(ALERT, "firing", PATIENCE).labels, page.labels);
    }
    // Now it has forgotten an alert that it did take.
    down.restart();
    wait_until("a resend", PATIENCE, || down.alerts().len() == 1);
    for webhook in [&webhooks[0], &webhooks[2]] {
        webhook.wait_for(ALERT, "resolved", PATIENCE);
    }
}

#[test]
fn tls_a_client_certificate_and_a_password_are_each_needed_and_enough() {
    const CA: &str = "ca_file = 'DIR/ca.crt'\n";
    const CERTIFICATE: &str = "cert_file = 'DIR/client.crt'\nkey_file = 'DIR/client.key'\n";
    const PASSWORD: &str = "username = 'ibvigil'\npassword_file = 'DIR/password'\n";
    let (authority, webhook) = (Authority::new(), Webhook::start());
    write_file(authority.dir(), "password", "hunter2\n");
    let web = authority.config(&[
        "tls_server_config: {cert_file: 'DIR/server.crt', key_file: 'DIR/server.key', ",
        "client_ca_file: 'DIR/ca.crt', client_auth_type: RequireAndVerifyClientCert}\n",
        &format!("basic_auth_users: {{ibvigil: '{}'}}\n", bcrypt::hash("hunter2", 4).unwrap()),
    ]);
    let alertmanager = Alertmanager::start_secured(&webhook.alertmanager_config(), &web);
    let pushing = |keys: &[&str]| {
        let config = format!("[alertmanager]\n{}", authority.config(keys));
        let url = format!("https://{}", alertmanager.address());
        troubled(Agent::outside().flag("--alertmanager.url", url).config(&config))
    };
    for too_few in [[CERTIFICATE, PASSWORD], [CA, PASSWORD], [CA, CERTIFICATE]] {
        let agent = pushing(&too_few);
        wait_for_sum(&agent, "ibvigil_source_up", &[("source", "alertmanager")], 0.0);
        assert!(!(agent.stderr() + &agent.get("/").1).contains("hunter2"));
    }
    assert!(webhook.deliveries().is_empty());
    let _agent = pushing(&[CA, CERTIFICATE, PASSWORD]);
    webhook.wait_for(ALERT, "firing", PATIENCE);
}

#[test]
fn a_compute_node_pushes_its_own_port_but_not_the_sm_unless_told_to() {
    let fabric = Fabric::default();
    let opensm = OpenSm::on(&fabric, "node0000").start();
    let webhook = Webhook::start();
    let alertmanager = Alertmanager::start(&webhook.alertmanager_config());
    let [plain, _told] =
        [("node0005", ""), ("node0006", "push_sm_findings = true")].map(|(node, key)| {
            let config = format!(
                "thresholds = {{ sm_down.duration = '2s', port_down.duration = '1s' }}\n\
             [alertmanager]\nlabels.node = '{node}'\n{key}"
            );
            let agent = Agent::on(&fabric, node).flag("--alertmanager.url", alertmanager.url());
            let agent = agent.config(&config).eager();
            wait_for_sum(&agent, "infiniband_sm_up", &[], 1.0);
            agent
        });
    opensm.kill();
    wait_for("the node's own verdict", PATIENCE, || plain.finding("IBSmDown"));
    webhook.wait_for("IBSmDown", "firing", PATIENCE);
    fabric.unlink("node0005", 1);
    let port = webhook.wait_for("IBPortDown", "firing", PATIENCE);
    assert!(["instance", "device", "port"].iter().all(|label| port.labels.contains_key(*label)));
    let pages = webhook.deliveries();
    let pages: Vec<_> = pages.iter().map(|it| (it.name(), it.labels["node"].as_str())).collect();
    assert_eq!(pages, [("IBSmDown", "node0006"), ("IBPortDown", "node0005")]);
}

#[test]
fn one_agent_does_not_resolve_what_another_still_sees() {
    let fabric = Fabric::default();
    let opensm = OpenSm::on(&fabric, "node0000").start();
    let webhook = Webhook::start();
    let alertmanager = Alertmanager::start(&webhook.alertmanager_config());
    let config = "thresholds = { sm_down.duration = '2s', port_down.duration = '5s', clear_after = '1s' }\n\
                  alertmanager = { push_sm_findings = true, resend = '10m' }";
    let agents = ["node0005", "node0006"].map(|node| {
        let agent = Agent::on(&fabric, node).flag("--alertmanager.url", alertmanager.url());
        let agent = agent.config(config).eager();
        wait_for_sum(&agent, "infiniband_sm_up", &[], 1.0);
        agent
    });
    opensm.kill();
    for agent in &agents {
        wait_for("the node's verdict", PATIENCE, || agent.finding("IBSmDown"));
    }
    webhook.wait_for("IBSmDown", "firing", PATIENCE);
    // It loses sight of the SM. Its port's alert comes later than a resolution would.
    fabric.unlink("node0005", 1);
    wait_until("its verdict to end", PATIENCE, || agents[0].finding("IBSmDown").is_none());
    webhook.wait_for("IBPortDown", "firing", PATIENCE);
    assert!(alertmanager.alerts().iter().any(|it| it["labels"]["alertname"] == "IBSmDown"));
}

#[test]
fn a_host_whose_clock_is_behind_does_not_skip_the_group_wait() {
    let (log, webhook) = (Log::empty(), Webhook::start());
    let alertmanager = Alertmanager::start(&webhook.alertmanager_config());
    let agent = Agent::outside()
        .env("LD_PRELOAD", faketime())
        .env("FAKETIME", "-2h")
        .env("FAKETIME_DONT_FAKE_MONOTONIC", "1")
        .env("NO_FAKE_STAT", "1")
        .flag("--opensm.log", &log.path)
        .flag("--alertmanager.url", alertmanager.url())
        .eager();
    wait_for_source(&agent, "alertmanager", true);
    let before = jiff::Timestamp::now();
    log.fail_to_send(10);
    let alert = wait_for(ALERT, PATIENCE, || alertmanager.alerts().pop());
    // Alertmanager counts the wait from the alert's start.
    let starts: jiff::Timestamp = alert["startsAt"].as_str().unwrap().parse().unwrap();
    assert!(starts > before - PATIENCE, "{alert}");
}

#[test]
fn a_label_that_alertmanager_would_refuse_every_alert_for_stops_the_start() {
    let (dir, mock) = (temp_dir("labels"), Webhook::start());
    let config = format!("alertmanager = {{ url = '{}', labels.my-site = 'a' }}", mock.url());
    let mut agent = ibvigil();
    agent.arg("--web.listen-address=127.0.0.1:0").arg("--config.file");
    let (said, code) = outcome(agent.arg(write_file(dir.path(), "ibvigil.toml", &config)));
    assert!(code != 0 && said.contains("my-site"), "{said}");
}
