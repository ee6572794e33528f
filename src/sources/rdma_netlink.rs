//! The kernel's numbers for RDMA devices. Tracepoints use them, and only netlink tells them.

use std::{collections::HashMap, os::fd::AsRawFd};

use nix::sys::{
    socket::{self, AddressFamily, MsgFlags, SockFlag, SockProtocol, SockType, sockopt},
    time::TimeVal,
};

// From `rdma/rdma_netlink.h` and `linux/netlink.h`.
const NLDEV_GET: u16 = 5 << 10 | 1;
const REQUEST_AND_DUMP: u16 = 0x301;
const ATTRIBUTE_INDEX: u16 = 1;
const ATTRIBUTE_NAME: u16 = 2;
const MESSAGE_HEADER: usize = 16;
const ATTRIBUTE_HEADER: usize = 4;

pub fn device_names() -> nix::Result<HashMap<u32, String>> {
    let fd = socket::socket(
        AddressFamily::Netlink,
        SockType::Raw,
        SockFlag::SOCK_CLOEXEC,
        SockProtocol::NetlinkRDMA,
    )?;
    socket::setsockopt(&fd, sockopt::ReceiveTimeout, &TimeVal::new(1, 0))?;
    let length = (MESSAGE_HEADER as u32).to_ne_bytes();
    let request = [&length[..], &NLDEV_GET.to_ne_bytes(), &REQUEST_AND_DUMP.to_ne_bytes(), &[0; 8]];
    socket::send(fd.as_raw_fd(), &request.concat(), MsgFlags::empty())?;
    let (mut names, mut buffer) = (HashMap::new(), vec![0; 32 << 10]);
    loop {
        let length = socket::recv(fd.as_raw_fd(), &mut buffer, MsgFlags::empty())?;
        let mut rest = &buffer[..length];
        while let Some(&[a, b, c, d, e, f]) = rest.first_chunk() {
            let length = u32::from_ne_bytes([a, b, c, d]) as usize;
            // Any other message ends the dump, or refuses it.
            let body = rest
                .get(MESSAGE_HEADER..length)
                .filter(|_| u16::from_ne_bytes([e, f]) == NLDEV_GET);
            let Some(body) = body else { return Ok(names) };
            names.extend(device(body));
            rest = rest.get(length.next_multiple_of(4)..).unwrap_or_default();
        }
    }
}

fn device(mut attributes: &[u8]) -> Option<(u32, String)> {
    let (mut index, mut name) = (None, None);
    while let Some(&[a, b, c, d]) = attributes.first_chunk() {
        let length = usize::from(u16::from_ne_bytes([a, b]));
        let value = attributes.get(ATTRIBUTE_HEADER..length)?;
        match u16::from_ne_bytes([c, d]) {
            ATTRIBUTE_INDEX => index = value.try_into().ok().map(u32::from_ne_bytes),
            ATTRIBUTE_NAME => name = std::ffi::CStr::from_bytes_until_nul(value).ok(),
            _ => {}
        }
        attributes = attributes.get(length.next_multiple_of(4)..).unwrap_or_default();
    }
    Some((index?, name?.to_string_lossy().into_owned()))
}
