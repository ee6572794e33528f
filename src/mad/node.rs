use super::{Destination, Field, Guid, Query, Request};

const NODE_DESCRIPTION: u16 = 0x0010;
const NODE_INFO: u16 = 0x0011;
const DESCRIPTION_LEN: usize = 64;

const NODE_GUID: Field = Field::new(96, 64);
const PORT_GUID: Field = Field::new(160, 64);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NodeInfo {
    pub node_guid: Guid,
    pub port_guid: Guid,
}

impl NodeInfo {
    pub fn query(to: impl Into<Destination>) -> Query<Self> {
        Query {
            request: Request::smp(to.into(), NODE_INFO, 0),
            decode: |reply| Self {
                node_guid: Guid(reply.get(NODE_GUID)),
                port_guid: Guid(reply.get(PORT_GUID)),
            },
        }
    }
}

/// A node's name. Its owner chooses it, so control characters are taken out here.
pub fn description(to: impl Into<Destination>) -> Query<String> {
    Query {
        request: Request::smp(to.into(), NODE_DESCRIPTION, 0),
        decode: |reply| {
            let field = &reply.data()[..DESCRIPTION_LEN];
            let name = field.split(|byte| *byte == 0).next().unwrap_or_default();
            crate::text::printable(&String::from_utf8_lossy(name))
        },
    }
}
