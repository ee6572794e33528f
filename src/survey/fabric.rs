//! The fabric that a command looks at, live or from `--input`, and the steps that commands share.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    path::Path,
    sync::Arc,
};

use jiff::Timestamp;
use serde::Serialize;

use super::{
    changes::LookAt,
    history,
    live::LivePort,
    report::{Conclusions, SurveyReport},
    source::FabricSource,
};
use crate::{
    checks::{
        Advisor, Thresholds,
        evidence::{fabric::Expectations, physical::PhysicalView, survey::Survey},
        link_errors::{ErrorAge, PHYSICAL_ERRORS},
    },
    collectors::{fabric::discovery, physical::targets},
    config::{Config, DEFAULT_FABRIC, PortPattern},
    import::{
        files,
        saved::{
            self, FabricFormat, SavedFabric,
            recording::{History, Missed, PortCounters, Recording},
        },
    },
    model::{Baseline, Cabling, End, NameMap, PortState, Topology, Unanswered},
    text::{self, counted},
    umad,
};

pub struct SurveyOptions<'a> {
    /// A saved fabric, to look at in place of the live one.
    pub input: Option<&'a Path>,
    /// The local port to look from, if not the best.
    pub port: Option<PortPattern>,
    pub smps_in_flight: usize,
    /// Hears what is being done.
    pub progress: &'a dyn Fn(String),
}

#[derive(Clone, Debug, Serialize)]
pub struct InputFile {
    pub path: String,
    /// Nothing for a table of cables.
    pub format: Option<FabricFormat>,
    pub taken: Option<String>,
}

enum FabricOrigin {
    Live(LivePort),
    Snapshot(Box<Recording>),
    /// A file that lists only nodes and links.
    Listing,
}

pub struct SurveyedFabric<'a> {
    pub cabling: Cabling,
    /// What the `fabric` label would be.
    pub name: String,
    /// Such as `mlx5_0:1`. Only a snapshot has kept it.
    pub local_port: Option<String>,
    pub input: Option<InputFile>,
    /// Why the input may be less than the whole fabric.
    pub gaps: Vec<String>,
    pub history: History,
    pub config: Arc<Config>,
    pub names: NameMap,
    origin: FabricOrigin,
    progress: &'a dyn Fn(String),
}

impl InputFile {
    pub fn new(path: &Path, saved: Option<&SavedFabric>) -> Self {
        Self {
            path: text::printable(&path.to_string_lossy()),
            format: saved.map(|it| it.format),
            taken: saved.and_then(|it| it.taken.clone()),
        }
    }
}

/// `FILE (a snapshot of TIME)`.
impl fmt::Display for InputFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.format, &self.taken) {
            (Some(format), Some(taken)) => write!(f, "{} ({format} of {taken})", self.path),
            (Some(format), None) => write!(f, "{} ({format})", self.path),
            (None, _) => f.write_str(&self.path),
        }
    }
}

/// Opening.
impl<'a> SurveyedFabric<'a> {
    pub fn open(options: &SurveyOptions<'a>, config: Config) -> anyhow::Result<Self> {
        let names = files::load_name_map(config.node_name_map.as_ref())?;
        let Some(path) = options.input else { return Self::discover(options, config, names) };
        (options.progress)("Reading the file".into());
        let saved = saved::load(path, &names)?;
        Ok(Self { names, ..Self::of_a_file(path, saved, config, options.progress) })
    }

    pub fn of_a_file(
        path: &Path,
        saved: SavedFabric,
        mut config: Config,
        progress: &'a dyn Fn(String),
    ) -> Self {
        let input = Some(InputFile::new(path, Some(&saved)));
        let SavedFabric { topology, recording, gaps, .. } = saved;
        // This host's own baseline may be of another fabric, and of another time.
        let history = match &recording {
            Some(it) => it.history.clone(),
            None => History { time: Timestamp::now(), ..History::default() },
        };
        config.expect.rate =
            config.expect.rate.or(recording.as_ref().and_then(|it| it.expected_rate));
        Self {
            cabling: Cabling::new(topology, &history.baseline),
            name: recording.as_ref().map_or(DEFAULT_FABRIC.into(), |it| it.fabric.clone()),
            local_port: recording.as_ref().map(|it| it.local_port.clone()),
            origin: recording.map_or(FabricOrigin::Listing, |it| FabricOrigin::Snapshot(it.into())),
            config: config.into(),
            names: NameMap::default(),
            input,
            gaps,
            history,
            progress,
        }
    }

    fn discover(
        options: &SurveyOptions<'a>,
        mut config: Config,
        names: NameMap,
    ) -> anyhow::Result<Self> {
        if let Some(port) = &options.port {
            config.ports.include = vec![port.clone()];
            config.ports.exclude.clear();
        }
        let config = Arc::new(config);
        let port = LivePort::choose(&config, options.port.as_ref(), options.smps_in_flight)?;
        tracing::debug!("Discovering");
        let found = |nodes| (options.progress)(format!("Discovering: {nodes} nodes"));
        let topology = discovery::discover(&port.umad, &names, port.policy, None, found)?;
        let name = config.fabric_of_port(&port.id).to_string();
        let history = history::read(&config.path.state, &name, &topology);
        Ok(Self {
            cabling: Cabling::new(topology, &history.baseline),
            local_port: Some(port.id.to_string()),
            origin: FabricOrigin::Live(port),
            input: None,
            gaps: Vec::new(),
            progress: options.progress,
            name,
            history,
            config,
            names,
        })
    }
}

/// Reading.
impl SurveyedFabric<'_> {
    pub fn topology(&self) -> &Topology {
        &self.cabling.topology
    }

    pub fn baseline(&self) -> &Baseline {
        &self.history.baseline
    }

    pub fn thresholds(&self) -> &Thresholds {
        &self.config.thresholds
    }

    /// Nothing for a file that lists only nodes and links.
    pub fn source(&self) -> Option<&dyn FabricSource> {
        match &self.origin {
            FabricOrigin::Live(port) => Some(port),
            FabricOrigin::Snapshot(recording) => Some(&**recording),
            FabricOrigin::Listing => None,
        }
    }

    pub(super) fn live_port(&self) -> Option<&LivePort> {
        if let FabricOrigin::Live(port) = &self.origin { Some(port) } else { None }
    }

    pub fn format(&self) -> Option<FabricFormat> {
        self.input.as_ref()?.format
    }

    /// Why `what` is not known of a file that lists only nodes and links.
    pub fn lacks(&self, what: &str) -> String {
        let file = self.format().map_or("the file".into(), |format| format.to_string());
        format!("{file} has no {what}; a snapshot does")
    }

    /// `ibnetdiscover` lists the links that are up, and does not say whether they are active.
    pub fn link_state(&self, end: End) -> Option<String> {
        let state = self.topology().link_state(end)?;
        let is_assumed = self.format() == Some(FabricFormat::Ibnetdiscover);
        Some(if is_assumed && state == PortState::ACTIVE { "Up".into() } else { state.to_string() })
    }

    pub fn announce(&self, step: &'static str) {
        tracing::debug!(mads_sent = umad::mads_sent(), "{step}");
        (self.progress)(step.into());
    }

    pub fn progress(&self, step: &'static str) -> impl FnMut(usize, usize) {
        self.announce(step);
        move |done, total| (self.progress)(format!("{step}: {done} of {total}"))
    }

    /// Has a reading for each of `ends`, and notes in `conclusions` those that failed.
    pub fn read_counters(&self, ends: &[End], conclusions: &mut Conclusions) -> PortCounters {
        let Some(source) = self.source() else {
            let why = self.lacks("counters");
            conclusions.skip("counters", &why);
            return ends.iter().map(|end| (*end, Err(Missed::because(&why)))).collect();
        };
        self.announce("Reading counters");
        let readings = source.counters(self.topology(), ends);
        let mut unread: BTreeMap<&str, Vec<End>> = BTreeMap::new();
        for (end, reading) in &readings {
            if let Err(missed) = reading {
                unread.entry(&missed.why).or_default().push(*end);
            }
        }
        for (why, ends) in unread {
            conclusions.skip("counters", format!("{}: {why}", self.some_of(&ends)));
        }
        readings
    }

    /// Whether they are read without being asked for.
    pub fn wants_registers(&self) -> bool {
        match &self.origin {
            FabricOrigin::Live(_) => self.config.physical.enabled,
            FabricOrigin::Snapshot(recording) => recording.registers.is_some(),
            FabricOrigin::Listing => false,
        }
    }

    /// Nothing if the input has none.
    pub fn read_registers(&self, ends: &[End]) -> Option<PhysicalView> {
        let (source, wanted) = (self.source()?, BTreeSet::from_iter(ends));
        let targets =
            targets::of_the_fabric(&self.cabling, self.baseline(), |end| wanted.contains(&end));
        let progress = &mut self.progress("Reading registers");
        let mut view = source.registers(targets, self.thresholds(), progress)?;
        (view.fabric, view.baseline) = (self.name.clone(), self.baseline().clone().into());
        view.assess(&mut BTreeSet::new(), usize::MAX, self.thresholds());
        Some(view)
    }

    /// `leaf02[5] and 3 other ports`.
    pub fn some_of(&self, ends: &[End]) -> String {
        let first = ends.first().map(|end| self.topology().label(*end)).unwrap_or_default();
        match ends.len() as u64 {
            0 | 1 => first,
            ports => format!("{first} and {}", counted(ports - 1, "other port")),
        }
    }
}

/// Judging.
impl SurveyedFabric<'_> {
    /// Runs the checks of nodes and links on what has been read. `earlier` is the same fabric as it
    /// once was.
    pub fn assess(
        &self,
        (ends, readings): (&[End], &PortCounters),
        unanswered: &[Unanswered],
        earlier: Option<LookAt<'_>>,
        conclusions: &mut Conclusions,
    ) {
        conclusions.physical = self.wants_registers().then(|| self.read_registers(ends)).flatten();
        let physical = conclusions.physical.as_ref();
        let read = |end: &End| Some((*end, readings.get(end)?.clone().ok()?));
        let counters = &Vec::from_iter(ends.iter().filter_map(read));
        let (topology, thresholds) = (self.topology(), self.thresholds());
        let expectations = Expectations::new(topology, self.baseline(), self.config.expect.rate)
            .since(earlier.map(|it| it.topology));
        let by_the_snapshot = |end: End| {
            let earlier = earlier.as_ref()?;
            let (old, new) = (earlier.counters(topology, end)?, readings.get(&end)?.as_ref().ok()?);
            let age =
                self.history.time.duration_since(earlier.read?.history.time).try_into().ok()?;
            let is_unchanged = PHYSICAL_ERRORS.iter().all(|it| old.get(*it) == new.get(*it));
            Some(if is_unchanged { ErrorAge::AtLeast(age) } else { ErrorAge::Within(age) })
        };
        let age_of_errors = &|end| match history::age_of_errors(&self.history, topology.key(end)) {
            ErrorAge::Unknown => by_the_snapshot(end).unwrap_or(ErrorAge::Unknown),
            known => known,
        };
        let survey = Survey {
            topology,
            ends,
            counters,
            unanswered,
            expectations,
            age_of_errors,
            physical,
            thresholds,
        };
        conclusions.findings.extend(survey.findings());
        conclusions.findings.extend(physical.iter().flat_map(|view| view.findings.clone()));
        if let Some(gap) = physical.and_then(PhysicalView::gap) {
            conclusions.skip("physical layer", gap);
        }
        if self.config.physical.enabled && conclusions.physical.is_none() {
            let why = "the file has no registers; ibvigil snapshot --physical reads them";
            conclusions.skip("physical layer", why);
        }
    }

    pub fn conclude<T>(&self, body: T, mut conclusions: Conclusions) -> SurveyReport<T> {
        self.announce("Reporting");
        self.gaps.iter().for_each(|gap| conclusions.skip("input", gap));
        Advisor::advise(&self.cabling, &mut conclusions.findings);
        if let Some(physical) = &conclusions.physical {
            conclusions.findings.retain_mut(|finding| physical.explain(finding, physical.taken));
        }
        conclusions.into_report(self, body)
    }
}
