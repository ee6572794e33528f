use super::{Known, Snapshot, Value};
use crate::{agent::State, findings::sm::SmHistory};

pub fn collect(out: &mut Snapshot, state: &State) {
    let views = || state.sms.iter().filter(|(_, view)| view.in_sight);
    let mut each = |name, help, value: &dyn Fn(&SmHistory) -> Option<Value>| {
        let family = out.declare(name, "fabric device port", help);
        for (id, view) in views() {
            family.put_known(&[&view.fabric, &id.device, &id.number], value(&view.history));
        }
    };
    let seconds = |time: Option<std::time::Duration>| Some(time?.as_secs_f64().into());
    each(
        "infiniband_sm_up",
        "Whether a master answers. Absent until an SM has answered once.",
        &|sm| sm.sm_up.map(Value::from),
    );
    each("infiniband_sa_up", "Whether the SA answers. Absent until it has answered once.", &|sm| {
        sm.sa_up.map(Value::from)
    });
    each("infiniband_sm_response_seconds", "How long the last SMInfo query took.", &|sm| {
        seconds(sm.sm_response)
    });
    each("infiniband_sa_response_seconds", "How long the last SA probe took.", &|sm| {
        seconds(sm.sa_response)
    });
    each(
        "infiniband_sm_activity_total",
        "The master's count of SMPs sent, replies to polls included.",
        &|sm| Some(u64::from(sm.master.as_ref()?.info.activity).into()),
    );
    each("infiniband_sm_master_changes_total", "Times that another SM became master.", &|sm| {
        sm.sm_up.map(|_| sm.master_changes.into())
    });
    each(
        "infiniband_sm_master_is_new",
        "1 from a master's start or takeover until its SA first answers.",
        &|sm| sm.sm_up.map(|_| sm.master_is_new.into()),
    );
    each(
        "infiniband_sm_answering",
        "SMs that answer, the master included. On SM hosts only.",
        &|sm| (!sm.listed.is_empty()).then(|| (sm.listed.len() as u64).into()),
    );

    let labels = "fabric device port guid lid state priority name";
    let family = out.declare(
        "infiniband_sm_info",
        labels,
        "Each SM that answers. Only SM hosts list standbys.",
    );
    for (id, view) in views() {
        for sm in &view.history.answering {
            let (info, name) = (sm.info, Known(sm.name.as_ref()));
            family.put(
                &[
                    &view.fabric,
                    &id.device,
                    &id.number,
                    &info.guid,
                    &sm.lid,
                    &info.state,
                    &info.priority,
                    &name,
                ],
                true,
            );
        }
    }
}
