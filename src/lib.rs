//! The library behind the `ibvigil` binary. It is not a public API.

pub mod mad;
pub mod text;
pub mod umad;
