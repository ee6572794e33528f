use std::{collections::BTreeMap, fmt};

use serde::Serialize;

use super::{Name, Severity};
use crate::{
    mad::{DirectedRoute, Guid, Lid},
    moment::Moment,
};

/// More would not be read at 3 a.m.
pub const MOST_CULPRITS: usize = 10;

/// Who or what is at fault, with only the fields that are known.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Culprit {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub guid: Option<Guid>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lid: Option<Lid>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub port: Option<u8>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub route: Option<DirectedRoute>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub count: Option<u64>,
}

impl Culprit {
    pub fn named(name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..Self::default() }
    }

    pub fn with_guid(guid: Guid) -> Self {
        Self { guid: Some(guid), ..Self::default() }
    }

    pub fn with_lid(lid: Lid) -> Self {
        Self { lid: Some(lid), ..Self::default() }
    }

    pub fn with_route(route: DirectedRoute) -> Self {
        Self { route: Some(route), ..Self::default() }
    }

    pub fn counted(self, count: u64) -> Self {
        Self { count: Some(count), ..self }
    }

    pub fn with_count(&self) -> String {
        self.count.map_or_else(|| self.to_string(), |count| format!("{self}, {count}x"))
    }

    fn identities(&self) -> impl Iterator<Item = String> {
        let known = [
            self.name.clone(),
            self.guid.map(|guid| guid.to_string()),
            self.lid.map(|lid| format!("LID {lid}")),
            self.route.as_ref().map(|route| format!("route {route}")),
        ];
        known.into_iter().flatten()
    }

    /// The shortest that identifies it: `leaf02[5]`.
    pub fn brief(&self) -> String {
        let identity = self.identities().next().unwrap_or_else(|| "unknown".into());
        self.port.map_or(identity.clone(), |port| format!("{identity}[{port}]"))
    }
}

/// All that a person needs to reach it: `leaf02[5] (0x0002c90200000020, LID 7)`.
impl fmt::Display for Culprit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let others: Vec<_> = self.identities().skip(1).collect();
        f.write_str(&self.brief())?;
        if others.is_empty() { Ok(()) } else { write!(f, " ({})", others.join(", ")) }
    }
}

/// The labels that tell one port's or link's finding from another's. Empty for the SM's.
pub type Subject = BTreeMap<&'static str, String>;

/// Something that is wrong now.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finding {
    pub name: Name,
    pub severity: Severity,
    pub summary: String,
    /// The most likely first.
    pub culprits: Vec<Culprit>,
    pub evidence: Vec<String>,
    pub advice: String,
    #[serde(skip_serializing_if = "Subject::is_empty")]
    pub labels: Subject,
    /// The first two culprits are the ends of one link.
    #[serde(skip)]
    pub blames_a_link: bool,
    /// The first and last evidence, on the detector's timeline.
    #[serde(skip)]
    pub span: Option<(Moment, Moment)>,
    /// How bad it is, to find the peak of one incident.
    #[serde(skip)]
    pub weight: u64,
}

impl Finding {
    pub fn new(name: Name, summary: impl Into<String>) -> Self {
        Self {
            name,
            severity: name.severity(),
            summary: summary.into(),
            culprits: Vec::new(),
            evidence: Vec::new(),
            advice: name.advice().into(),
            labels: Subject::new(),
            blames_a_link: false,
            span: None,
            weight: 0,
        }
    }

    pub fn blaming(self, culprits: impl IntoIterator<Item = Culprit>) -> Self {
        Self { culprits: culprits.into_iter().take(MOST_CULPRITS).collect(), ..self }
    }

    pub fn citing(mut self, evidence: impl IntoIterator<Item = String>) -> Self {
        self.evidence.extend(evidence);
        self
    }

    pub fn advising(self, advice: impl Into<String>) -> Self {
        Self { advice: advice.into(), ..self }
    }

    pub fn about(self, labels: Subject) -> Self {
        Self { labels, ..self }
    }

    pub fn during(self, span: Option<(Moment, Moment)>, weight: u64) -> Self {
        Self { span, weight, ..self }
    }

    /// Such a finding differs from host to host; all others are the same whoever sees them.
    pub fn is_about_this_host(&self) -> bool {
        self.labels.contains_key("device") || self.name == Name::PortDown && self.labels.is_empty()
    }

    /// The most likely culprit, in one line for a page.
    pub fn prime_culprit(&self) -> Option<String> {
        match &self.culprits[..] {
            [one, other, ..] if self.blames_a_link => Some(format!("{one} - {other}")),
            culprits => culprits.first().map(Culprit::to_string),
        }
    }
}

/// A finding with its place and time, as users see it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Incident {
    #[serde(flatten)]
    pub finding: Finding,
    pub fabric: String,
    pub start: String,
    pub end: Option<String>,
}
