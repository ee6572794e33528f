use std::{fs, path::Path, time::Duration};

use crate::{VERSION, in_checkout, lab::*, package};

fn assert_names_a_flapping_switch(binary: &Path) {
    let fabric = Fabric::default();
    let opensm = OpenSm::on(&fabric, "node0000").config("force_log_flush TRUE").start();
    let agent = Agent::beside(&opensm).binary(binary).flag("--poll.interval", "500ms").start();
    assert_eq!(fs::read_link(format!("/proc/{}/exe", agent.pid())).unwrap(), binary);
    wait_until("the SM's answer", PATIENCE, || {
        agent.metrics().value("infiniband_sm_up", &[]) == Some(1.0)
    });
    let _flapping = fabric.keep_flapping(&[("leaf02", 5)], Duration::from_millis(300));
    let storm = wait_for("a storm", 2 * PATIENCE, || agent.finding("IBSweepStorm"));
    let switch = format!("{:#018x}", fabric.node("leaf02").guid);
    assert!(storm["culprits"].to_string().contains(&switch), "{storm}");
}

#[test]
fn the_unpacked_deb_is_complete_and_does_the_job() {
    let root = temp_dir("deb");
    stdout_of(command("dpkg-deb").arg("-x").arg(package(".deb")).arg(root.path()));
    let share = root.path().join("usr/share");
    for (from, pattern, to) in [
        ("docs/runbooks", "*.md", "doc/ibvigil/runbooks"),
        ("alerts", "*.yml", "ibvigil/alerts"),
        ("dashboards", "*.json", "ibvigil/dashboards"),
    ] {
        for file in glob::glob(in_checkout(from).join(pattern).to_str().unwrap()).unwrap() {
            let file = file.unwrap();
            let installed = share.join(to).join(file.file_name().unwrap());
            assert!(read_text(&installed) == read_text(&file), "{installed:?}");
        }
    }
    let manual = stdout_of(command("gzip").arg("-dc").arg(share.join("man/man1/ibvigil.1.gz")));
    for text in [manual, read_text(&share.join("bash-completion/completions/ibvigil"))] {
        assert!(text.contains("opensm.console") && text.contains("audit"));
    }
    assert_names_a_flapping_switch(&root.path().join("usr/bin/ibvigil"));
}

#[test]
fn the_binary_needs_only_an_old_glibc() {
    let mut readelf = command("readelf");
    readelf.args(["--dynamic", "--version-info"]);
    let listing = stdout_of(readelf.arg(in_checkout("target/package/root/usr/bin/ibvigil")));
    let minor = |rest: &str| rest.split(|c: char| !c.is_ascii_digit()).next()?.parse::<u32>().ok();
    let newest = listing.split("GLIBC_2.").skip(1).filter_map(minor).max().unwrap();
    assert!(newest <= 17, "it needs glibc 2.{newest}");
    assert!(!listing.contains("RPATH") && !listing.contains("RUNPATH"), "{listing}");
}

#[test]
fn cargo_install_from_git_does_the_job() {
    let root = temp_dir("install");
    let mut cargo = command(env!("CARGO"));
    cargo.current_dir(root.path()).env_remove("LD_LIBRARY_PATH");
    cargo.args(["install", "--locked", "--root", ".", "--target-dir"]);
    cargo.arg(in_checkout("target/install"));
    stdout_of(cargo.args(["--git", concat!("file://", env!("CARGO_MANIFEST_DIR"))]));
    assert_names_a_flapping_switch(&root.path().join("bin/ibvigil"));
}

#[test]
fn the_image_serves_metrics() {
    let dir = temp_dir("image");
    let buildah = || {
        let mut buildah = command(program("buildah", "buildah"));
        buildah.arg("--root").arg(dir.path().join("storage"));
        buildah.arg("--runroot").arg(dir.path().join("run")).arg("--storage-driver=vfs");
        buildah
    };
    let mut create = buildah();
    create.args(["from", "--name=agent", "--signature-policy"]);
    create.arg(in_checkout("packaging/container/policy.json"));
    stdout_of(create.arg(format!("docker-archive:{}", package("image.tar").display())));
    let format = "--format={{index .OCIv1.Config.Entrypoint 0}}";
    let entrypoint = stdout_of(buildah().args(["inspect", format, "agent"]));

    let port = free_port();
    let mut run = buildah();
    run.args(["run", "--isolation=chroot", "agent", "--", entrypoint.trim(), "--path.sysfs=/none"]);
    // By name, to show that the image can resolve one.
    run.arg(format!("--web.listen-address=localhost:{port}"));
    let container = Process::spawn("buildah", run, &dir.path().join("output.txt"));
    let (_, metrics) = wait_for("the container", PATIENCE, || {
        container.assert_running();
        http_get(&format!("http://localhost:{port}/metrics")).ok()
    });
    let version = Metrics::parse(&metrics).value("ibvigil_build_info", &[("version", VERSION)]);
    assert_eq!(version, Some(1.0));
    container.terminate();
    wait_until("its end", PATIENCE, || http_get(&format!("http://localhost:{port}/")).is_err());
}
