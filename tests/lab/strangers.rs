//! Log records about more ports than any fabric has.

/// The port `number` asks for a path, is refused a join, and is removed.
pub fn stranger_records(stamp: &str, number: u64) -> String {
    let (guid, lid) = (0x0002_c904_0000_0000 + number, 1 + number % 0xbfff);
    format!(
        "{stamp} [5A8006C0] 0x08 -> osm_pr_rcv_process: Requester port GUID {guid:#x}\n\
         {stamp} [5A8006C0] 0x01 -> mcmr_rcv_join_mgrp: ERR 1B11: method = SubnAdmSet, \
         MGID: ff12:401b:ffff::ffff:ffff from port {guid:#018x} (host{number})\n\
         {stamp} [5A8006C0] 0x02 -> drop_mgr_remove_port: Removed port with GUID:{guid:#018x} \
         LID range [{lid}, {lid}] of node:host{number}\n"
    )
}
