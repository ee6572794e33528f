//! Many queries by directed route. One link or switch that drops out meanwhile may be the way to
//! thousands of them, and each would wait out its timeout.

use super::{
    Answer, Error, QuerySource, SendPolicy, Umad,
    source::{ListedQuery, QueryList},
};
use crate::{
    mad::{Destination, Query},
    model::{DirectedRoute, NodeInfo},
};

/// Remembers which routes have fallen silent. What lies behind them times out without being sent.
pub struct Ways<'a> {
    umad: &'a Umad,
    policy: SendPolicy,
    lost: Vec<DirectedRoute>,
}

impl<'a> Ways<'a> {
    pub fn new(umad: &'a Umad, policy: SendPolicy) -> Self {
        Self { umad, policy, lost: Vec::new() }
    }

    pub fn has_lost_one(&self) -> bool {
        !self.lost.is_empty()
    }

    pub fn get<T>(&mut self, query: Query<T>) -> Result<T, Error> {
        self.get_all(&[query]).swap_remove(0)
    }

    /// One result per query, in order. Every switch on their routes must have answered before.
    pub fn get_all<T>(&mut self, queries: &[Query<T>]) -> Vec<Result<T, Error>> {
        let Some(first) = queries.first() else { return Vec::new() };
        let (umad, policy) = (self.umad, self.policy);
        let mut source = RoutedQueries { ways: self, list: QueryList::new(queries) };
        umad.drain(first.request.class, &mut source, policy);
        source.list.results.into_iter().map(|it| it.map(|answer| answer.value)).collect()
    }

    fn is_lost(&self, hops: &[u8]) -> bool {
        self.lost.iter().any(|lost| hops.starts_with(lost.hops()))
    }

    /// Asks the node at the end of `hops`, and if it is silent each from here outwards. That takes
    /// two timeouts at most, and a stall that ends during the first loses nothing.
    fn retrace(&mut self, hops: &[u8]) {
        let is_silent = |route: &DirectedRoute| {
            self.umad.get(NodeInfo::query(route.clone()), self.policy).err() == Some(Error::Timeout)
        };
        let mut routes = (1..=hops.len()).filter_map(|length| DirectedRoute::new(&hops[..length]));
        if routes.clone().next_back().as_ref().is_some_and(is_silent) {
            let first = routes.find(is_silent);
            self.lost.extend(first);
        }
    }
}

struct RoutedQueries<'w, 'u, 'q, T> {
    ways: &'w mut Ways<'u>,
    list: QueryList<'q, T>,
}

/// None for a query that goes by LID.
fn hops_of<T>(query: &Query<T>) -> &[u8] {
    match &query.request.to {
        Destination::Route(route) => route.hops(),
        Destination::Lid { .. } => &[],
    }
}

impl<'q, T> QuerySource<T> for RoutedQueries<'_, '_, 'q, T> {
    type Item = ListedQuery<'q, T>;

    fn next(&mut self) -> Option<Self::Item> {
        std::iter::from_fn(|| self.list.next()).find(|it| !self.ways.is_lost(hops_of(it.query)))
    }

    fn settle(&mut self, item: Self::Item, outcome: Result<Answer<T>, Error>) {
        let hops = hops_of(item.query);
        if let (Err(Error::Timeout), [way @ .., _]) = (&outcome, hops)
            && !self.ways.is_lost(hops)
        {
            // The silent node itself is worth another try only if that can save some.
            let is_wanted_again = self.list.unsent().any(|it| hops_of(it).starts_with(hops));
            self.ways.retrace(if is_wanted_again { hops } else { way });
        }
        self.list.settle(item, outcome);
    }
}
