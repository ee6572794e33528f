//! Fabrics as ibsim's net files describe them.

use std::{collections::BTreeMap, fmt::Write};

const CORE_GUIDS: u64 = 0x0002_c900_0000_0000;
const SPINE_GUIDS: u64 = 0x0002_c901_0000_0000;
const LEAF_GUIDS: u64 = 0x0002_c902_0000_0000;
const HOST_GUIDS: u64 = 0x0002_c903_0000_0000;

#[derive(Clone, Debug)]
pub struct Node {
    /// What the lab calls it: `leaf02`, `node0004`.
    pub name: String,
    /// Its NodeDescription: `leaf02`, `node0004 mlx5_0`.
    pub description: String,
    pub guid: u64,
    pub is_switch: bool,
    /// NodeInfo's VendorID and DeviceID.
    pub vendor_id: u32,
    pub device_id: u16,
    pub ports: u8,
    /// The peer and its port, by local port.
    pub links: BTreeMap<u8, (String, u8)>,
    /// ibsim's masks of what a port enables: `w` for width (`w=1` is 1X, `w=3` 1X and 4X), `s` and
    /// `e` for speed. The default is `w=2 s=1`, and ibsim exits if a link's ends share nothing.
    pub port_options: BTreeMap<u8, String>,
}

impl Node {
    pub fn port_guid(&self) -> u64 {
        self.guid + u64::from(!self.is_switch)
    }
}

#[derive(Clone, Debug)]
pub struct Topology {
    pub nodes: Vec<Node>,
    /// Given to every OpenSM on the fabric, which reads it under `-Q -R torus-2QoS`.
    pub torus_config: Option<String>,
    /// Net file text that follows the generated part.
    custom: String,
}

impl Default for Topology {
    fn default() -> Self {
        fat_tree(2, 4, 4)
    }
}

impl Topology {
    pub fn empty() -> Self {
        Self::from_net_file("")
    }

    /// The text goes to ibsim unread, so [`Self::node`] does not know its nodes.
    pub fn from_net_file(text: &str) -> Self {
        Self { nodes: Vec::new(), torus_config: None, custom: text.into() }
    }

    pub fn add_switch(&mut self, name: &str, guid: u64, ports: u8) {
        self.add(name, name.into(), guid, true, ports);
    }

    /// Adds the next of `node0000`, `node0001`, ... and returns its name.
    pub fn add_host(&mut self) -> String {
        let index = self.hosts().count() as u64;
        let name = format!("node{index:04}");
        self.add(&name, format!("{name} mlx5_0"), HOST_GUIDS + 0x10 * index, false, 1);
        name
    }

    fn add(&mut self, name: &str, description: String, guid: u64, is_switch: bool, ports: u8) {
        let (name, links, port_options) = (name.into(), BTreeMap::new(), BTreeMap::new());
        let node = Node {
            name,
            description,
            guid,
            is_switch,
            vendor_id: 0,
            device_id: 0,
            ports,
            links,
            port_options,
        };
        self.nodes.push(node);
    }

    pub fn connect(&mut self, a: (&str, u8), b: (&str, u8)) {
        self.node_mut(a.0).links.insert(a.1, (b.0.into(), b.1));
        self.node_mut(b.0).links.insert(b.1, (a.0.into(), a.1));
    }

    /// Gives both ends of a link ibsim's options, such as `w=3` for the widths 1X and 4X.
    pub fn with_link_options(mut self, node: &str, port: u8, options: &str) -> Self {
        for (node, port) in [self.node(node).links[&port].clone(), (node.into(), port)] {
            self.node_mut(&node).port_options.insert(port, options.into());
        }
        self
    }

    /// Makes the switches Quantum-2s with 64 ports, the adapters ConnectX-7s, and the links 4X HDR.
    pub fn made_by_nvidia(mut self) -> Self {
        for node in &mut self.nodes {
            node.vendor_id = 0x2c9;
            (node.device_id, node.ports) = if node.is_switch { (0xd2f2, 64) } else { (0x1021, 1) };
            for port in node.links.keys() {
                node.port_options.entry(*port).or_insert_with(|| "w=2 s=7 e=7".into());
            }
        }
        self
    }

    fn position(&self, name: &str) -> Option<usize> {
        self.nodes.iter().position(|node| node.name == name || node.description == name)
    }

    /// By name or by description.
    #[track_caller]
    pub fn node(&self, name: &str) -> &Node {
        &self.nodes[self.position(name).unwrap_or_else(|| panic!("no node {name}"))]
    }

    #[track_caller]
    pub fn node_mut(&mut self, name: &str) -> &mut Node {
        let position = self.position(name).unwrap_or_else(|| panic!("no node {name}"));
        &mut self.nodes[position]
    }

    pub(super) fn simulator_id<'a>(&'a self, name: &'a str) -> &'a str {
        self.position(name).map_or(name, |position| &self.nodes[position].name)
    }

    pub fn hosts(&self) -> impl Iterator<Item = &Node> {
        self.nodes.iter().filter(|node| !node.is_switch)
    }

    pub fn switches(&self) -> impl Iterator<Item = &Node> {
        self.nodes.iter().filter(|node| node.is_switch)
    }

    pub fn net_file(&self) -> String {
        let mut text = String::new();
        for node in &self.nodes {
            let Node { name, description, guid, ports, .. } = node;
            let (key, kind) = if node.is_switch { ("switch", "Switch") } else { ("ca", "Hca") };
            writeln!(text, "vendid={:#x}", node.vendor_id).unwrap();
            writeln!(text, "devid={:#x}\n{key}guid={guid:#x}", node.device_id).unwrap();
            writeln!(text, "{kind} {ports} \"{name}\" # \"{description}\"").unwrap();
            for (port, (peer, peer_port)) in &node.links {
                let options = node.port_options.get(port).map_or("", String::as_str);
                writeln!(text, "[{port}] \"{peer}\"[{peer_port}] {options}").unwrap();
            }
            text.push('\n');
        }
        text + &self.custom
    }

    /// ibsim's own limits end at 2,048 nodes. These leave a custom file as much as they would.
    pub(super) fn limit_flags(&self) -> [String; 3] {
        let ports: usize = self.nodes.iter().map(|node| usize::from(node.ports) + 1).sum();
        [
            format!("--Nodes={}", self.nodes.len() + 2048),
            format!("--Switches={}", self.switches().count() + 256),
            format!("--Ports={}", ports + 13_312),
        ]
    }
}

/// Hosts take a leaf's first ports, and one uplink per spine follows. Spine port N leads to leaf
/// N-1. In the default 2x4x4, `leaf02[5]` meets `spine00[3]`.
pub fn fat_tree(spines: u8, leaves: u8, hosts_per_leaf: u8) -> Topology {
    let mut tree = Topology::empty();
    let ports = (hosts_per_leaf + spines).max(leaves).max(8);
    let spine_name = |spine| format!("spine{spine:02}");
    for spine in 0..spines {
        tree.add_switch(&spine_name(spine), SPINE_GUIDS + 0x10 * u64::from(spine), ports);
    }
    for leaf in 0..leaves {
        let name = format!("leaf{leaf:02}");
        tree.add_switch(&name, LEAF_GUIDS + 0x10 * u64::from(leaf), ports);
        for port in 1..=hosts_per_leaf {
            let host = tree.add_host();
            tree.connect((&name, port), (&host, 1));
        }
        for spine in 0..spines {
            tree.connect((&name, hosts_per_leaf + 1 + spine), (&spine_name(spine), leaf + 1));
        }
    }
    tree
}

/// The shape of NVIDIA's Selene: 666 switches of 40 ports in three levels, and 500 hosts with eight
/// rails each.
///
/// Each of 16 pods has 20 spines and 12 or 13 leaves, such as `spine03-19` and `leaf03-11`, and
/// carries one rail of half the hosts. Hosts take a leaf's first 20 ports, and port 21 + N leads to
/// spine N. Spine N of every pod has two links to each of the seven switches `coreNN-0` to
/// `coreNN-6`. The lab calls rail 0 of a host `node0007` and rail 3 `node0007-3`. A small 17th pod
/// holds the management hosts, from `node0500` on, and one of its leaves has none.
pub fn selene() -> Topology {
    let mut tree = Topology::empty();
    // `connect` searches by name, which is too slow for 13,000 links.
    let join = |tree: &mut Topology, a: (usize, u8), b: (usize, u8)| {
        for (near, far) in [(a, b), (b, a)] {
            let peer = tree.nodes[far.0].name.clone();
            tree.nodes[near.0].links.insert(near.1, (peer, far.1));
        }
    };
    let switch = |tree: &mut Topology, name: String, guids: u64| {
        tree.add_switch(&name, guids + 0x10 * tree.nodes.len() as u64, 40);
        tree.nodes.len() - 1
    };
    let cores: [[usize; 7]; 20] = std::array::from_fn(|group| {
        std::array::from_fn(|it| switch(&mut tree, format!("core{group:02}-{it}"), CORE_GUIDS))
    });
    for pod in 0..17 {
        let (spines, leaves, first_host) = match pod {
            ..8 => (20, 13, 0),
            8..16 => (20, 12, 260),
            _ => (2, 4, 500),
        };
        let mut spine = |number: usize| {
            let spine = switch(&mut tree, format!("spine{pod:02}-{number:02}"), SPINE_GUIDS);
            for link in 0..14 {
                let core = cores[number][usize::from(link / 2)];
                join(&mut tree, (spine, 21 + link), (core, 2 * pod + link % 2 + 1));
            }
            spine
        };
        let spines = Vec::from_iter((0..spines).map(&mut spine));
        for number in 0..leaves {
            let leaf = switch(&mut tree, format!("leaf{pod:02}-{number:02}"), LEAF_GUIDS);
            for (port, spine) in (21..).zip(&spines) {
                join(&mut tree, (leaf, port), (*spine, number + 1));
            }
            let hosts = if pod < 16 { 20 } else { 4 * u8::from(number < 3) };
            for port in 1..=hosts {
                let (host, rail) = (
                    first_host + u64::from(hosts) * u64::from(number) + u64::from(port) - 1,
                    pod % 8,
                );
                let name = format!("node{host:04}");
                let own = if rail == 0 { name.clone() } else { format!("{name}-{rail}") };
                let guid = HOST_GUIDS + 0x10 * (8 * host + u64::from(rail));
                tree.add(&own, format!("{name} mlx5_{rail}"), guid, false, 1);
                let adapter = tree.nodes.len() - 1;
                join(&mut tree, (leaf, port), (adapter, 1));
            }
        }
    }
    tree
}

/// `node0000` and `node0001`, with no switch.
pub fn back_to_back() -> Topology {
    let mut pair = Topology::empty();
    let (a, b) = (pair.add_host(), pair.add_host());
    pair.connect((&a, 1), (&b, 1));
    pair
}

/// Switches `sw<x>-<y>`, with a host on port 1 and ports 2 to 5 leading to +x, -x, +y and -y.
pub fn torus(width: u8, height: u8) -> Topology {
    let name = |x, y| format!("sw{}-{}", x % width, y % height);
    let guid = |x, y| LEAF_GUIDS + 0x10 * (u64::from(x) * u64::from(height) + u64::from(y));
    let grid = || (0..width).flat_map(|x| (0..height).map(move |y| (x, y)));
    let mut torus = Topology::empty();
    for (x, y) in grid() {
        torus.add_switch(&name(x, y), guid(x, y), 8);
        let host = torus.add_host();
        torus.connect((&name(x, y), 1), (&host, 1));
    }
    for (x, y) in grid() {
        torus.connect((&name(x, y), 2), (&name(x + 1, y), 3));
        torus.connect((&name(x, y), 4), (&name(x, y + 1), 5));
    }
    let seeds = [("xp", 1, 0), ("xm", width - 1, 0), ("yp", 0, 1), ("ym", 0, height - 1)]
        .map(|(way, x, y)| format!("{way}_link {:#x} {:#x}\n", guid(0, 0), guid(x, y)));
    torus.torus_config = Some(format!("torus {width} {height} 1\n{}", seeds.concat()));
    torus
}
