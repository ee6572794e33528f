//! One fabric's thread. It does it all, so that no more SMPs are in flight than a discovery alone
//! would have.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use super::{
    changes::ChangeDetector,
    compact::{self, CompactView, Compactor},
    conditions::{self, UnreadNodes},
    counters::{CounterReader, Unread},
    discovery,
    learner::Learner,
    plan_file::PlanFile,
    rediscovery::Rediscovery,
    roll_call::RollCall,
    spot_checks::SpotChecks,
};
use crate::{
    agent::{Agent, Condition, Health, Source, Task, Trouble},
    checks::evidence::{
        fabric::{Discovery, FabricWatch, View},
        physical::PhysicalView,
    },
    collectors::{
        port::{self, LocalPort},
        state,
        sysfs::Sysfs,
    },
    config::Config,
    mad::port_info::PortInfo,
    model::{End, Moment, NodeId, NodeInfo, PortId},
    umad::{SendPolicy, Umad},
};

/// The mean time between looks.
const LOOK: Duration = Duration::from_millis(200);
/// The next look is the retry.
const LOOK_POLICY: SendPolicy = SendPolicy { retries: 0, ..SendPolicy::FIRMWARE };
/// Ports read in turn at each refresh, for changes that no SM and no counter tells of.
const ROUND_PER_REFRESH: usize = 256;
/// Picked at random, so that each gets its turn.
const UNSETTLED_PER_REFRESH: usize = 128;

/// The two sources that this thread reports on.
pub const DISCOVERY: &str = "discovery";
pub const REFRESH: &str = "fabric";

struct Watcher<'a> {
    task: &'a mut Task,
    agent: Arc<Agent>,
    fabric: &'a str,
    changes: ChangeDetector,
    learner: Learner<'a>,
    plan: Option<PlanFile>,
    watch: Option<FabricWatch>,
    /// False from when the port is lost, or a discovery fails, until one works.
    in_sight: bool,
    rediscovery: Rediscovery,
    spot_checks: SpotChecks,
    roll_call: RollCall,
    reader: CounterReader,
    next_refresh: Moment,
    unanswered_ports: usize,
    compactor: Option<Compactor>,
    has_suggested_compact: bool,
}

pub fn run(task: &mut Task, fabric: &str) {
    let agent = task.agent.clone();
    let (poll, settings) = (&agent.config.poll, &agent.config.fabric);
    let interval = poll.every(settings.discovery_interval);
    let mut watcher = Watcher {
        task,
        agent: agent.clone(),
        fabric,
        changes: ChangeDetector::default(),
        learner: Learner::new(fabric),
        plan: agent.config.plan(fabric).map(PlanFile::new),
        watch: None,
        roll_call: RollCall::default(),
        in_sight: false,
        rediscovery: Rediscovery::new(interval, *settings.discovery_gap),
        spot_checks: SpotChecks::default(),
        reader: CounterReader::default(),
        next_refresh: Moment::default(),
        unanswered_ports: 0,
        compactor: compact::is_on(&agent.config).then(Compactor::default),
        has_suggested_compact: false,
    };
    let mut in_use: Option<PortId> = None;
    while Learner::awaits_the_memory(&agent, &agent.readings()) {
        std::thread::sleep(Duration::from_millis(5));
    }
    loop {
        let readings = agent.readings();
        let chosen =
            port::choose(port::on_fabric(&readings, fabric).filter(can_walk), in_use.as_ref())
                .cloned();
        let any_port_can = port::all(&readings).any(|port| can_walk(&port));
        drop(readings);
        let mut wait = poll.every(poll.ports);
        if let Some(port) = chosen {
            if in_use.replace(port.id.clone()).as_ref() != Some(&port.id) {
                watcher.lose_sight();
                watcher.task.keep_reports(|_| false);
            }
            watcher.take_turn(&port);
            // Jittered, so that looks cannot fall into step with a link that flaps.
            wait = LOOK.mul_f64(0.5 + fastrand::f64());
        } else {
            let what = "no port can walk the fabric: none is InfiniBand, up and able to send SMPs";
            let trouble = Trouble::new(what, "See the ports.");
            match &in_use {
                Some(lost) => watcher.fail(lost, Instant::now(), trouble),
                // Beside a fabric that is watched, this one's ports may simply be unused.
                None if any_port_can => watcher.task.report(Condition::Absent(trouble)),
                None => watcher.task.report(Condition::Failed(trouble)),
            }
        }
        if !watcher.task.sleep(wait) {
            return;
        }
    }
}

/// It needs no SM.
fn can_walk(port: &&LocalPort) -> bool {
    port.link.is_up() && port.smps_work && port.umad.is_some()
}

impl Watcher<'_> {
    fn take_turn(&mut self, port: &LocalPort) {
        let Some(umad) = &port.umad else { return };
        let umad = &umad.for_a_poll(self.task.progress());
        self.heed(port);
        if self.rediscovery.is_due(self.agent.now()) {
            self.discover(&port.id, umad);
        } else if self.in_sight {
            self.call_the_roll(umad);
            self.look(umad);
        }
        if self.in_sight && self.agent.now() >= self.next_refresh {
            self.refresh(&port.id, umad);
        }
    }

    fn heed(&mut self, port: &LocalPort) {
        let cabling = self.watch.as_ref().map(|watch| &*watch.cabling);
        let readings = self.agent.readings();
        let news = self.changes.read(&readings, port);
        if state::memory(&readings).is_some_and(|memory| self.learner.heed(memory)) {
            self.rediscovery.hurry();
        }
        let Some(cabling) = cabling else { return };
        let physical = PhysicalView::among(readings.last(), self.fabric);
        if let Some(learned) = physical.and_then(|it| self.learner.learn_physical(it, &readings)) {
            self.task.publish(learned);
        }
        let topology = &cabling.topology;
        let has_swept = news.shows_a_sweep(topology);
        if has_swept || news.local_port_changed || !news.trapping.is_empty() {
            self.rediscovery.want();
        }
        for switch in news.trapping.iter().flat_map(|lid| topology.with_lid(*lid)) {
            self.spot_checks.suspect(cabling, topology.ends_of(switch.node));
        }
        if has_swept && !news.hears_traps {
            self.spot_checks.advance(cabling, usize::MAX);
        }
    }

    fn discover(&mut self, port: &PortId, umad: &Umad) {
        let (started, began) = (Instant::now(), self.agent.now());
        let earlier = self.watch.as_ref().map(|watch| &watch.cabling.topology);
        let found =
            discovery::discover(umad, &self.agent.names, SendPolicy::PATIENT, earlier, |_| ());
        let now = self.agent.now();
        self.rediscovery.done(began, now);
        let topology = match found {
            Ok(topology) => topology,
            Err(trouble) => return self.fail(port, started, trouble),
        };
        self.plan.iter_mut().for_each(|file| _ = file.refresh(&self.agent.names));
        let (plan, trouble) = self.plan.as_ref().map(|it| it.check(&topology)).unwrap_or_default();
        let plan = plan.as_ref();
        let condition =
            trouble.map_or_else(|| conditions::of_discovery(&topology), Condition::Limited);
        let Config { expect, thresholds, .. } = &*self.agent.config;
        let time = jiff::Timestamp::now();
        let before = Arc::downgrade(&self.learner.baseline);
        self.task.publish(self.learner.learn(&topology, plan, time));
        if before.as_ptr() != Arc::as_ptr(&self.learner.baseline) {
            self.agent.announce_news();
        }
        let (baseline, expected_rate) = (&*self.learner.baseline, expect.rate);
        let discovery = Discovery { topology, baseline, plan, now, time, expected_rate };
        let mut watch = FabricWatch::new(discovery, self.watch.take(), thresholds);
        let readings = self.agent.readings();
        let unconfirmed = state::memory(&readings).into_iter().flat_map(|it| &it.unconfirmed);
        unconfirmed.filter(|it| it.fabric == self.fabric).for_each(|it| watch.resume(it));
        if watch.has_doubts {
            self.rediscovery.hurry();
        }
        self.roll_call = RollCall::new(&watch.cabling, now);
        let membership = Sysfs::new(&self.agent.config.path.sysfs).membership(port);
        self.reader.is_limited_member = membership.is_some_and(|it| !it.full);
        self.reader.forget_all_but(&watch.cabling.topology);
        (self.watch, self.in_sight, self.next_refresh) = (Some(watch), true, now);
        self.task.report_on(Source::new(DISCOVERY, port), Health::after(started, condition));
    }

    fn call_the_roll(&mut self, umad: &Umad) {
        let Some(topology) = self.watch.as_ref().map(|it| &it.cabling.topology) else { return };
        // Another switch that answers in its place has replaced it, or got its cable.
        let is_silent = |switch: &NodeId| {
            let answer = umad.get(NodeInfo::query(topology[*switch].route.clone()), LOOK_POLICY);
            !answer.is_ok_and(|info| info.node_guid == topology[*switch].guid())
        };
        let silent = self.roll_call.due(topology, self.agent.now()).into_iter().find(is_silent);
        let is_back = |exit: &End| {
            let port = umad.get(PortInfo::query(topology.route_to(*exit), exit.port), LOOK_POLICY);
            let is_up = port.is_ok_and(|it| discovery::status_of(topology, *exit, &it).is_up());
            let beyond = topology.route_through(*exit).filter(|_| is_up);
            beyond.is_some_and(|route| umad.get(NodeInfo::query(route), LOOK_POLICY).is_ok())
        };
        let has_returned = self.roll_call.absentees(self.agent.now()).iter().any(is_back);
        if self.roll_call.note(silent, self.agent.now()) || has_returned {
            self.rediscovery.hurry();
        }
    }

    /// Reads the state of the few ports that are most likely to have changed.
    fn look(&mut self, umad: &Umad) {
        let Some(watch) = &mut self.watch else { return };
        let (cabling, thresholds) = (watch.cabling.clone(), &self.agent.config.thresholds);
        let mut has_news = false;
        let ends = self.spot_checks.next_look(&cabling, self.agent.now());
        for of_one_node in ends.chunk_by(|one, other| one.node == other.node) {
            for end in of_one_node {
                let query = PortInfo::query(cabling.topology.route_to(*end), end.port);
                let Ok(info) = umad.get(query, LOOK_POLICY) else {
                    self.spot_checks.note_silence(&cabling, *end);
                    self.rediscovery.want();
                    break;
                };
                let info = discovery::status_of(&cabling.topology, *end, &info);
                if watch.observe_port(*end, &info, self.agent.now(), thresholds) {
                    self.spot_checks.follow(&cabling, *end, self.agent.now());
                    // A link that was down at the discovery has a far end, but no peer.
                    let far = cabling.cable_at(*end).and_then(|it| it.far.as_ref());
                    let far = far.and_then(|it| cabling.topology.at(it.key));
                    self.spot_checks.suspect(&cabling, far.filter(|_| info.is_up()));
                    self.rediscovery.want();
                    has_news = true;
                    if info.is_up() && self.roll_call.borders.contains(end) {
                        self.rediscovery.hurry();
                    }
                }
            }
        }
        if has_news {
            self.task.publish(watch.view(self.fabric));
        }
    }

    fn refresh(&mut self, port: &PortId, umad: &Umad) {
        let Some(watch) = &mut self.watch else { return };
        let (config, cabling, started) =
            (&self.agent.config, watch.cabling.clone(), Instant::now());
        self.next_refresh = self.agent.now() + config.poll.every(config.fabric.counter_interval);
        if self.plan.as_mut().is_some_and(|file| file.refresh(&self.agent.names)) {
            self.rediscovery.want();
        }
        let wanted = watch.reachable(config.fabric.adapters);
        let mut readings = self.reader.read(umad, &cabling.topology, wanted);
        let condition = conditions::of_refresh(&cabling.topology, &readings);
        self.task.publish(UnreadNodes::count(self.fabric, &cabling.topology, &readings));
        let unanswered =
            readings.values().filter(|it| matches!(it, Err(Unread::Failed(_)))).count();
        if let Some(physical) = PhysicalView::among(self.agent.readings().last(), self.fabric) {
            watch.observe_cables(physical);
        }
        let now = self.agent.now();
        let downed =
            watch.observe_counters(|end| readings.remove(&end)?.ok(), now, &config.thresholds);
        drop(readings);
        let unanswered_before = std::mem::replace(&mut self.unanswered_ports, unanswered);
        if !downed.is_empty() || unanswered > unanswered_before {
            self.rediscovery.want();
        }
        downed.into_iter().for_each(|end| self.spot_checks.follow(&cabling, end, now));
        self.spot_checks
            .suspect(&cabling, fastrand::choose_multiple(watch.unsettled(), UNSETTLED_PER_REFRESH));
        self.spot_checks.advance(&cabling, ROUND_PER_REFRESH);
        let view = watch.view(self.fabric);
        let compact = self.compactor.as_mut().map(|compactor| {
            let readings = self.agent.readings();
            let physical = PhysicalView::among(readings.last(), self.fabric);
            compactor.observe(&view, physical, now, *config.fabric.lead_in)
        });
        if !self.has_suggested_compact
            && let Some(suggestion) = compact::suggestion(&view, config)
        {
            tracing::warn!("{suggestion}");
            self.has_suggested_compact = true;
        }
        self.task.publish(view);
        compact.into_iter().for_each(|compact| self.task.publish(compact));
        self.task.report_on(Source::new(REFRESH, port), Health::after(started, condition));
    }

    /// Both sources fail, and neither vanishes: a view that is lost must page.
    fn fail(&mut self, port: &PortId, started: Instant, trouble: Trouble) {
        self.lose_sight();
        for kind in [DISCOVERY, REFRESH] {
            let health = Health::after(started, Condition::Failed(trouble.clone()));
            self.task.report_on(Source::new(kind, port), health);
        }
    }

    fn lose_sight(&mut self) {
        self.rediscovery.want();
        if let Some(watch) = self.watch.as_ref().filter(|_| self.in_sight) {
            self.task.withdraw::<UnreadNodes>();
            self.task.withdraw::<CompactView>();
            self.task.publish(View::names_only(self.fabric, watch.cabling.clone()));
        }
        self.in_sight = false;
    }
}
