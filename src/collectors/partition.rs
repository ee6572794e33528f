//! Whom a limited member of the default partition may ask. Two limited members cannot talk: the
//! query is dropped and raises a trap. SMPs belong to no partition, so they can tell beforehand.

use crate::{
    agent::Trouble,
    mad::{Destination, tables::KEYS_PER_BLOCK},
    model::{Lid, PartitionKey},
    umad::{Error, SendPolicy, Umad, Ways},
};

/// For each port, with the length of its P_Key table, whether it is a full member. That takes one
/// SMP, unless the SM has put the default key beyond the first block.
pub fn are_full_members(
    umad: &Umad,
    ports: &[(Destination, u16)],
    policy: SendPolicy,
) -> Vec<Result<bool, Error>> {
    let own = PartitionKey::LIMITED_DEFAULT;
    let mut verdicts = vec![Ok(false); ports.len()];
    let mut open = Vec::from_iter(0..ports.len());
    let (mut ways, mut block) = (Ways::new(umad, policy), 0);
    while !open.is_empty() {
        let query = |index: &usize| PartitionKey::query(ports[*index].0.clone(), block);
        let answers = ways.get_all(&Vec::from_iter(open.iter().map(query)));
        block += 1;
        for (index, answer) in std::mem::take(&mut open).into_iter().zip(answers) {
            let lacks_it = |keys: &[PartitionKey]| {
                !keys.is_empty() && keys.iter().all(|key| key.partition() != own.partition())
            };
            let has_more = block < ports[index].1.div_ceil(KEYS_PER_BLOCK);
            open.extend((has_more && answer.as_deref().is_ok_and(lacks_it)).then_some(index));
            verdicts[index] = answer.map(|keys| keys.iter().any(|key| key.admits(own)));
        }
    }
    verdicts
}

/// Keeps a limited member from asking an SA that cannot hear it. OpenSM makes its own port a full
/// member unless a rule says otherwise, so an SA whose keys cannot be read is asked.
#[derive(Debug, Default)]
pub struct SaAccess {
    /// The SA that may be asked, and whether its keys have said so.
    cleared: Option<(Lid, bool)>,
}

impl SaAccess {
    /// Why a limited member must not ask the SA at `lid`. While that SA `has_answered` its last
    /// query, this sends nothing more.
    pub fn obstacle(&mut self, umad: &Umad, lid: Lid, has_answered: bool) -> Option<Trouble> {
        // Where an M_Key kept the table from being read, each further try may raise a trap.
        if self.cleared.is_some_and(|(it, was_read)| it == lid && (has_answered || !was_read)) {
            return None;
        }
        let policy = SendPolicy { retries: 0, ..SendPolicy::FIRMWARE };
        let keys = umad.get(PartitionKey::query(lid, 0), policy);
        let own = PartitionKey::LIMITED_DEFAULT;
        let is_limited = keys
            .as_ref()
            .is_ok_and(|keys| keys.contains(&own) && !keys.iter().any(|key| key.admits(own)));
        self.cleared = (!is_limited).then_some((lid, keys.is_ok()));
        is_limited.then(|| {
            Trouble::new(
                "the SA cannot be asked: its port and this one are only limited members of the \
                 default partition",
                "Add SELF=full to the default partition's rule in partitions.conf.",
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{
        Arc,
        atomic::{AtomicU32, Ordering::SeqCst},
    };

    use super::*;
    use crate::umad::scripted;

    #[test]
    fn the_table_is_read_only_as_far_as_the_default_key() {
        // Each port's table, with one key to a block. A query beyond it goes unanswered.
        let tables: [&[u16]; 6] =
            [&[0xffff], &[0x7fff], &[0x8005, 0xffff], &[0x8005, 0], &[0x8005, 0x8006], &[]];
        let umad = scripted::umad(move |request| {
            let key = tables[usize::from(request.lid.0) - 1].get(usize::from(request.mad[23]));
            let reply = |key: &u16| request.reply(|it| it[..2].copy_from_slice(&key.to_be_bytes()));
            Vec::from_iter(key.map(reply))
        });
        let ports = Vec::from_iter((1..=6).map(|lid| (Lid(lid).into(), 2 * KEYS_PER_BLOCK)));
        assert_eq!(
            are_full_members(&umad, &ports, SendPolicy::FIRMWARE),
            [Ok(true), Ok(false), Ok(true), Ok(false), Ok(false), Err(Error::Timeout)]
        );
    }

    #[test]
    fn the_sas_keys_are_read_again_only_when_they_may_explain_its_silence() {
        let (full, limited, keyed) = (Lid(1), Lid(2), Lid(3));
        let smps = Arc::new(AtomicU32::new(0));
        let counter = smps.clone();
        let umad = scripted::umad(move |request| {
            counter.fetch_add(1, SeqCst);
            let key = [if request.lid == full { 0xff } else { 0x7f }, 0xff];
            let reply = request.reply(|data| data[..2].copy_from_slice(&key));
            Vec::from_iter((request.lid != keyed).then_some(reply))
        });
        let mut access = SaAccess::default();
        for (sa, has_answered, is_barred, sent) in [
            (full, false, false, 1),
            (full, true, false, 0),
            (full, false, false, 1),
            (limited, true, true, 1),
            (limited, false, true, 1),
            (keyed, false, false, 1),
            (keyed, false, false, 0),
        ] {
            let obstacle = access.obstacle(&umad, sa, has_answered);
            assert_eq!((obstacle.is_some(), smps.swap(0, SeqCst)), (is_barred, sent));
        }
    }
}
