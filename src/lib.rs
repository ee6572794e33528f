//! The library behind the `ibvigil` binary. It is not a public API.
