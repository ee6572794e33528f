//! What a view of the whole subnet shows over time.

mod comparison;
mod expectations;
mod learning;
mod links;
mod outage;
mod peers;
mod plan;
mod view;
mod watch;

pub use comparison::Comparison;
pub use expectations::Expectations;
pub use learning::{learn, overruled};
pub use links::{MOST_FINDINGS, one_for_each_link};
pub use outage::Outage;
pub use peers::unlike_their_peers;
pub use plan::{Difference, DifferenceKind, PlanCheck};
pub use view::{ChangedPorts, FabricPort, NotableLink, View};
pub use watch::{Discovery, FabricWatch};
