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
